from decimal import Decimal
from functools import cached_property
from typing import Any

from rest_framework import serializers

from crowd.api.serializers.recruitments import create_amount_field
from crowd.models import Submission
from crowd.permissions import get_visible_external_id
from crowd.selectors.submissions import get_review_items
from crowd.services.reviews import MAX_FEEDBACK_LENGTH

RESTRICTED_HELP_TEXT = "Empty unless the submission is in review and the caller has the permission to pay."


class SubmissionSerializer(serializers.ModelSerializer):
    study = serializers.IntegerField(source="recruitment.study_id", read_only=True)
    worker_id = serializers.SerializerMethodField("get_external_id", help_text=RESTRICTED_HELP_TEXT)
    answer = serializers.SerializerMethodField(help_text=RESTRICTED_HELP_TEXT)
    approval_cost = serializers.SerializerMethodField(help_text="With the bonus and fees, while in review.")

    class Meta:
        model = Submission
        fields = read_only_fields = [
            *("id", "study", "status", "concern", "decision", "note", "auto_approval_at"),
            *("worker_id", "answer", "approval_cost", "return_requested_at"),
        ]

    @cached_property
    def approval_costs(self) -> dict[int, Decimal]:
        """Computed once for a whole page."""
        page: Any = self.parent.instance if self.parent else [self.instance]
        in_review = Submission.objects.in_review().filter(pk__in=[submission.pk for submission in page])
        items = get_review_items(list(in_review.select_related("recruitment")))
        return {item.submission.pk: item.cost for item in items}

    def get_approval_cost(self, submission: Submission) -> str | None:
        cost = self.approval_costs.get(submission.pk)
        return None if cost is None else f"{cost:.2f}"

    def get_external_id(self, submission: Submission) -> str:
        is_undecided = submission.concern and not submission.decision
        return get_visible_external_id(self.context["request"].user, submission) if is_undecided else ""

    def get_answer(self, submission: Submission) -> str:
        return submission.answer if self.get_external_id(submission) else ""


class ReviewSerializer(serializers.Serializer):
    decision = serializers.ChoiceField(Submission.Decision.choices)
    feedback = serializers.CharField(max_length=MAX_FEEDBACK_LENGTH, allow_blank=True, default="")
    rejection_category = serializers.ChoiceField(Submission.RejectionCategory.choices, required=False)
    confirm_cost = create_amount_field(required=False, help_text="If given, it must equal `approval_cost`.")
