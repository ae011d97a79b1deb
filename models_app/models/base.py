"""Building blocks for the models of both apps."""

from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from models_app.models.datasets import Dataset

MAX_SEED = 2**31 - 1


def create_range_validators(minimum: int, maximum: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(minimum), MaxValueValidator(maximum)]


class DatasetScopedQuerySet[M: models.Model](models.QuerySet[M]):
    """Rows that inherit their access from the dataset at `dataset_lookup`."""

    dataset_lookup = "dataset"

    def visible_to(self, user: Any) -> Self:
        """Every page, endpoint and download starts from this filter."""
        if not user.is_authenticated:
            return self.none()
        return self.all() if user.is_superuser else self.filter(self._get_access_condition(user))

    def _get_access_condition(self, user: Any) -> models.Q:
        return models.Q(**{f"{self.dataset_lookup}__in": Dataset.objects.visible_to(user).values("pk")})
