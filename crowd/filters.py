"""Query-string filters that the dashboard and the API share."""

from collections.abc import Iterable, Sequence

from django.db.models import Q, QuerySet
from django_filters import rest_framework as filters

from crowd.models import DrawingTask, Study, Visit
from crowd.schemas import Flag
from models_app.api.views.base import IdFilter
from models_app.models import Phi
from wixlib.errors import InputError

MODEL_STATUSES = {
    "used": Q(used=True, exclusion=""),
    "unused": Q(used=False, exclusion=""),
    "excluded": Q(exclusion__gt=""),
}
VISIT_FLAGS = {"any": Q(flags__has_any_keys=Flag.values)} | {
    name: Q(flags__has_key=name) for name in Flag.values
}
MODEL_ORDERINGS = {
    "newest": ["-pk"],
    "oldest": ["pk"],
    "best": ["-accuracy", "-pk"],
    "worst": ["accuracy", "pk"],
}


def _create_choice_filter(values: Iterable[str], method: str) -> filters.ChoiceFilter:
    return filters.ChoiceFilter(choices=[(value, value) for value in values], method=method)


class StudyFilter(filters.FilterSet):
    name = filters.CharFilter(lookup_expr="icontains", max_length=200)
    state = filters.ChoiceFilter(choices=Study.State.choices)
    dataset = IdFilter("problem__dataset_id")


class ModelFilter(filters.FilterSet):
    pair = IdFilter("pair_id")
    worker = IdFilter(method="filter_visit")
    drawn_by = _create_choice_filter(["people", "simulated"], "filter_drawn_by")
    status = _create_choice_filter(MODEL_STATUSES, "filter_status")
    order = _create_choice_filter(MODEL_ORDERINGS, "apply_ordering")

    def filter_visit(self, phis: QuerySet[Phi], name: str, value: int) -> QuerySet[Phi]:
        return phis.filter(pk__in=DrawingTask.objects.filter(visit=value).values("phi"))

    def filter_drawn_by(self, phis: QuerySet[Phi], name: str, value: str) -> QuerySet[Phi]:
        return phis.filter(simulated__in=[value == "simulated"])  # SQLite uses no index for a bare NOT

    def filter_status(self, phis: QuerySet[Phi], name: str, value: str) -> QuerySet[Phi]:
        return phis.filter(MODEL_STATUSES[value])

    def apply_ordering(self, phis: QuerySet[Phi], name: str, value: str) -> QuerySet[Phi]:
        if value in ("best", "worst"):  # accuracy is NULL for a model that covers no test row
            phis = phis.filter(accuracy__isnull=False)
        return phis.order_by(*MODEL_ORDERINGS[value])


class VisitFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Visit.State.choices)
    excluded = filters.BooleanFilter(method="filter_excluded", help_text="By the researcher.")
    condition = filters.CharFilter(max_length=40)
    flag = _create_choice_filter(VISIT_FLAGS, "filter_flag")

    def filter_flag(self, visits: QuerySet[Visit], name: str, value: str) -> QuerySet[Visit]:
        return visits.filter(VISIT_FLAGS[value])

    def filter_excluded(self, visits: QuerySet[Visit], name: str, value: bool) -> QuerySet[Visit]:
        return visits.exclude(exclusion="") if value else visits.filter(exclusion="")


def select_visits(study: Study, workers: Sequence[int] = (), flag: str = "") -> QuerySet[Visit]:
    """Return the visits of a bulk action: those with the IDs `workers`, or else those with `flag`."""
    visits = study.visits.filter(preview=False)
    if bool(workers) == bool(flag):
        raise InputError("Select either some workers or a flag.", field="workers")
    if flag:
        return visits.filter(VISIT_FLAGS[flag])
    visits = visits.filter(pk__in=workers)
    if unknown_ids := set(workers).difference(visits.values_list("pk", flat=True)):
        raise InputError(f"The study has no worker with ID {min(unknown_ids)}.", field="workers")
    return visits
