"""Importing a platform's submissions, and matching them to finished visits."""

from statistics import median

from django.db.models import F
from django.utils import timezone

from crowd.models import Listing, Participant, Payment, Recruitment, Submission, Visit
from crowd.recruiters.base import RemoteSubmission
from crowd.recruiters.registry import get_rules
from crowd.schemas import Flag
from crowd.selectors.payments import extract_codes
from crowd.selectors.quality import get_flagged_visits
from crowd.selectors.submissions import select_participant
from crowd.services import ledger
from crowd.services.admission import reinstate_participant, release_participant
from crowd.services.budget import lock_recruitment
from crowd.services.reconciliation_runs import ReconciliationRun, SlotCounts

Status, Concern, Decision = Submission.Status, Submission.Concern, Submission.Decision


def import_submissions(run: ReconciliationRun) -> None:
    recruitment = run.recruitment
    listings = list(recruitment.listings.order_by(F("read_at").asc(nulls_first=True)))
    for listing in run.iterate_within_limits(listings):
        started_at = timezone.now()
        with run.capture_errors():
            if listing.remote_id:
                import_listing_submissions(run, listing)
            Listing.objects.filter(pk=listing.pk).update(read_at=started_at)
    # A participant can submit on the platform before finishing the visit.
    waiting = recruitment.participants.finished().filter(visit__payments__state=Payment.State.WAITING)
    for submission in recruitment.submissions.filter(external_id__in=waiting.values("external_id")):
        with lock_recruitment(recruitment):
            submission.refresh_from_db()
            classify_submission(recruitment, submission)


def import_listing_submissions(run: ReconciliationRun, listing: Listing) -> None:
    stored = {(row.external_id, row.assignment_id): row for row in listing.submissions.all()}
    approved_count = sum(submission.status == Status.APPROVED for submission in stored.values())
    if approved_count >= listing.places and run.rules.max_listing_size:
        run.slot_counts[listing.pk] = SlotCounts(started=approved_count)
        return  # a fixed-size listing never grows, and approvals are final
    counts, durations = SlotCounts(), []
    for remote in run.client.list_submissions(listing):
        run.renew_lease()
        counts.started += 1
        counts.working += remote.status is None
        if remote.status in (Status.LAPSED, Status.REJECTED):
            counts.freed += not run.rules.max_listing_size
        elif remote.seconds is not None and remote.answer != run.recruitment.declined_code:
            durations.append(remote.seconds)
        if remote.status and has_changed(stored.get((remote.external_id, remote.assignment_id)), remote):
            save_submission(run.recruitment, listing, remote)
    run.slot_counts[listing.pk] = counts
    if run.rules.min_hourly_rates:
        record_median_seconds(run.recruitment, durations)


def has_changed(submission: Submission | None, remote: RemoteSubmission) -> bool:
    if submission is None or submission.status not in (remote.status, Status.APPROVED):
        return True
    dates = (remote.auto_approval_at, remote.return_requested_at or submission.return_requested_at)
    is_open = submission.status == Status.SUBMITTED
    return is_open and dates != (submission.auto_approval_at, submission.return_requested_at)


def record_median_seconds(recruitment: Recruitment, platform_durations: list[float]) -> None:
    """Use the longer of the platform's median and the site's, which includes work not yet submitted."""
    rewards = recruitment.payments.filter(kind=Payment.Kind.REWARD).exclude(state=Payment.State.VOID)
    rewards = rewards.exclude(visit__in=get_flagged_visits(recruitment.study, [Flag.SPEED]))
    times = rewards.values_list("visit__started_at", "visit__finished_at")
    site_durations = [(end - start).total_seconds() for start, end in times if start and end]
    medians = [median(durations) for durations in (platform_durations, site_durations) if durations]
    recruitment.median_seconds = max(medians, default=None)
    recruitment.save(update_fields=["median_seconds"])


def save_submission(recruitment: Recruitment, listing: Listing, remote: RemoteSubmission) -> None:
    assert remote.status
    with lock_recruitment(recruitment):
        submission, _ = Submission.objects.get_or_create(
            listing=listing,
            external_id=remote.external_id,
            assignment_id=remote.assignment_id,
            defaults={"recruitment": recruitment},
        )
        if submission.status == Status.APPROVED:
            return  # `remote` was read before the approval
        if submission.status != remote.status and Status.LAPSED in (submission.status, remote.status):
            submission.concern = submission.decision = ""  # both applied to the previous status
        submission.status, submission.auto_approval_at = remote.status, remote.auto_approval_at
        submission.return_requested_at = remote.return_requested_at or submission.return_requested_at
        is_request_obsolete = submission.return_requested_at or submission.status != Status.SUBMITTED
        if submission.decision == Decision.RETURN and is_request_obsolete:
            submission.decision = ""
        submission.answer = remote.answer.replace("\0", "")[:200]
        submission.save()
        classify_submission(recruitment, submission)


def find_participant(recruitment: Recruitment, submission: Submission) -> Participant | None:
    same_id = recruitment.participants.finished().filter(external_id=submission.external_id)
    return select_participant(recruitment, submission, list(same_id.order_by("pk")))


def has_declined(recruitment: Recruitment, submission: Submission) -> bool:
    same_id = recruitment.participants.filter(external_id=submission.external_id)
    states = set(
        same_id.filter(assignment_id=submission.assignment_id).values_list("visit__state", flat=True)
    )
    if submission.answer == recruitment.declined_code or Visit.State.DECLINED in states:
        return not find_participant(recruitment, submission)
    return False


def match_submission(recruitment: Recruitment, submission: Submission) -> tuple[Participant | None, str]:
    """Return (participant, "") for a valid submission, and (None, concern) otherwise."""
    is_lapsed = submission.status == Status.LAPSED
    if has_declined(recruitment, submission):
        return None, "" if is_lapsed else Concern.DECLINED
    if get_rules(recruitment).requires_completion_code:
        # A participant's code is also valid on a later HIT, since the first may have timed out.
        codes = extract_codes(submission.answer)
        owners = list(recruitment.participants.finished().filter(visit__code__in=codes))
        participant = next((owner for owner in owners if owner.external_id == submission.external_id), None)
        if not participant:
            return None, Concern.BORROWED_CODE if owners else Concern.WRONG_CODE
    elif not (participant := find_participant(recruitment, submission)):
        return None, "" if is_lapsed else Concern.UNFINISHED
    other_payments = (
        recruitment.payments.filter(submission__external_id=submission.external_id)
        .exclude(state=Payment.State.VOID)
        .exclude(submission=submission, kind__in=Payment.REGULAR_KINDS)
    )
    if other_payments.exists():
        return None, "" if is_lapsed else Concern.REPEAT
    return (None, Concern.LATE) if is_lapsed else (participant, "")


def classify_submission(recruitment: Recruitment, submission: Submission) -> None:
    """Accept a valid submission and queue any other for review. Never rejects."""
    if submission.status in (Status.REJECTED, Status.LAPSED):
        unpaid = submission.payments.filter(kind__in=Payment.REGULAR_KINDS).exclude(state=Payment.State.PAID)
        unpaid.update(state=Payment.State.VOID, note=f"{submission.get_status_display()} on the platform.")
    else:
        ledger.void_late_pay(submission)
    is_rejection_pending = submission.decision == Decision.REJECT and submission.status != Status.APPROVED
    if is_rejection_pending or submission.status == Status.REJECTED:
        participant = find_participant(recruitment, submission)
        if participant and participant.assignment_id == submission.assignment_id:
            void_earnings(participant, "The submission was rejected.")
        return
    if submission.decision != Decision.APPROVE:
        participant, submission.concern = match_submission(recruitment, submission)
        if participant:
            accept_submission(recruitment, submission, participant)
        submission.save()
    else:
        participant = find_participant(recruitment, submission)
        if participant and participant.visit.payments.filter(state=Payment.State.WAITING).exists():
            accept_submission(recruitment, submission, participant)  # approved before the visit finished
    if submission.status == Status.APPROVED:
        record_approval(recruitment, submission)


def accept_submission(
    recruitment: Recruitment, submission: Submission, participant: Participant | None
) -> None:
    submission.decision = Decision.APPROVE
    ledger.attach_payments(recruitment, submission, participant.visit if participant else None)
    ledger.fund_submission(recruitment, submission)
    if participant:
        reinstate_participant(participant)


def record_approval(recruitment: Recruitment, submission: Submission) -> None:
    """Mark the reward paid, whether this site, the researcher or auto-approval approved it."""
    if not submission.payments.filter(kind=Payment.Kind.REWARD).exists():
        accept_submission(recruitment, submission, find_participant(recruitment, submission))
        submission.save(update_fields=["decision"])
    reward = submission.payments.get(kind=Payment.Kind.REWARD)
    if reward.state == Payment.State.VOID:  # a rejection was overturned on the platform
        ledger.fund_submission(recruitment, submission)
    ledger.mark_paid(reward, "" if reward.attempt_count else "Approved on the platform itself.")


def void_earnings(participant: Participant | None, note: str) -> None:
    """Void what a finished participant earned, and release their slot. A later approval undoes both."""
    if participant:
        waiting = participant.visit.payments.filter(state=Payment.State.WAITING)
        if waiting.update(state=Payment.State.VOID, note=note):
            release_participant(participant)
