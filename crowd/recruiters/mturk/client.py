"""The Mechanical Turk requester API, through boto3."""

import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any, Self
from xml.etree.ElementTree import ParseError

import boto3
from botocore import exceptions
from botocore.config import Config
from botocore.exceptions import ConnectTimeoutError, EndpointConnectionError, ProxyConnectionError
from botocore.parsers import ResponseParserError
from defusedxml import DefusedXmlException, ElementTree
from django.template.loader import render_to_string
from django.utils import timezone

from crowd.models import Listing, Payment, Recruitment, Submission
from crowd.recruiters.base import (
    ListingAction,
    Outcome,
    Phase,
    PlatformClient,
    PlatformError,
    Quote,
    RemoteListing,
    RemoteSubmission,
    retry_if_throttled,
)

FEE_RATE = Decimal("0.2")
HIT_LIFETIME = timedelta(days=30)
AUTO_APPROVAL_DELAY = timedelta(days=7)
MAX_CLOCK_SKEW = timedelta(hours=1)
# Identifies this site's bonuses in ListBonusPayments, so it must not change.
BONUS_REASON = "Your bonus for the plots that reached the accuracy goal. Thank you!"
PAST_EXPIRATION = datetime(2000, 1, 1, tzinfo=UTC)
LOCALE_TYPE_ID = "00000000000000000071"
APPROVAL_RATE_TYPE_ID = "000000000000000000L0"
APPROVED_HITS_TYPE_ID = "00000000000000000040"
CONNECT_ERRORS = (EndpointConnectionError, ConnectTimeoutError, ProxyConnectionError)
SESSION_LOCK = threading.Lock()  # boto3 clients are thread-safe, but sessions are not


class MTurkError(PlatformError):
    @classmethod
    def from_exception(cls, error: Exception) -> Self:
        if isinstance(error, exceptions.ParamValidationError):
            return cls(f"Invalid Mechanical Turk request: {error}", Outcome.REFUSED)
        if not isinstance(error, exceptions.ClientError):
            return cls(
                "Mechanical Turk did not respond. It closed on 30 September 2026; "
                "Prolific and the open link do not depend on it.",
                Outcome.NOT_SENT if isinstance(error, CONNECT_ERRORS) else Outcome.UNKNOWN,
            )
        status, detail = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]
        code, message = detail.get("Code"), detail.get("Message") or f"HTTP {status}"
        if code == "ThrottlingException" or status == 429:
            return cls("Mechanical Turk throttled the request.", Outcome.THROTTLED)
        if code in ("RequestError", "ValidationException", "ParameterValidationError"):
            return cls(f"Mechanical Turk refused: {message}", Outcome.REFUSED)
        if code == "ServiceFault" or not 400 <= status < 500:
            return cls(f"Mechanical Turk failed: {message}", Outcome.UNKNOWN)
        # Omit `message`: for an invalid signature, it quotes the whole signed request.
        return cls(
            f"Mechanical Turk denied access ({code}). Check WIXLIB_MTURK_KEY_ID and WIXLIB_MTURK_SECRET_KEY.",
            Outcome.NOT_SENT,
        )


@cache
def get_session(key_id: str, secret_key: str) -> boto3.Session:
    """Cached, because each new session reloads the service model from disk."""
    return boto3.Session(key_id, secret_key, region_name="us-east-1")


class MTurkClient(PlatformClient):
    def __init__(self, account: dict[str, str], timeout: float) -> None:
        self.worker_site = account["worker_site"]
        config = Config(
            retries={"total_max_attempts": 1},  # boto3 would retry a request whose response was lost
            connect_timeout=min(3, timeout),
            read_timeout=timeout,
            proxies={} if account["endpoint"].startswith("http:") else None,  # http is loopback only
            # AWS_DEFAULTS_MODE=auto in the environment would query the instance metadata service.
            defaults_mode="legacy",  # type: ignore[arg-type]
        )
        try:
            with SESSION_LOCK:
                session = get_session(account["key_id"], account["secret_key"])
                self.api = session.client("mturk", endpoint_url=account["endpoint"], config=config)
        except exceptions.UnknownServiceError:
            raise MTurkError(
                "Mechanical Turk closed on 30 September 2026, and the installed botocore no longer has its "
                "service model. Use Prolific or an open link.",
                Outcome.NOT_SENT,
            ) from None
        except exceptions.BotoCoreError as error:
            raise MTurkError(f"Could not create the boto3 client: {error}", Outcome.NOT_SENT) from None

    def close(self) -> None:
        self.api.close()

    def request(self, operation: str, **parameters: Any) -> Any:
        def send_request() -> Any:
            try:
                return getattr(self.api, operation)(**parameters)
            except (exceptions.ClientError, exceptions.BotoCoreError, ResponseParserError) as error:
                raise MTurkError.from_exception(error) from None

        return retry_if_throttled(send_request)

    def paginate(self, operation: str, result_key: str, **parameters: Any) -> Iterator[Any]:
        while True:
            page = self.request(operation, MaxResults=100, **parameters)
            yield from page[result_key]
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]

    def get_quote(self, recruitment: Recruitment) -> Quote:
        return Quote("USD", FEE_RATE, Decimal(self.request("get_account_balance")["AvailableBalance"]))

    def create_listing(self, listing: Listing) -> str:
        recruitment = listing.recruitment
        context = {"recruitment": recruitment, "worker_site": self.worker_site}
        response = self.request(
            "create_hit",
            Title=recruitment.title,
            Description=recruitment.description,
            Keywords="research, drawing, charts",
            Reward=f"{recruitment.reward:.2f}",
            MaxAssignments=listing.places,
            LifetimeInSeconds=int(HIT_LIFETIME.total_seconds()),
            AssignmentDurationInSeconds=recruitment.time_limit_minutes * 60,
            AutoApprovalDelayInSeconds=int(AUTO_APPROVAL_DELAY.total_seconds()),
            QualificationRequirements=build_qualifications(recruitment),
            Question=render_to_string("recruiting/hit/question.xml", context),
            RequesterAnnotation=listing.key,
            UniqueRequestToken=listing.key,
        )
        return response["HIT"]["HITId"]

    def get_listing_ids(self) -> dict[str, str]:
        hits = self.paginate("list_hits", "HITs")
        return {hit.get("RequesterAnnotation", ""): hit["HITId"] for hit in hits}

    def get_listing(self, listing: Listing) -> RemoteListing:
        hit = self.request("get_hit", HITId=listing.remote_id)["HIT"]
        if hit["HITStatus"] == "Disposed":
            phase = Phase.ENDED
        elif hit["Expiration"] > timezone.now():
            phase = Phase.OPEN
        elif listing.changed_at and hit["Expiration"] > listing.changed_at + HIT_LIFETIME - MAX_CLOCK_SKEW:
            phase = Phase.EXPIRED
        else:  # someone brought the expiration forward
            phase = Phase.PAUSED
        slot_count, free_count = hit["MaxAssignments"], hit["NumberOfAssignmentsAvailable"]
        return RemoteListing(hit["HITStatus"], phase, slot_count, Decimal(hit["Reward"]), free_count)

    def change_listing(self, listing: Listing, action: ListingAction) -> None:
        expiration = timezone.now() + HIT_LIFETIME if action is ListingAction.START else PAST_EXPIRATION
        self.request("update_expiration_for_hit", HITId=listing.remote_id, ExpireAt=expiration)

    def list_submissions(self, listing: Listing) -> Iterator[RemoteSubmission]:
        for assignment in self.paginate("list_assignments_for_hit", "Assignments", HITId=listing.remote_id):
            yield RemoteSubmission(
                assignment["WorkerId"],
                assignment["AssignmentId"],
                Submission.Status(assignment["AssignmentStatus"].lower()),
                parse_answer(assignment.get("Answer", "")),
                assignment.get("AutoApprovalTime"),
            )

    def approve_submission(self, submission: Submission) -> None:
        self.request("approve_assignment", AssignmentId=submission.assignment_id)

    def reject_submission(self, submission: Submission) -> None:
        feedback = submission.feedback
        self.request("reject_assignment", AssignmentId=submission.assignment_id, RequesterFeedback=feedback)

    def list_bonuses(self, submission: Submission) -> list[Decimal]:
        rows = self.paginate("list_bonus_payments", "BonusPayments", AssignmentId=submission.assignment_id)
        own_key = (submission.external_id, BONUS_REASON)
        return [
            Decimal(row["BonusAmount"]) for row in rows if (row["WorkerId"], row.get("Reason")) == own_key
        ]

    def prepare_bonuses(self, payments: list[Payment]) -> Callable[[], object]:
        [payment] = payments
        submission = payment.submission
        assert submission
        return partial(
            self.request,
            "send_bonus",
            WorkerId=submission.external_id,
            AssignmentId=submission.assignment_id,
            BonusAmount=f"{payment.amount:.2f}",
            Reason=BONUS_REASON,
            UniqueRequestToken=payment.key,
        )


def build_qualifications(recruitment: Recruitment) -> list[dict[str, Any]]:
    minimums = {APPROVAL_RATE_TYPE_ID: recruitment.min_approval_rate}
    minimums[APPROVED_HITS_TYPE_ID] = recruitment.min_approved_hits
    requirements: list[dict[str, Any]] = [
        {"QualificationTypeId": type_id, "Comparator": "GreaterThanOrEqualTo", "IntegerValues": [minimum]}
        for type_id, minimum in minimums.items()
        if minimum
    ]
    if locales := [{"Country": country} for country in recruitment.countries.split()]:
        requirements += [{"QualificationTypeId": LOCALE_TYPE_ID, "Comparator": "In", "LocaleValues": locales}]
    return requirements


def parse_answer(answer_xml: str) -> str:
    """Return the `code` field of participant-supplied XML, or "" if it cannot be parsed."""
    try:
        fields = ElementTree.fromstring(answer_xml).findall("{*}Answer")
    except ParseError, DefusedXmlException, ValueError:
        return ""
    values = {field.findtext("{*}QuestionIdentifier"): field.findtext("{*}FreeText") for field in fields}
    return " ".join((values.get("code") or "").split())[:200]
