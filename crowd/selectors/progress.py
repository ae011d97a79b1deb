"""A study's progress, computed in a fixed number of queries."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Count, QuerySet

from crowd.models import DrawingTask, Study, Visit
from crowd.schemas import Flag
from crowd.selectors.quality import FlagCounts, count_flags, get_flagged_visits, get_median
from crowd.selectors.recruitments import RecruitmentSummary, get_recruitment_summary
from models_app.models import Pair, Phi, Problem
from models_app.selectors.problems import select_models
from models_app.selectors.rounds import LearningCurve, get_learning_curves


@dataclass
class StatusCounts:
    used: int = 0
    unused: int = 0  # failed the hidden test
    excluded: int = 0

    @property
    def total(self) -> int:
        return self.used + self.unused + self.excluded


@dataclass
class ModelCounts:
    people: StatusCounts = field(default_factory=StatusCounts)
    simulated: StatusCounts = field(default_factory=StatusCounts)


@dataclass(frozen=True)
class Funnel:
    """The number of visits at each stage."""

    arrived: int
    agreed: int
    finished: int
    paid: int
    declined: int
    working: int
    expired: int
    simulated: int  # arrivals scripted by a rehearsal


@dataclass(frozen=True)
class StudyProgress:
    funnel: Funnel
    model_counts: ModelCounts
    median_seconds: float | None
    recruitment_summary: RecruitmentSummary | None
    learning_curves: list[LearningCurve]
    flag_counts: FlagCounts


def get_study_progress(study: Study) -> StudyProgress:
    summary = get_recruitment_summary(study)
    funnel = _get_funnel(study, paid_count=summary.spending.paid_participant_count if summary else 0)
    problem, curves = study.problem, get_learning_curves(study.problem)
    return StudyProgress(
        funnel, count_models(problem), get_median_seconds(study), summary, curves, count_flags(study)
    )


def count_models(problem: Problem) -> ModelCounts:
    return _count_models(problem.phis.all(), "problem")[problem.pk]


def count_models_by_pair(problem: Problem, pairs: Iterable[Pair]) -> dict[int, ModelCounts]:
    return _count_models(problem.phis.filter(pair__in=pairs), "pair")


def _count_models(phis: QuerySet[Phi], field_name: str) -> dict[int, ModelCounts]:
    """Group by the foreign key `field_name`. An ID without models has zero counts."""
    counts = defaultdict[int, ModelCounts](ModelCounts)
    groups = phis.values_list(field_name, "simulated", "used", "exclusion").annotate(count=Count("*"))
    for pk, simulated, used, exclusion, count in groups:
        status = "excluded" if exclusion else "used" if used else "unused"
        vars(counts[pk].simulated if simulated else counts[pk].people)[status] += count
    return counts


def count_used_models(problem: Problem) -> dict[str, int]:
    """Return the number of used models for each `drawn_by` value that has any."""
    totals = count_models(problem)
    people, simulated = totals.people.used, totals.simulated.used
    researcher, imported, poolable = (
        select_models(problem, source)[1].count() for source in ("researcher", "imported", "pooled")
    )
    counts = {"people": people, "researcher": researcher, "imported": imported, "simulated": simulated}
    counts["mixed"] = people and simulated and people + simulated
    counts["pooled"] = (
        people + poolable if sum(map(bool, (people, researcher, poolable - researcher))) > 1 else 0
    )
    return {drawn_by: count for drawn_by, count in counts.items() if count}


def _get_funnel(study: Study, paid_count: int) -> Funnel:
    counts, simulated_count = Counter[str](), 0
    groups = study.visits.values_list("preview", "state", "simulated").annotate(count=Count("*"))
    for preview, state, simulated, count in groups:
        if not preview:
            counts[state] += count
            simulated_count += count * simulated
    State = Visit.State
    working, expired, finished = counts[State.WORKING], counts[State.EXPIRED], counts[State.FINISHED]
    agreed, declined = working + expired + finished, counts[State.DECLINED]
    return Funnel(counts.total(), agreed, finished, paid_count, declined, working, expired, simulated_count)


def get_median_seconds(study: Study) -> float | None:
    """Return the median drawing time of the models that participants submitted at a plausible speed."""
    fast_tasks = DrawingTask.objects.filter(visit__in=get_flagged_visits(study, [Flag.SPEED])).exclude(
        phi=None
    )
    phis = study.problem.phis.filter(simulated__in=[False]).exclude(pk__in=fast_tasks.values("phi"))
    return get_median(phis, "seconds")
