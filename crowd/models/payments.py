from decimal import Decimal
from typing import Self

from django.db import models
from django.utils import timezone

from crowd.models.participants import Submission
from crowd.models.recruitment import Recruitment, create_money_field
from crowd.models.visits import Visit
from models_app.models.base import DatasetScopedQuerySet

__all__ = ["Payment"]


class PaymentQuerySet(DatasetScopedQuerySet["Payment"]):
    dataset_lookup = "recruitment__study__problem__dataset"

    def unchanged(self, payment: Payment) -> Self:
        """Match `payment` only if no other process has changed it since it was read."""
        return self.filter(pk=payment.pk, state=payment.state, attempt_count=payment.attempt_count)


class Payment(models.Model):
    """One row of the ledger. It stores no platform ID."""

    class Kind(models.TextChoices):
        REWARD = "reward"
        BONUS = "bonus"
        LATE = "late", "Late pay"  # a lapsed submission's reward and bonus, sent as one bonus

    class State(models.TextChoices):
        WAITING = "waiting", "Not handed in yet"
        UNFUNDED = "unfunded", "Needs more budget"
        DUE = "due"
        SENDING = "sending"
        PROCESSING = "processing"  # accepted by the platform, which does not list it yet
        DOUBT = "doubt", "In doubt"
        FAILED = "failed"
        PAID = "paid"
        VOID = "void"

    class Action(models.TextChoices):
        PAID = "paid", "Mark as paid"
        RETRY = "retry", "Send again"
        VOID = "void", "Do not pay"

    REGULAR_KINDS = (Kind.REWARD, Kind.BONUS)
    UNPAID_STATES = (State.DUE, State.FAILED)  # owed, and known not to have been paid
    ATTEMPTED_STATES = (State.SENDING, State.PROCESSING, State.DOUBT)  # owed, and possibly paid
    OWED_STATES = (*UNPAID_STATES, *ATTEMPTED_STATES)
    FUNDED_STATES = (*OWED_STATES, State.PAID)
    FINAL_STATES = (State.PAID, State.VOID)

    key = models.CharField(max_length=64, unique=True)  # also the platform's idempotency token
    recruitment = models.ForeignKey(Recruitment, models.PROTECT, related_name="payments")
    visit = models.ForeignKey(Visit, models.PROTECT, null=True, related_name="payments")
    submission = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="payments")
    kind = models.CharField(max_length=10, choices=Kind)
    amount = create_money_field()
    fee = create_money_field()
    hourly_rate = models.FloatField(null=True)  # on a reward: the visit's earnings / its duration
    state = models.CharField(max_length=10, choices=State)
    note = models.TextField(blank=True)
    attempt_count = models.PositiveIntegerField(default=0)
    # Bonuses of the same amount that the platform listed before the first attempt.
    prior_bonus_count = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    attempted_at = models.DateTimeField(null=True)
    paid_at = models.DateTimeField(null=True)

    objects = PaymentQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            # A covering index for a recruitment's totals.
            models.Index(fields=["recruitment", "state", "kind", "amount", "fee"]),
            models.Index(fields=["recruitment", "hourly_rate"]),
        ]
        constraints = [
            models.UniqueConstraint(fields=["submission", "kind"], name="unique_payment_submission_kind"),
            models.UniqueConstraint(fields=["visit", "kind"], name="unique_payment_visit_kind"),
        ]

    def __str__(self) -> str:
        return f"Payment {self.pk}"

    @property
    def cost(self) -> Decimal:
        return self.amount + self.fee

    @property
    def allowed_actions(self) -> list[Action]:
        """The actions that a researcher can apply in the current state."""
        state, on_platform = self.state, self.recruitment.on_platform
        if on_platform and self.kind == self.Kind.REWARD:  # only the platform can confirm an approval
            return [self.Action.RETRY] if state == self.State.FAILED else []
        # On an open link, only restoring a backup puts a payment in doubt.
        if state == self.State.DOUBT or (on_platform and state == self.State.FAILED):
            return list(self.Action)
        if state == self.State.DUE and not on_platform:
            return [self.Action.PAID, self.Action.VOID]
        return [self.Action.VOID] if state == self.State.UNFUNDED else []
