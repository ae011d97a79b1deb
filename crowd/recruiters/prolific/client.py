"""The Prolific REST API. Amounts are in cents, except in a bonus request."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import ROUND_DOWN, Decimal
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, Self

import httpx
from django.utils.html import format_html_join

from crowd.models import Listing, Payment, Recruitment, Submission
from crowd.models.recruitment import CENT
from crowd.recruiters.base import (
    Identity,
    ListingAction,
    Outcome,
    Phase,
    PlatformClient,
    PlatformError,
    Quote,
    RemoteCost,
    RemoteListing,
    RemoteSubmission,
    retry_if_throttled,
)
from crowd.recruiters.prolific.screeners import add_blocklist, check_distinct, parse_screeners

SUBMISSION_STATUSES = {  # any other status means that the participant is still working
    "AWAITING REVIEW": Submission.Status.SUBMITTED,
    "APPROVED": Submission.Status.APPROVED,
    "PARTIALLY APPROVED": Submission.Status.APPROVED,
    "REJECTED": Submission.Status.REJECTED,
    "SCREENED OUT": Submission.Status.REJECTED,
    "TIMED-OUT": Submission.Status.LAPSED,
    "RETURNED": Submission.Status.LAPSED,
}
STUDY_PHASES = {  # the site leaves any other status alone
    "UNPUBLISHED": Phase.DRAFT,
    "SCHEDULED": Phase.PUBLISHING,
    "PUBLISHING": Phase.PUBLISHING,
    "ACTIVE": Phase.OPEN,
    "PAUSED": Phase.PAUSED,
    "AWAITING REVIEW": Phase.FULL,
}
AUTO_APPROVAL_DELAY = timedelta(days=21)
DEFAULT_RETURN_REASON = "We have no finished work from you in this study."
DECLINED_RETURN_REASON = "You chose not to take part."
# Timestamps and codes are omitted too, because they link a row to Prolific's records.
IDENTIFYING_COLUMN_PATTERN = re.compile(r"\bids?\b|\bat$|\bcode\b|\burl\b", re.IGNORECASE)
STUDY_URL_QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
CONNECT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.LocalProtocolError)
get_ssl_context = cache(httpx.create_ssl_context)  # loading the certificates costs more than a run's requests


def format_detail(detail: Any) -> str:
    """Flatten an error's detail, which is a string, a list, or an object with messages by field."""
    if isinstance(detail, dict):
        return " ".join(f"{name}: {format_detail(messages)}" for name, messages in detail.items())
    return " ".join(map(format_detail, detail)) if isinstance(detail, list) else str(detail)


class ProlificError(PlatformError):
    @classmethod
    def from_response(cls, response: httpx.Response) -> Self:
        status = response.status_code
        if status == 429:
            return cls("Prolific throttled the request.", Outcome.THROTTLED)
        if status in (401, 403):
            return cls("Prolific denied access. Check WIXLIB_PROLIFIC_TOKEN.", Outcome.NOT_SENT)
        if status == 408 or not response.is_client_error:
            return cls(f"Prolific failed with HTTP {status}.", Outcome.UNKNOWN)
        try:
            body = response.json()
            detail = format_detail(body.get("error", body)["detail"])
        except ValueError, KeyError, TypeError, AttributeError:
            detail = f"HTTP {status}."
        hint = " Check WIXLIB_PROLIFIC_PROJECT." if "/projects/" in response.url.path else ""
        return cls(f"Prolific refused: {detail}{hint}", Outcome.REFUSED)


class ProlificClient(PlatformClient):
    def __init__(self, account: dict[str, str], timeout: float) -> None:
        self.project_id = account["project"]
        # By default, httpx neither retries nor follows redirects.
        self.http = httpx.Client(
            base_url=account["endpoint"],
            headers={b"Authorization": f"Token {account['token']}".encode()},
            timeout=httpx.Timeout(timeout, connect=min(3, timeout)),
            verify=get_ssl_context(),
            trust_env=account["endpoint"].startswith("https:"),  # http is loopback only: no proxy
        )

    def close(self) -> None:
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        def send_request() -> httpx.Response:
            try:
                response = self.http.request(method, path, **options)
            except httpx.RequestError as error:
                outcome = Outcome.NOT_SENT if isinstance(error, CONNECT_ERRORS) else Outcome.UNKNOWN
                raise ProlificError("Prolific did not respond.", outcome) from None
            if not response.is_success:
                raise ProlificError.from_response(response)
            return response

        return retry_if_throttled(send_request)

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query).json()

    def post(self, path: str, **body: Any) -> httpx.Response:
        return self.request("POST", path, json=body)

    def paginate(self, path: str, **query: Any) -> Iterator[Any]:
        for page_number in count(1):
            page = self.get(path, page=page_number, page_size=100, **query)
            yield from page["results"]
            if not (page.get("_links", {}).get("next") or {}).get("href"):
                return  # a page past the end returns 404

    @cached_property
    def workspace_id(self) -> str:
        return self.get(f"/projects/{self.project_id}/")["workspace"]

    def get_quote(self, recruitment: Recruitment) -> Quote:
        balance = self.get(f"/workspaces/{self.workspace_id}/balance/")
        reward, slot_count = int(recruitment.reward * 100), recruitment.places
        cost = self.post("/study-cost-calculator/", reward=reward, total_available_places=slot_count).json()
        fee_rate = Decimal(str(cost["total_cost"])) / (reward * slot_count) - 1
        return Quote(
            balance["currency_code"],
            fee_rate.quantize(Decimal("0.000001"), ROUND_DOWN),  # each fee is rounded up later
            parse_cents(balance["available_balance"]),
        )

    def get_audience(self, draft: Recruitment, blocked_ids: list[str]) -> tuple[list[Any], int | None]:
        filters = self.get(f"/filter-sets/{draft.filter_set}/")["filters"] if draft.filter_set else []
        if draft.screeners:
            definitions = self.get("/filters/", workspace_id=self.workspace_id)["results"]
            filters += parse_screeners(draft.screeners, definitions)
            check_distinct(filters)
        add_blocklist(filters, blocked_ids)
        # The request also validates `filters`. Without any, the count is only informative.
        with suppress(*([] if filters else [PlatformError])):
            response = self.post("/eligibility-count/", filters=filters, workspace_id=self.workspace_id)
            return filters, int(response.json()["count"])
        return filters, None

    def create_listing(self, listing: Listing) -> str:
        return self.post("/studies/", project=self.project_id, **build_study_payload(listing)).json()["id"]

    def get_listing_ids(self) -> dict[str, str]:
        studies = self.paginate(f"/projects/{self.project_id}/studies/")
        return {study.get("internal_name"): study["id"] for study in studies}

    def get_listing(self, listing: Listing) -> RemoteListing:
        study = self.get(f"/studies/{listing.remote_id}/")
        status, slot_count = study["status"], int(study["total_available_places"])
        phase = STUDY_PHASES.get(status, Phase.ENDED)
        return RemoteListing(status[:32], phase, slot_count, parse_cents(study["reward"]))

    def change_listing(self, listing: Listing, action: ListingAction) -> None:
        self.post(f"/studies/{listing.remote_id}/transition/", action=action.name)

    def resize_listing(self, listing: Listing) -> None:
        self.request(
            "PATCH", f"/studies/{listing.remote_id}/", json={"total_available_places": listing.places}
        )

    def get_cost(self, recruitment: Recruitment) -> RemoteCost | None:
        if not (listing := recruitment.listings.exclude(remote_id="").first()):
            return None
        cost = self.get(f"/studies/{listing.remote_id}/cost/")

        def sum_items(*names: str) -> Decimal:
            items = [cost[kind][name] for kind in ("rewards", "bonuses") for name in names]
            return parse_cents(sum(item["amount"] for item in items))

        return RemoteCost(sum_items("rewards"), sum_items("rewards", "fees", "tax"))

    def list_submissions(self, listing: Listing) -> Iterator[RemoteSubmission]:
        # Without an ordering, a row can move to a page that was already read.
        for row in self.paginate("/submissions/", study=listing.remote_id, ordering="started_at"):
            started_at, completed_at = parse_time(row.get("started_at")), parse_time(row.get("completed_at"))
            yield RemoteSubmission(
                row["participant_id"],
                row["id"],
                SUBMISSION_STATUSES.get(row["status"]),
                row.get("study_code") or "",
                auto_approval_at=completed_at and completed_at + AUTO_APPROVAL_DELAY,
                return_requested_at=parse_time(row.get("return_requested")),
                seconds=(completed_at - started_at).total_seconds() if started_at and completed_at else None,
            )

    def approve_submission(self, submission: Submission) -> None:
        self.post(f"/submissions/{submission.assignment_id}/transition/", action="APPROVE")

    def approve_submissions(self, submissions: list[Submission]) -> None:
        submission_ids = [submission.assignment_id for submission in submissions]
        self.post("/submissions/bulk-approve/", submission_ids=submission_ids)

    def reject_submission(self, submission: Submission) -> None:
        path, category = f"/submissions/{submission.assignment_id}/transition/", submission.rejection_category
        self.post(path, action="REJECT", rejection_category=category, message=submission.feedback)

    def request_return(self, submission: Submission) -> None:
        has_declined = submission.concern == Submission.Concern.DECLINED
        reason = submission.feedback or (DECLINED_RETURN_REASON if has_declined else DEFAULT_RETURN_REASON)
        self.post(f"/submissions/{submission.assignment_id}/request-return/", request_return_reasons=[reason])

    def list_bonuses(self, submission: Submission) -> list[Decimal]:
        amounts = self.get(f"/submissions/{submission.assignment_id}/").get("bonus_payments") or []
        return [parse_cents(amount) for amount in amounts]

    def prepare_bonuses(self, payments: list[Payment]) -> Callable[[], object]:
        lines = []
        for payment in payments:
            assert payment.submission
            lines.append(f"{payment.submission.external_id},{payment.amount:.2f}")
            study_id = payment.submission.listing.remote_id
        batch = self.post(
            "/submissions/bonus-payments/", study_id=study_id, csv_bonuses="\n".join(lines)
        ).json()
        return partial(self.post, f"/bulk-bonus-payments/{batch['id']}/pay/")

    def export_demographics(self, listing: Listing) -> tuple[list[str], dict[Identity, list[str]]]:
        response = self.post(f"/studies/{listing.remote_id}/demographic-export/", filters=[])
        reader = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig", "replace"), newline=""))
        header = {name.casefold(): name for name in reader.fieldnames or ()}
        if not {"participant id", "submission id"} <= header.keys():
            raise ProlificError("Prolific's demographic export lacks its ID columns.", Outcome.REFUSED)
        names = [name for name in header.values() if not IDENTIFYING_COLUMN_PATTERN.search(name)]
        return names, {
            Identity(row[header["participant id"]], row[header["submission id"]]): [
                row[name] for name in names
            ]
            for row in reader
        }


def parse_cents(cents: float) -> Decimal:
    return (Decimal(str(cents)) / 100).quantize(CENT)


def parse_time(text: str | None) -> datetime | None:
    """A time without an offset is in UTC."""
    time = datetime.fromisoformat(text) if text else None
    return time and time.replace(tzinfo=time.tzinfo or UTC)


def build_study_payload(listing: Listing) -> dict[str, Any]:
    recruitment = listing.recruitment
    lines = [*recruitment.description.splitlines(), *recruitment.terms]  # Prolific does not accept <br>
    # All participants get the same two codes and can share them, so neither code approves automatically.
    finished_action = {"action": "MANUALLY_REVIEW"}
    declined_action = {"action": "REQUEST_RETURN", "return_reason": DECLINED_RETURN_REASON}
    # Prolific takes a filter set or filters, so `filters` includes the set's own.
    uses_filter_set = recruitment.filter_set and not (recruitment.screeners or recruitment.blocked_studies)
    return {
        "name": recruitment.title,
        "internal_name": listing.key,
        "description": format_html_join("", "<p>{}</p>", [(line,) for line in lines if line.strip()]),
        "external_study_url": f"{recruitment.link}?{STUDY_URL_QUERY}",
        "prolific_id_option": "url_parameters",
        "total_available_places": listing.places,
        "estimated_completion_time": recruitment.minutes,
        "reward": int(recruitment.reward * 100),
        "device_compatibility": recruitment.devices,
        "submissions_config": {"max_concurrent_submissions": recruitment.max_concurrent or -1},
        "completion_codes": [
            {"code": recruitment.finished_code, "code_type": "COMPLETED", "actions": [finished_action]},
            {"code": recruitment.declined_code, "code_type": "NO_CONSENT", "actions": [declined_action]},
        ],
        **(
            {"filter_set_id": recruitment.filter_set} if uses_filter_set else {"filters": recruitment.filters}
        ),
    }
