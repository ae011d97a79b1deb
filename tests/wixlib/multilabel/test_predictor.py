import io
import json
import zipfile

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.wixlib.multilabel.factories import LABELS
from wixlib.errors import InputError
from wixlib.multilabel import (
    AutoBlend,
    BinaryRelevance,
    Blend,
    C45Classifier,
    ClassifierChain,
    LabelPowerset,
    MLkNN,
    MultiLabelPredictor,
    MultiLabelSVM,
    RAkEL,
    RandomForest,
)
from wixlib.multilabel.serialization import deserialize_value, serialize_value
from wixlib.tables import Table


@pytest.fixture
def predictor(songs):
    return MultiLabelPredictor.fit(MLkNN(), Table.from_frame(songs), LABELS)


def test_predictor_normalizes_column_names_and_values(predictor, songs):
    raw_rows = (
        songs.iloc[:, ::-1]
        .astype("str")
        .assign(genre=songs.genre.str.upper() + " ")
        .rename(columns=str.title)
    )
    assert predictor.predict_proba(raw_rows).equals(predictor.predict_proba(songs))
    assert predictor.predict(songs.assign(genre="polka")).equals(predictor.predict(songs.assign(genre=None)))
    assert predictor.predict(songs[:0]).shape == (0, 3)
    with pytest.raises(InputError, match="lack columns that the predictor needs: “pitch”"):
        predictor.predict(songs.drop(columns="pitch"))


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("model.json", lambda text: text.replace(b'"MLkNN"', b'"Popen"')),
        ("model.json", lambda text: text.replace(b'"<f8"', b'"|O"')),
        ("model.json", lambda text: text.replace(b'"posterior_"', b'"other_"')),
        ("numbers", lambda numbers: numbers[:100]),
    ],
)
def test_predictor_load_rejects_corrupt_archive(predictor, name, corrupt):
    damaged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(predictor.to_bytes())) as source, zipfile.ZipFile(damaged, "w") as copy:
        for entry in source.namelist():
            copy.writestr(entry, corrupt(source.read(entry)) if entry == name else source.read(entry))
    with pytest.raises(InputError, match="damaged"):
        MultiLabelPredictor.load(damaged.getvalue())


def test_predictor_probability_columns_do_not_replace_labels(songs):
    table = Table.from_frame(songs.rename(columns={"calm": "probability_happy"}))
    predictor = MultiLabelPredictor.fit(MLkNN(), table, ["happy", "probability_happy"])
    assert predictor.predict(songs, probabilities=True).columns.is_unique
    assert predictor.predict(songs[:0], probabilities=True).shape == (0, 4)


def test_predictor_to_bytes_rejects_third_party_classifier(songs):
    predictor = MultiLabelPredictor.fit(
        BinaryRelevance(LogisticRegression()), Table.from_frame(songs), LABELS
    )
    with pytest.raises(InputError, match="contains a LogisticRegression"):
        predictor.to_bytes()


@pytest.mark.usefixtures("small_forests")
@pytest.mark.parametrize(
    "model",
    [
        AutoBlend(n_jobs=1),
        MLkNN(),
        BinaryRelevance(),
        LabelPowerset(C45Classifier()),
        RAkEL(RandomForest(2)),
        ClassifierChain(RandomForest(2), order=[2, 0, 1]),
        MultiLabelSVM("powerset", C=1, sharpness=1),
        MultiLabelSVM("powerset", C=1, sharpness=1, memory_mb=0.05),
        Blend([MLkNN(), MultiLabelSVM(C=1, sharpness=1)]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_serialization_restores_every_attribute(songs, model):
    X, buffer = songs.drop(columns=LABELS), bytearray()
    data = json.dumps(serialize_value(model.fit(X, songs[LABELS]), buffer))
    restored = deserialize_value(json.loads(data), buffer)
    assert vars(restored).keys() == vars(model).keys()
    assert np.array_equal(restored.predict(X), model.predict(X))
