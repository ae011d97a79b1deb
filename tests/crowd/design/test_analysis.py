"""Plot order, dry runs with conditions, and the report on conditions and exclusion rules."""

import json

import pytest

from crowd.models import Study, Visit
from crowd.selectors.conditions import get_condition_analysis
from crowd.selectors.skills import get_skills
from crowd.services.admission import UNCONFIRMED_EXCLUSION
from crowd.services.comparisons import start_study_comparison
from crowd.services.exclusions import exclude_participant
from crowd.services.rounds import pause_at_plateau
from crowd.services.studies import delete_simulated_models, update_study
from models_app.models import Experiment
from models_app.selectors.rounds import get_learning_curves
from tests.crowd.studies.test_archives import export_archive, import_archive
from tests.support.factories import make_study, run_pending_jobs
from tests.support.http import get_body, get_page_text
from tests.support.studies import complete_visit, get_plots, start_visit, submit_drawing

CONDITIONS = [{"name": "all"}, {"name": "few", "shown_points": 16}]


def run_dry_run(api, study, model_count):
    api.post(f"/api/v1/studies/{study.pk}/simulate/", {"models": model_count}, format="json")
    run_pending_jobs()
    study.problem.refresh_from_db()


def run_comparison(api, study):
    response = api.post(f"/api/v1/studies/{study.pk}/compare/", {"arms": ["scorecard"]}, format="json")
    run_pending_jobs()
    experiment = Experiment.objects.get(pk=response.json()["id"])
    assert experiment.job.error == ""
    return experiment


@pytest.mark.parametrize(
    ("protocol", "is_shuffled"), [("adaptive", True), ("guided", True), ("paper", False)]
)
def test_plot_order_is_random_and_covers_pool(dataset, protocol, is_shuffled):
    study = make_study(dataset, protocol=protocol)
    pool_ranks = list(study.problem.pool.values_list("rank", flat=True))
    passes = [[start_visit(study).tasks.get().pair.rank for _ in pool_ranks] for _ in range(2)]
    assert [sorted(ranks) for ranks in passes] == [pool_ranks] * 2
    assert (passes[0] != pool_ranks, passes[0] != passes[1]) == (is_shuffled, is_shuffled)


def test_pause_at_plateau_waits_for_every_condition(dataset):
    study = make_study(dataset, protocol="adaptive", conditions=CONDITIONS)
    for sequence, expected_state in [("all", "open"), ("dry-run:few", "open"), ("few", "paused")]:
        for number, count in enumerate([10, 30], 1):
            study.problem.rounds.create(
                sequence=sequence, number=number, drawing_count=count, loss=0.5, accuracy=0.7
            )
        pause_at_plateau(study)
        assert Study.objects.get().state == expected_state


def test_results_tab_switches_between_people_and_simulated_participants(dataset, api, signed_in):
    study = make_study(dataset, conditions=CONDITIONS, plots_per_visit=1)
    run_dry_run(api, study, 4)
    url = f"/admin/studies/{study.pk}/results/"
    assert " instead" not in get_page_text(signed_in.get(url))
    complete_visit(study)
    response = signed_in.get(url)
    assert 'href="?drawn_by=simulated"' in response.text
    assert "Skill by condition (simulated)" not in response.text
    assert "Skill by condition (simulated)" in signed_in.get(url, {"drawn_by": "simulated"}).text


def test_overview_lists_conditions_instead_of_study_wide_hide_names(dataset, signed_in):
    study = make_study(dataset, conditions=[{"name": "shown"}, {"name": "hidden", "hide_names": True}])
    text = get_page_text(signed_in.get(f"/admin/studies/{study.pk}/"))
    assert "Conditions shown, hidden" in text
    assert "shown to workers" not in text


def test_overview_shows_drawn_plots_first(dataset, signed_in):
    study = make_study(dataset)
    last_pair = study.problem.pool.latest("rank")
    visit = start_visit(study)
    visit.tasks.update(pair=last_pair)
    submit_drawing(visit)
    cards = signed_in.get(f"/admin/studies/{study.pk}/").context["cards"]
    assert [card.pair for card in cards] == [last_pair, *study.problem.pool[:8]]
    assert last_pair.rank > 8


def test_plots_tab_groups_and_filters_plots_by_round(dataset, api, signed_in):
    study = make_study(dataset, protocol="adaptive")
    run_dry_run(api, study, 12)
    url = f"/admin/studies/{study.pk}/plots/"
    assert f"{url}?round=1&amp;drawn_by=simulated" in signed_in.get(f"/admin/studies/{study.pk}/").text
    first_round = study.problem.rounds.get(number=1)
    for value, pairs, heading in [
        ("0", study.problem.pool, "The pool simulated Workers start"),
        ("1", first_round.pairs, f"Round 1 simulated After {first_round.drawing_count} drawings"),
        ("no number", study.problem.pairs, "The pool simulated Workers start"),
    ]:
        response = signed_in.get(url, {"round": value})
        assert [card.pair for card in response.context["cards"]] == list(pairs.all()[:12]) != []
        assert heading in get_page_text(response)
    assert "(round 1)" in signed_in.get(f"/admin/studies/{study.pk}/drawings/").text


@pytest.mark.slow
def test_dry_run_follows_conditions_and_survives_archive(dataset, api, signed_in):
    study = make_study(dataset, protocol="adaptive", conditions=CONDITIONS, plots_per_visit=3)
    run_dry_run(api, study, 4)
    first_ids = list(study.problem.phis.values_list("pk", flat=True))
    run_dry_run(api, study, 16)
    phis = study.problem.phis.order_by("pk")
    assert sorted(first_ids) == [phi.pk for phi in phis[: len(first_ids)]]
    assert all(phi.pair.round is None or phi.pair.round.sequence == phi.sequence for phi in phis)
    conditions = dict(study.simulated_participants.values_list("label", "condition"))
    assert all(phi.sequence == f"dry-run:{conditions[phi.model['participant']]}" for phi in phis)
    curves = api.get(f"/api/v1/studies/{study.pk}/progress/").json()["learning_curves"]
    assert [curve["sequence"] for curve in curves if curve["simulated"]] == ["dry-run:all", "dry-run:few"]
    plots = get_plots(signed_in.get(f"/admin/studies/{study.pk}/drawings/"))
    expected = [phi.sequence == "dry-run:few" for phi in phis.reverse()]
    assert [len(plot["view"]["points"]) == 16 for plot in plots] == expected[: len(plots)]

    analysis = api.get(f"/api/v1/studies/{study.pk}/conditions/").json()
    assert analysis["simulated"] and analysis["differences"][0]["difference"] > 0
    assert [group["participants"] for group in analysis["groups"]] == [len(conditions) // 2] * 2
    assert "names and instructions cannot" in get_page_text(
        signed_in.get(f"/admin/studies/{study.pk}/results/")
    )
    summary = run_comparison(api, study).report["summary"]
    assert summary["conditions"] == analysis
    assert summary["verdict"]["clear"] and summary["verdict"]["resampled"] == "participants"

    import_archive(signed_in, export_archive(signed_in, study))
    imported = Study.objects.exclude(pk=study.pk).get()
    assert get_condition_analysis(imported) == analysis
    imported_summary = imported.problem.experiments.get().report["summary"]
    assert (imported_summary["conditions"], imported_summary["verdict"]) == (analysis, summary["verdict"])
    assert [curve.condition for curve in get_learning_curves(imported.problem)] == ["all", "few"]


def test_dry_run_is_cleared_when_its_design_changes(dataset, api):
    study = make_study(dataset, protocol="adaptive", conditions=CONDITIONS)
    run_dry_run(api, study, 1)
    update_study(study, study.owner, instructions="Be quick.")
    assert study.simulated_participants.count() == 2
    update_study(study, study.owner, conditions=[{"name": "all"}, {"name": "few", "shown_points": 99}])
    assert not study.simulated_participants.exists() and not study.problem.rounds.exists()
    assert Study.objects.get().problem.simulated_model_count == 0


def test_clearing_dry_run_keeps_rounds_of_similarly_named_condition(dataset):
    study = make_study(dataset, protocol="adaptive", conditions=[{"name": "Dry-run"}])
    start_visit(study)
    delete_simulated_models(study)
    assert study.problem.rounds.get().sequence == "Dry-run"


@pytest.mark.slow
def test_report_gives_results_with_and_without_rules(dataset, api, signed_in):
    conditions = [{"name": "a"}, {"name": "b"}]
    study = make_study(dataset, conditions=conditions, plots_per_visit=1, exclusion_rules=["speed"])
    by_rule, by_hand, flagged, *others = [complete_visit(study) for _ in range(8)]
    Visit.objects.update(flags=None)
    Visit.objects.filter(pk=by_rule.pk).update(flags={"speed": "Too fast."})
    Visit.objects.filter(pk=flagged.pk).update(flags={"probing": "Too many requests."})
    exclude_participant(by_hand, "A colleague")
    start_visit(study)  # has closed no plot
    run_dry_run(api, study, 2)

    analysis = api.get(f"/api/v1/studies/{study.pk}/conditions/").json()
    assert not analysis["simulated"]
    for result, visits in [
        (analysis, [flagged, *others]),
        (analysis["without_rules"], [by_rule, flagged, *others]),
    ]:
        for group in result["groups"]:
            skills = get_skills([visit for visit in visits if visit.condition == group["condition"]]).values()
            assert group["participants"] == len(skills)
            assert group["mean_skill"] == pytest.approx(sum(skills) / len(skills))
    drawings = json.loads(get_body(api.get(f"/api/v1/studies/{study.pk}/drawings/")))
    assert {model["participant"] for model in drawings["models"]} == {v.number for v in [flagged, *others]}

    experiment = run_comparison(api, study)
    summary = experiment.report["summary"]
    assert (summary["conditions"], summary["flagged_participants"]) == (analysis, 1)
    assert [summary["exclusion_rules"][key]["drawings"] for key in ("with_rules", "without_rules")] == [6, 7]
    text = get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))
    assert "Differences in skill, without the exclusion rules" in text and "removed 1 of 7" in text
    assert "omits 1 drawing that the researcher excluded by hand" in text
    assert summary["findings"] == experiment.report["findings"]

    import_archive(signed_in, export_archive(signed_in, study))
    imported = Experiment.objects.exclude(pk=experiment.pk).get().report["summary"]
    assert (imported["conditions"], imported["exclusion_rules"]) == (analysis, summary["exclusion_rules"])
    assert imported["manually_excluded_drawings"] == 1


def test_comparison_counts_only_manual_exclusions_of_its_source(dataset, api):
    study = make_study(dataset, plots_per_visit=1)
    _, unconfirmed, by_hand = [complete_visit(study) for _ in range(3)]
    run_dry_run(api, study, 1)

    def get_exclusion_count(drawn_by):
        experiment = start_study_comparison(study, study.owner, drawn_by=drawn_by)
        return Experiment.objects.get(pk=experiment.pk).inputs.get("manual_exclusion_count")

    exclude_participant(unconfirmed, UNCONFIRMED_EXCLUSION)
    assert get_exclusion_count("people") is None
    exclude_participant(by_hand, "Low skill")
    assert [get_exclusion_count(source) for source in ("people", "mixed", "simulated")] == [1, 1, None]


def test_conditions_endpoint_without_participants_or_conditions(study, api, signed_in):
    url = f"/api/v1/studies/{study.pk}/conditions/"
    assert api.get(url).status_code == 409
    update_study(study, study.owner, conditions=CONDITIONS)
    assert (api.get(url).json()["p_value"], api.get(url, {"drawn_by": "x"}).status_code) == (None, 400)
    assert "needs 2 participants" in get_page_text(signed_in.get(f"/admin/studies/{study.pk}/results/"))
