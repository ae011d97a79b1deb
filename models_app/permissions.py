"""Role and ownership checks. Row-level access is `visible_to(user)` on each model's QuerySet."""

from typing import Any

from django.core.exceptions import PermissionDenied

from models_app.models import Dataset, Experiment


def is_researcher(user: Any) -> bool:
    return user.is_active and user.is_staff


def is_owner(user: Any, dataset: Dataset) -> bool:
    return user.is_superuser or user.pk == dataset.owner_id


def can_delete_experiment(user: Any, experiment: Experiment) -> bool:
    return user.pk == experiment.owner_id or is_owner(user, experiment.dataset)


def require_owner(user: Any, dataset: Dataset, action: str) -> None:
    if not is_owner(user, dataset):
        raise PermissionDenied(f"Only the dataset's owner, {dataset.owner}, can {action}.")
