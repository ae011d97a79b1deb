"""Importing a drawings file, and hand-picked pairs."""

import json

import numpy as np
import pytest

from crowd.models import Study
from crowd.services.comparisons import start_study_comparison
from crowd.services.study_states import open_study
from models_app.models import Job
from models_app.selectors.problems import get_drawings
from models_app.services.phis import simulate_models
from models_app.storage import read_file
from tests.support.expert import make_draft_study, post_drawing, run_scorecard_comparison
from tests.support.factories import make_churn_frame, make_dataset, make_upload, run_pending_jobs
from tests.support.http import get_page_text
from tests.support.studies import get_form_data, start_visit
from wixlib.tables import Split

BOX = {"label": "yes", "x": [None, 40], "y": [None, None]}
HAND_WRITTEN = {
    "format": 1,
    "classes": ["no", "yes"],
    "models": [{"x": "Age", "y": "rating", "accuracy": 0.999, "boxes": [BOX]}],
}


def import_drawings(api, study, document):
    """Return the finished job, or the error response."""
    file = make_upload(json.dumps(document), "drawings.json")
    response = api.post(f"/api/v1/studies/{study.pk}/import-drawings/", {"file": file}, format="multipart")
    run_pending_jobs()
    study.problem.refresh_from_db()
    return Job.objects.get(pk=response.json()["id"]) if response.status_code == 202 else response


def read_split(study):
    return Split.from_bytes(read_file(study.problem.split_file))


def count_shared_rows(first, second):
    return len(first.merge(second))


@pytest.fixture
def exported(api, draft):
    post_drawing(api, draft)
    return get_drawings(draft.problem).to_json()


def test_import_never_holds_out_drawn_rows(api, draft, exported):
    other = make_draft_study(draft.problem.dataset, seed=7)
    drawn_rows = read_split(draft).train
    assert count_shared_rows(drawn_rows, read_split(other).heldout) > 100
    assert import_drawings(api, other, exported).result["imported_count"] == 1
    assert count_shared_rows(drawn_rows, read_split(other).heldout) == 0
    assert len(read_split(other).heldout) == other.problem.heldout_count > 100
    assert import_drawings(api, other, exported).result["imported_count"] == 0
    assert api.get(f"/api/v1/studies/{other.pk}/scorecard/").json()["rules"] == []
    assert get_drawings(other.problem).drawn_by == "researcher"


def test_comparison_of_imported_drawings_omits_study_conditions(api, dataset):
    study = make_draft_study(dataset, conditions=[{"name": "a"}, {"name": "b"}])
    import_drawings(api, study, HAND_WRITTEN)
    inputs = start_study_comparison(study, study.owner, drawn_by="imported").inputs
    assert inputs["drawn_by"] == "people" and "cohort" not in inputs


def test_import_is_refused_if_locked_split_would_leak(api, draft, exported):
    other = make_draft_study(draft.problem.dataset, seed=7)
    post_drawing(api, other)
    split_file = other.problem.split_file
    assert "its split cannot change" in import_drawings(api, other, exported).error
    assert (other.problem.split_file, other.problem.expert_drawings.count()) == (split_file, 1)
    del exported["fingerprints"]
    assert "does not identify" in import_drawings(api, other, exported).json()["error"]["message"]


def test_import_of_other_table_keeps_split(api, researcher, exported):
    other = make_draft_study(make_dataset(researcher, make_churn_frame(400, seed=3)))
    open_study(other)
    split_file = other.problem.split_file
    assert import_drawings(api, other, exported).result["imported_count"] == 1
    assert other.problem.split_file == split_file


def test_import_measures_accuracy(api, signed_in, draft):
    url = f"/admin/studies/{draft.pk}/imported/"
    signed_in.post(url, {"file": make_upload(json.dumps(HAND_WRITTEN), "drawings.json")})
    run_pending_jobs()
    [model] = get_drawings(draft.problem).models
    split = read_split(draft)
    assert model.accuracy == pytest.approx(np.mean(split.train_labels[split.train.age <= 40]), abs=0.06)
    assert f"{model.accuracy:.0%} accuracy" in get_page_text(signed_in.get(url))
    experiment = run_scorecard_comparison(api, draft)
    assert "imported" in experiment.name
    assert "did not identify the rows" in experiment.report["findings"][2]
    assert api.post(f"/api/v1/studies/{draft.pk}/clear-imported/").status_code == 204
    assert not draft.problem.expert_drawings.exists()


@pytest.mark.slow
def test_import_keeps_simulated_mark_and_accuracies(api, draft):
    simulate_models(draft.problem, 8)
    expected, other = get_drawings(draft.problem), make_draft_study(draft.problem.dataset)
    import_drawings(api, other, expected.to_json())
    actual = get_drawings(other.problem)
    assert actual.drawn_by == "simulated"
    assert {model.accuracy for model in actual.models} == {model.accuracy for model in expected.models}
    assert api.get(f"/api/v1/studies/{other.pk}/drawings/?drawn_by=pooled").status_code == 409


def test_import_rejects_invalid_file(api, draft):
    model = HAND_WRITTEN["models"][0]
    for changes in [
        {"format": 9},
        {"models": []},
        {"classes": ["maybe", "yes"]},
        {"models": [model | {"x": "churn"}]},
        {"models": [model | {"x": "city"}]},
    ]:
        assert import_drawings(api, draft, HAND_WRITTEN | changes).status_code == 400, changes


@pytest.mark.parametrize("protocol", ["adaptive", "guided", "paper"])
def test_picked_pairs_replace_pool(dataset, protocol):
    pairs = [["city", "rating"], ["age", "income"]]
    study = make_draft_study(dataset, picked_pairs=pairs, protocol=protocol)
    assert [[pair.x, pair.y] for pair in study.problem.pool] == pairs
    open_study(study)
    assert {str(start_visit(study).tasks.get().pair) for _ in pairs} == {"city × rating", "age × income"}


def test_picked_pairs_are_validated_alike_in_form_and_api(api, signed_in, draft):
    url = f"/admin/studies/{draft.pk}/settings/"
    page = signed_in.get(url)
    for pairs in [[["age"]], [["age", "churn"]], [["age", "city"], ["city", "age"]]]:
        error = api.patch(f"/api/v1/studies/{draft.pk}/", {"picked_pairs": pairs}).json()["error"]
        response = signed_in.post(url, get_form_data(page, picked_pairs="\n".join(map(", ".join, pairs))))
        assert response.context["form"].errors == {"picked_pairs": [error["message"]]}
    signed_in.post(url, get_form_data(page, picked_pairs='age, city\r\n\r\n"visits",rating'))
    assert Study.objects.get().problem.picked_pairs == [["age", "city"], ["visits", "rating"]]
