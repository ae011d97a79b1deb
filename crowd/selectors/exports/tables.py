"""The rows of the participants, tasks, boxes and answers tables. `codebook.py` defines their columns."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from django.db.models import Prefetch
from django.utils import timezone

from crowd.models import AnyTask, AttentionTask, DrawingTask, SimulatedParticipant, Study, Visit
from crowd.schemas import Flag
from crowd.selectors.drawings import VisitSummary
from crowd.selectors.exports.codebook import Row
from crowd.selectors.quality import get_display_size, get_input_device, get_matching_rules
from crowd.selectors.redaction import Redactor
from crowd.selectors.skills import get_skills, get_task_scores
from models_app.models import Pair, Phi
from wixlib.boxes import DrawnModel, describe_conditions, parse_boxes, parse_conditions
from wixlib.boxes.sides import Categories, Interval, Side


class StudyTables:
    """Visits are exported from consent on. By default, the dry run is exported only if there is none."""

    def __init__(self, study: Study, include_dry_run: bool | None = None) -> None:
        self.study = study
        self._consented = study.visits.filter(preview=False).exclude(started_at=None).order_by("pk")
        self.include_dry_run = not self._consented.exists() if include_dry_run is None else include_dry_run

    def generate_participants(self) -> Iterator[Row]:
        skills, redactor = get_skills(self._consented), Redactor(self.study)
        for visit in self._visits:
            tasks, summary = _get_tasks(visit), VisitSummary.from_visit(visit)
            attention_results = [task.passed for task in visit.attention_tasks.all() if task.closed_at]
            start, end = visit.started_at, visit.finished_at
            yield self._describe_visit(visit) | {
                "state": visit.state,
                "started_at": start,
                "finished_at": end,
                "elapsed_seconds": (end - start).total_seconds() if start and end else None,
                "active_seconds": round(sum(task.seconds for task in tasks), 1),
                "submitted_count": summary.model_count,
                "abandoned_count": summary.abandoned_count,
                "skill": skills.get(visit.pk),
                "attention_count": len(attention_results),
                "attention_passed_count": sum(attention_results),
                **{f"flag_{flag}": flag in visit.flags for flag in Flag if visit.flags is not None},
                "excluded_by_rule": bool(get_matching_rules(self.study, visit)),
                "exclusion_reason": redactor.redact_text(visit.exclusion),
                "input_device": get_input_device(visit.tasks.all()),
                **get_display_size(visit.tasks.all()),
            }
        participant: SimulatedParticipant
        for participant in self.study.simulated_participants.all() if self.include_dry_run else ():
            yield _describe_dry_run(participant.label, participant.condition) | {
                "state": Visit.State.FINISHED.value,
                "submitted_count": participant.plot_count - participant.abandoned_count,
                "abandoned_count": participant.abandoned_count,
                "skill": participant.skill,
            }

    def generate_tasks(self) -> Iterator[Row]:
        return (row for row, _ in self._generate_drawings())

    def generate_boxes(self) -> Iterator[Row]:
        for row, phi in self._generate_drawings():
            if phi:
                yield from _generate_box_rows(row, phi.model, phi.boxes)
        for drawing in self.study.problem.expert_drawings.all():
            model = drawing.model
            row = {"source": drawing.source, "simulated": model.get("simulated", False), "excluded": False}
            row |= _describe_plot(model["x"], model["y"], model.get("conditions", []))
            row |= {"model": drawing.label, "used": model.get("used", True)}
            yield from _generate_box_rows(row, model, drawing.boxes)

    def generate_answers(self) -> Iterator[Row]:
        redactor = Redactor(self.study)
        for visit in self._consented:
            pages = redactor.redact_answers(visit.answers)
            for question in self.study.questions:
                if (answer := pages.get(question["stage"], {}).get(question["name"])) is None:
                    continue
                is_number = isinstance(answer, int | float)
                yield self._describe_visit(visit) | {
                    "stage": question["stage"],
                    "question": question["name"],
                    "type": question["type"],
                    "answer": str(answer).removesuffix(".0" * is_number),
                    "value": float(answer) if is_number else None,
                }

    @cached_property
    def _visits(self) -> list[Visit]:
        tasks = Prefetch("tasks", DrawingTask.objects.defer("edits"))
        return list(self._consented.prefetch_related(tasks, "attention_tasks"))

    def _describe_visit(self, visit: Visit) -> Row:
        return {
            "participant": visit.number,
            "condition": visit.condition,
            "source": "rehearsal" if visit.simulated else "person",
            "simulated": visit.simulated,
            "excluded": bool(visit.exclusion or get_matching_rules(self.study, visit)),
        }

    def _generate_drawings(self) -> Iterator[tuple[Row, Phi | None]]:
        """Yield each task's row, with its model."""
        # In this order, a study that is running has the model and the pair of every task that was read.
        visits, problem = self._visits, self.study.problem
        phis, pairs = problem.phis.in_bulk(), problem.pairs.select_related("round").defer("sample").in_bulk()
        for visit in visits:
            for number, task in enumerate(_get_tasks(visit), 1):
                row, phi = self._describe_visit(visit) | _describe_task(task) | {"task": number}, None
                if isinstance(task, DrawingTask):
                    phi = phis.get(task.phi_id)
                    row |= _describe_pair(pairs[task.pair_id]) | _describe_model(phi, bool(row["excluded"]))
                yield row, phi
        task_counts = Counter[str | None]()
        for phi in (
            problem.phis.filter(simulated=True, task=None).order_by("pk") if self.include_dry_run else ()
        ):
            task_counts[label := phi.model.get("participant")] += 1
            row = _describe_dry_run(label, phi.sequence.partition(":")[2]) | _describe_pair(
                pairs[phi.pair_id]
            )
            row |= {"task": task_counts[label], "kind": "data", "state": DrawingTask.State.SUBMITTED.value}
            yield row | _describe_model(phi, False) | {"box_count": len(phi.boxes)}, phi


def _get_tasks(visit: Visit) -> list[AnyTask]:
    return sorted(
        [*visit.tasks.all(), *visit.attention_tasks.all()], key=lambda task: task.closed_at or timezone.now()
    )


def _describe_dry_run(label: str | None, condition: str) -> Row:
    row = {"participant": label and -int(label.removeprefix("S")), "condition": condition}
    return row | {"source": "dry_run", "simulated": True, "excluded": False}


def _describe_task(task: AnyTask) -> Row:
    row = {
        "kind": "attention" if isinstance(task, AttentionTask) else "data",
        "state": task.state,
        "opened_at": task.opened_at,
        "closed_at": task.closed_at,
        "active_seconds": task.seconds,
        "edit_count": task.revision,
        "score_count": task.score_count if task.visit.flags is not None else None,
        "box_count": len(task.boxes),
        "bar_accuracy": task.bar_accuracy,
        "input_device": get_input_device([task]),
    }
    if not task.closed_at:
        return row
    row["elapsed_seconds"] = task.elapsed_seconds
    if isinstance(task, AttentionTask):
        return row | {"attention_passed": task.passed}
    return row | dict(zip(("net_score", "machine_score"), get_task_scores(task), strict=True))


def _describe_plot(x: str, y: str, conditions: Any) -> Row:
    return {"x_column": x, "y_column": y, "plot_filter": describe_conditions(parse_conditions(conditions))}


def _describe_pair(pair: Pair) -> Row:
    round_number = pair.round.number if pair.round else 0
    return _describe_plot(pair.x, pair.y, pair.conditions) | {"pair": pair.pk, "round": round_number}


def _describe_model(phi: Phi | None, is_participant_excluded: bool) -> Row:
    if phi is None:
        return {}
    return {
        "model": str(phi.pk),
        "used": phi.used,
        "excluded": is_participant_excluded or bool(phi.exclusion),
        "test_accuracy": phi.accuracy,
        "test_coverage": phi.coverage,
    }


def _generate_box_rows(drawing: Row, document: Any, plot_boxes: Sequence[Any]) -> Iterator[Row]:
    """`plot_boxes` is empty for an imported drawing."""
    model, boxes = DrawnModel.from_json(document), parse_boxes(plot_boxes)
    for index, region in enumerate(model.boxes):
        row = drawing | {"box": index + 1, "label": region.label, "area": region.area}
        row |= _describe_side("x", model.x, region.x) | _describe_side("y", model.y, region.y)
        for axis in "xy" if boxes else "":
            low, high = getattr(boxes[index], axis)
            row |= {f"plot_{axis}_low": max(0.0, low), f"plot_{axis}_high": min(1.0, high)}
        yield row


def _describe_side(axis: str, column: str, side: Side) -> Row:
    row: Row = {"missing": side.missing, "rule": side.describe(column)[0]}
    if isinstance(side, Interval):
        row |= {
            name: bound for name, bound in (("low", side.low), ("high", side.high)) if math.isfinite(bound)
        }
    elif isinstance(side, Categories):
        row |= {"categories": json.dumps(side.names, ensure_ascii=False), "inverted": side.inverted}
    return {f"{axis}_{name}": value for name, value in row.items()}
