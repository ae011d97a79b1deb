from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import crowd.models.recruitment
import crowd.models.studies
import crowd.models.visits


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("models_app", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Recruitment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "platform",
                    models.CharField(
                        choices=[
                            ("prolific", "Prolific"),
                            ("open_link", "Open link"),
                            ("mturk", "Mechanical Turk"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("sandbox", "Sandbox"), ("rehearsal", "Rehearsal")],
                        default="live",
                        max_length=10,
                    ),
                ),
                (
                    "places",
                    models.PositiveIntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ]
                    ),
                ),
                (
                    "minutes",
                    models.PositiveIntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(600),
                        ],
                    ),
                ),
                (
                    "reward",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "bonus",
                    models.DecimalField(
                        decimal_places=2,
                        default=Decimal("0"),
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "bonus_bar",
                    models.PositiveIntegerField(
                        default=70,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                ("bonus_plots", models.PositiveIntegerField(default=0)),
                (
                    "budget",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        default="USD",
                        max_length=3,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Z]{3}\\Z", "Use three capital letters, such as USD."
                            )
                        ],
                    ),
                ),
                ("fee_rate", models.DecimalField(decimal_places=6, default=Decimal("0"), max_digits=8)),
                ("balance", models.DecimalField(decimal_places=2, max_digits=14, null=True)),
                ("title", models.CharField(default="Draw boxes around groups of dots", max_length=128)),
                (
                    "description",
                    models.TextField(
                        default="Draw boxes around groups of dots on a few charts. A short practice round shows you how. It works with a mouse, a touch screen or a keyboard.",
                        max_length=2000,
                    ),
                ),
                ("countries", models.CharField(blank=True, max_length=120)),
                (
                    "min_approval_rate",
                    models.PositiveIntegerField(
                        default=95,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "min_approved_hits",
                    models.PositiveIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                ("filter_set", models.SlugField(blank=True, db_index=False, max_length=64)),
                (
                    "finished_code",
                    models.CharField(default=crowd.models.recruitment.new_exit_code, max_length=16),
                ),
                (
                    "declined_code",
                    models.CharField(default=crowd.models.recruitment.new_exit_code, max_length=16),
                ),
                ("id_parameter", models.SlugField(blank=True, db_index=False)),
                ("redirect_url", models.CharField(blank=True, max_length=1000)),
                ("link", models.TextField(blank=True)),
                ("launched_at", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("trouble", models.TextField(blank=True)),
                ("settled_at", models.DateTimeField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "launched_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "permissions": [("spend_money", "Can launch and pay on Mechanical Turk and Prolific")],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
                ("places", models.PositiveIntegerField()),
                ("remote_id", models.CharField(blank=True, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Waiting to be posted"),
                            ("changing", "Being posted or changed"),
                            ("live", "Live"),
                            ("paused", "Paused"),
                            ("stopped", "Stopped"),
                        ],
                        default="planned",
                        max_length=10,
                    ),
                ),
                ("changed_at", models.DateTimeField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                (
                    "recruitment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="listings",
                        to="crowd.recruitment",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "key",
                    models.CharField(
                        default=crowd.models.studies.new_key, editable=False, max_length=32, unique=True
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("open", "Open"),
                            ("paused", "Paused"),
                            ("closed", "Closed"),
                        ],
                        default="draft",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "consent",
                    models.TextField(
                        default="In this study you draw boxes around groups of dots on a few charts. We record your boxes, your edits and the time you take, and use them for research on machine learning. Taking part is voluntary, and you can stop at any time.",
                        max_length=20000,
                    ),
                ),
                (
                    "places",
                    models.PositiveIntegerField(
                        default=40,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "plots_per_visit",
                    models.PositiveIntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                    ),
                ),
                ("hide_names", models.BooleanField(default=False)),
                (
                    "effort_seconds",
                    models.PositiveIntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                    ),
                ),
                (
                    "effort_edits",
                    models.PositiveIntegerField(
                        default=3,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "expiry_minutes",
                    models.PositiveIntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                ("archive_file", models.TextField(blank=True, editable=False)),
                ("places_taken", models.PositiveIntegerField(default=0, editable=False)),
                ("tasks_issued", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "archive_job",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="models_app.job",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="studies",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "problem",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="study",
                        to="models_app.problem",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "studies",
            },
        ),
        migrations.AddField(
            model_name="recruitment",
            name="study",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="recruitment", to="crowd.study"
            ),
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("worker_id", models.CharField(blank=True, max_length=128)),
                ("assignment_id", models.CharField(blank=True, max_length=128)),
                ("answer", models.CharField(blank=True, max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("lapsed", "Timed out or returned"),
                        ],
                        max_length=10,
                    ),
                ),
                ("auto_approval_at", models.DateTimeField(null=True)),
                (
                    "concern",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("wrong_code", "The answer is not a code from this study."),
                            ("borrowed_code", "The code was given to another worker."),
                            ("unfinished", "This person has not finished the study here."),
                            ("repeat", "This person has already been paid for this study."),
                            (
                                "late",
                                "This person finished here, but their submission timed out or was returned.",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        blank=True, choices=[("approve", "Approve"), ("reject", "Reject")], max_length=10
                    ),
                ),
                ("feedback", models.TextField(blank=True)),
                ("note", models.TextField(blank=True)),
                (
                    "listing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="submissions",
                        to="crowd.listing",
                    ),
                ),
                (
                    "recruitment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="submissions",
                        to="crowd.recruitment",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=crowd.models.visits.new_visit_key, editable=False, max_length=32, unique=True
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("arrived", "Arrived"),
                            ("declined", "Declined"),
                            ("working", "Working"),
                            ("expired", "Expired"),
                            ("finished", "Finished"),
                        ],
                        default="arrived",
                        max_length=10,
                    ),
                ),
                ("preview", models.BooleanField(default=False)),
                ("simulated", models.BooleanField(default=False)),
                ("plots", models.PositiveIntegerField(default=0)),
                ("code", models.CharField(max_length=32, null=True, unique=True)),
                ("exclusion", models.TextField(blank=True)),
                ("arrived_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="visits", to="crowd.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Payment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("reward", "Reward"), ("bonus", "Bonus"), ("late", "Late pay")],
                        max_length=10,
                    ),
                ),
                (
                    "amount",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "fee",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                ("hourly", models.FloatField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Not handed in yet"),
                            ("unfunded", "Needs more budget"),
                            ("due", "Due"),
                            ("sending", "Sending"),
                            ("doubt", "In doubt"),
                            ("failed", "Failed"),
                            ("paid", "Paid"),
                            ("void", "Void"),
                        ],
                        max_length=10,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("paid_at", models.DateTimeField(null=True)),
                (
                    "recruitment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="crowd.recruitment",
                    ),
                ),
                (
                    "submission",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="crowd.submission",
                    ),
                ),
                (
                    "visit",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="crowd.visit",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Participant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("worker_id", models.CharField(blank=True, max_length=128)),
                ("assignment_id", models.CharField(blank=True, max_length=128)),
                ("holding", models.BooleanField(default=False)),
                ("holding_until", models.DateTimeField(null=True)),
                ("released", models.BooleanField(default=False)),
                (
                    "recruitment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="participants",
                        to="crowd.recruitment",
                    ),
                ),
                (
                    "visit",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="participant",
                        to="crowd.visit",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DrawingTask",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seed", models.PositiveBigIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("submitted", "Submitted"),
                            ("swapped", "Swapped"),
                            ("skipped", "Skipped"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("pooled", models.BooleanField(default=False)),
                ("boxes", models.JSONField(default=list)),
                ("edits", models.JSONField(default=dict)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("editor", models.CharField(blank=True, max_length=32)),
                ("bar_accuracy", models.FloatField(null=True)),
                ("seconds", models.FloatField(default=0)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "pair",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="models_app.pair",
                    ),
                ),
                (
                    "phi",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="task",
                        to="models_app.phi",
                    ),
                ),
                (
                    "visit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="crowd.visit"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(fields=["recruitment", "worker_id"], name="crowd_submi_recruit_02985d_idx"),
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(
                fields=["recruitment", "decision", "status"], name="crowd_submi_recruit_7c9cb5_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="submission",
            constraint=models.UniqueConstraint(
                condition=models.Q(("worker_id", ""), _negated=True),
                fields=("listing", "assignment_id", "worker_id"),
                name="submitted_once",
            ),
        ),
        migrations.AddIndex(
            model_name="visit",
            index=models.Index(fields=["state", "seen_at"], name="idle_visits"),
        ),
        migrations.AddIndex(
            model_name="visit",
            index=models.Index(fields=["study", "preview", "state", "simulated"], name="visit_tallies"),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                fields=["recruitment", "state", "kind", "amount", "fee"],
                name="crowd_payme_recruit_d8bb0d_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["recruitment", "hourly"], name="crowd_payme_recruit_3b4dd8_idx"),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                fields=("submission", "kind"), name="one_of_a_kind_a_submission"
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(fields=("visit", "kind"), name="one_of_a_kind_a_visit"),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(fields=["recruitment", "worker_id"], name="crowd_parti_recruit_6f3117_idx"),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(
                condition=models.Q(("holding", True)), fields=["recruitment"], name="holding_money"
            ),
        ),
        migrations.AddIndex(
            model_name="drawingtask",
            index=models.Index(condition=models.Q(("pooled", True)), fields=["pair"], name="pooled_tasks"),
        ),
        migrations.AddConstraint(
            model_name="drawingtask",
            constraint=models.UniqueConstraint(fields=("visit", "pair"), name="a_pair_once_a_visit"),
        ),
        migrations.AddConstraint(
            model_name="drawingtask",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("visit",), name="one_open_task"
            ),
        ),
    ]
