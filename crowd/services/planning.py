"""The planner: the power and cost of a study by its number of participants. It contacts no platform."""

from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from crowd.job_kinds import PLAN_POWER
from crowd.models import Recruitment, Study
from crowd.selectors.dry_runs import get_design, get_planning_job
from crowd.selectors.recruitments import get_default_pay
from models_app.errors import ConflictError
from models_app.models import Job
from models_app.selectors.problems import load_pair, require_prepared
from models_app.storage import read_file
from wixlib.progress import ProgressCallback
from wixlib.tables import Split
lazy from wixlib.boxes.references import MAX_DRAWINGS
lazy from wixlib.studies import power

TESTS = {"conditions": "Between conditions", "random_boxes": "From random boxes"}
DEFAULT_DIFFERENCES = {"conditions": 0.1, "random_boxes": 0.25}
DEFAULT_FEE_PERCENT = Decimal("33.33")
SIMULATED_NOTE = (
    "This plan rests on simulated drawers. People may vary more and need a larger study, "
    "and names and instructions cannot affect a simulated drawer."
)


class PlanOptionsSchema(serializers.Serializer):
    """The dashboard and the API both validate through it. `get_default_options` fills the rest."""

    against = serializers.ChoiceField(
        list(TESTS), required=False, help_text="By default, conditions if the study has two or more."
    )
    difference = serializers.FloatField(
        min_value=0.01,
        max_value=1,
        required=False,
        help_text="Between conditions, in skill (default 0.1). From random boxes, as a fraction of the "
        "machine drawer's lead over them (default 0.25).",
    )
    power = serializers.FloatField(
        min_value=0.5, max_value=0.99, required=False, help_text="The probability of detecting it."
    )
    reward = serializers.DecimalField(10, 2, min_value=Decimal(0), required=False, help_text="Per worker.")
    bonus = serializers.DecimalField(10, 2, min_value=Decimal(0), required=False, help_text="Per plot.")
    fee_percent = serializers.DecimalField(
        7,
        4,
        min_value=Decimal(0),
        max_value=Decimal(200),
        required=False,
        help_text="By default the platform's last quote, or else a third. Check your own rate.",
    )


def get_default_options(study: Study) -> dict[str, Any]:
    options = {"against": "conditions" if len(study.conditions) > 1 else "random_boxes", "power": 0.8}
    if draft := Recruitment.objects.filter(study=study).first():
        return options | {
            "reward": draft.reward,
            "bonus": draft.bonus,
            "fee_percent": draft.fee_rate.scaleb(2),
        }
    return options | {
        "reward": get_default_pay(study)["reward"],
        "bonus": 0,
        "fee_percent": DEFAULT_FEE_PERCENT,
    }


def start_planning(study: Study, user: Any, **values: Any) -> Job:
    require_prepared(study.problem)
    schema = PlanOptionsSchema(data=get_default_options(study) | values)
    if not schema.is_valid():
        raise ValidationError(dict(schema.errors))
    options = {"difference": DEFAULT_DIFFERENCES[schema.data["against"]], **schema.data}
    return PLAN_POWER.start(f"Plan {study}", user, study.problem.dataset, study_id=study.pk, options=options)


def get_plan(study: Study) -> dict[str, Any]:
    job = get_planning_job(study)
    if not job or job.state != Job.State.DONE:
        raise ConflictError("This study has no finished plan. Start one and wait for its job to end.")
    return job.result


def run_planning(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    study = Study.objects.select_related("problem").filter(pk=job.arguments["study_id"]).first()
    if study is None or not study.problem.is_ready:
        raise ConflictError("The study was changed or deleted before it was planned.")
    problem, design, options = study.problem, get_design(study), job.arguments["options"]
    is_verdict = options["against"] == "random_boxes"
    estimate_power = power.estimate_verdict_power if is_verdict else power.estimate_condition_power
    split, pool = Split.from_bytes(read_file(problem.split_file)), list(map(load_pair, problem.pool))
    curve = estimate_power(
        split, problem.protocol, pool, design, options["difference"], problem.seed, progress
    )
    pay = Recruitment(
        reward=Decimal(options["reward"]),
        bonus=Decimal(options["bonus"]),
        bonus_plot_count=design.plot_count,
        fee_rate=Decimal(options["fee_percent"]) / 100,
    )
    if draft := Recruitment.objects.filter(study=study).first():
        pay.currency = draft.currency

    def describe_size(count: int) -> dict[str, Any]:
        cost = pay.calculate_cost(count)
        return {"participants": count, "cost": float(cost.total), "fees": float(cost.fees)}

    notes = [SIMULATED_NOTE]
    if is_verdict:
        notes.append(f"The test against random boxes reads the first {MAX_DRAWINGS} used drawings.")
        if options["difference"] > curve.pilot_difference:
            notes.append(
                f"Simulated drawers reach only {curve.pilot_difference:.2f}, so the curve is for that."
            )
    elif curve.block_size > 2:
        notes.append("The first two conditions are assumed to differ, with the others midway between them.")
    required_count = curve.get_required_count(options["power"])
    return {
        "study_id": study.pk,
        "simulated": True,
        **options,
        "currency": pay.currency,
        "condition_count": curve.block_size,
        "plots_per_visit": design.plot_count,
        "pilot_participants": curve.pilot_participant_count,
        "pilot_difference": curve.pilot_difference,
        "required": required_count and describe_size(required_count),
        "curve": [
            describe_size(count) | {"power": value}
            for count, value in zip(curve.participant_counts, curve.powers, strict=True)
        ],
        "notes": notes,
    }
