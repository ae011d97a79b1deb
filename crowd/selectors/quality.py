"""Reads of the quality flags, and of the devices that participants used."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from crowd.models import BaseTask, Study, Visit
from crowd.schemas import DISPLAY_DIMENSIONS, INPUT_DEVICES, Flag


@dataclass(frozen=True)
class FlagCounts:
    flagged: int  # visits with any flag
    included: int  # those of them that neither the researcher nor a rule excludes
    by_flag: dict[str, int]


def get_flagged_visits(study: Study, flags: Iterable[str] = Flag.values) -> QuerySet[Visit]:
    visits, flags = study.visits.filter(preview=False), list(flags)
    return visits.filter(flags__has_any_keys=flags) if flags else visits.none()


def get_matching_rules(study: Study, visit: Visit) -> list[str]:
    return [flag for flag in study.exclusion_rules if flag in (visit.flags or ())]


def get_rule_excluded_visits(study: Study) -> dict[int, list[str]]:
    """Map the ID of each visit that `study.exclusion_rules` exclude to the flags that exclude it."""
    visits = get_flagged_visits(study, study.exclusion_rules).only("study", "flags")
    return {visit.pk: get_matching_rules(study, visit) for visit in visits}


def count_flags(study: Study, **visit_filters: bool) -> FlagCounts:
    is_included = Q(exclusion="")
    if study.exclusion_rules:
        is_included &= ~Q(flags__has_any_keys=study.exclusion_rules)
    counts = (
        get_flagged_visits(study)
        .filter(**visit_filters)
        .aggregate(
            flagged=Count("pk"),
            included=Count("pk", filter=is_included),
            **{flag: Count("pk", filter=Q(flags__has_key=flag)) for flag in Flag.values},
        )
    )
    return FlagCounts(counts.pop("flagged"), counts.pop("included"), counts)


def get_input_device(tasks: Iterable[BaseTask]) -> str:
    """Return the device that made the most edits, or "" if the client reported none."""
    counts = Counter[str]()
    for task in tasks:
        counts.update({device: task.telemetry.get(device, 0) for device in INPUT_DEVICES})
    return max(+counts, key=counts.__getitem__, default="")


def get_display_size(tasks: Iterable[BaseTask]) -> dict[str, int | None]:
    """Return the screen's and the window's size in CSS pixels, as reported on the latest task."""
    reports = [task.telemetry for task in sorted(tasks, key=lambda task: task.pk) if task.telemetry]
    return {name: reports[-1].get(name) if reports else None for name in DISPLAY_DIMENSIONS}


def get_median(rows: QuerySet[Any], field_name: str) -> float | None:
    """Return the median of the non-null values, reading only the middle one or two."""
    values = rows.exclude(**{field_name: None}).order_by(field_name).values_list(field_name, flat=True)
    count = values.count()
    middle = list(values[max(0, count - 1) // 2 : count // 2 + 1])
    return sum(middle) / len(middle) if middle else None
