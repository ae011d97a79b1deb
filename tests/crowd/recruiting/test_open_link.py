import csv
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test import Client

from crowd.models import Payment, Study
from crowd.selectors.payments import build_payment_sheet, look_up_codes, split_entries
from crowd.selectors.recruitments import get_ending, get_recruitment_summary
from crowd.services.drawing_tasks import assign_first_task
from crowd.services.payments import mark_codes_paid, settle_payment
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.visits import join_study
from models_app.errors import ConflictError
from tests.support.recruiting import advance_hours, force_expire, force_finish
from wixlib.errors import InputError


def start_drawing(visit):
    assign_first_task(visit)
    visit.tasks.update(revision=3)


def test_participant_id_is_required_and_single_use(open_link):
    open_link.launch(id_parameter="pid", redirect_url="https://panel.example/done?c={code}&who={id}")
    with pytest.raises(ConflictError, match="lacks your participant ID"):
        open_link.start_visit({})
    visit = open_link.start_visit({"pid": "a&b c"})
    with pytest.raises(ConflictError, match="already started"):
        open_link.start_visit({"pid": " a&b c "})
    force_finish(visit)
    with pytest.raises(ConflictError, match="already taken part"):
        open_link.start_visit({"pid": "a&b c"})
    assert get_ending(visit).redirect_url == f"https://panel.example/done?c={visit.code}&who=a%26b%20c"


def test_participant_link_reopens_visit_only_in_same_browser(open_link, client):
    open_link.launch(id_parameter="pid")
    link = f"/s/{open_link.study.key}/?pid="
    visit_url = client.get(f"{link}7")["Location"]
    client.post(visit_url, {"answer": "agree"})
    assert client.get(f"{link}7").get("Location") == visit_url
    assert "already started" in Client().get(f"{link}7").text
    force_finish(open_link.study.visits.get())
    assert client.get(f"{link}7").get("Location") == visit_url
    next_visit_url = client.get(f"{link}8")["Location"]
    client.post(next_visit_url, {"answer": "decline"})
    assert len({visit_url, next_visit_url, client.get(f"{link}8")["Location"]}) == 3


@pytest.mark.parametrize("url", ["javascript:alert(1)", "panel.example/done", "https://{id}/", "http://[x"])
def test_save_draft_rejects_invalid_redirect_url(open_link, url):
    with pytest.raises(InputError, match="must be an http or https URL"):
        open_link.save_draft(redirect_url=url)


def test_participant_id_finishing_twice_is_owed_once(open_link):
    open_link.launch(id_parameter="pid")
    first = open_link.start_visit({"pid": "7"})
    start_drawing(first)
    force_expire(first)
    force_finish(open_link.start_visit({"pid": "7"}))
    force_finish(first)
    assert open_link.get_spending().owed == Decimal("1.80")


def test_expired_visit_keeps_reservation_for_24_hours(open_link):
    open_link.launch(places=1, budget=Decimal("2.10"))
    force_expire(open_link.start_visit({}))  # no drawing, so no reservation remains
    late = open_link.start_visit({})
    start_drawing(late)
    force_expire(late)
    with pytest.raises(ConflictError, match="no paid places left"):
        open_link.start_visit({})
    advance_hours(23)
    force_finish(late, accuracies=(1, 1))
    assert (open_link.get_spending().owed, open_link.get_spending().available) == (Decimal("2.10"), 0)


def test_unfunded_payment_is_funded_when_budget_is_released(open_link):
    open_link.launch(places=1, budget=Decimal("2.10"))
    late = open_link.start_visit({})
    start_drawing(late)
    force_expire(late)
    advance_hours(25)
    other = open_link.start_visit({})
    force_finish(late)
    assert (open_link.get_spending().unfunded, open_link.get_spending().available) == (Decimal("1.80"), 0)
    assert look_up_codes(open_link.study, late.code)[0].verdict == "unfunded"
    force_expire(other)
    reconcile_recruitments()
    assert (open_link.get_spending().unfunded, open_link.get_spending().owed) == (0, Decimal("1.80"))


def test_voiding_reward_releases_funds_and_slot(open_link):
    open_link.launch(places=1, budget=Decimal("2.10"), id_parameter="pid")
    force_finish(open_link.start_visit({"pid": "invented"}))
    settle_payment(Payment.objects.get(kind="reward"), open_link.owner, "void")
    force_finish(open_link.start_visit({"pid": "real"}))
    assert open_link.get_spending().owed == Decimal("1.80")


@pytest.mark.django_db(transaction=True)
def test_concurrent_visits_cannot_exceed_budget(open_link):
    open_link.launch(places=5, budget=Decimal("10.50"))
    Study.objects.update(places=100)

    def complete_visit(number):
        try:
            return force_finish(join_study(Study.objects.get(), f"key{number}"), accuracies=(1, 1))
        except ConflictError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        finished = list(filter(None, pool.map(complete_visit, range(24))))
    assert (len(finished), open_link.get_spending().owed, open_link.get_spending().unfunded) == (
        5,
        Decimal("10.50"),
        0,
    )


def test_codes_are_looked_up_and_marked_paid_once(open_link):
    open_link.launch()
    a, b, c = (force_finish(open_link.start_visit({})).code for _ in range(3))
    assert mark_codes_paid(open_link.study, open_link.owner, f"{c}\n{c}\ninvalid") == 1
    assert mark_codes_paid(open_link.study, open_link.owner, c) == 0
    text = f"\ufeffrow 1\t{a.lower()}\r\n\r\n{b}, XXXX-XXXX-XXXX; {c}\n {a.replace('-', ' ')} "
    results = look_up_codes(open_link.study, text)
    assert [(result.verdict, result.owed) for result in results] == [
        ("valid", Decimal("1.80")),
        ("valid", Decimal("1.80")),
        ("unknown", 0),
        ("paid", 0),
        ("repeated", 0),
    ]


def test_unknown_code_is_listed_once_if_it_overlaps_its_neighbours():
    codes = ["2346-789C-DFGX", "XXXX-XXXX-XXXX", "XKMN-PQRT-VWY2"]
    assert split_entries(", ".join(codes), {codes[0], codes[2]}) == codes


def test_code_lookup_works_for_unpaid_study(open_link):
    code = force_finish(open_link.start_visit({})).code
    assert look_up_codes(open_link.study, code)[0].verdict == "valid"
    assert code in build_payment_sheet(open_link.study, open_link.owner).decode()
    assert (get_recruitment_summary(open_link.study), Payment.objects.count()) == (None, 0)


def test_payment_sheet_includes_escaped_ids_only_on_request(open_link):
    open_link.launch(id_parameter="pid", currency="EUR")
    visit = force_finish(open_link.start_visit({"pid": "=SUM(A1)"}))
    assert b"SUM" not in build_payment_sheet(open_link.study, open_link.owner)
    text = build_payment_sheet(open_link.study, open_link.owner, include_ids=True).decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text))
    assert [row[name] for name in ("code", "owed", "paid", "currency")] == [visit.code, "1.80", "0.00", "EUR"]
    assert row["platform_id"] == "'=SUM(A1)"


def test_summary_hourly_rate_is_median(open_link):
    open_link.launch(places=4)
    assert get_recruitment_summary(open_link.study).hourly_rate is None
    for minutes in (3, 6, 9, 600):
        visit = open_link.start_visit({})
        visit.started_at -= timedelta(minutes=minutes)
        visit.save()
        force_finish(visit)
    assert get_recruitment_summary(open_link.study).hourly_rate == pytest.approx((18 + 12) / 2, rel=0.05)


def test_payment_in_doubt_is_not_listed_as_owed(open_link):
    open_link.launch(bonus=Decimal(0))
    code = force_finish(open_link.start_visit({})).code
    Payment.objects.update(state="doubt")
    [result] = look_up_codes(open_link.study, code)
    assert (result.verdict, result.owed, mark_codes_paid(open_link.study, open_link.owner, code)) == (
        "doubt",
        0,
        0,
    )
    assert b"1.50,0.00,0.00" in build_payment_sheet(open_link.study, open_link.owner)
    settle_payment(Payment.objects.get(), open_link.owner, "retry")
    assert look_up_codes(open_link.study, code)[0].owed == Decimal("1.50")


@pytest.mark.parametrize("ids", [("ann@uni.edu", "Ann@uni.edu"), ("élodie+1", "ÉLODIE+1")])
def test_participant_id_ignores_case(open_link, ids):
    open_link.launch(id_parameter="pid")
    first = open_link.start_visit({"pid": ids[0]})
    start_drawing(first)
    force_expire(first)
    force_finish(open_link.start_visit({"pid": ids[1]}))
    with pytest.raises(ConflictError, match="already taken part"):
        open_link.start_visit({"pid": ids[0]})
    force_finish(first)
    assert open_link.get_spending().owed == Decimal("1.80")


@pytest.mark.parametrize("template", ["{} {}", "{}{}", "Ann: {}, Bo: {}"])
@pytest.mark.parametrize("separator", ["-", " ", ""])
def test_two_codes_on_one_line_are_both_found(open_link, template, separator):
    open_link.launch()
    codes = [force_finish(open_link.start_visit({})).code for _ in range(2)]
    line = template.format(*(code.lower().replace("-", separator) for code in codes))
    assert [result.code for result in look_up_codes(open_link.study, line)] == codes


def test_participant_counts_as_paid_after_bonus(open_link):
    open_link.launch()
    force_finish(open_link.start_visit({}))
    for kind, expected_count in (("reward", 0), ("bonus", 1)):
        settle_payment(Payment.objects.get(kind=kind), open_link.owner, "paid")
        assert open_link.get_spending().paid_participant_count == expected_count


def test_paid_anonymous_link_offers_no_second_visit(open_link, client):
    open_link.launch()
    link = f"/s/{open_link.study.key}/"
    client.post(link, {"answer": "agree", "ticket": client.get(link).context["ticket"]})
    force_finish(open_link.study.visits.get())
    for url in (link, f"{link}?afresh"):
        response = client.get(url)
        assert "already finished" in response.text and not response.context["can_restart"]
