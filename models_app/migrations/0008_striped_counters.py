import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("models_app", "0007_expert_mode"),
    ]

    operations = [
        migrations.CreateModel(
            name="CounterStripe",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("participant", "Participant"),
                            ("simulated", "Simulated"),
                            ("issued", "Issued"),
                        ],
                        max_length=12,
                    ),
                ),
                ("sequence", models.CharField(blank=True, max_length=100)),
                ("round_number", models.PositiveIntegerField(default=0)),
                ("stripe", models.PositiveSmallIntegerField()),
                ("value", models.IntegerField(default=0)),
                (
                    "problem",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="counter_stripes",
                        to="models_app.problem",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("problem", "kind", "sequence", "round_number", "stripe"),
                        name="unique_counter_stripe",
                    )
                ],
            },
        ),
    ]
