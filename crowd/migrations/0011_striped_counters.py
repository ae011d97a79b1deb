from typing import Any

from django.db import migrations, models
from django.db.models import Count

STRIPE_COUNT = 16


def create_counters(apps: Any, schema_editor: Any) -> None:
    phis, rounds = (apps.get_model("models_app", name).objects for name in ("Phi", "Round"))
    studies = apps.get_model("crowd", "Study").objects.filter(issued_task_count__gt=0)
    totals = {}
    for problem_id, simulated, sequence, total in phis.values_list(
        "problem", "simulated", "sequence"
    ).annotate(Count("pk")):
        totals[problem_id, "simulated" if simulated else "participant", sequence, 0] = total
    for problem_id, total in studies.values_list("problem", "issued_task_count"):
        totals[problem_id, "issued", "", 0] = total
    for problem_id, sequence, number, total in rounds.values_list(
        "problem", "sequence", "number", "issued_count"
    ):
        totals[problem_id, "issued", sequence, number] = total
    model = apps.get_model("models_app", "CounterStripe")
    model.objects.bulk_create(
        model(
            problem_id=problem_id,
            kind=kind,
            sequence=sequence,
            round_number=number,
            stripe=stripe,
            value=len(range(stripe, total, STRIPE_COUNT)),
        )
        for (problem_id, kind, sequence, number), total in totals.items()
        for stripe in range(STRIPE_COUNT)
    )
    # PostgreSQL cannot alter a table with deferred checks, and a restore migrates in one transaction.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("crowd", "0010_quality_checks"), ("models_app", "0008_striped_counters")]

    operations = [
        migrations.RunPython(create_counters),
        migrations.RemoveField(model_name="study", name="issued_task_count"),
        migrations.AddIndex(
            model_name="drawingtask",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False), ("machine_score__isnull", True)),
                fields=["id"],
                name="unscored_tasks",
            ),
        ),
    ]
