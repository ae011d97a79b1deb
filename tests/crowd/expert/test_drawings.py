"""The researcher's drawings, through the API and the pages."""

import io
import json

import pandas as pd
import pytest

from crowd.models import Study
from crowd.selectors.progress import get_study_progress
from crowd.services.study_states import open_study
from models_app.models import Experiment, ExpertDrawing, Problem
from models_app.selectors.agreement import get_agreement
from models_app.selectors.datasets import guess_target
from models_app.services.experiments import delete_experiment, rerun_experiment
from models_app.storage import read_file
from tests.crowd.studies.test_archives import export_archive, import_archive
from tests.support.expert import AGE_BOXES, make_draft_study, post_drawing, run_scorecard_comparison
from tests.support.factories import make_churn_frame, make_dataset, make_upload, run_pending_jobs
from tests.support.http import get_body, get_page_text
from tests.support.studies import get_plots, start_visit, submit_drawing


def get_scorecard(api, study):
    return api.get(f"/api/v1/studies/{study.pk}/scorecard/").json()


@pytest.mark.parametrize("protocol", ["adaptive", "paper"])
def test_scorecard_follows_each_change_without_heldout_rows(api, signed_in, dataset, protocol):
    study = make_draft_study(dataset, protocol=protocol)
    Problem.objects.update(split_file="absent")
    initial = get_scorecard(api, study)
    assert (initial["rules"], initial["validation"]["accuracy"]) == ([], 0.5)
    drawing = post_drawing(api, study)
    accuracy = get_scorecard(api, study)["validation"]["accuracy"]
    assert accuracy > 0.75
    assert f"Validation accuracy {accuracy:.1%}" in get_page_text(
        signed_in.get(f"/admin/studies/{study.pk}/draw/")
    )
    url = f"/api/v1/expert-drawings/{drawing['id']}/"
    edit = {"boxes": [{"label": 1, "x": [None, 0.1], "y": [None, None]}], "revision": 1}
    assert api.put(url, edit).json()["revision"] == 2
    assert api.put(url, edit).status_code == 409
    assert 0.5 < get_scorecard(api, study)["validation"]["accuracy"] < 0.7
    (plot,) = get_plots(signed_in.get(f"/admin/studies/{study.pk}/draw/"))
    assert plot["boxes"] == ExpertDrawing.objects.get().boxes and len(plot["boxes"]) == 1
    assert api.delete(url).status_code == 204
    assert get_scorecard(api, study) == initial


def test_nested_drawing_keeps_region_and_is_removed_with_parent(api, draft):
    parent = post_drawing(api, draft)
    plot_url, zoom = f"/api/v1/studies/{draft.pk}/expert-plot/", {"parent": parent["id"], "box": 1}
    whole, zoomed = (api.get(plot_url, query).json() for query in ({"x": "age", "y": "rating"}, zoom))
    assert len(zoomed["board"]["plot"]["points"]) < len(whole["board"]["plot"]["points"]) * 0.7
    child = post_drawing(api, draft, "visits", "city", **zoom)
    assert child["conditions"] == zoomed["conditions"]
    assert child["conditions"][0]["inside"]["x"] == parent["boxes"][0]["x"]
    post_drawing(api, draft, parent=child["id"], box=2)
    url = f"/api/v1/expert-drawings/{parent['id']}/"
    api.put(url, {"boxes": AGE_BOXES[1:]})
    assert api.get(plot_url, {"drawing": child["id"]}).json()["conditions"] == child["conditions"]
    assert api.get(plot_url, zoom | {"revision": 1}).status_code == 409
    assert api.delete(url).status_code == 409
    assert ExpertDrawing.objects.count() == 3
    assert api.delete(f"{url}?nested=true").status_code == 204
    assert not ExpertDrawing.objects.exists()


def test_invalid_drawing_is_rejected(api, signed_in, draft):
    foreign = post_drawing(api, make_draft_study(draft.problem.dataset))
    for fields in [
        {"x": "churn"},
        {"boxes": []},
        {"boxes": [{"label": 2, "x": [0, 1], "y": [0, 1]}]},
        {"box": 1},
        {"parent": foreign["id"], "box": 1},
        {"drawing": foreign["id"]},
    ]:
        body = {"x": "age", "y": "rating", "boxes": AGE_BOXES} | fields
        assert api.post(f"/api/v1/studies/{draft.pk}/expert-drawings/", body).status_code == 400, fields
    assert not draft.problem.expert_drawings.exists()
    page = signed_in.get(f"/admin/studies/{draft.pk}/draw/?x=age&y=nothing", follow=True)
    assert "no usable column “nothing”" in page.text


def test_drawings_lock_plots(api, draft):
    post_drawing(api, draft)
    assert api.patch(f"/api/v1/studies/{draft.pk}/", {"seed": 5}).status_code == 409
    assert api.delete(f"/api/v1/studies/{draft.pk}/").status_code == 204


def test_crowd_never_reads_researcher_drawings(api, signed_in, draft):
    problem, pair = draft.problem, draft.problem.pool.first()
    open_study(draft)
    labels = [post_drawing(api, draft, pair.x, pair.y)["label"] for _ in range(6)]
    problem.refresh_from_db()
    assert problem.participant_model_count == get_study_progress(draft).model_counts.people.total == 0
    assert get_agreement(problem, [pair], False)[pair.pk]["models"] == 0
    assert not problem.rounds.exists()

    def export(**query):
        document = json.loads(get_body(api.get(f"/api/v1/studies/{draft.pk}/drawings/", query)))
        return document["drawn_by"], [model["id"] for model in document["models"]]

    assert export() == ("researcher", labels)
    phi = submit_drawing(start_visit(draft))
    assert export() == export(drawn_by="mixed") == ("people", [phi.pk])
    assert export(drawn_by="pooled") == ("pooled", [phi.pk, *labels])
    assert f"{labels[0]}: " in get_page_text(signed_in.get(f"/admin/studies/{draft.pk}/drawings/"))
    experiment = run_scorecard_comparison(api, draft, drawn_by="pooled")
    assert "from people (1) and from the researcher (6) are pooled" in " ".join(experiment.report["findings"])
    assert "partly researcher" in signed_in.get(f"/admin/experiments/{experiment.pk}/").text


@pytest.mark.slow
def test_look_count_survives_deletion_and_archive(api, signed_in, draft):
    parent = post_drawing(api, draft)
    post_drawing(api, draft, "visits", "city", parent=parent["id"], box=1)
    first = run_scorecard_comparison(api, draft)
    assert "held-out rows 1 time," in first.report["findings"][1]
    second = rerun_experiment(first, draft.owner)
    run_pending_jobs()
    delete_experiment(first, draft.owner)
    delete_experiment(Experiment.objects.get(pk=second.pk), draft.owner)
    third = run_scorecard_comparison(api, draft)
    summary = third.report["summary"]
    assert (summary["heldout_looks"], summary["drawn_by"]) == (3, "researcher")

    plots = get_plots(signed_in.get(f"/admin/experiments/{third.pk}/"))
    api.put(f"/api/v1/expert-drawings/{parent['id']}/", {"boxes": AGE_BOXES[1:]})
    assert len(plots) == 4
    assert get_plots(signed_in.get(f"/admin/experiments/{third.pk}/")) == plots

    import_archive(signed_in, export_archive(signed_in, draft))
    copy = Study.objects.exclude(pk=draft.pk).get()
    assert api.get(f"/api/v1/studies/{copy.pk}/").json()["heldout_looks"] == 3
    assert copy.problem.experiments.get().report["findings"] == third.report["findings"]
    assert get_scorecard(api, copy)["validation"] == get_scorecard(api, draft)["validation"]
    copied_parent, copied_child = copy.problem.expert_drawings.all()
    assert (copied_child.parent, copied_child.source) == (copied_parent, "researcher")


def test_dataset_page_reuses_study(signed_in, dataset):
    urls = {signed_in.post(f"/admin/datasets/{dataset.pk}/draw/", {"target": "churn"}).url for _ in range(2)}
    assert urls == {f"/admin/studies/{Study.objects.get().pk}/draw/"}
    response = signed_in.post(f"/admin/datasets/{dataset.pk}/draw/", {"target": "income"}, follow=True)
    assert "looks continuous" in response.text


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["flag", "kind"], "kind"),
        (["kind", "flag"], "flag"),
        (["Species", "flag"], "Species"),
        (["flag", "size"], "flag"),
    ],
)
def test_guess_target_considers_more_than_two_classes(researcher, names, expected):
    columns = {"flag": [0, 1] * 6, "kind": list("abc") * 4, "Species": list("xyz") * 4, "size": [1, 2, 3] * 4}
    assert guess_target(make_dataset(researcher, pd.DataFrame(columns)[names])) == expected


@pytest.mark.slow
def test_eight_classes_reach_predictor_and_archive(api, signed_in, researcher):
    frame = make_churn_frame(800)
    frame["churn"] = pd.qcut(frame["age"] + 4 * frame["rating"], 8, labels=list("ABCDEFGH"))
    study = make_draft_study(make_dataset(researcher, frame), keep_leaks=True)
    bands = [{"label": k, "x": [k / 8, (k + 1) / 8], "y": [None, None]} for k in range(8)]
    parent = post_drawing(api, study, "age", "age", bands)
    post_drawing(api, study, "city", "income", parent=parent["id"], box=1)
    assert get_scorecard(api, study)["validation"]["accuracy"] > 0.4
    experiment = run_scorecard_comparison(api, study)
    assert len(experiment.report["summary"]["confusion"]) == 8
    assert len(get_plots(signed_in.get(f"/admin/experiments/{experiment.pk}/"))) > 1
    upload = make_upload(frame.drop(columns="churn").head().to_csv(index=False))
    signed_in.post(f"/admin/experiments/{experiment.pk}/predict/", {"file": upload})
    run_pending_jobs()
    predictions = pd.read_csv(io.BytesIO(read_file(experiment.predictions.get().result_file)))
    assert predictions[[f"probability_{name}" for name in "ABCDEFGH"]].sum(axis=1).tolist() == pytest.approx(
        [1] * 5
    )
    import_archive(signed_in, export_archive(signed_in, study))
    assert Experiment.objects.latest("pk").report["tables"][0] == experiment.report["tables"][0]
    assert Experiment.objects.count() == 2
