"""The pages that monitor a study: funnel, gallery, heat map and exclusions."""

import numpy as np

from crowd.models import Payment, Visit
from crowd.services.exclusions import exclude_model, restore_model
from crowd.services.visits import create_visit, decline_consent, expire_visit
from models_app.models import Phi
from models_app.selectors.problems import get_included_models
from models_app.services.phis import save_phi, score_phi, simulate_models
from tests.support.factories import make_study
from tests.support.http import get_page_text
from tests.support.sample_objects import make_sample_objects
from tests.support.studies import complete_visit, get_plots, start_visit, submit_drawing
from wixlib.boxes import parse_boxes

LEFT_BOX = {"label": 1, "x": [None, 0.5], "y": [None, None]}
CORNER_BOX = {"label": 0, "x": [None, 0.25], "y": [None, 0.25]}


def test_overview_shows_funnel_and_median_time(signed_in, dataset):
    study = make_study(dataset, plots_per_visit=1)
    for seconds in (10, 70, 200):
        visit = start_visit(study)
        Visit.objects.filter(pk=visit.pk).update(started_at="2020-01-01T00:00Z")
        visit.tasks.update(opened_at="2020-01-01T00:00Z")
        submit_drawing(visit, seconds)
    start_visit(study)
    expire_visit(start_visit(study))
    decline_consent(create_visit(study))
    create_visit(study)
    create_visit(study, preview=True)

    text = get_page_text(signed_in.get(f"/admin/studies/{study.pk}/"))
    assert "Arrived 7 Agreed 5 Finished 3 1 drawing now, 1 expired, 1 declined" in text
    assert "Time per plot 1 min 10 s" in text
    finished = signed_in.get(f"/admin/studies/{study.pk}/workers/", {"state": "finished"})
    assert [row.seconds for row in finished.context["summaries"]] == [200, 70, 10]


def test_overview_shows_hourly_pay(signed_in, researcher):
    study = make_sample_objects(researcher)["studies"]
    Payment.objects.update(kind="reward", state="paid", hourly_rate=12.5)
    text = get_page_text(signed_in.get(f"/admin/studies/{study.pk}/"))
    assert "Actual hourly pay $12.50" in text and "Finished 0 Paid 1" in text


def test_gallery_filters_and_orders_drawings(signed_in, dataset):
    study = make_study(dataset, plots_per_visit=2)
    simulate_models(study.problem, 3)
    first, _ = complete_visit(study), complete_visit(study)
    exclude_model(Phi.objects.latest("pk"), "Careless")
    phis = list(Phi.objects.order_by("-pk"))

    def get_gallery(**filters):
        page = signed_in.get(f"/admin/studies/{study.pk}/drawings/", filters)
        return [(plot["view"]["x"]["name"], plot["boxes"]) for plot in get_plots(page)]

    for filters, expected in [
        ({}, phis),
        ({"drawn_by": "people"}, phis[:4]),
        ({"drawn_by": "simulated", "order": "oldest"}, phis[:3:-1]),
        ({"worker": first.pk}, phis[2:4]),
        ({"status": "excluded"}, phis[:1]),
        ({"pair": phis[0].pair_id}, [phi for phi in phis if phi.pair_id == phis[0].pair_id]),
        ({"order": "best"}, sorted(phis, key=lambda phi: -phi.accuracy)),
        ({"pair": "x", "page": "99", "order": "\0"}, phis),
    ]:
        assert get_gallery(**filters) == [(phi.pair.x, phi.boxes) for phi in expected], filters


def test_heatmap_counts_only_used_models(signed_in, study):
    pair = study.problem.pairs.first()

    def add_model(*boxes, simulated=False):
        phi = save_phi(score_phi(pair, 0, parse_boxes(list(boxes)), simulated))
        Phi.objects.filter(pk=phi.pk).update(used=True)
        return phi

    def get_heatmap(**query):
        """Return the model count and the votes at the bottom left, top left and top right."""
        agreement = get_plots(signed_in.get(f"/admin/studies/{study.pk}/plots/", query))[0]["agreement"]
        return agreement["models"], np.array(agreement["votes"])[[0, -1, -1], [0, 0, -1]].tolist()

    add_model(CORNER_BOX, simulated=True)
    first = add_model(LEFT_BOX)
    assert get_heatmap() == (1, [1, 1, 0])
    add_model(LEFT_BOX, CORNER_BOX)
    assert get_heatmap() == (2, [0, 2, 0])
    exclude_model(first, "Careless")
    add_model(CORNER_BOX)
    assert get_heatmap() == (2, [-2, 1, 0])
    restore_model(first)
    assert get_heatmap() == (3, [-1, 2, 0])
    assert get_heatmap(drawn_by="simulated") == (1, [-1, 0, 0])


def test_exclusion_requires_reason_and_is_reversible(signed_in, study):
    visit = start_visit(study)
    first, second = submit_drawing(visit), submit_drawing(visit)
    model_url, participant_url = (
        f"/admin/studies/models/{first.pk}/exclusion/",
        f"/admin/studies/workers/{visit.pk}/exclusion/",
    )

    def get_reasons():
        return list(Phi.objects.order_by("pk").values_list("exclusion", flat=True))

    assert "Give a reason" in get_page_text(signed_in.post(model_url, {"reason": " "}, follow=True))
    signed_in.post(model_url, {"reason": "One box"})
    assert list(get_included_models(study.problem)[0]) == [second]
    signed_in.post(participant_url, {"reason": "A script"})
    submit_drawing(visit)
    assert get_reasons() == ["One box", "A script", "A script"]
    response = signed_in.post(f"/admin/studies/models/{second.pk}/exclusion/", {"restore": ""}, follow=True)
    assert "because its worker is" in get_page_text(response)

    signed_in.post(participant_url, {"restore": ""})
    assert get_reasons() == ["One box", "", ""]
    signed_in.post(model_url, {"restore": ""})
    assert get_reasons() == ["", "", ""]
