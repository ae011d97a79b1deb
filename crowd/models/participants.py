"""The only two tables that store platform IDs."""

import re
from typing import Self

from django.db import models
from django.db.models import Q

from crowd.models.recruitment import Listing, Recruitment
from crowd.models.visits import Visit
from models_app.models.base import DatasetScopedQuerySet

__all__ = ["Participant", "Submission"]

MAX_ID_LENGTH = 128


class ParticipantQuerySet(models.QuerySet["Participant"]):
    def finished(self) -> Self:
        return self.filter(visit__state=Visit.State.FINISHED).select_related("visit")

    def with_id(self, recruitment: Recruitment, external_id: str) -> Self:
        """Filter for one person's visits. On an open link people type their IDs, so case is ignored."""
        if recruitment.on_platform:
            return self.filter(recruitment=recruitment, external_id=external_id)
        if external_id.isascii():
            return self.filter(recruitment=recruitment, external_id__iexact=external_id)
        # Both cases are spelt out, because iexact folds only ASCII on SQLite and in PostgreSQL's C locale.
        cases = ("|".join(map(re.escape, {char, char.lower(), char.upper()})) for char in external_id)
        pattern = "".join(f"(?:{alternatives})" for alternatives in cases)
        return self.filter(recruitment=recruitment, external_id__regex=f"^{pattern}$")


class Participant(models.Model):
    """The identity that a visit claims. The IDs arrive unsigned in the URL, so they are unverified."""

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="participants")
    visit = models.OneToOneField(Visit, models.CASCADE, related_name="participant")
    external_id = models.CharField(max_length=MAX_ID_LENGTH, blank=True)
    assignment_id = models.CharField(max_length=MAX_ID_LENGTH, blank=True)
    # Open link only: the maximum pay is reserved while the visit is active, or until funds_reserved_until.
    funds_reserved = models.BooleanField(default=False)
    funds_reserved_until = models.DateTimeField(null=True)
    released = models.BooleanField(default=False)  # finished but unconfirmed, so its slot was released

    objects = ParticipantQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["recruitment", "external_id"]),
            models.Index(
                fields=["recruitment"], condition=Q(funds_reserved=True), name="participant_reserved_funds"
            ),
        ]

    def __str__(self) -> str:
        return str(self.visit)


class SubmissionQuerySet(DatasetScopedQuerySet["Submission"]):
    dataset_lookup = "recruitment__study__problem__dataset"

    def in_review(self, value: bool = True) -> Self:
        """Filter for submissions that await the researcher's decision or, if not `value`, for the others."""
        statuses = [Submission.Status.SUBMITTED, Submission.Status.LAPSED]
        condition = Q(decision="", status__in=statuses) & ~Q(concern="")
        return self.filter(condition if value else ~condition)

    def unresolved(self) -> Self:
        return self.in_review() | self.filter(status=Submission.Status.SUBMITTED)


class Submission(models.Model):
    """A submission as the platform reports it."""

    class Status(models.TextChoices):
        SUBMITTED = "submitted"
        APPROVED = "approved"
        REJECTED = "rejected"
        LAPSED = "lapsed", "Timed out or returned"

    class Concern(models.TextChoices):
        WRONG_CODE = "wrong_code", "The answer is not a code from this study."
        BORROWED_CODE = "borrowed_code", "The code was given to another worker."
        UNFINISHED = "unfinished", "This person has not finished the study here."
        DECLINED = "declined", "This person declined consent."
        REPEAT = "repeat", "This person has already been paid for this study."
        LATE = "late", "This person finished here, but their submission timed out or was returned."

    class Decision(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        RETURN = "return", "Ask to return"  # cleared once sent, since the participant may not comply

    class RejectionCategory(models.TextChoices):
        """Prolific's categories."""

        NO_DATA = "NO_DATA", "No study data"
        NO_CODE = "NO_CODE", "No completion code"
        BAD_CODE = "BAD_CODE", "Wrong completion code"
        TOO_QUICKLY = "TOO_QUICKLY", "Finished too quickly"
        TOO_SLOWLY = "TOO_SLOWLY", "Finished too slowly"
        FAILED_INSTRUCTIONS = "FAILED_INSTRUCTIONS", "Did not follow the instructions"
        FAILED_CHECK = "FAILED_CHECK", "Failed an attention check"
        LOW_EFFORT = "LOW_EFFORT", "Low effort"
        MALINGERING = "MALINGERING", "Malingering"
        INCOMP_LONGITUDINAL = "INCOMP_LONGITUDINAL", "Incomplete longitudinal study"
        UNSUPP_DEVICE = "UNSUPP_DEVICE", "Unsupported device"
        OTHER = "OTHER", "Other"

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="submissions")
    listing = models.ForeignKey(Listing, models.CASCADE, related_name="submissions")
    external_id = models.CharField(max_length=MAX_ID_LENGTH, blank=True)
    assignment_id = models.CharField(max_length=MAX_ID_LENGTH, blank=True)
    answer = models.CharField(max_length=200, blank=True)
    status = models.CharField(max_length=10, choices=Status)
    auto_approval_at = models.DateTimeField(null=True)
    return_requested_at = models.DateTimeField(null=True)

    concern = models.CharField(max_length=16, choices=Concern, blank=True)
    decision = models.CharField(max_length=10, choices=Decision, blank=True)  # blank while in review
    feedback = models.TextField(blank=True)  # sent with a rejection or a return request
    rejection_category = models.CharField(
        max_length=20, choices=RejectionCategory, default=RejectionCategory.OTHER
    )
    note = models.TextField(blank=True)

    objects = SubmissionQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["recruitment", "external_id"]),
            models.Index(fields=["recruitment", "decision", "status"]),
        ]
        constraints = [
            # Mechanical Turk reuses a returned assignment's ID, so assignment_id alone is not unique.
            models.UniqueConstraint(
                fields=["listing", "assignment_id", "external_id"],
                condition=~Q(external_id=""),
                name="unique_submission",
            )
        ]

    def __str__(self) -> str:
        return f"Submission {self.pk}"
