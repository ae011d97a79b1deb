import numpy as np
import pytest
from matplotlib.figure import Figure

from wixlib.comparison.figures import plot_verdict
from wixlib.comparison.verdict import describe_verdict, estimate_position


def create_gains(rng, participant_count, drawings_each=5):
    """Return gains whose participants' skills have the mean 0.6 on a scale from random to machine."""
    participants = np.repeat(np.arange(participant_count), drawings_each)
    skills = rng.normal(0.6, 0.3, participant_count)[participants]
    random, lead = rng.uniform(0.01, 0.02, (2, len(participants)))
    return np.column_stack([random + skills * lead, random + lead, random]), participants.tolist()


def test_report_opens_with_randomisation_test(report):
    verdict = report.summary["verdict"]
    [test] = [test for test in report.summary["comparisons"] if test["second"] == "random_boxes"]
    assert (test["test"], test["p_value"], test["clear"]) == (
        "randomisation",
        verdict["p_value"],
        verdict["clear"],
    )
    assert test["sentence"] == report.findings[0] == describe_verdict(verdict)
    assert verdict["gain"]["random"] < verdict["gain"]["crowd"] < verdict["gain"]["machine"]
    assert verdict["position_ci95"][0] < verdict["position"] < verdict["position_ci95"][1]


def test_position_interval_has_nominal_coverage_only_if_participants_are_resampled():
    rng, covered = np.random.default_rng(0), []
    for seed in range(150):
        gains, participants = create_gains(rng, 8)
        results = (estimate_position(gains, ids, seed) for ids in (participants, [None] * len(gains)))
        covered.append(
            [result["position_ci95"][0] <= 0.6 <= result["position_ci95"][1] for result in results]
        )
    by_participant, by_drawing = np.mean(covered, axis=0)
    assert by_drawing < 0.75
    assert 0.9 < by_participant < 0.99


@pytest.mark.parametrize("drawing_count", [1, 5])
def test_sole_participant_has_drawings_resampled(drawing_count):
    gains, participants = create_gains(np.random.default_rng(0), 1, drawing_count)
    result = estimate_position(gains, participants, 0)
    assert result["resampled"] == "drawings"
    assert (result["position_ci95"] is None) == (drawing_count == 1)


def test_position_has_no_interval_if_machine_lead_is_uncertain():
    result = estimate_position(np.array([[0.9, 0.84, 0.1], [0.12, 0.115, 0.05]]), [None, None], 0)
    assert (result["position"], result["position_ci95"]) == (pytest.approx(1.08, abs=0.01), None)
    sentence = describe_verdict(result | {"clear": True, "drawn_by": "researcher", "p_value": 0.01})
    assert sentence.endswith("(too uncertain for an interval).")


def test_figure_shows_the_interval_of_the_sentence():
    verdict = estimate_position(*create_gains(np.random.default_rng(0), 8), 0) | {"p_value": 0.01}
    plot_verdict({"verdict": verdict}, "Verdict", figure := Figure())
    random, machine = verdict["gain"]["random"], verdict["gain"]["machine"]
    bounds = (figure.axes[0].lines[0].get_xdata() - random) / (machine - random)
    assert bounds == pytest.approx(verdict["position_ci95"])


def test_position_is_undefined_if_machine_has_no_lead():
    gains, participants = create_gains(np.random.default_rng(0), 8)
    result = estimate_position(gains[:, [0, 2, 2]], participants, 0)
    assert result["position"] is None
    sentence = describe_verdict(result | {"clear": False, "drawn_by": "people", "p_value": 0.4})
    assert sentence.startswith("People's boxes were not clearly better than random boxes")
