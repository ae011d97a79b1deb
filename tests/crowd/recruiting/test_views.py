from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from rest_framework.test import APIClient

from crowd.models import Payment
from crowd.services.reconciliation import reconcile_recruitments
from tests.support.recruiting import force_finish

pytestmark = pytest.mark.recruiters

URL_NAMES = ("study-recruiting", "study-review", "study-payments", "study-codes", "study-payment-sheet")


@pytest.fixture
def api_client(study):
    client = APIClient()
    client.force_login(study.owner)
    return client


def create_pending_items(scenario, count=1):
    """A payment in doubt and a submission in review, `count` times."""
    for _ in range(count):
        scenario.submit(scenario.complete_task())
        cheater = scenario.submit(scenario.accept_task(), "<script>x</script>")
    scenario.fake.faults.scheduled[scenario.BONUS] = ["lost_request"] * count
    reconcile_recruitments()
    return cheater


def test_launch_pages_show_cost_and_require_confirmation(prolific, api_client):
    study = [prolific.study.pk]
    assert "30 September 2026" in api_client.get(reverse("study-recruiting", args=study)).text
    draft_url = reverse("study-recruiting-set-up", args=study) + "?platform=prolific"
    form_data = {"places": 10, "minutes": 5, "reward": "0.10", "bonus": "0.30", "bonus_bar": 70}
    form_data |= {"title": "Dots", "description": "Draw.\r\nIt is fun."}
    assert "at least $8.00 an hour" in api_client.post(draft_url, form_data, format="multipart").text
    page = api_client.post(draft_url, form_data | {"reward": "1.50"}, format="multipart", follow=True).text
    assert all(amount in page for amount in ("$15.00", "$6.00", "$7.00", "$28.00", "$18.00", "$25.20"))
    api_client.post(reverse("study-launch", args=study))
    assert prolific.recruitment.launched_at is None
    api_client.post(reverse("study-launch", args=study), {"confirm_budget": "28.00"}, format="multipart")
    extend = reverse("study-extend", args=study) + "?places=5"
    assert "becomes $42.00" in api_client.get(extend).text
    outdated = api_client.post(extend, {"places": 6, "confirm_budget": "42.00"}, format="multipart").text
    assert "Nothing was changed" in outdated and "Add 6 places for up to $16.80" in outdated
    page = api_client.post(extend, {"confirm_budget": "42.00"}, format="multipart", follow=True).text
    assert "Added 5 places. The budget is $42.00." in page
    reconcile_recruitments()
    assert prolific.count_free_slots() == 15


def test_pages_make_no_platform_calls_and_use_fixed_query_count(prolific, api_client, zero_doubt_seconds):
    prolific.launch(places=9)
    urls = [reverse(name, args=[prolific.study.pk]) for name in URL_NAMES]
    urls += [reverse(name) for name in ("home", "payment-list", "api-payment-list", "api-submission-list")]
    counts = []
    for count in (1, 3):
        create_pending_items(prolific, count)
        prolific.fake.call_counts.clear()
        with CaptureQueriesContext(connection) as queries:
            responses = [api_client.get(url) for url in urls]
            counts.append(len(queries))
        assert ({response.status_code for response in responses}, prolific.fake.call_counts) == ({200}, {})
    assert counts[0] == counts[1]
    assert "4 submissions need your review" in responses[0].text
    assert "&lt;script&gt;x" in responses[1].text
    assert "Approve and pay $2.00 (up to $2.80 if they finish)" in responses[1].text
    assert "Send again for $0.40" in responses[2].text
    assert {row["approval_cost"] for row in responses[-1].json()["results"]} == {None, "2.00"}


def test_user_without_permission_sees_totals_but_cannot_see_ids_or_pay(prolific, outsider):
    prolific.launch()
    cheater = create_pending_items(prolific)
    study, client = [prolific.study.pk], APIClient()
    client.force_login(outsider)
    bonus, submission = Payment.objects.get(state="doubt"), prolific.get_review_queue()[0]
    actions = {
        reverse("api-payment-settle", args=[bonus.pk]): {"action": "paid"},
        reverse("api-submission-review", args=[submission.pk]): {"decision": "approve"},
        reverse("api-study-extend", args=study): {"places": 1, "confirm_budget": "11.20"},
        reverse("api-study-retry-payments", args=study): {},
        reverse("api-study-erase-ids", args=study): {},
        **{reverse(f"api-study-{name}", args=study): {} for name in ("open", "pause", "close", "check")},
        **{reverse(f"study-{name}", args=study): {} for name in ("open", "check-platform", "demographics")},
    }
    assert {client.post(url, body).status_code for url, body in actions.items()} == {404}
    assert {client.get(reverse(name, args=study)).status_code for name in URL_NAMES} == {404}
    prolific.study.problem.dataset.shared_with.add(outsider)
    assert {client.post(url, body).status_code for url, body in actions.items()} == {403}
    assert client.get(reverse("study-payment-sheet", args=study), {"ids": "true"}).status_code == 403
    content = "".join(client.get(reverse(name, args=study)).text for name in URL_NAMES[:3])
    content += client.get(reverse("api-submission-list")).text
    assert "$2.00" in content
    assert cheater.external_id not in content and bonus.submission.external_id not in content


def test_state_buttons_are_offered_only_with_permission(prolific, api_client, outsider):
    prolific.launch()
    prolific.study.problem.dataset.shared_with.add(outsider)
    overview, *actions = (
        reverse(f"study-{name}", args=[prolific.study.pk]) for name in ("detail", "pause", "close")
    )
    assert all(action in api_client.get(overview).text for action in actions)
    api_client.force_login(outsider)
    assert not any(action in api_client.get(overview).text for action in actions)


def test_send_all_again_spends_only_the_stated_amount(prolific, api_client):
    def fail_payment():
        prolific.submit(prolific.complete_task())
        reconcile_recruitments()
        return api_client.get(reverse("study-recruiting", args=[prolific.study.pk])).text

    def send_all_again(cost):
        url = reverse("study-retry-payments", args=[prolific.study.pk])
        api_client.post(url, {"confirm_cost": cost}, format="multipart")
        return Payment.objects.filter(state="failed").count()

    prolific.launch()
    prolific.fake.balance = Decimal(0)
    assert 'value="2.40">Send all again for $2.40' in fail_payment()
    assert 'value="4.80">Send all again for $4.80' in fail_payment()
    assert [send_all_again(cost) for cost in ("2.40", "x", "4.80")] == [2, 2, 0]


def test_api_runs_paid_study(mturk, api_client):
    base = f"/api/v1/studies/{mturk.study.pk}/recruitment/"
    assert api_client.get(base).status_code == 404
    terms = {"platform": "mturk", "places": 3, "reward": "1.50", "bonus": "0.30"}
    assert api_client.put(base, terms | {"currency": "EUR"}).json()["error"]["fields"].keys() == {"currency"}
    assert api_client.put(base, terms | {"reward": "1.505"}).status_code == 400
    assert api_client.put(base, terms).json()["cost"]["total"] == "7.56"
    assert api_client.post(base + "launch/", {"confirm_budget": "7"}).status_code == 409
    launched = api_client.post(base + "launch/", {"confirm_budget": "7.56"})
    assert (launched.status_code, launched.json()["listings"][0]["state"]) == (202, "planned")
    reconcile_recruitments()
    cheater = create_pending_items(mturk)
    [waiting] = api_client.get("/api/v1/submissions/", {"in_review": "true"}).json()["results"]
    assert (waiting["concern"], waiting["worker_id"]) == ("wrong_code", cheater.external_id)
    response = api_client.post(f"/api/v1/submissions/{waiting['id']}/review/", {"decision": "approve"})
    assert response.status_code == 200
    response = api_client.get("/api/v1/payments/", {"state": "doubt", "study": mturk.study.pk})
    [payment] = response.json()["results"]
    assert payment["actions"] == ["paid", "retry", "void"]
    response = api_client.post(f"/api/v1/payments/{payment['id']}/settle/", {"action": "paid"})
    assert response.json()["state"] == "paid"
    reconcile_recruitments()
    assert api_client.get(launched["Location"]).json()["spending"]["paid"] == "3.96"


def test_link_is_the_same_everywhere(open_link, api_client, settings):
    open_link.launch(id_parameter="pid")
    settings.WIXLIB_URL = "https://lab.example"
    link, study = f"https://lab.example/s/{open_link.study.key}/?pid=", [open_link.study.pk]
    for name in ("study-recruiting", "study-detail"):
        assert f'data-copy="{link}"' in api_client.get(reverse(name, args=study)).text
    body = api_client.get(reverse("api-study-detail", args=study)).json()
    assert (body["participant_link"], body["link"]) == (link, link.removesuffix("?pid="))


def test_page_and_api_mark_codes_paid(open_link, api_client):
    open_link.launch()
    first, second = (force_finish(open_link.start_visit({})).code for _ in range(2))
    assert first in api_client.get(reverse("study-payments", args=[open_link.study.pk])).text
    page = reverse("study-codes", args=[open_link.study.pk])
    assert (
        "1 of 2 valid, with $1.80 owed"
        in api_client.post(page, {"codes": f"{first}\nx"}, format="multipart").text
    )
    assert "already paid" in api_client.post(page, {"codes": first, "mark_paid": ""}, format="multipart").text
    body = {"codes": f"{first}\n{second}", "mark_paid": True}
    assert api_client.post(f"/api/v1/studies/{open_link.study.pk}/codes/", body).json()["marked_paid"] == 1
    assert open_link.get_spending().paid == Decimal("3.60")


def test_codes_page_shows_the_participant_number_of_an_imported_study(open_link, api_client):
    open_link.launch()
    visit = force_finish(open_link.start_visit({}))
    open_link.study.visits.update(stored_number=9001)
    page = api_client.post(
        reverse("study-codes", args=[open_link.study.pk]), {"codes": visit.code}, format="multipart"
    )
    assert ">9001</td>" in page.text
