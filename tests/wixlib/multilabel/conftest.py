from functools import cache

import numpy as np
import pandas as pd
import pytest

from wixlib.multilabel import find_labels
from wixlib.multilabel.labels import parse_labels
from wixlib.tables import load_table


@pytest.fixture(scope="session")
def load_official_split(data_directory):
    """Return a function that loads a data set's official split as X_train, Y_train, X_test, Y_test."""

    @cache
    def load_split(name):
        directory, parts = data_directory / "multilabel", []
        for part in "train", "test":
            table = load_table(directory / f"{name}-{part}.arff")
            labels = find_labels(table, (directory / f"{name}.xml").read_bytes())
            parts += [table.frame.drop(columns=labels), parse_labels(table.frame, labels).astype(int)]
        return parts

    return load_split


@pytest.fixture
def small_forests(monkeypatch):
    """Speed up AutoBlend in tests that do not measure its accuracy."""
    monkeypatch.setattr("wixlib.multilabel.autoblend.MAX_TREES", 32)


@pytest.fixture
def songs():
    """A table with missing values and three planted labels. `loud` depends on the categorical column."""
    rng = np.random.default_rng(0)
    tempo, pitch, noise = rng.normal(size=(3, 160)).round(3)
    genre = rng.choice(["folk", "jazz", "rock"], 160)
    echo = (tempo + 0.1 * rng.normal(size=160)).round(3)
    frame = pd.DataFrame({"tempo": tempo, "echo": echo, "pitch": pitch, "noise": noise, "genre": genre})
    frame.loc[rng.permutation(160)[:20], "tempo"] = np.nan
    frame.loc[rng.permutation(160)[:5], "genre"] = None
    return frame.assign(happy=(tempo > 0) * 1, calm=(pitch < 0.3) * 1, loud=(genre == "rock") * 1)
