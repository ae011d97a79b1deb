from django.db import models

from crowd.models.studies import Study

__all__ = ["SimulatedParticipant"]


class SimulatedParticipant(models.Model):
    """A participant of a dry run with conditions. Unlike a visit, it takes no slot and locks no setting."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="simulated_participants")
    label = models.CharField(max_length=12)  # the "participant" of its models
    condition = models.CharField(max_length=40, blank=True)
    skill = models.FloatField()
    plot_count = models.PositiveIntegerField()  # including those given up
    abandoned_count = models.PositiveIntegerField()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["study", "label"], name="unique_simulated_participant")
        ]

    def __str__(self) -> str:
        return f"Simulated worker {self.label}"
