"""The participant flow: how many reached each stage, by condition."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from crowd.models import DrawingTask, Study, Visit
from crowd.selectors.exports.codebook import Row
from crowd.selectors.quality import get_matching_rules
from wixlib.experiments import ReportTable

# Those who consented are partitioned twice: by their state, and by what became of their data.
STAGES = {
    "arrived": "Arrived",
    "undecided": "Did not answer the consent form",
    "declined": "Declined",
    "consented": "Consented",
    "working": "Still drawing",
    "expired": "Dropped out",
    "finished": "Finished",
    "excluded_by_rule": "Excluded by a rule",
    "excluded_by_researcher": "Excluded by the researcher or in review",
    "no_data": "Closed no plot",
    "retained": "Retained",
    "retained_with_flag": "Retained with a flag",
}
UNASSIGNED_STAGES = ("arrived", "undecided", "declined")


@dataclass(frozen=True)
class ParticipantFlow:
    conditions: list[str]
    counts: Counter[tuple[str, str]]  # by stage and condition
    simulated: bool

    def get_total(self, stage: str) -> int:
        return sum(self.counts[stage, condition] for condition in ("", *self.conditions))

    def generate_rows(self) -> Iterator[Row]:
        for stage in STAGES:
            for condition in [""] if stage in UNASSIGNED_STAGES else self.conditions or [""]:
                count = self.counts[stage, condition]
                yield {"stage": stage, "condition": condition, "simulated": self.simulated, "count": count}

    def build_table(self) -> ReportTable:
        return ReportTable(
            "flow",
            "Participant flow" + " (simulated)" * self.simulated,
            ["Stage", "Total", *self.conditions],
            [
                [
                    label,
                    self.get_total(stage),
                    *(None if stage in UNASSIGNED_STAGES else self.counts[stage, c] for c in self.conditions),
                ]
                for stage, label in STAGES.items()
            ],
            "Each participant who consented is excluded, closed no plot, or is retained. An anonymous link "
            "records only those who consent.",
        )


def get_participant_flow(study: Study) -> ParticipantFlow:
    """Count people. Until one arrives, count a rehearsal's visits, or else the dry run's participants."""
    visits = study.visits.filter(preview=False)
    closed_tasks = DrawingTask.objects.filter(visit__study=study).exclude(state=DrawingTask.State.OPEN)
    ids_with_data = set(closed_tasks.values_list("visit", flat=True))
    has_people = visits.filter(simulated=False).exists()
    counts = Counter(
        (stage, "" if stage in UNASSIGNED_STAGES else visit.condition)
        for visit in visits.filter(simulated=not has_people).defer("answers", "draft_answers")
        for stage in _list_stages(study, visit, visit.pk in ids_with_data)
    )
    for condition in () if counts else study.simulated_participants.values_list("condition", flat=True):
        counts.update(
            [("arrived", ""), *((stage, condition) for stage in ("consented", "finished", "retained"))]
        )
    is_simulated = not has_people and bool(counts or study.problem.simulated_model_count)
    return ParticipantFlow(study.condition_names, counts, is_simulated)


def _list_stages(study: Study, visit: Visit, has_data: bool) -> list[str]:
    if not visit.started_at:
        return ["arrived", "declined" if visit.state == Visit.State.DECLINED else "undecided"]
    stages = ["arrived", "consented", visit.state]
    if get_matching_rules(study, visit):
        return [*stages, "excluded_by_rule"]
    if visit.exclusion:
        return [*stages, "excluded_by_researcher"]
    if not has_data:
        return [*stages, "no_data"]
    return [*stages, "retained", *["retained_with_flag"] * bool(visit.flags)]
