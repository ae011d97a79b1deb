from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0001_initial"),
        ("models_app", "0002_standard_names"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="drawingtask",
            name="a_pair_once_a_visit",
        ),
        migrations.RemoveConstraint(
            model_name="drawingtask",
            name="one_open_task",
        ),
        migrations.RemoveConstraint(
            model_name="payment",
            name="one_of_a_kind_a_submission",
        ),
        migrations.RemoveConstraint(
            model_name="payment",
            name="one_of_a_kind_a_visit",
        ),
        migrations.RemoveConstraint(
            model_name="submission",
            name="submitted_once",
        ),
        migrations.RemoveIndex(
            model_name="participant",
            name="crowd_parti_recruit_6f3117_idx",
        ),
        migrations.RemoveIndex(
            model_name="participant",
            name="holding_money",
        ),
        migrations.RemoveIndex(
            model_name="payment",
            name="crowd_payme_recruit_3b4dd8_idx",
        ),
        migrations.RemoveIndex(
            model_name="submission",
            name="crowd_submi_recruit_02985d_idx",
        ),
        migrations.RenameField(
            model_name="participant",
            old_name="worker_id",
            new_name="external_id",
        ),
        migrations.RenameField(
            model_name="participant",
            old_name="holding",
            new_name="funds_reserved",
        ),
        migrations.RenameField(
            model_name="participant",
            old_name="holding_until",
            new_name="funds_reserved_until",
        ),
        migrations.RenameField(
            model_name="payment",
            old_name="attempts",
            new_name="attempt_count",
        ),
        migrations.RenameField(
            model_name="payment",
            old_name="hourly",
            new_name="hourly_rate",
        ),
        migrations.RenameField(
            model_name="recruitment",
            old_name="bonus_plots",
            new_name="bonus_plot_count",
        ),
        migrations.RenameField(
            model_name="recruitment",
            old_name="trouble",
            new_name="last_error",
        ),
        migrations.RenameField(
            model_name="study",
            old_name="places_taken",
            new_name="reserved_slot_count",
        ),
        migrations.RenameField(
            model_name="study",
            old_name="tasks_issued",
            new_name="issued_task_count",
        ),
        migrations.RenameField(
            model_name="submission",
            old_name="worker_id",
            new_name="external_id",
        ),
        migrations.RenameField(
            model_name="visit",
            old_name="plots",
            new_name="plot_count",
        ),
        migrations.RenameIndex(
            model_name="visit",
            new_name="visit_counts",
            old_name="visit_tallies",
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(fields=["recruitment", "external_id"], name="crowd_parti_recruit_610908_idx"),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(
                condition=models.Q(("funds_reserved", True)),
                fields=["recruitment"],
                name="participant_reserved_funds",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["recruitment", "hourly_rate"], name="crowd_payme_recruit_4a4361_idx"),
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(fields=["recruitment", "external_id"], name="crowd_submi_recruit_c8adc9_idx"),
        ),
        migrations.AddConstraint(
            model_name="drawingtask",
            constraint=models.UniqueConstraint(fields=("visit", "pair"), name="unique_task_visit_pair"),
        ),
        migrations.AddConstraint(
            model_name="drawingtask",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("visit",), name="unique_open_task_per_visit"
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                fields=("submission", "kind"), name="unique_payment_submission_kind"
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(fields=("visit", "kind"), name="unique_payment_visit_kind"),
        ),
        migrations.AddConstraint(
            model_name="submission",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=("listing", "assignment_id", "external_id"),
                name="unique_submission",
            ),
        ),
    ]
