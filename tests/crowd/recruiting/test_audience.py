"""Prolific's launch options and demographic export."""

import csv
import io

import pytest
from django.urls import reverse

from crowd.models import Visit
from crowd.services.admission import admit_participant
from crowd.services.visits import decline_consent
from tests.support.factories import make_study
from tests.support.http import make_api_client
from tests.support.recruiting import ProlificScenario
from wixlib.errors import InputError

pytestmark = pytest.mark.recruiters


def test_launch_sends_devices_screeners_blocklist_and_concurrency(prolific):
    earlier = ProlificScenario(make_study(prolific.study.problem.dataset), prolific.fake)
    earlier.launch()
    screeners = "fluent LANGUAGES: english; French\r\n\r\napproval_rate: 95.."
    options = {"devices": ["tablet", "desktop"], "max_concurrent": 2, "filter_set": "adults"}
    prolific.launch(screeners=screeners, blocked_studies=[earlier.study.pk], **options)
    first, second = prolific.get_listings()
    assert second["filters"] == [
        {"filter_id": "age", "selected_range": {"lower": 21}},
        {"filter_id": "fluent-languages", "selected_values": ["0", "1"]},
        {"filter_id": "approval_rate", "selected_range": {"lower": 95}},
        {"filter_id": "previous_studies_blocklist", "selected_values": [first["id"]]},
    ]
    assert second["device_compatibility"] == ["desktop", "tablet"]
    assert second["submissions_config"] == {"max_concurrent_submissions": 2}
    assert (earlier.recruitment.eligible_count, prolific.recruitment.eligible_count) == (200_000, 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"screeners": "Fluent language: English"}, "Did you mean “Fluent languages”"),
        ({"screeners": "Fluent languages: Englsh"}, "Did you mean “English”"),
        ({"screeners": "Age: 18-65"}, "LOWER..UPPER"),
        ({"screeners": "Age: 65..18"}, "LOWER..UPPER"),
        ({"screeners": "Age: 5..18"}, "refused: filters: Invalid selection for age"),
        ({"screeners": "Age: 30..", "filter_set": "adults"}, "more than once"),
        ({"blocked_studies": [999]}, "Study 999"),
        ({"devices": []}, "one or more"),
    ],
)
def test_save_draft_rejects_invalid_audience(prolific, fields, message):
    with pytest.raises(InputError, match=message):
        prolific.save_draft(**fields)


def test_form_and_api_set_audience(prolific, client):
    earlier = ProlificScenario(make_study(prolific.study.problem.dataset), prolific.fake)
    earlier.launch()
    values = {"places": 3, "minutes": 5, "reward": "1.50", "bonus": 0, "bonus_bar": 70, "title": "Dots"}
    values |= {"description": "Draw.", "devices": ["desktop"], "screeners": "Age: 18..65"}
    values |= {"blocked_studies": [earlier.study.pk], "max_concurrent": 2}
    client.force_login(prolific.owner)
    url = reverse("study-recruiting-set-up", args=[prolific.study.pk], query={"platform": "prolific"})
    page = client.post(url, values, follow=True).text
    assert "<dd>2,000</dd>" in page and "1 earlier study" in page
    url = reverse("api-study-recruitment", args=[prolific.study.pk])
    body = make_api_client(prolific.owner).put(url, values | {"platform": "prolific"}).json()
    assert [body[name] for name in ("eligible_count", "devices", "max_concurrent")] == [2000, ["desktop"], 2]


def test_demographics_are_joined_to_consenting_participants_without_ids(prolific, client):
    prolific.launch()
    decline_consent(admit_participant(prolific.study, prolific.accept_task().query))
    prolific.accept_task()
    participant = prolific.submit(prolific.complete_task())
    Visit.objects.filter(pk=participant.visit.pk).update(stored_number=9001)  # as in an imported study
    client.force_login(prolific.owner)
    for response in (
        client.post(reverse("study-demographics", args=[prolific.study.pk])),
        client.get(reverse("api-study-demographics", args=[prolific.study.pk])),
    ):
        assert list(csv.reader(io.StringIO(response.getvalue().decode("utf-8-sig")))) == [
            ["participant", "Status", "Age", "Country of residence"],
            ["9001", "AWAITING REVIEW", "22", "Fiji"],
        ]
