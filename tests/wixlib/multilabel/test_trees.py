import re
import shutil
import subprocess
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wixlib import read_table
from wixlib.errors import InputError
from wixlib.multilabel import C45Classifier, RandomForest
from wixlib.multilabel.trees.pruning import estimate_errors

WEKA_SAMPLES = Path("/usr/share/doc/weka/examples")
WEKA_JAR = Path("/usr/share/java/weka.jar")


def fit_and_count(path, **params):
    frame = read_table(path)
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    tree = C45Classifier(**params).fit(X, y)
    return tree.n_leaves_, tree.n_nodes_, (tree.predict(X) == y).sum()


@pytest.mark.skipif(
    not WEKA_SAMPLES.is_dir(), reason="Weka's sample files are missing: install the weka package"
)
@pytest.mark.parametrize(
    ("name", "leaves_nodes_correct"),
    [
        ("iris", (5, 9, 147)),
        ("diabetes", (20, 39, 646)),
        ("vote", (6, 11, 423)),
        ("credit-g", (103, 140, 855)),
        ("soybean", (61, 93, 658)),
        ("labor", (3, 5, 50)),
        ("glass", (30, 59, 206)),
        ("breast-cancer", (4, 6, 217)),
    ],
)
def test_c45_matches_weka_on_sample_files(name, leaves_nodes_correct):
    assert fit_and_count(WEKA_SAMPLES / f"{name}.arff") == leaves_nodes_correct


@pytest.mark.skipif(
    not (WEKA_JAR.exists() and shutil.which("java")), reason="Weka is missing: install its package"
)
@pytest.mark.parametrize(
    ("seed", "confidence", "min_rows"), [(0, 0.25, 2), (1, 0.5, 2), (2, 0.4, 5), (3, 0.1, 1)]
)
@pytest.mark.slow
def test_c45_matches_weka_on_mixed_columns_with_missing_values(tmp_path, seed, confidence, min_rows):
    rng = np.random.default_rng(seed)
    numbers, levels = rng.normal(size=(400, 3)).round(2), rng.integers(4, size=(400, 2))
    target = np.digitize(
        numbers[:, 0] * numbers[:, 1] + levels[:, 0] / 2 + rng.normal(0, 0.4, 400), [0.3, 1.2]
    )
    cells = np.hstack([numbers.astype(str), levels.astype(str)])
    cells[rng.random(cells.shape) < 0.1] = "?"
    kinds = ["numeric"] * 3 + ["{0,1,2,3,4}"] * 2 + ["{0,1,2}"]
    header = "".join(f"@attribute c{index} {kind}\n" for index, kind in enumerate(kinds))
    rows = "".join(f"{','.join(row)},{kind}\n" for row, kind in zip(cells, target, strict=True))
    (path := tmp_path / "mixed.arff").write_text(f"@relation mixed\n{header}@data\n{rows}")
    j48 = ["weka.classifiers.trees.J48", "-no-cv", "-t", path, "-C", str(confidence), "-M", str(min_rows)]
    output = subprocess.check_output(["java", "-cp", WEKA_JAR, *j48], text=True)
    reference = re.findall(
        r"(?:of Leaves|of the tree|^Correctly Classified Instances)[\s:]+(\d+)", output, re.M
    )
    assert fit_and_count(path, confidence=confidence, min_rows=min_rows) == tuple(map(int, reference))


def test_estimate_errors_matches_quinlan_for_pure_leaves():
    rates = [estimate_errors(rows, 0.0, 0.25, NormalDist().inv_cdf(0.75)) / rows for rows in (6.0, 9.0, 1.0)]
    assert rates == pytest.approx([0.206, 0.143, 0.750], abs=5e-4)


def test_c45_threshold_is_inclusive_training_value():
    tree = C45Classifier().fit([[1], [2], [3], [10], [11], [12]], list("aaabbb"))
    assert tree.export_text() == "x0 <= 3.0: a\nx0 > 3.0: b"
    assert tree.predict([[3], [3.01]]).tolist() == ["a", "b"]


def test_c45_uses_parent_distribution_for_missing_and_unseen_categories():
    colour = pd.Categorical(["red"] * 6 + ["blue"] * 2, ["red", "blue", "green"])
    tree = C45Classifier().fit(pd.DataFrame({"colour": colour}), [0] * 6 + [1] * 2)
    probabilities = tree.predict_proba(pd.DataFrame({"colour": ["blue", None, "pink", "green"]}))
    assert probabilities.tolist() == [[0, 1], [0.75, 0.25], [0.75, 0.25], [0.75, 0.25]]


def test_c45_prunes_more_at_lower_confidence():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(500, 6)).astype(str)
    y = (X[:, 0] == "1") ^ (rng.random(500) < 0.25)
    sizes = [C45Classifier(confidence).fit(pd.DataFrame(X), y).n_nodes_ for confidence in (0.01, 0.5, None)]
    assert 4 == sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("confidence", [0, 0.51, "high", float("nan")])
def test_c45_rejects_invalid_confidence(confidence):
    with pytest.raises(InputError, match=r"confidence must be in \(0, 0.5\]"):
        C45Classifier(confidence).fit([[0], [1]], [0, 1])


@given(
    st.integers(0, 10**6),
    st.integers(1, 60),
    st.floats(0, 0.9),
    st.sampled_from([C45Classifier, RandomForest]),
)
def test_tree_probabilities_sum_to_one_with_missing_values(
    seed, row_count, missing_fraction, estimator_class
):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(4, size=(2 * row_count, 3)) * 1.0).mask(
        rng.random((2 * row_count, 3)) < missing_fraction
    )
    X[2] = X[2].astype("category")
    probabilities = estimator_class().fit(X[:row_count], rng.integers(2, size=row_count)).predict_proba(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("sample_weight", [[1, -1], [1, np.nan], [1], [[1], [1]]])
def test_c45_rejects_invalid_sample_weight(sample_weight):
    with pytest.raises(InputError, match="sample_weight must be 2 finite, non-negative numbers"):
        C45Classifier().fit([[0], [1]], [0, 1], sample_weight)


def test_random_forest_learns_interaction_of_small_values():
    X = np.random.default_rng(0).normal(size=(900, 4)) * 1e-8
    y = X[:, 0] * X[:, 1] > 0
    assert RandomForest().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9
