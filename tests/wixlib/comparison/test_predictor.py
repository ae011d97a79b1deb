import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tests.wixlib.comparison.factories import create_churn_table, create_split, run_comparison
from wixlib.boosting import Predictor, inputs
from wixlib.boosting.choices import LEARNERS
from wixlib.boxes import Drawings
from wixlib.comparison.recipe import PredictorRows
from wixlib.errors import InputError
from wixlib.impute import impute_split
from wixlib.predictors import load_predictor
from wixlib.tables import Table


@pytest.fixture(scope="module")
def archive_bytes(report):
    return report.files["predictor.zip"]()


@pytest.fixture(scope="module")
def predictor(archive_bytes):
    return load_predictor(archive_bytes)


@pytest.fixture(scope="module")
def new_rows():
    return create_churn_table(300, seed=2)[0].drop(columns="churn")


def rewrite_archive(archive_bytes, changes):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive_bytes)) as source, zipfile.ZipFile(buffer, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, changes.get(name, lambda content: content)(source.read(name)))
    return buffer.getvalue()


@pytest.mark.parametrize("learner", LEARNERS)
def test_predictor_reproduces_reported_scores_on_test_table(learner, drawings):
    test = Table.from_frame(create_churn_table(1000, seed=3)[0], {"city": ["Lima", "NA", "Oslo", "Pune"]})
    split = create_split(create_churn_table()[0], test=test, train_rows=700)
    report = run_comparison(split, drawings, learner=learner, arms=["soft_plus_raw", "raw_all"])
    predictor, scores = Predictor.load(report.files["predictor.zip"]()), report.summary["predictor_scores"]
    predictions, labels = predictor.predict(test.frame), test.frame.churn == "yes"
    is_positive = predictions.prediction == "yes"
    assert [
        scores[key] for key in ("accuracy", "precision", "recall", "pr_auc", "threshold")
    ] == pytest.approx(
        [
            *(np.mean(is_positive == labels), labels[is_positive].mean(), is_positive[labels].mean()),
            *(average_precision_score(labels, predictions.probability), predictor.threshold),
        ]
    )
    assert (scores["saved_train_rows"], scores["train_rows"], scores["test_rows"]) == (2500, 2500, 1000)
    assert min(scores["accuracy"], report.summary["arms"]["soft_plus_raw"]["accuracy"]) > 0.76
    assert report.summary["arms"]["raw_all"]["accuracy"] > 0.72
    top_model = max(report.summary["contributions"], key=lambda model: model["share"])
    assert {"age", "city"} & {top_model["x"], top_model["y"]}


def test_probabilities_are_calibrated_to_original_prior(predictor):
    frame, probability = create_churn_table(5000, seed=1)
    predictions = predictor.predict(frame)
    assert predictions.probability.mean() == pytest.approx(probability.mean(), abs=0.025)
    assert np.abs(predictions.probability - probability).mean() < 0.06
    assert (
        predictions.prediction.tolist()
        == np.where(predictions.probability > predictor.threshold, "yes", "no").tolist()
    )
    assert set(predictions.prediction) == {"yes", "no"}


def test_predictor_finds_rare_class_and_report_estimates_its_scores():
    rng = np.random.default_rng(0)
    labels = rng.random(30_000) < 0.01
    frame = pd.DataFrame({"a": rng.normal(1.5 * labels), "b": rng.normal(labels), "y": labels.astype(int)})
    split = create_split(frame[:10_000], "y")
    report = run_comparison(split, Drawings.of(split, []))
    scores = report.summary["predictor_scores"]
    is_positive = Predictor.load(report.files["predictor.zip"]()).predict(frame[10_000:]).prediction == "1"
    recall = is_positive[labels[10_000:]].mean()
    assert recall > 0.15
    assert scores["recall"] == pytest.approx(recall, abs=0.3)  # three standard errors on 23 positives
    assert scores["accuracy"] == pytest.approx(np.mean(is_positive == labels[10_000:]), abs=0.01)


def test_recipe_is_scored_on_quarter_that_it_and_drawings_never_saw(split, report):
    rows = PredictorRows.from_split(split, 0)
    test = split.heldout.iloc[rows.test_indices]
    assert (
        set(split.train.noise)
        < set(rows.development.frame.noise)
        == set(rows.labeled.frame.noise) - set(test.noise)
    )
    assert np.bincount(split.heldout_labels[rows.test_indices]) == pytest.approx(
        625 * split.class_priors, abs=1
    )
    assert f"all 2,500 labelled rows. On {len(test)} unseen rows, the same recipe" in report.findings[-1]


def test_predictor_learns_from_heldout_rows():
    x = np.random.default_rng(0).uniform(0, 40, 3000)
    split = create_split(pd.DataFrame({"x": x, "y": x.astype(int) % 2}), "y", train_rows=20)
    predictor = Predictor.load(
        run_comparison(split, Drawings.of(split, []), grid=None).files["predictor.zip"]()
    )
    assert predictor.predict(pd.DataFrame({"x": np.arange(40) + 0.5})).prediction.tolist() == ["0", "1"] * 20


def test_predict_normalises_column_names_and_categories(predictor, new_rows):
    reformatted = (
        new_rows.iloc[:, ::-1]
        .astype("str")
        .assign(city=new_rows.city.replace({"Oslo": " oslo ", "Lima": "LIMA"}), id=7)
    )
    reformatted = reformatted.rename(columns={"age": " Age"}).set_axis(new_rows.index + 100)
    pd.testing.assert_frame_equal(
        predictor.predict(reformatted), predictor.predict(new_rows).set_axis(reformatted.index)
    )


def test_predict_is_independent_of_other_rows_and_chunk_size(predictor, new_rows, monkeypatch):
    expected = predictor.predict(new_rows)
    pd.testing.assert_frame_equal(predictor.predict(new_rows.iloc[[7]]), expected.iloc[[7]])
    assert predictor.predict(new_rows.iloc[:0]).shape == (0, 2)
    monkeypatch.setattr(inputs, "CHUNK_CELLS", 5 * 100)
    fractions = []
    pd.testing.assert_frame_equal(
        predictor.predict(new_rows, progress=lambda fraction, _: fractions.append(fraction)), expected
    )
    assert fractions == [1 / 3, 2 / 3, 1]


def test_predict_handles_missing_values_and_unseen_categories(predictor):
    rows = pd.DataFrame({"age": [20, 70, None], "city": ["Kyiv", "Kyiv", None]})
    young, old, unknown = predictor.predict(rows.assign(income=None, joined=None, noise=np.nan)).probability
    assert young > old + 0.2
    assert 0 < unknown < 1


def test_raw_inputs_map_unseen_values_to_median_or_mode(split, drawings, new_rows):
    predictor = Predictor.load(run_comparison(split, drawings, arms=["raw_all"]).files["predictor.zip"]())
    rows = split.get_labeled_rows().frame
    typical = new_rows.assign(age=rows.age.quantile(interpolation="lower"), city=rows.city.mode()[0])
    for city in ("Kyiv", None):
        predictions = predictor.predict(new_rows.assign(age=np.nan, city=city))
        pd.testing.assert_frame_equal(predictions, predictor.predict(typical))


@pytest.mark.parametrize("method", ["correlation", "mixed"])
def test_predictor_applies_stored_imputer(method):
    frame = create_churn_table()[0]
    frame["months"] = frame.age * 12.5
    frame.loc[::3, "age"] = np.nan
    raw = create_split(frame)
    filled, imputer = impute_split(raw, method)
    report = run_comparison(filled, imputer=imputer, arms=["soft"], models=6)
    predictor = Predictor.load(report.files["predictor.zip"]())
    pd.testing.assert_frame_equal(predictor.predict(raw.heldout), predictor.predict(filled.heldout))
    assert report.summary["imputer"] == method


def test_raw_inputs_preserve_timestamp_precision():
    seconds = np.random.default_rng(0).integers(0, 150, 1200)
    split = create_split(pd.DataFrame({"at": 1.7e9 + 0.5 + seconds, "y": seconds > 61}), "y")
    assert run_comparison(split, models=1, arms=["raw_all"]).summary["arms"]["raw_all"]["accuracy"] == 1


def test_predict_rejects_invalid_input(predictor, new_rows):
    with pytest.raises(InputError, match="lack columns that the predictor needs: “age”, “city”"):
        predictor.predict(new_rows.drop(columns=["age", "city"]))
    with pytest.raises(InputError, match="age"):
        predictor.predict(new_rows.assign(age="old"))
    with pytest.raises(InputError, match="age"):
        predictor.predict(pd.concat([new_rows, new_rows.age], axis=1))
    with pytest.raises(InputError, match="from 0 to 1"):
        predictor.predict(new_rows, threshold=50)


@pytest.mark.slow
def test_predictor_without_drawn_member_does_not_import_numba(split, drawings, new_rows, tmp_path):
    (tmp_path / "p.zip").write_bytes(
        run_comparison(split, drawings, arms=["raw_all"]).files["predictor.zip"]()
    )
    new_rows.to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys; from wixlib_site.cli import main; "
        "print(main(['predict', 'p.zip', 'new.csv', '--out', 'out.csv']), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] == "0 False"


def test_archive_contains_only_json_and_arrays(archive_bytes):
    with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
        for content in map(archive.read, archive.namelist()):
            assert dict(np.load(io.BytesIO(content)) if content.startswith(b"PK") else json.loads(content))
        manifest = json.loads(archive.read("manifest.json"))
    assert (manifest["format"], manifest["kind"], manifest["drawn_by"]) == (1, "boxes", "simulated")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda archive_bytes: b"age,city\n", "not a Wixlib predictor"),
        (lambda archive_bytes: archive_bytes[: len(archive_bytes) // 2], "damaged"),
        (lambda archive_bytes: archive_bytes[:2000] + bytes(50) + archive_bytes[2050:], "damaged"),
        (
            lambda archive_bytes: rewrite_archive(archive_bytes, {"model-0": lambda model: model[:300]}),
            "damaged",
        ),
        (lambda archive_bytes: rewrite_archive(archive_bytes, {"model-0": lambda model: b""}), "damaged"),
        (lambda archive_bytes: rewrite_archive(archive_bytes, {"manifest.json": lambda _: b"[]"}), "damaged"),
        (
            lambda archive_bytes: rewrite_archive(
                archive_bytes, {"manifest.json": lambda _: b'{"format": 2}'}
            ),
            "another version",
        ),
    ],
)
def test_load_rejects_corrupt_archive(corrupt, message, archive_bytes):
    with pytest.raises(InputError, match=message):
        load_predictor(corrupt(archive_bytes))


def test_load_rejects_oversized_archive(archive_bytes, monkeypatch):
    monkeypatch.setattr("wixlib.experiments.predictor.MAX_UNPACKED_BYTES", len(archive_bytes))
    with pytest.raises(InputError, match="the limit"):
        load_predictor(archive_bytes)
