import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("models_app", "0001_initial")]

    operations = [
        migrations.RenameModel("JobPiece", "JobStep"),
        migrations.RenameModel("Pulse", "Heartbeat"),
        migrations.RenameField("job", "doing", "status_message"),
        migrations.RenameField("jobstep", "warned", "lease_extended"),
        migrations.RenameField("jobstep", "lost_workers", "lost_worker_count"),
        migrations.RenameField("jobstep", "outages", "outage_count"),
        migrations.RenameField("dataset", "rows", "row_count"),
        migrations.RenameField("dataset", "test_rows", "test_row_count"),
        migrations.RenameField("prediction", "rows", "row_count"),
        migrations.RenameField("problem", "people_models", "participant_model_count"),
        migrations.RenameField("problem", "simulated_models", "simulated_model_count"),
        migrations.RemoveConstraint(
            model_name="jobstep",
            name="one_piece_a_key",
        ),
        migrations.RemoveConstraint(
            model_name="pair",
            name="one_pair_a_rank",
        ),
        migrations.RemoveConstraint(
            model_name="phi",
            name="simulated_once",
        ),
        migrations.RenameIndex(
            model_name="jobstep",
            new_name="models_app__state_8177b5_idx",
            old_name="models_app__state_3d6f55_idx",
        ),
        migrations.RenameIndex(
            model_name="phi",
            new_name="model_counts",
            old_name="model_tallies",
        ),
        migrations.AlterField(
            model_name="jobstep",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="models_app.job"
            ),
        ),
        migrations.AddConstraint(
            model_name="jobstep",
            constraint=models.UniqueConstraint(fields=("job", "key"), name="unique_job_step_key"),
        ),
        migrations.AddConstraint(
            model_name="pair",
            constraint=models.UniqueConstraint(fields=("problem", "rank"), name="unique_pair_rank"),
        ),
        migrations.AddConstraint(
            model_name="phi",
            constraint=models.UniqueConstraint(
                condition=models.Q(("simulated", True)),
                fields=("pair", "task_seed"),
                name="unique_simulated_model",
            ),
        ),
    ]
