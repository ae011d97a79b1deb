from decimal import Decimal
from xml.etree.ElementTree import fromstring

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied

from crowd.models import Listing, Recruitment, Study
from crowd.services.drafts import save_draft
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.recruitments import extend_recruitment, launch_recruitment
from crowd.services.study_states import close_study, open_study, pause_study
from models_app.errors import ConflictError
from wixlib.errors import InputError

pytestmark = pytest.mark.recruiters


def test_mturk_cost_includes_fees_and_hourly_rate(mturk):
    draft = mturk.save_draft(places=20)
    cost = draft.calculate_cost(20)
    assert (cost.rewards, cost.bonuses, cost.fees, cost.total) == (30, 12, Decimal("8.40"), Decimal("50.40"))
    assert (cost.hourly_rate, cost.max_hourly_rate) == (18, Decimal("25.20"))
    assert (draft.budget, draft.balance) == (Decimal("50.40"), 10_000)
    assert mturk.get_listings() == []


def test_prolific_fees_come_from_cost_calculator(prolific):
    assert prolific.save_draft(places=10).calculate_cost(10).fees == 7
    prolific.fake.fee_rate = Decimal("0.5")
    assert prolific.save_draft(places=10).calculate_cost(10).fees == Decimal("10.50")


def test_mturk_launch_creates_hits_of_nine_with_qualifications(mturk):
    mturk.launch(places=20, countries="us, uk", title="Dots ]]> <b>& more")
    assert [hit["MaxAssignments"] for hit in mturk.get_listings()] == [9, 9, 2]
    hit = mturk.get_listings()[0]
    assert hit["Reward"] == "1.50"
    rate, approved, locale = hit["QualificationRequirements"]
    assert (rate["IntegerValues"], approved["IntegerValues"]) == ([95], [100])
    assert locale["LocaleValues"] == [{"Country": "US"}, {"Country": "GB"}]
    page = fromstring(hit["Question"]).findtext("{*}HTMLContent")
    assert "Dots ]]&gt; &lt;b&gt;&amp; more" in page
    assert "bonus of $0.30 for each plot" in page
    assert f'action="{mturk.fake.account["worker_site"]}/mturk/externalSubmit"' in page


def test_prolific_launch_publishes_study_in_cents(prolific):
    prolific.launch(filter_set="adults", description="Draw <b>\r\n\r\nboxes.\nEasy.")
    [study] = prolific.get_listings()
    assert (study["status"], study["reward"], study["filter_set_id"]) == ("ACTIVE", 150, "adults")
    assert study["description"].startswith("<p>Draw &lt;b&gt;</p><p>boxes.</p><p>Easy.</p><p>This is a")
    actions = [code["actions"][0]["action"] for code in study["completion_codes"]]
    assert actions == ["MANUALLY_REVIEW", "REQUEST_RETURN"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"budget": Decimal("8.39")}, r"can cost \$8.40"),
        ({"reward": Decimal("0.60")}, r"at least \$8.00 an hour"),
        ({"reward": Decimal(0)}, "above zero"),
        ({"countries": "France"}, "two-letter"),
        ({"title": "a\x0bb"}, r"title contains the non-printable character U\+000B"),
        ({"reward": Decimal(99_999_999), "places": 100_000}, "at most"),
    ],
)
def test_save_draft_rejects_invalid_terms(prolific, fields, message):
    with pytest.raises(InputError, match=message):
        prolific.save_draft(**fields)
    assert not Recruitment.objects.exists()


def test_launch_checks_confirmation_and_balance_and_runs_once(platform):
    draft = platform.save_draft()
    arguments = {"confirm_budget": draft.budget, "link": "http://127.0.0.1/"}
    with pytest.raises(ConflictError, match="but confirm_budget is"):
        launch_recruitment(draft, platform.owner, **arguments | {"confirm_budget": Decimal(1)})
    platform.fake.balance = Decimal(2)
    with pytest.raises(ConflictError, match=r"balance is \$2.00"):
        launch_recruitment(draft, platform.owner, **arguments)
    platform.fake.balance = Decimal(100)
    stale_draft = platform.recruitment
    launch_recruitment(draft, platform.owner, **arguments)
    with pytest.raises(ConflictError, match="already launched"):
        launch_recruitment(stale_draft, platform.owner, **arguments)
    with pytest.raises(ConflictError, match="already launched"):
        platform.save_draft(reward=Decimal(2))
    reconcile_recruitments()
    assert platform.count_free_slots() == 3


def test_launch_rejects_replaced_or_outdated_draft(prolific):
    first, second = prolific.save_draft(), prolific.save_draft()
    with pytest.raises(ConflictError, match="was replaced"):
        launch_recruitment(first, prolific.owner, confirm_budget=first.budget, link="")
    Study.objects.update(plots_per_visit=4)
    with pytest.raises(ConflictError, match="plots_per_visit has changed from 2 to 4"):
        launch_recruitment(second, prolific.owner, confirm_budget=second.budget, link="")
    prolific.fake.fee_rate = Decimal("0.9")
    with pytest.raises(InputError, match="exceeds the budget"):
        launch_recruitment(second, prolific.owner, confirm_budget=second.budget, link="")


def test_live_launch_requires_public_url(prolific, settings):
    settings.WIXLIB_RECRUITERS["prolific"]["mode"] = "live"
    with pytest.raises(ConflictError, match="WIXLIB_URL"):
        prolific.launch()


def test_draft_and_launch_require_permission(mturk):
    draft = mturk.save_draft()
    mturk.owner.user_permissions.clear()
    user = User.objects.get(pk=mturk.owner.pk)
    mturk.fake.call_counts.clear()
    with pytest.raises(PermissionDenied):
        launch_recruitment(draft, user, confirm_budget=draft.budget, link="")
    with pytest.raises(PermissionDenied):
        save_draft(mturk.study, user, "mturk", reward=Decimal(1))
    assert not mturk.fake.call_counts
    assert save_draft(mturk.study, user, "open_link", reward=Decimal(1), places=10).budget == 12


@pytest.mark.parametrize("fault", ["lost_response", "lost_request"])
def test_lost_listing_creation_is_not_duplicated(platform, settings, fault):
    platform.fake.faults.scheduled[platform.CREATE] = [fault]
    platform.launch()
    assert "did not respond" in platform.recruitment.last_error
    reconcile_recruitments()
    assert platform.fake.call_counts[platform.CREATE] == 1  # the request may still be in flight
    settings.WIXLIB_DOUBT_SECONDS = 0
    reconcile_recruitments()
    assert (len(platform.get_listings()), platform.count_free_slots(), platform.recruitment.last_error) == (
        1,
        3,
        "",
    )


def test_listing_with_lost_creation_response_is_stopped(platform):
    platform.fake.faults.scheduled[platform.CREATE] = ["lost_response"]
    platform.launch()
    close_study(platform.study)
    reconcile_recruitments()
    listing = Listing.objects.get()
    assert (listing.state, bool(listing.remote_id), platform.count_free_slots()) == ("stopped", True, 0)


def test_request_token_prevents_duplicate_of_unlisted_hit(mturk, zero_doubt_seconds):
    mturk.fake.faults.scheduled["CreateHIT"] = ["lost_response"]
    mturk.launch()
    [hit] = mturk.get_listings()
    key, hit["RequesterAnnotation"] = hit["RequesterAnnotation"], "not indexed yet"
    reconcile_recruitments()
    assert "already exists" in mturk.recruitment.last_error
    hit["RequesterAnnotation"] = key
    reconcile_recruitments()
    assert (mturk.get_listings(), Listing.objects.get().remote_id) == ([hit], hit["HITId"])


def test_listing_is_not_created_for_closed_study(platform):
    platform.launch(reconcile=False)
    close_study(platform.study)
    reconcile_recruitments()
    assert (platform.get_listings(), Listing.objects.get().state) == ([], "stopped")


def test_listing_follows_pause_resume_extend_and_close(platform):
    platform.launch()
    steps = [
        (lambda: pause_study(platform.study), 0),
        (lambda: platform.extend(places=10), 0),
        (lambda: open_study(platform.study), 13),
        (lambda: platform.extend(places=1), 14),
        (lambda: close_study(platform.study), 0),
    ]
    for step, expected_slot_count in steps:
        step()
        reconcile_recruitments()
        assert platform.count_free_slots() == expected_slot_count
    assert platform.recruitment.budget == platform.recruitment.calculate_cost(14).total
    with pytest.raises(ConflictError, match="closed study"):
        platform.extend(places=1)


def test_listing_resumes_after_lost_pause_response(platform):
    platform.launch()
    pause_study(platform.study)
    platform.fake.faults.scheduled = {
        "UpdateExpirationForHIT": ["lost_response"],
        "transition_study": ["lost_response"],
    }
    reconcile_recruitments()
    assert platform.count_free_slots() == 0
    open_study(platform.study)
    reconcile_recruitments()
    assert platform.count_free_slots() == 3


def test_extend_rejects_repeated_request(mturk):
    mturk.launch()
    request = {"places": 2, "extra_budget": Decimal(0), "confirm_budget": Decimal("12.60")}
    extend_recruitment(mturk.recruitment, mturk.owner, **request)
    with pytest.raises(ConflictError, match=r"would be \$17.64"):
        extend_recruitment(mturk.recruitment, mturk.owner, **request)
    assert mturk.recruitment.places == 5


def test_restored_database_does_not_duplicate_listing(platform):
    platform.launch()
    Listing.objects.update(state="planned", remote_id="", changed_at=None)
    reconcile_recruitments()
    assert (platform.fake.call_counts[platform.CREATE], Listing.objects.get().state) == (1, "live")


def test_recruitment_with_inherited_places_can_be_funded(open_link):
    Study.objects.update(places=200_000)
    open_link.study.refresh_from_db()
    draft = save_draft(open_link.study, open_link.owner, "open_link", reward=Decimal(1))
    launch_recruitment(draft, open_link.owner, confirm_budget=draft.budget, link="")
    open_link.extend(extra_budget=5)
    assert (open_link.recruitment.places, open_link.recruitment.budget) == (200_000, 240_005)
    with pytest.raises(InputError, match="at most 1,000,000 places"):
        open_link.extend(places=800_001)
