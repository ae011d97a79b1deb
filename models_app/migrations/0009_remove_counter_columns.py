from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("models_app", "0008_striped_counters"), ("crowd", "0011_striped_counters")]

    operations = [
        migrations.RemoveField(model_name="problem", name="participant_model_count"),
        migrations.RemoveField(model_name="problem", name="simulated_model_count"),
        migrations.RemoveField(model_name="round", name="issued_count"),
    ]
