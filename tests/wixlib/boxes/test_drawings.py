import contextlib
import copy
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wixlib.boxes import BoxFeatures, Drawings
from wixlib.boxes import drawings as drawings_module
from wixlib.errors import InputError

BOX = {"label": "yes", "x": [20, 35], "y": [None, 3000]}
MODEL = {"x": "age", "y": "income", "accuracy": 0.71, "boxes": [BOX]}
MINIMAL = {"format": 1, "classes": ["no", "yes"], "models": [MODEL]}
ROWS = pd.DataFrame({"income": [3000, 3001, -5, None], "age": [20, 30, 35, 30]})


def override_model(**fields):
    return MINIMAL | {"models": [MODEL, MODEL | fields]}


def override_box(**fields):
    return override_model(boxes=[BOX | fields])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_reads_minimal_file(tmp_path, encoding):
    path = tmp_path / "drawings.json"
    path.write_text(json.dumps(MINIMAL, indent=2), encoding, newline="\r\n")
    assert BoxFeatures(str(path)).fit_transform(ROWS)[:, 0] == pytest.approx([0.71, 0, 0.71, 0])
    drawings = Drawings.load(path)
    assert (drawings.columns, drawings.drawn_by) == (["age", "income"], "people")
    assert Drawings.load(drawings.to_json()) == drawings


@pytest.mark.parametrize(
    ("classes", "label"), [([0, 1], "1"), (["0", "1"], 1.0), ([False, True], True), (["No", "Yes"], "yes ")]
)
def test_load_normalises_class_names(classes, label):
    document = MINIMAL | {"classes": classes, "models": [MODEL | {"boxes": [BOX | {"label": label}]}]}
    assert BoxFeatures(document, "signed").fit_transform(ROWS)[0, 0] == pytest.approx(0.71)


def test_load_drops_unused_models_and_keeps_simulated_flag():
    assert len(Drawings.load(override_model(used=False, accuracy=None)).models) == 1
    assert Drawings.load(override_model(simulated=True, note="mine")).to_json()["drawn_by"] == "mixed"


def test_load_applies_file_level_drawn_by():
    assert Drawings.load(MINIMAL | {"drawn_by": "simulated"}).drawn_by == "simulated"
    assert Drawings.load(override_model(simulated=False) | {"drawn_by": "simulated"}).drawn_by == "mixed"
    assert Drawings.load(override_model(simulated=True) | {"drawn_by": "people"}).drawn_by == "mixed"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (b'{"format": 1,\n}', "not valid JSON.*line"),
        (b"\xe9t\xe9", "UTF-8"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        ("absent.json", "Cannot open the drawings “absent.json”"),
        ([], "expected an object"),
        ({"classes": [], "models": []}, "“format” is missing"),
        (MINIMAL | {"format": 3}, "“format” must be the number 1 or 2, got 3"),
        (MINIMAL | {"classes": ["yes", "yes"]}, "two different classes"),
        (MINIMAL | {"axes": {"age": {"values": [2, 1], "positions": [0, 1]}}}, "axis of “age”"),
        (override_model(accuracy=71), "model 2: “accuracy” must be a number from 0 to 1"),
        (override_model(accuracy=None), "“accuracy” must be"),
        (override_model(boxes=[]), "1 to 200 boxes"),
        (override_model(Simulate=True), "Did you mean “simulated”"),
        (override_box(label="maybe"), "model 2: the label “maybe” is not a class"),
        (override_box(x=[35, 20]), "model 2: box 1: “x” is inverted"),
        (override_box(x=[float("nan"), 20]), "finite number"),
        (override_box(x=["20", "35"]), "without quotes"),
        (override_box(x=["Paris", "Rome"]), "for categories"),
        (override_box(y=[1]), r"“y” must be \[low, high\]"),
        (override_box(y={}), "is empty"),
        (override_box(missing=True), "not a field of a box"),
        (override_box(x=[1, "2020-01-01"]), "mixes a date with a number"),
        (override_box(x={"values": ["old"]}), "“age” as numbers and others as categories"),
    ],
)
def test_load_reports_invalid_field(document, message):
    with pytest.raises(InputError, match=message):
        Drawings.load(document)


def test_load_rejects_oversized_file(monkeypatch):
    monkeypatch.setattr(drawings_module, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        Drawings.load(json.dumps(MINIMAL).encode())


keys = st.sampled_from(["values", "except", "range", "missing", "positions", "age", "x"])
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["", "yes", "9999-12-31T23:59:59.9999"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=5,
)


@given(st.integers(0, 2), st.data(), json_values)
@settings(max_examples=400)
def test_load_accepts_any_json_value_or_raises_input_error(depth, data, value):
    document = copy.deepcopy(MINIMAL) | {"axes": {}, "columns": []}
    parent = [document, document["models"][0], document["models"][0]["boxes"][0]][depth]
    parent[data.draw(st.sampled_from(sorted(parent)))] = value
    with contextlib.suppress(InputError):
        json.dumps(Drawings.load(document).to_json(), allow_nan=False)
        assert abs(BoxFeatures(document, "soft").fit_transform(ROWS)).max() <= 1
