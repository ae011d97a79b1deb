import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.wixlib.boxes.factories import create_edge_case_split, create_noise_split, create_split
from wixlib.boxes import PROTOCOLS, Plot
from wixlib.boxes.axes import NO_CELL, Axis
from wixlib.errors import InputError

SPLIT = create_edge_case_split(2000)


def get_labels(layout):
    return [mark["label"] for mark in layout["ticks"] + layout["bands"]]


def fit_axis(values, ranked=True):
    return Axis.fit(create_split({"v": values}, np.arange(len(values)) % 2), "v", ranked=ranked)


@pytest.mark.parametrize(
    ("protocol", "row_count", "sizes"),
    [
        ("paper", 2000, [100, 100, 200]),
        ("guided", 2000, [300, 500, 400]),
        ("guided", 80, [24, 22, 34]),
        ("paper", 6, [2, 2, 2]),
    ],
)
def test_task_samples_are_disjoint_and_balanced(protocol, row_count, sizes):
    split = create_edge_case_split(row_count)
    task = Plot.of(split, "smooth", "town", protocol).task(5)
    samples = [task.shown, task.validation, task.test]
    assert [len(sample) for sample in samples] == sizes
    assert len(set(np.concatenate(samples))) == sum(sizes)
    assert [split.train_labels[sample].mean() for sample in samples] == [0.5] * 3


def test_task_rejects_too_few_rows():
    with pytest.raises(InputError, match="at least 3 training rows of each class"):
        Plot.of(create_edge_case_split(5), "smooth", "ties", "guided").task(0)


def test_task_is_determined_by_seed():
    views = [Plot.of(SPLIT, "ties", "town", "guided").task(seed).get_view() for seed in (1, 1, 2)]
    assert views[0] == views[1] != views[2]


def test_view_is_independent_of_validation_and_test_rows():
    task = Plot.of(SPLIT, "smooth", "gappy", "guided").task(0)
    hidden = np.concatenate([task.validation, task.test])
    scrambled, rng = SPLIT.train.copy(), np.random.default_rng(0)
    for name in ("smooth", "gappy"):
        scrambled.loc[hidden, name] = rng.permutation(scrambled.loc[hidden, name].to_numpy())
    other = Plot.of(replace(SPLIT, train=scrambled), "smooth", "gappy", "guided").task(0)
    box = [{"label": 1, "x": [0.5, None], "y": [None, None]}]
    assert other.bar(box) != task.bar(box)
    assert other.get_view() == task.get_view()
    assert len(task.get_view()["points"]) == 300


def test_view_omits_hidden_names():
    task = Plot.of(SPLIT, "town", "colour", "guided").task(0)
    for word in ("town", "colour", "Paris", "Lyon", "green"):
        assert word in json.dumps(task.get_view())
        assert word not in json.dumps(task.get_view(hide_names=True))
    assert "hamlet" not in json.dumps(task.get_view())


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("name", SPLIT.kinds)
def test_layout_is_well_formed(name, protocol):
    view = Plot.of(SPLIT, name, name, protocol).task(0).get_view()
    json.dumps(view, allow_nan=False)
    edges, ticks = view["x"]["edges"], view["x"]["ticks"]
    assert (edges[0], edges[-1]) == (0, 1)
    assert all(low < high for low, high in pairwise(edges))
    assert not {x for x, _, _ in view["points"]} & set(edges)
    assert 1 <= len(get_labels(view["x"])) == len(set(get_labels(view["x"])))
    assert all(high["at"] - low["at"] >= 0.0999 for low, high in pairwise(ticks))
    assert (view["x"]["missing"] is not None) == SPLIT.train[name].isna().any()
    assert (view["y"]["kind"], view["y"]["edges"]) == ("spread", [0, 1])


@given(
    st.lists(st.floats(allow_infinity=False) | st.integers(-3, 3).map(float), min_size=1, max_size=30),
    st.booleans(),
)
@settings(max_examples=300)
@pytest.mark.slow
def test_axis_cells_match_their_sides_for_any_floats(values, ranked):
    axis = fit_axis(values, ranked)
    json.dumps(axis.get_layout(), allow_nan=False)
    assert all(low < high for low, high in pairwise(axis.edges))
    cells = axis.find_cells(pd.Series(values))
    for cell in set(cells):
        assert axis.get_side(cell, cell + 1).contains(np.array(values)).tolist() == (cells == cell).tolist()


def test_rank_axis_gives_frequent_value_wide_labelled_cell():
    axis = fit_axis(np.concatenate([np.zeros(1900), np.repeat([1, 2, 3, 98], 25)]))
    widths = np.diff(axis.edges)
    assert widths[0] > 0.6 and widths[1:].min() > 0.06
    assert axis.get_layout()["ticks"][0] == {"at": pytest.approx(widths[0] / 2, abs=1e-4), "label": "0"}


@pytest.mark.parametrize("ranked", [True, False])
def test_axis_ticks_are_accurate_despite_outliers(ranked):
    axis = Axis.fit(SPLIT, "outliers", ranked=ranked)
    ticks = axis.get_layout()["ticks"]
    assert len(ticks) >= 5
    for tick in ticks:  # the bulk is uniform on 0 to 1
        assert len(tick["label"]) <= 4 and float(tick["label"]) == pytest.approx(tick["at"], abs=0.04)


def test_date_axis_has_date_labels():
    layout = fit_axis(pd.date_range("2015-01-01", "2021-12-31")).get_layout()
    assert layout["kind"] == "date"
    assert {"2018-07-01", "2018-08-01", "2018-09-01"} & set(get_labels(layout))
    assert all(label.endswith("-01") and len(label) == 10 for label in get_labels(layout))


def test_bands_are_ordered_by_class_rate_and_pool_rare_values():
    counts = {"low": (400, 100), "high": (100, 400), "even": (480, 480)}
    values = [name for label in (0, 1) for name in counts for _ in range(counts[name][label])]
    labels = [0] * 980 + [1] * 980 + [0] * 15 + [1] * 25
    axis = Axis.fit(create_split({"v": values + [f"rare {n}" for n in range(40)]}, labels), "v")
    assert get_labels(axis.get_layout()) == ["low", "even", "(other)", "high"]
    assert axis.find_cells(pd.Series([" HIGH ", "rare 3", "never seen", None])).tolist() == [3, 2, 2, NO_CELL]
    assert axis.get_side(2, 4).to_json() == {"except": ["low", "even"]}
    assert axis.get_side(0, 2).to_json() == {"values": ["low", "even"]}


def test_bands_of_noise_are_independent_of_labels():
    split = create_noise_split(0)
    flipped = replace(split, train_labels=1 - split.train_labels)
    assert Axis.fit(split, "c0").get_layout() == Axis.fit(flipped, "c0").get_layout()
