"""The interfaces that a recruiting platform implements, and the error that its client raises."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, auto
from typing import Any, Protocol

from django.conf import settings

from crowd.models import Listing, Participant, Payment, Recruitment, Submission
from models_app.errors import ConflictError

THROTTLE_DELAYS = tuple(0.25 * 2**attempt for attempt in range(4))  # exponential back-off, in seconds
EXTERNAL_ID_PATTERN = re.compile(r"\b(?=\w*\d)(?:[A-Z0-9]{10,}|[0-9a-f]{24})\b")


class Outcome(Enum):
    """What is known about a failed request."""

    THROTTLED = auto()  # not executed; retry shortly
    NOT_SENT = auto()  # not executed; retry once the platform or the settings are fixed
    REFUSED = auto()  # not executed; the same request would fail again
    UNKNOWN = auto()  # possibly executed


class PlatformError(ConflictError):
    """A failed platform request. Credentials and participant IDs are redacted from the message."""

    def __init__(self, message: str, outcome: Outcome) -> None:
        for account in settings.WIXLIB_RECRUITERS.values():
            for secret in filter(None, map(account.get, ("key_id", "secret_key", "token"))):
                message = message.replace(secret, "…")
        super().__init__(EXTERNAL_ID_PATTERN.sub("…", message).replace("\0", "")[:500])
        self.outcome = outcome


def retry_if_throttled[Result](send_request: Callable[[], Result]) -> Result:
    for delay in THROTTLE_DELAYS:
        try:
            return send_request()
        except PlatformError as error:
            if error.outcome is not Outcome.THROTTLED:
                raise
        time.sleep(delay)
    return send_request()


@dataclass(frozen=True)
class PlatformRules:
    max_listing_size: int | None = None  # None: a single listing, which can grow
    requires_completion_code: bool = False  # otherwise the IDs alone match a submission to a visit
    has_idempotent_bonus: bool = False  # and its list of bonuses identifies this site's own
    max_bonus_batch_size: int | None = None  # None: a request per bonus, and requests may overlap
    max_approval_batch_size: int | None = None  # None: a request per approval
    max_bonus_delay: timedelta = timedelta(0)  # until a sent bonus is listed as paid
    min_feedback_length: int = 1
    has_return_requests: bool = False
    has_rejection_categories: bool = False
    min_hourly_rates: Mapping[str, int] = field(default_factory=dict)  # by currency


@dataclass(frozen=True)
class Identity:
    external_id: str
    assignment_id: str = ""


@dataclass(frozen=True)
class Ending:
    """The content of a participant's final screen."""

    instructions: str = ""
    redirect_url: str = ""
    show_code: bool = True


class ParticipantAdapter(Protocol):
    """A platform's rules, and how its participants enter and leave. Makes no network request."""

    rules: PlatformRules

    def parse_identity(self, recruitment: Recruitment, query: Mapping[str, str]) -> Identity | None:
        """Return None for an anonymous link. Raise ConflictError if `query` lacks a required ID."""

    def get_ending(self, participant: Participant, is_finished: bool) -> Ending: ...


@dataclass(frozen=True)
class Quote:
    currency: str
    fee_rate: Decimal
    balance: Decimal


@dataclass(frozen=True)
class RemoteSubmission:
    external_id: str
    assignment_id: str
    status: Submission.Status | None  # None while the participant is working
    answer: str = ""
    auto_approval_at: datetime | None = None
    return_requested_at: datetime | None = None
    seconds: float | None = None  # from accepting to submitting


class Phase(Enum):
    """A listing's status on its platform."""

    DRAFT = auto()
    PUBLISHING = auto()
    OPEN = auto()
    PAUSED = auto()  # by this site, the researcher or the platform, or on filling
    FULL = auto()  # stopped on filling, or by the researcher
    EXPIRED = auto()  # at the end of its lifetime
    ENDED = auto()


class ListingAction(Enum):
    PUBLISH = auto()
    START = auto()
    PAUSE = auto()
    STOP = auto()


@dataclass(frozen=True)
class RemoteListing:
    status: str
    phase: Phase
    places: int
    reward: Decimal
    free_slot_count: int | None = None  # None: it follows from the submissions


@dataclass(frozen=True)
class RemoteCost:
    amount: Decimal  # paid to participants
    total: Decimal  # with fees and tax


class PlatformClient(Protocol):
    """A platform's API. Methods raise PlatformError, and never retry a request whose outcome is unknown."""

    def get_quote(self, recruitment: Recruitment) -> Quote: ...

    def create_listing(self, listing: Listing) -> str:
        """Return the listing's remote ID."""

    def get_listing_ids(self) -> dict[str, str]:
        """Return the remote ID of each listing on the platform, by `Listing.key`."""

    def get_listing(self, listing: Listing) -> RemoteListing: ...

    def change_listing(self, listing: Listing, action: ListingAction) -> None: ...

    def list_submissions(self, listing: Listing) -> Iterator[RemoteSubmission]: ...

    def approve_submission(self, submission: Submission) -> None: ...

    def reject_submission(self, submission: Submission) -> None: ...

    def list_bonuses(self, submission: Submission) -> list[Decimal]: ...

    def prepare_bonuses(self, payments: list[Payment]) -> Callable[[], object]:
        """Return a function that transfers the money. Preparing transfers nothing."""

    def close(self) -> None: ...

    # Optional operations. `PlatformRules` and the recruitment's fields say which a platform has.

    def resize_listing(self, listing: Listing) -> None:
        raise PlatformError("This platform cannot resize a listing.", Outcome.REFUSED)

    def approve_submissions(self, submissions: list[Submission]) -> None:
        """Start approving `submissions`. A later import shows the result."""
        raise PlatformError("This platform has no bulk approval.", Outcome.REFUSED)

    def request_return(self, submission: Submission) -> None:
        raise PlatformError("This platform has no return requests.", Outcome.REFUSED)

    def get_cost(self, recruitment: Recruitment) -> RemoteCost | None:
        """Return what the platform has charged, or None if it does not report that."""
        return None

    def get_audience(self, draft: Recruitment, blocked_ids: list[str]) -> tuple[list[Any], int | None]:
        """Return the filters for `draft` that also exclude the listings `blocked_ids`, and how many pass."""
        return [], None

    def export_demographics(self, listing: Listing) -> tuple[list[str], dict[Identity, list[str]]]:
        """Return the column names and each submission's values, without any that identifies a person."""
        raise PlatformError("This platform has no demographic export.", Outcome.REFUSED)
