import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Pulse",
            fields=[
                ("queue", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("prefix", models.CharField(max_length=12)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("uploads", models.JSONField(default=dict)),
                ("options", models.JSONField(default=dict)),
                ("table_file", models.TextField(blank=True)),
                ("test_file", models.TextField(blank=True)),
                ("data_hash", models.CharField(blank=True, max_length=64)),
                ("rows", models.PositiveBigIntegerField(default=0)),
                ("test_rows", models.PositiveBigIntegerField(default=0)),
                ("columns", models.JSONField(default=list)),
                ("notes", models.JSONField(default=list)),
                ("preview", models.JSONField(default=list)),
                ("labels", models.JSONField(default=list)),
                ("filled_by", models.CharField(blank=True, max_length=20)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="datasets",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "shared_with",
                    models.ManyToManyField(
                        blank=True, related_name="shared_datasets", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="filled_copies",
                        to="models_app.dataset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                (
                    "queue",
                    models.CharField(
                        choices=[("payments", "Payments"), ("imports", "Imports"), ("training", "Training")],
                        max_length=20,
                    ),
                ),
                ("title", models.TextField()),
                ("arguments", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("stage", models.PositiveIntegerField(default=0)),
                ("progress", models.FloatField(default=0)),
                ("doing", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("result", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="models_app.dataset",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("comparison", "Drawn features against raw data"),
                            ("imputation", "Missing-value recovery"),
                            ("multilabel", "Multi-label learners and blends"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("seed", models.PositiveIntegerField(default=0)),
                ("parameters", models.JSONField(default=dict)),
                ("inputs", models.JSONField(default=dict)),
                ("data_hash", models.CharField(max_length=64)),
                ("versions", models.JSONField(default=dict)),
                ("report", models.JSONField(null=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="experiments",
                        to="models_app.dataset",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="experiments",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="experiment",
                        to="models_app.job",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="dataset",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="models_app.job"
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="target_job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="models_app.job"
            ),
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("upload", models.TextField()),
                ("options", models.JSONField(default=dict)),
                ("result_file", models.TextField(blank=True)),
                ("rows", models.PositiveBigIntegerField(default=0)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="predictions",
                        to="models_app.experiment",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="prediction",
                        to="models_app.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("target", models.TextField()),
                ("positive", models.TextField(blank=True)),
                ("ignore", models.JSONField(blank=True, default=list)),
                ("keep_leaks", models.BooleanField(default=False)),
                (
                    "protocol",
                    models.CharField(
                        choices=[("guided", "guided"), ("paper", "paper")], default="guided", max_length=10
                    ),
                ),
                (
                    "train_rows",
                    models.PositiveIntegerField(
                        default=2000,
                        validators=[
                            django.core.validators.MinValueValidator(10),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "pair_count",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(2000),
                        ],
                    ),
                ),
                ("imputer", models.CharField(blank=True, max_length=20)),
                (
                    "seed",
                    models.PositiveIntegerField(
                        default=0,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2147483647),
                        ],
                    ),
                ),
                ("training_file", models.TextField(blank=True)),
                ("split_file", models.TextField(blank=True)),
                ("imputer_file", models.TextField(blank=True)),
                ("data_hash", models.CharField(blank=True, max_length=64)),
                ("classes", models.JSONField(default=list)),
                ("training_count", models.PositiveIntegerField(default=0)),
                ("heldout_count", models.PositiveBigIntegerField(default=0)),
                ("notes", models.JSONField(default=list)),
                ("leaks", models.JSONField(default=list)),
                ("people_models", models.PositiveIntegerField(default=0)),
                ("simulated_models", models.PositiveIntegerField(default=0)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="problems",
                        to="models_app.dataset",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="models_app.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pair",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rank", models.PositiveIntegerField()),
                ("x", models.TextField()),
                ("y", models.TextField()),
                ("score", models.FloatField()),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pairs",
                        to="models_app.problem",
                    ),
                ),
            ],
            options={
                "ordering": ["rank"],
            },
        ),
        migrations.AddField(
            model_name="experiment",
            name="problem",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="experiments",
                to="models_app.problem",
            ),
        ),
        migrations.CreateModel(
            name="JobPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("label", models.TextField()),
                ("stage", models.PositiveIntegerField()),
                ("weight", models.FloatField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("running", "Running"), ("done", "Done")],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("lease", models.UUIDField(null=True)),
                ("worker", models.CharField(blank=True, max_length=32)),
                ("warned", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField(null=True)),
                ("lost_workers", models.PositiveIntegerField(default=0)),
                ("outages", models.PositiveIntegerField(default=0)),
                ("output", models.TextField(blank=True)),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="models_app.job",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["state", "due_at"], name="models_app__state_3d6f55_idx")],
                "constraints": [models.UniqueConstraint(fields=("job", "key"), name="one_piece_a_key")],
            },
        ),
        migrations.CreateModel(
            name="Phi",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("task_seed", models.PositiveBigIntegerField()),
                ("boxes", models.JSONField()),
                ("model", models.JSONField()),
                ("accuracy", models.FloatField(null=True)),
                ("coverage", models.FloatField()),
                ("used", models.BooleanField()),
                ("simulated", models.BooleanField()),
                ("exclusion", models.TextField(blank=True)),
                ("excluded_alone", models.BooleanField(default=False)),
                ("seconds", models.FloatField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "pair",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="phis", to="models_app.pair"
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="phis",
                        to="models_app.problem",
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
                "indexes": [
                    models.Index(
                        fields=["problem", "pair", "simulated", "used", "exclusion"], name="model_tallies"
                    ),
                    models.Index(fields=["problem", "simulated", "seconds"], name="model_times"),
                    models.Index(fields=["problem", "accuracy"], name="model_accuracies"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("simulated", True)),
                        fields=("pair", "task_seed"),
                        name="simulated_once",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="pair",
            constraint=models.UniqueConstraint(fields=("problem", "rank"), name="one_pair_a_rank"),
        ),
    ]
