from rest_framework import serializers

from models_app.api.serializers.base import StatusUrlField
from models_app.models import Job


class JobSerializer(serializers.ModelSerializer):
    doing = serializers.CharField(source="status_message", read_only=True)
    status_url = StatusUrlField("pk")

    class Meta:
        model = Job
        fields = read_only_fields = [
            *("id", "kind", "title", "dataset", "state", "progress", "doing", "error", "result"),
            *("created_at", "started_at", "ended_at", "status_url"),
        ]
