from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def count_earlier_looks(apps: Any, schema_editor: Any) -> None:
    problems = apps.get_model("models_app", "Problem").objects.using(schema_editor.connection.alias)
    for pk, count in problems.values_list("pk").annotate(models.Count("experiments")):
        problems.filter(pk=pk).update(heldout_look_count=count)


class Migration(migrations.Migration):
    dependencies = [
        ("models_app", "0006_adaptive_default"),
    ]

    operations = [
        migrations.AddField(
            model_name="problem",
            name="heldout_look_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="problem",
            name="picked_pairs",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.CreateModel(
            name="ExpertDrawing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[("researcher", "Researcher"), ("imported", "Imported")],
                        default="researcher",
                        max_length=10,
                    ),
                ),
                ("boxes", models.JSONField(default=list)),
                ("model", models.JSONField()),
                ("revision", models.PositiveIntegerField(default=1)),
                ("has_unknown_rows", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="models_app.expertdrawing",
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="expert_drawings",
                        to="models_app.problem",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.RunPython(count_earlier_looks, migrations.RunPython.noop),
    ]
