from decimal import Decimal
from typing import Any

import django.core.validators
from django.db import migrations, models

import crowd.models.recruitment


def mark_own_pauses(apps: Any, schema_editor: Any) -> None:
    """The site may resume a listing that it had paused, or was changing, before the upgrade."""
    listings = apps.get_model("crowd", "Listing").objects.using(schema_editor.connection.alias)
    listings.filter(state__in=["paused", "changing"]).update(restart_threshold=0)


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0006_visit_network_hash"),
    ]

    operations = [
        migrations.AddField(
            model_name="listing",
            name="availability",
            field=models.CharField(
                blank=True,
                choices=[
                    ("open", "Live"),
                    ("full", "Full"),
                    ("publishing", "Being published"),
                    ("restarting", "Waiting to restart"),
                    ("unfunded", "Needs more budget"),
                    ("held", "Paused on the platform"),
                    ("ended", "Ended on the platform"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="listing",
            name="offered_slot_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="listing",
            name="remote_status",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="listing",
            name="restart_threshold",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="prior_bonus_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="blocked_studies",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="bonus_leased_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="cost_correction",
            field=models.DecimalField(decimal_places=2, default=Decimal("0"), max_digits=14),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="devices",
            field=models.JSONField(default=crowd.models.recruitment.list_devices),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="eligible_count",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="filters",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="max_concurrent",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="median_seconds",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="platform_cost",
            field=models.DecimalField(decimal_places=2, max_digits=14, null=True),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="screeners",
            field=models.TextField(blank=True, max_length=5000),
        ),
        migrations.AddField(
            model_name="submission",
            name="rejection_category",
            field=models.CharField(
                choices=[
                    ("NO_DATA", "No study data"),
                    ("NO_CODE", "No completion code"),
                    ("BAD_CODE", "Wrong completion code"),
                    ("TOO_QUICKLY", "Finished too quickly"),
                    ("TOO_SLOWLY", "Finished too slowly"),
                    ("FAILED_INSTRUCTIONS", "Did not follow the instructions"),
                    ("FAILED_CHECK", "Failed an attention check"),
                    ("LOW_EFFORT", "Low effort"),
                    ("MALINGERING", "Malingering"),
                    ("INCOMP_LONGITUDINAL", "Incomplete longitudinal study"),
                    ("UNSUPP_DEVICE", "Unsupported device"),
                    ("OTHER", "Other"),
                ],
                default="OTHER",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="submission",
            name="return_requested_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="payment",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Not handed in yet"),
                    ("unfunded", "Needs more budget"),
                    ("due", "Due"),
                    ("sending", "Sending"),
                    ("processing", "Processing"),
                    ("doubt", "In doubt"),
                    ("failed", "Failed"),
                    ("paid", "Paid"),
                    ("void", "Void"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="recruitment",
            name="places",
            field=models.PositiveIntegerField(
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000000),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="submission",
            name="concern",
            field=models.CharField(
                blank=True,
                choices=[
                    ("wrong_code", "The answer is not a code from this study."),
                    ("borrowed_code", "The code was given to another worker."),
                    ("unfinished", "This person has not finished the study here."),
                    ("declined", "This person declined consent."),
                    ("repeat", "This person has already been paid for this study."),
                    ("late", "This person finished here, but their submission timed out or was returned."),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="submission",
            name="decision",
            field=models.CharField(
                blank=True,
                choices=[("approve", "Approve"), ("reject", "Reject"), ("return", "Ask to return")],
                max_length=10,
            ),
        ),
        migrations.RunPython(mark_own_pauses, migrations.RunPython.noop),
    ]
