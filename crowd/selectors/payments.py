"""Reads of the ledger: totals, completion code lookup and the payment sheet."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db.models import Count, Q, Sum, TextChoices
from django.utils import timezone

from crowd.drawing.codes import ALPHABET, CODE_LENGTH, normalize_code
from crowd.models import Participant, Payment, Recruitment, Study, Visit
from crowd.models.recruitment import CENT
from crowd.permissions import require_manager
from crowd.schemas import Flag
from crowd.selectors.quality import get_flagged_visits, get_median
lazy from wixlib.tables import to_csv_bytes  # loads pandas

State, Kind = Payment.State, Payment.Kind

MAX_CODES_TEXT_LENGTH = 200_000
CODE_CANDIDATE_PATTERN = re.compile(f"(?=([{ALPHABET}]{{{CODE_LENGTH}}}))")
FORMATTED_CODE_PATTERN = re.compile(r"(?<![\w-])\w{4}-\w{4}-\w{4}(?![\w-])")
SHEET_HEADER = ["worker", "code", "finished", "earned", "paid", "owed", "fees", "currency", "state", "mode"]


@dataclass(frozen=True)
class Spending:
    """A recruitment's totals. All amounts include fees."""

    recruitment: Recruitment
    budget: Decimal
    paid: Decimal
    owed: Decimal
    reserved: Decimal
    unfunded: Decimal

    @property
    def paid_participant_count(self) -> int:
        """The number of participants who were paid and are owed nothing more. Makes a query."""
        payments = self.recruitment.payments
        # A platform's payments share a submission, and those of an open link a visit.
        payee = "submission" if self.recruitment.on_platform else "visit"
        unpaid = payments.exclude(state__in=Payment.FINAL_STATES).exclude(**{payee: None}).values(payee)
        paid = payments.filter(state=State.PAID, kind__in=(Kind.REWARD, Kind.LATE))
        return paid.exclude(**{f"{payee}__in": unpaid}).values(payee).distinct().count()

    @property
    def committed(self) -> Decimal:
        return self.paid + self.owed + self.reserved

    @property
    def deficit(self) -> Decimal:
        return max(Decimal(0), -self.available)

    @property
    def available(self) -> Decimal:
        return self.budget - self.committed


def get_spending(recruitment: Recruitment) -> Spending:
    rows = recruitment.payments.values("state", "kind")
    groups = list(rows.annotate(amount_sum=Sum("amount"), fee_sum=Sum("fee"), count=Count("*")))

    def sum_costs(*states: str) -> Decimal:
        costs = (group["amount_sum"] + group["fee_sum"] for group in groups if group["state"] in states)
        return sum(costs, Decimal(0)).quantize(CENT)  # SQLite sums in floating point

    def count_payments(states: tuple[str, ...], *kinds: str) -> int:
        return sum(group["count"] for group in groups if group["state"] in states and group["kind"] in kinds)

    if recruitment.settled_at or not recruitment.launched_at:
        open_slot_count = 0
    elif recruitment.on_platform:
        open_slot_count = max(0, recruitment.places - count_payments(Payment.FUNDED_STATES, Kind.REWARD))
    else:
        unexpired = Q(funds_reserved_until=None) | Q(funds_reserved_until__gt=timezone.now())
        open_slot_count = recruitment.participants.filter(unexpired, funds_reserved=True).count()
    return Spending(
        recruitment=recruitment,
        budget=recruitment.budget,
        paid=sum_costs(State.PAID) + recruitment.cost_correction,
        owed=sum_costs(*Payment.OWED_STATES),
        reserved=recruitment.calculate_cost(open_slot_count).total,
        unfunded=sum_costs(State.UNFUNDED),
    )


def get_spending_by_currency(user: Any) -> dict[str, Decimal]:
    """Return the real money paid, with fees, across all studies visible to `user`."""
    paid = Payment.objects.visible_to(user).filter(state=State.PAID, recruitment__mode=Recruitment.Mode.LIVE)
    totals = paid.values_list("recruitment__currency").annotate(total=Sum("amount") + Sum("fee"))
    live = Recruitment.objects.filter(pk__in=paid.values("recruitment"))
    corrections = dict(live.values_list("currency").annotate(Sum("cost_correction")))
    return {currency: (total + corrections.get(currency, 0)).quantize(CENT) for currency, total in totals}


def calculate_retry_costs(payments: Sequence[Payment]) -> dict[int, Decimal]:
    """Return what sending each of `payments` again spends: approving a reward also releases its bonus."""
    submission_ids = [payment.submission_id for payment in payments if payment.kind == Kind.REWARD]
    due = Payment.objects.filter(kind=Kind.BONUS, state=State.DUE, submission__in=submission_ids)
    bonus_costs = {bonus.submission_id: bonus.cost for bonus in due}
    return {
        payment.pk: payment.cost
        + (bonus_costs.get(payment.submission_id, 0) if payment.kind == Kind.REWARD else 0)
        for payment in payments
    }


def get_median_hourly_rate(recruitment: Recruitment, include_simulated: bool = True) -> float | None:
    """Return the median over the visits that took a plausible time."""
    rewards = recruitment.payments.exclude(visit__in=get_flagged_visits(recruitment.study, [Flag.SPEED]))
    if not include_simulated:
        rewards = rewards.exclude(visit__simulated=True)
    return get_median(rewards, "hourly_rate")


def sum_amounts(payments: list[Payment], *states: str) -> Decimal:
    return sum((payment.amount for payment in payments if payment.state in states), Decimal(0))


class Verdict(TextChoices):
    VALID = "valid"
    PAID = "paid", "Already paid"
    REPEATED = "repeated"
    VOID = "void", "Not to be paid"
    UNFUNDED = "unfunded", "Needs more budget"
    DOUBT = "doubt", "Payment in doubt"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class CodeResult:
    text: str
    verdict: Verdict
    code: str | None = None
    visit_id: int | None = None
    participant_number: int | None = None
    owed: Decimal = Decimal(0)


def extract_codes(text: str) -> list[str]:
    """Return every possible completion code in `text`, ignoring case, spacing and surrounding words."""
    candidates = CODE_CANDIDATE_PATTERN.findall(normalize_code(text).replace("-", ""))
    return [normalize_code(candidate) for candidate in candidates]


def split_entries(text: str, known_codes: Container[str | None]) -> list[str]:
    """Return one entry per line, or one per code for a line with several codes."""
    entries: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        formatted = {normalize_code(code): code for code in FORMATTED_CODE_PATTERN.findall(line)}
        codes: list[str] = []
        for code in extract_codes(line):
            # Candidates overlap, so an unknown code with a repeating pattern can match more than once.
            if code in known_codes or (code in formatted and code not in codes):
                codes.append(code)
        codes += [original for code, original in formatted.items() if code not in codes]  # mistyped
        entries += codes if len(codes) > 1 else [line]
    return entries


def look_up_codes(study: Study, text: str) -> list[CodeResult]:
    finished = Visit.objects.filter(study=study, state=Visit.State.FINISHED).only("code", "stored_number")
    visits = {visit.code: visit for visit in finished}
    payments_by_visit: dict[int | None, list[Payment]] = {}
    for payment in Payment.objects.filter(recruitment__study=study).only("visit", "state", "amount"):
        payments_by_visit.setdefault(payment.visit_id, []).append(payment)
    results, seen_codes = [], set()
    for entry in split_entries(text, visits):
        code = next((code for code in extract_codes(entry) if code in visits), None)
        if code is None:
            results.append(CodeResult(entry, Verdict.UNKNOWN))
        elif code in seen_codes:
            results.append(CodeResult(entry, Verdict.REPEATED, code, visits[code].pk, visits[code].number))
        else:
            payments = payments_by_visit.get(visits[code].pk, [])
            owed = sum_amounts(payments, *Payment.UNPAID_STATES)
            results.append(
                CodeResult(entry, get_verdict(payments), code, visits[code].pk, visits[code].number, owed)
            )
            seen_codes.add(code)
    return results


def get_verdict(payments: list[Payment]) -> Verdict:
    states = {payment.state for payment in payments}
    for verdict in (Verdict.DOUBT, Verdict.UNFUNDED):
        if verdict in states:
            return verdict
    if not states or states - set(Payment.FINAL_STATES):
        return Verdict.VALID
    return Verdict.PAID if State.PAID in states else Verdict.VOID


def build_payment_sheet(study: Study, user: Any, include_ids: bool = False) -> bytes:
    """Return a CSV file with one row per payee: a finished visit, or a paid submission without one."""
    recruitment = Recruitment.objects.get_launched(study)
    if recruitment and include_ids:
        require_manager(user, recruitment)
    visits = Visit.objects.filter(study=study, state=Visit.State.FINISHED, preview=False)
    payments_by_payee: dict[Any, list[Payment]] = {visit: [] for visit in visits.order_by("finished_at")}
    for payment in Payment.objects.filter(recruitment__study=study).select_related("visit", "submission"):
        payments_by_payee.setdefault(payment.visit or payment.submission, []).append(payment)
    participants = Participant.objects.filter(recruitment__study=study)
    external_ids = dict(participants.values_list("visit", "external_id"))
    rows = []
    for payee, payments in payments_by_payee.items():
        row = [str(payee), *format_completion(payee), *format_totals(payments)]
        states = dict.fromkeys(payment.get_state_display().lower() for payment in payments)
        row += [recruitment.currency, ", ".join(states), recruitment.mode] if recruitment else ["", "", ""]
        if include_ids:
            row.append(external_ids.get(payee.pk, "") if isinstance(payee, Visit) else payee.external_id)
        rows.append(row)
    return to_csv_bytes([*SHEET_HEADER, "platform_id"] if include_ids else SHEET_HEADER, rows)


def format_completion(payee: Any) -> list[str]:
    if isinstance(payee, Visit) and payee.finished_at:
        return [payee.code or "", payee.finished_at.isoformat(timespec="seconds")]
    return ["", ""]


def format_totals(payments: list[Payment]) -> list[str]:
    """Return the earned, paid, owed and fees columns."""
    payments = [payment for payment in payments if payment.state != State.VOID]
    totals = (
        sum_amounts(payments, *State.values),
        sum_amounts(payments, State.PAID),
        sum_amounts(payments, *Payment.UNPAID_STATES),
        sum((payment.fee for payment in payments), Decimal(0)),
    )
    return [f"{total:.2f}" for total in totals]
