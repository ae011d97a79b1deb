"""Adaptive rounds on the site."""

from dataclasses import replace

import pytest

from crowd.models import Study
from crowd.services.rounds import pause_at_plateau
from crowd.services.studies import create_study, delete_simulated_models, delete_study
from crowd.services.study_states import close_study, open_study
from models_app.models import Job, Pair, Round
from models_app.selectors.problems import get_drawings, get_task, read_training_split
from models_app.selectors.rounds import get_learning_curves
from models_app.services.phis import save_phi, score_phi, simulate_models
from models_app.services.rounds import claim_pair, run_round, start_round_if_due
from tests.crowd.studies.test_archives import export_archive, import_archive
from tests.support.factories import make_dataset, make_study, run_pending_jobs
from tests.support.http import get_page_text
from tests.support.studies import complete_visit, start_visit, submit_drawing
from tests.wixlib.boxes.factories import create_interaction_split
from wixlib.boxes import simulate_drawing
from wixlib.boxes.simulation import simulated_crowd


@pytest.fixture
def study(researcher):
    split = create_interaction_split()
    dataset = make_dataset(researcher, split.train.assign(label=split.train_labels))
    return make_study(dataset, "label", protocol="adaptive")


def submit_drawings(problem, count, sequence=""):
    for seed in range(count):
        pair = Pair.objects.get(pk=claim_pair(problem, [], sequence))
        drawings = (simulate_drawing(get_task(pair, seed), attempt) for attempt in range(50))
        save_phi(score_phi(pair, seed, next(filter(None, drawings)), sequence=sequence))
        start_round_if_due(problem, sequence)


def get_drawing_counts(problem):
    return {c.sequence: [row.drawing_count for row in c.rounds] for c in get_learning_curves(problem)}


def test_batch_queues_one_round_and_assignment_does_not_wait(study):
    problem = study.problem
    submit_drawings(problem, 4)
    assert not Job.objects.active().exists()
    submit_drawings(problem, 3)
    (job,) = Job.objects.active()
    assert not problem.phis.exclude(pair__round=None).exists()

    run_pending_jobs()
    run_round(job)  # a repeated delivery
    assert get_drawing_counts(problem) == {"": [0, 7]}
    new_ids = list(problem.pairs.exclude(round=None).values_list("pk", flat=True))
    assert new_ids and sorted(claim_pair(problem, []) for _ in new_ids) == new_ids
    *seen_ids, unseen_id = problem.pool.values_list("pk", flat=True)
    assert claim_pair(problem, seen_ids) == unseen_id


def test_new_study_is_adaptive_and_counts_late_submissions(study):
    assert create_study(study.problem.dataset, study.owner, target="label").problem.protocol == "adaptive"
    late_visit = start_visit(study)
    complete_visit(study)
    run_pending_jobs()
    assert start_visit(study).tasks.get().pair.round.number == 1
    phi = submit_drawing(late_visit)
    complete_visit(study)
    run_pending_jobs()
    assert get_drawing_counts(study.problem) == {"": [0, 5, 11]}
    assert (phi.pk, late_visit.number) in {(m.id, m.participant) for m in get_drawings(study.problem).models}


def test_sequences_do_not_share_drawings_or_plots(study):
    problem = study.problem
    submit_drawings(problem, 5, "first")
    submit_drawings(problem, 4, "second")
    simulate_models(problem, 8)
    run_pending_jobs()
    assert get_drawing_counts(problem) == {"first": [0, 5], "second": [0], "dry-run": [0, 5]}
    assert Pair.objects.get(pk=claim_pair(problem, [], "second")).round is None
    assert Pair.objects.get(pk=claim_pair(problem, [], "first")).round.sequence == "first"


def test_dry_run_matches_library_and_can_be_extended_and_cleared(study):
    problem = study.problem
    simulate_models(problem, 7)
    simulate_models(problem, 14)
    expected = simulated_crowd(read_training_split(problem.training_file), "adaptive", 14, problem.seed)
    actual = get_drawings(problem).models
    assert [replace(model, id=None) for model in actual] == [replace(m, id=None) for m in expected.models]
    assert [model.id for model in actual] == sorted(
        problem.phis.filter(used=True).values_list("pk", flat=True)
    )
    assert any(model.conditions for model in actual)
    delete_simulated_models(study)
    assert not problem.rounds.exists() and problem.pairs.count() == problem.pool.count()


def test_plots_page_separates_dry_run_plots(study, signed_in):
    simulate_models(study.problem, 8)
    submit_drawings(study.problem, 1)
    people, simulated = (
        signed_in.get(f"/admin/studies/{study.pk}/plots/", {"drawn_by": name}).context["page"].paginator.count
        for name in ("people", "simulated")
    )
    assert study.problem.pool.count() == people < simulated == study.problem.pairs.count()


def test_drawings_filter_offers_pool_and_selected_plot(study, signed_in, monkeypatch):
    monkeypatch.setattr("crowd.views.gallery.MAX_PAIR_CHOICES", 1)
    simulate_models(study.problem, 8)
    pool, phi = list(study.problem.pool), study.problem.phis.exclude(pair__round=None).last()
    url = f"/admin/studies/{study.pk}/drawings/"
    assert list(signed_in.get(url).context["pairs"]) == pool
    context = signed_in.get(url, {"pair": phi.pair_id}).context
    assert (list(context["pairs"]), list(context["page"])) == ([*pool, phi.pair], [phi])


def test_archive_keeps_rounds_and_task_rows(study, signed_in):
    simulate_models(study.problem, 12)
    import_archive(signed_in, export_archive(signed_in, study))
    imported = Study.objects.exclude(pk=study.pk).get().problem
    assert get_drawing_counts(imported) == get_drawing_counts(study.problem) != {}
    for original, copy in zip(study.problem.phis.order_by("pk"), imported.phis.order_by("pk"), strict=True):
        task = get_task(copy.pair, copy.task_seed)
        assert task.get_view() == get_task(original.pair, original.task_seed).get_view()
        assert task.finish(copy.boxes, simulated=True).to_json() == original.model


@pytest.mark.parametrize(("loss", "expected_state"), [(0.5, "paused"), (0.4, "open")])
def test_pause_at_plateau_pauses_once(study, signed_in, loss, expected_state):
    study.problem.rounds.create(number=1, drawing_count=10, loss=0.5, accuracy=0.7)
    study.problem.rounds.create(number=2, drawing_count=30, loss=loss, accuracy=0.7)
    pause_at_plateau(study)
    assert Study.objects.get().state == expected_state
    text = get_page_text(signed_in.get(f"/admin/studies/{study.pk}/"))
    assert ("More drawings have stopped helping" in text) == (expected_state == "paused")
    open_study(study)
    pause_at_plateau(study)
    assert Study.objects.get().state == "open"


@pytest.mark.parametrize(("stop_at_plateau", "expected_state"), [(True, "paused"), (False, "open")])
def test_round_job_pauses_only_on_request(study, api, stop_at_plateau, expected_state):
    api.patch(f"/api/v1/studies/{study.pk}/", {"stop_at_plateau": stop_at_plateau}, format="json")
    study.problem.rounds.create(number=0, loss=0, accuracy=1)  # no later round can improve on it
    submit_drawings(study.problem, 20)
    run_pending_jobs()
    assert api.get(f"/api/v1/studies/{study.pk}/").json()["state"] == expected_state
    (curve,) = api.get(f"/api/v1/studies/{study.pk}/progress/").json()["learning_curves"]
    assert curve["has_plateaued"] and not curve["simulated"] and curve["rounds"][1]["drawing_count"] == 20
    pairs = api.get(f"/api/v1/studies/{study.pk}/pairs/").json()["results"]
    assert {pair["round"] for pair in pairs} == {0, 1}


def test_delete_study_removes_rounds_and_pending_job(study):
    submit_drawings(study.problem, 5)
    close_study(study)
    delete_study(study, study.owner)
    assert not Round.objects.exists() and not Job.objects.active().exists()
