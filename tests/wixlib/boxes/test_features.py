import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from tests.wixlib.boxes.factories import create_edge_case_split, find_smallest_box_naively
from wixlib.boxes import BoxFeatures, BoxScorecard, Drawings, Plot, choose_pairs, encodings, simulate_crowd
from wixlib.boxes.kernels import find_bins
from wixlib.errors import InputError
from wixlib.tables import Table, split_table


def create_drawings(*boxes, x="a", y="b"):
    boxes = [{"label": label, "x": xs, "y": ys} for label, xs, ys in boxes]
    return {
        "format": 1,
        "classes": ["no", "yes"],
        "models": [{"x": x, "y": y, "accuracy": 0.75, "boxes": boxes}],
    }


def compute_feature(drawings, encoding="signed", **columns):
    return BoxFeatures(drawings, encoding).fit_transform(pd.DataFrame(columns))[:, 0].tolist()


@pytest.fixture(scope="module")
def study():
    split = create_edge_case_split()
    return split, Drawings.of(
        split, simulate_crowd(split, "guided", choose_pairs(split, "guided", count=55), 55)
    )


GRID = [(x, y) for x in [*range(-1, 9), 2.5, math.nan] for y in range(-1, 9)]
intervals = st.lists(st.integers(0, 7), min_size=2, max_size=2, unique=True).map(sorted)


@given(st.lists(st.tuples(st.sampled_from(["no", "yes"]), intervals, intervals), min_size=1, max_size=30))
@settings(max_examples=150)
@pytest.mark.slow
def test_hard_encodings_match_reference(boxes):
    smallest_boxes = [find_smallest_box_naively(boxes, x, y) for x, y in GRID]
    a, b = zip(*GRID, strict=True)
    assert compute_feature(create_drawings(*boxes), "paper", a=a, b=b) == [
        0.75 if box else 0 for box in smallest_boxes
    ]
    signed = [0 if not box else 0.75 if box[0] == "yes" else -0.75 for box in smallest_boxes]
    assert compute_feature(create_drawings(*boxes), a=a, b=b) == signed


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40),
    st.lists(st.floats(), max_size=20),
)
@settings(max_examples=300)
def test_find_bins_matches_searchsorted(starts, values):
    starts, values = np.unique([-np.inf, *starts]), np.array([*values, *starts], float)
    actual = np.empty(len(values), np.uint16)
    find_bins(starts, values, actual)
    assert actual.tolist() == (np.searchsorted(starts, values, "right") - 1 + np.isnan(values)).tolist()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (([0, 1], [1, 3]), ([0, 1], [0, 2])),
        (([0, 1], [0, 6]), ([0, 2], [0, 3])),
        (([0, 0.2], [2, 2]), ([-0.1, 0.1], [2, 2])),
    ],
)
def test_earlier_box_wins_when_areas_are_equal(first, second):
    for earlier, later in ((first, second), (second, first)):
        assert compute_feature(create_drawings(("yes", *earlier), ("no", *later)), a=[0], b=[2]) == [0.75]


def test_nested_box_overrides_open_box_in_any_order():
    boxes = [
        ("no", [None, None], [None, None]),
        ("yes", [0, None], [None, None]),
        ("no", [5, None], [None, None]),
        ("yes", [7, 7], [0, 0]),
    ]
    for ordered in (boxes, boxes[::-1]):
        assert compute_feature(create_drawings(*ordered), a=[-1, 0, 1e300, 7, None], b=0) == [
            -0.75,
            0.75,
            -0.75,
            0.75,
            0,
        ]


def test_transform_handles_categories_dates_and_missing_values():
    dates = {"range": ["2024-01-01", "2024-01-31"], "missing": True}
    drawings = create_drawings(
        ("yes", {"values": ["Paris", 7]}, dates), ("no", {"except": ["Paris", "Rome", 7]}, dates)
    )
    towns = [" PARIS", 7.0, "Rome", "Oslo", None, "Paris"]
    days = ["2024-01-31", None, "2024-01-05", "2024-01-01", "2024-01-05", "2024-02-01"]
    for b in (days, pd.to_datetime(days)):
        assert compute_feature(drawings, a=towns, b=b) == [0.75, 0.75, 0, -0.75, 0, 0]


def test_transform_keeps_named_category_that_resembles_missing_value():
    drawings = create_drawings(
        ("yes", {"values": ["NA"]}, [None, None]), ("no", {"missing": True}, [None, None])
    )
    assert compute_feature(drawings, a=["NA", "US", "DE", None], b=1) == [0.75, 0, 0, -0.75]
    assert compute_feature(drawings, a=["NA"], b=1) == [0.75]


def test_transform_supports_more_than_65536_categories():
    drawings = create_drawings(("yes", {"values": [f"v{n}" for n in range(70_000)]}, [None, None]))
    assert compute_feature(drawings, a=["v69999", "v70000", None], b=1) == [0.75, 0, 0]


def test_soft_encoding_matches_formula():
    ranks = np.arange(2000) / 1999
    a, b = np.exp(9 * ranks), np.random.default_rng(0).permutation(ranks)  # skew must not matter
    drawings = create_drawings(
        ("yes", [math.exp(1.8), math.exp(5.4)], [0.5, None]), ("no", [None, None], [None, 0.3])
    )

    def compute_sigmoid(depth):
        return 1 / (1 + np.exp(-depth / 0.4))

    expected = 0.75 * (
        compute_sigmoid(ranks - 0.2) * compute_sigmoid(0.6 - ranks) * compute_sigmoid(b - 0.5)
        - compute_sigmoid(0.3 - b)
    )
    np.testing.assert_allclose(compute_feature(drawings, "soft", a=a, b=b), expected, atol=0.004)


@pytest.mark.parametrize("encoding", encodings.ENCODINGS)
def test_transform_is_invariant_to_input_layout_and_kernel(study, encoding, monkeypatch):
    split, drawings = study
    rows = split.train
    features = BoxFeatures(drawings, encoding).fit(rows)
    expected = features.transform(rows)
    assert expected.shape == (400, 55) and expected.dtype == np.float32
    assert (expected.std(axis=0) > 0).sum() > 25
    np.testing.assert_array_equal(features.transform(rows.iloc[::-1, ::-1].assign(extra=1)), expected[::-1])
    np.testing.assert_array_equal(features.transform(rows.to_numpy()), expected)
    assert features.transform(rows[:0]).shape == (0, 55)
    monkeypatch.setattr(encodings, "MIN_THREADED_ROWS", 0)
    monkeypatch.setattr(encodings, "MAX_PATCHES", 0)
    np.testing.assert_array_equal(
        BoxFeatures(drawings.to_json(), encoding).fit(rows[:1]).transform(rows), expected
    )


def test_box_features_work_in_pipeline(study):
    split, drawings = study
    pipeline = make_pipeline(BoxFeatures(drawings, "soft"), LogisticRegression()).set_output(
        transform="pandas"
    )
    assert cross_val_score(pipeline, split.train, split.train_labels, cv=2).mean() > 0.75
    assert pipeline[0].fit_transform(split.train).columns[-1] == "model_55"


@pytest.mark.parametrize("names", [(0, 1), ("x0", "x1")])
def test_transform_matches_array_columns_by_index(names):
    features = BoxFeatures(create_drawings(("yes", [1, 2], [3, 4]), x=names[0], y=names[1]))
    assert features.fit_transform([[1, 4], [4, 1]]).tolist() == [[0.75], [0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"ages": [1], "b": [1]}), "“age”, which X lacks. Did you mean “ages”"),
        (np.ones((1, 2)), "Pass a data frame"),
        (pd.DataFrame([[1, 2, 3]], columns=["age", "age", "b"]), "2 columns named “age”"),
        (pd.DataFrame({"age": pd.to_datetime(["2020-01-01"]), "b": 1}), "as numbers, but X has dates"),
        (pd.DataFrame({"age": ["young", "old"], "b": 1}), "young|old"),
    ],
)
def test_transform_rejects_incompatible_columns(rows, message):
    with pytest.raises(InputError, match=message):
        BoxFeatures(create_drawings(("yes", [1, 2], [3, 4]), x="age")).fit_transform(rows)


def test_fit_rejects_empty_drawings_and_unknown_encoding():
    with pytest.raises(InputError, match="no used model"):
        compute_feature(create_drawings() | {"models": []}, a=[1])
    with pytest.raises(InputError, match="paper, signed, soft"):
        compute_feature(create_drawings(("yes", [1, 2], [3, 4])), "hard", a=[1], b=[1])


@pytest.mark.parametrize("encoding", ["paper", "soft"])
def test_box_features_pass_estimator_checks(encoding):
    results = check_estimator(
        BoxFeatures(create_drawings(("yes", [0, 1], [None, 2]), x=0, y=0), encoding), on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) > 35


def test_categories_that_differ_by_case_stay_distinct():
    grades = np.resize(["A", "a", "B"], 600)
    frame = pd.DataFrame({"grade": grades, "noise": np.random.default_rng(0).random(600)})
    labels = (grades == "A") ^ (frame.noise < 0.1)
    split = split_table(Table.from_frame(frame.assign(label=labels)), "label")
    task = Plot.of(split, "grade", "noise", "guided").task(0)
    [band] = [band for band in task.get_view()["x"]["bands"] if band["label"] == "A"]
    model = task.finish([{"label": 1, "x": [band["from"], band["to"]], "y": [None, None]}])
    drawings = Drawings.of(split, [replace(model, used=True)]).to_json()
    for encoding in ("paper", "soft"):
        assert np.sign(BoxFeatures(drawings, encoding).fit_transform(frame[:3])).tolist() == [[1], [0], [0]]
    assert BoxScorecard(drawings).fit(frame, labels).get_rules()["support"][0] == pytest.approx(1 / 3)
