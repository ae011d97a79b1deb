"""Reads for the review queue: whose work a submission is, and what approving it costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Q

from crowd.models import Participant, Payment, Recruitment, Submission
from crowd.recruiters.registry import get_rules

State, Kind = Payment.State, Payment.Kind


@dataclass(frozen=True)
class ReviewItem:
    """A submission in review, with what approving it pays now."""

    submission: Submission
    is_finished: bool
    reward: Decimal
    bonus: Decimal
    fees: Decimal

    @property
    def cost(self) -> Decimal:
        return self.reward + self.bonus + self.fees

    @property
    def max_cost(self) -> Decimal:
        """A participant who finishes after the approval is also paid their bonus."""
        can_finish = not self.is_finished and self.submission.concern != Submission.Concern.DECLINED
        return self.submission.recruitment.calculate_cost(1).total if can_finish else self.cost

    @property
    def can_request_return(self) -> bool:
        return can_request_return(self.submission)


def can_request_return(submission: Submission) -> bool:
    is_open = submission.status == Submission.Status.SUBMITTED and not submission.return_requested_at
    return is_open and get_rules(submission.recruitment).has_return_requests


def select_participant(
    recruitment: Recruitment, submission: Submission, finished: list[Participant]
) -> Participant | None:
    """Return the one of `finished` with the submission's IDs or, on Mechanical Turk, from another HIT."""
    same_id = [
        participant
        for participant in finished
        if (participant.recruitment_id, participant.external_id) == (recruitment.pk, submission.external_id)
    ]
    matches = [
        participant for participant in same_id if participant.assignment_id == submission.assignment_id
    ]
    return next(iter(matches or (same_id if get_rules(recruitment).requires_completion_code else ())), None)


def get_review_items(submissions: Sequence[Submission]) -> list[ReviewItem]:
    """Make two queries, however many `submissions` there are."""
    participants = Participant.objects.finished().filter(
        recruitment__in={submission.recruitment_id for submission in submissions},
        external_id__in={submission.external_id for submission in submissions},
    )
    finished = list(participants.order_by("pk"))
    visit_ids = [participant.visit_id for participant in finished]
    payments = list(Payment.objects.filter(Q(visit__in=visit_ids) | Q(submission__in=submissions)))
    return [
        build_review_item(
            submission, select_participant(submission.recruitment, submission, finished), payments
        )
        for submission in submissions
    ]


def build_review_item(
    submission: Submission, participant: Participant | None, payments: list[Payment]
) -> ReviewItem:
    recruitment, zero = submission.recruitment, Decimal(0)
    earned = [payment for payment in payments if participant and payment.visit_id == participant.visit_id]
    linked = {payment.kind: payment for payment in payments if payment.submission_id == submission.pk}
    if participant and submission.status == Submission.Status.LAPSED:
        unpaid = {payment.kind: payment.amount for payment in earned if payment.state != State.PAID}
        bonus = unpaid.get(Kind.BONUS, zero)
        total = linked[Kind.LATE].amount if Kind.LATE in linked else unpaid.get(Kind.REWARD, zero) + bonus
        return ReviewItem(submission, True, total - bonus, bonus, recruitment.calculate_fee(total))
    own = {payment.kind: payment for payment in earned if not payment.submission_id} | linked
    has_late_pay = Kind.LATE in linked and linked[Kind.LATE].state in Payment.FUNDED_STATES
    is_bonus_unpaid = Kind.BONUS in own and own[Kind.BONUS].state in (State.WAITING, State.VOID)
    bonus = own[Kind.BONUS].amount if is_bonus_unpaid and not has_late_pay else zero
    fees = recruitment.calculate_fee(recruitment.reward) + recruitment.calculate_fee(bonus)
    return ReviewItem(submission, bool(participant), recruitment.reward, bonus, fees)
