from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wixlib.errors import InputError
from wixlib.multilabel import find_labels
from wixlib.multilabel.labels import parse_labels
from wixlib.tables import Table, load_table

XML = '<?xml version="1.0" encoding="{}"?><labels xmlns="http://mulan.sourceforge.net/labels">{}</labels>'


@pytest.fixture
def table(songs):
    return Table.from_frame(songs)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_find_labels_returns_nested_xml_labels_in_table_order(table, encoding):
    xml = XML.format(encoding, '<label name="loud"><label name="Happy"/></label>').encode(encoding)
    assert find_labels(table, xml) == ["happy", "loud"]


@pytest.mark.parametrize(
    "labels", [["happy", "calm", "loud"], ["6-8"], ["6-last"], ["HAPPY", "7", "last", "calm"]]
)
def test_find_labels_accepts_names_positions_and_ranges(table, labels):
    assert find_labels(table, labels) == ["happy", "calm", "loud"]


def test_find_labels_applies_signed_meka_count(table, songs):
    assert find_labels(replace(table, relation="songs: -C -2 -split 9")) == ["calm", "loud"]
    first = Table.from_frame(songs.iloc[:, ::-1])
    assert find_labels(replace(first, relation="songs: -C 2")) == ["loud", "calm"]


@pytest.mark.parametrize(
    ("relation", "labels", "message"),
    [
        ("", None, "could be labels: “happy”, “calm”, “loud”"),
        ("songs: -C 8", None, "declares -C 8, but it has 8 columns"),
        ("", ["genre"], "“genre” contains “folk”"),
        ("", ["hapy"], "Did you mean “happy”"),
        ("", [], "Expected 1 to"),
        ("", b"happy,calm", "not valid XML"),
        ("", b"<labels/>", "names no labels"),
        ("", b'<labels><label name="sad"/></labels>', "“sad”, which the table lacks"),
        ("", b'<!DOCTYPE a [<!ENTITY b "happy">]><labels><label name="&b;"/></labels>', "not valid XML"),
        pytest.param("", b" " * 6_000_000, "over 5 MB", id="too large"),
    ],
)
def test_find_labels_rejects_invalid_input(table, relation, labels, message):
    with pytest.raises(InputError, match=message):
        find_labels(replace(table, relation=relation), labels)


def test_parse_labels_accepts_numbers_words_and_booleans():
    frame = pd.DataFrame({"a": [1.0, 0.0, None], "b": ["Yes", "no ", None], "c": [True, False, None]})
    np.testing.assert_equal(parse_labels(frame, list("abc")), [[1] * 3, [0] * 3, [np.nan] * 3])


def test_find_labels_rejects_stale_meka_count(data_directory):
    table = load_table(data_directory / "multilabel" / "medical-train.arff")
    assert (
        find_labels(table, (data_directory / "multilabel" / "medical.xml").read_bytes())
        == list(table.kinds)[-45:]
    )
    with pytest.raises(InputError, match="rearranged"):
        find_labels(table)
