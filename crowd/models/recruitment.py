import secrets
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from typing import Any, Self

from django.conf import settings
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models

from crowd.models.studies import MAX_SLOT_COUNT, Study
from models_app.models.base import DatasetScopedQuerySet, create_range_validators
lazy from wixlib.boxes import BONUS_MIN_COVERAGE  # loads pandas

__all__ = ["Listing", "Recruitment"]

CENT = Decimal("0.01")
CURRENCY_SYMBOLS = {"USD": "$", "GBP": "£", "EUR": "€"}
DEVICES = ("desktop", "tablet", "mobile")
DEFAULT_DESCRIPTION = (
    "Draw boxes around groups of dots on a few charts. A short practice round shows you how. "
    "It works with a mouse, a touch screen or a keyboard."
)


def format_money(amount: Decimal | float, currency: str) -> str:
    symbol = CURRENCY_SYMBOLS.get(currency)
    return f"{symbol}{amount:,.2f}" if symbol else f"{amount:,.2f} {currency}"


def create_money_field(**options: Any) -> models.DecimalField[Decimal, Decimal]:
    validators = [MinValueValidator(Decimal(0))]
    return models.DecimalField(max_digits=10, decimal_places=2, validators=validators, **options)


def new_exit_code() -> str:  # the initial migration refers to this name
    return secrets.token_hex(5).upper()


def list_devices() -> list[str]:
    return list(DEVICES)


@dataclass(frozen=True)
class Cost:
    """The maximum cost of a number of slots: each is filled and earns every bonus."""

    rewards: Decimal
    bonuses: Decimal
    fees: Decimal
    total: Decimal
    hourly_rate: Decimal
    max_hourly_rate: Decimal  # with every bonus


class RecruitmentQuerySet(DatasetScopedQuerySet["Recruitment"]):
    dataset_lookup = "study__problem__dataset"

    def launched(self) -> Self:
        return self.filter(launched_at__isnull=False)

    def active(self) -> Self:
        """Filter for recruitments that still need reconciliation."""
        return self.launched().filter(settled_at=None, erased_at=None)

    def get_launched(self, study: Study | int) -> Recruitment | None:
        return self.launched().filter(study=study).first()


class Recruitment(models.Model):
    """How a study recruits and pays participants. A study without a launched one is an unpaid open link."""

    class Platform(models.TextChoices):
        PROLIFIC = "prolific", "Prolific"
        OPEN_LINK = "open_link", "Open link"
        MTURK = "mturk", "Mechanical Turk"

    class Mode(models.TextChoices):
        LIVE = "live"
        SANDBOX = "sandbox"
        REHEARSAL = "rehearsal"

    study = models.OneToOneField(Study, models.CASCADE, related_name="recruitment")
    platform = models.CharField(max_length=10, choices=Platform)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.LIVE)

    places = models.PositiveIntegerField(validators=create_range_validators(1, MAX_SLOT_COUNT))
    minutes = models.PositiveIntegerField(default=8, validators=create_range_validators(1, 600))
    reward = create_money_field()
    bonus = create_money_field(default=Decimal(0))  # per plot with an accuracy of at least bonus_bar
    bonus_bar = models.PositiveIntegerField(default=70, validators=create_range_validators(1, 100))
    bonus_plot_count = models.PositiveIntegerField(default=0)  # fixed at launch
    bonus_uses_test_rows = models.BooleanField(default=False)  # set at launch; 0.1.0 used the accuracy bar
    budget = create_money_field()
    currency = models.CharField(
        max_length=3,
        default="USD",
        validators=[RegexValidator(r"^[A-Z]{3}\Z", "Use three capital letters, such as USD.")],
    )
    fee_rate = models.DecimalField(max_digits=8, decimal_places=6, default=Decimal(0))
    balance = models.DecimalField(max_digits=14, decimal_places=2, null=True)  # from the latest quote
    platform_cost = models.DecimalField(max_digits=14, decimal_places=2, null=True)  # as it reports it
    # The part of platform_cost that no payment accounts for: rounded fees, and bonuses paid by hand.
    cost_correction = models.DecimalField(max_digits=14, decimal_places=2, default=Decimal(0))
    median_seconds = models.FloatField(null=True)  # of finished work, if the platform has a minimum rate

    title = models.CharField(max_length=128, default="Draw boxes around groups of dots")
    description = models.TextField(max_length=2000, default=DEFAULT_DESCRIPTION)

    # Mechanical Turk
    countries = models.CharField(max_length=120, blank=True)
    min_approval_rate = models.PositiveIntegerField(default=95, validators=create_range_validators(0, 100))
    min_approved_hits = models.PositiveIntegerField(
        default=100, validators=create_range_validators(0, 1_000_000)
    )
    # Prolific
    filter_set = models.SlugField(max_length=64, blank=True, db_index=False)
    screeners = models.TextField(max_length=5000, blank=True)
    blocked_studies = models.JSONField(default=list, blank=True)  # primary keys of earlier studies
    filters = models.JSONField(default=list)  # the three fields above, in Prolific's format
    eligible_count = models.PositiveIntegerField(null=True)  # Prolific reports fewer than 25 as 0
    devices = models.JSONField(default=list_devices)
    max_concurrent = models.PositiveIntegerField(
        null=True, blank=True, validators=create_range_validators(1, MAX_SLOT_COUNT)
    )
    finished_code = models.CharField(max_length=16, default=new_exit_code)
    declined_code = models.CharField(max_length=16, default=new_exit_code)
    # Open link
    id_parameter = models.SlugField(max_length=50, blank=True, db_index=False)
    redirect_url = models.CharField(max_length=1000, blank=True)

    link = models.TextField(blank=True)
    launched_at = models.DateTimeField(null=True)
    launched_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    checked_at = models.DateTimeField(null=True)  # start of the latest reconciliation without errors
    last_error = models.TextField(blank=True)
    settled_at = models.DateTimeField(null=True)  # closed, with nothing left to import or pay
    erased_at = models.DateTimeField(null=True)
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    bonus_leased_at = models.DateTimeField(null=True)  # set while a run sends a batch of bonuses

    objects = RecruitmentQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        permissions = [("spend_money", "Can launch and pay on Mechanical Turk and Prolific")]

    def __str__(self) -> str:
        return self.get_platform_display() + ("" if self.is_live else f" ({self.mode})")

    @property
    def on_platform(self) -> bool:
        return self.platform != self.Platform.OPEN_LINK

    @property
    def is_live(self) -> bool:
        """Whether real money is paid."""
        return self.mode == self.Mode.LIVE

    @property
    def has_hidden_bonus(self) -> bool:
        """Whether the bonus is judged on test rows. A launched study keeps the rule that it promised."""
        return self.bonus_uses_test_rows or not self.launched_at

    @property
    def time_limit_minutes(self) -> int:
        """The time allowed between accepting the task on the platform and submitting it."""
        return max(60, 6 * self.minutes)

    @property
    def closing_minutes(self) -> int:
        """How long the platform is still polled after the study closes."""
        return 1 if self.mode == self.Mode.REHEARSAL else self.time_limit_minutes

    @property
    def terms(self) -> list[str]:
        """The pay terms shown to participants."""
        currency, terms = self.currency, []
        if not self.is_live:
            terms.append(f"This is a {self.mode} study: no real money is paid.")
        if self.reward:
            terms.append(
                f"You are paid {format_money(self.reward, currency)} for finishing, which takes about "
                f"{self.minutes} minutes. That pay does not depend on your score."
            )
        if self.bonus:
            condition = "that passes a check on new dots"
            if not self.has_hidden_bonus:
                condition = f"that you submit with the accuracy bar at {self.bonus_bar}% or more"
            terms.append(
                f"You earn a bonus of {format_money(self.bonus, currency)} for each plot {condition}, "
                f"up to {format_money(self.calculate_cost(1).bonuses, currency)} in all."
            )
        if self.bonus and self.has_hidden_bonus:
            terms.append(
                "The check uses dots that the score bars never count. Your boxes must cover at least "
                f"{BONUS_MIN_COVERAGE:.0%} of them, get at least {self.bonus_bar}% of those right, and do "
                "clearly better than luck. You see the result after each plot that you submit."
            )
        return terms

    def calculate_fee(self, amount: Decimal) -> Decimal:
        """Round up, so that the ledger never records less than the platform charges."""
        return (amount * self.fee_rate).quantize(CENT, ROUND_UP)

    def calculate_cost(self, slot_count: int) -> Cost:
        reward, bonus = self.reward, self.bonus * self.bonus_plot_count
        fees = self.calculate_fee(reward) + self.calculate_fee(bonus)
        return Cost(
            rewards=reward * slot_count,
            bonuses=bonus * slot_count,
            fees=fees * slot_count,
            total=(reward + bonus + fees) * slot_count,
            hourly_rate=(reward * 60 / self.minutes).quantize(CENT),
            max_hourly_rate=((reward + bonus) * 60 / self.minutes).quantize(CENT),
        )


class Listing(models.Model):
    """A HIT or a Prolific study. The row is saved before the request, so a crash cannot orphan it."""

    class State(models.TextChoices):
        PLANNED = "planned", "Waiting to be posted"
        CHANGING = "changing", "Being posted or changed"  # the platform may differ from this row
        LIVE = "live"
        PAUSED = "paused"
        STOPPED = "stopped"

    class Availability(models.TextChoices):
        """What the platform offers, where `State` is what the site has asked for."""

        OPEN = "open", "Live"
        FULL = "full"
        PUBLISHING = "publishing", "Being published"
        RESTARTING = "restarting", "Waiting to restart"
        UNFUNDED = "unfunded", "Needs more budget"
        HELD = "held", "Paused on the platform"
        ENDED = "ended", "Ended on the platform"

    recruitment = models.ForeignKey(Recruitment, models.PROTECT, related_name="listings")
    key = models.CharField(max_length=64, unique=True)  # stored on the platform, for lookup after a crash
    places = models.PositiveIntegerField()
    remote_id = models.CharField(max_length=64, blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.PLANNED)
    changed_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    remote_status = models.CharField(max_length=32, blank=True)  # in the platform's own words
    availability = models.CharField(max_length=10, choices=Availability, blank=True)
    offered_slot_count = models.PositiveIntegerField(default=0)
    # The site restarts the listing once this many submissions have started: 0 for its own pause.
    restart_threshold = models.PositiveIntegerField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key
