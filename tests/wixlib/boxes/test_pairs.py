from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, chi2_contingency

from tests.wixlib.boxes.factories import create_edge_case_split, create_split
from wixlib.boxes import PROTOCOLS, Pair, association, choose_pairs, get_pair_index
from wixlib.boxes.association import ContingencyTables, bin_columns
from wixlib.boxes.axes import approximate_chi2_isf
from wixlib.errors import InputError
from wixlib.tables import load_table, split_table


def create_normal_frame(count, row_count=1000):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, count))).add_prefix("c")


def get_column_names(pairs):
    return {name for pair in pairs for name in (pair.x, pair.y)}


def test_guided_ranking_finds_interaction_across_blocks():
    frame = create_normal_frame(300)
    pairs = choose_pairs(create_split(frame, (frame.c3 > 0) ^ (frame.c290 > 0)), "guided")
    assert get_column_names(pairs[:1]) == {"c3", "c290"}
    assert pairs[0].score > 0.75
    assert len(pairs) == 10


def test_guided_ranking_keeps_marginal_signal_and_drops_identifiers():
    frame = create_normal_frame(8)
    labels = (frame.c5 + frame.c7 / 3 > 0) ^ (np.arange(1000) % 4 == 0)
    frame["name"] = [f"n{row // 2}" for row in range(1000)]
    pairs = choose_pairs(create_split(frame, labels), "guided")
    assert all("c5" in (pair.x, pair.y) for pair in pairs[:3])
    assert "name" not in get_column_names(pairs)


def test_guided_ranking_penalises_redundant_pairs():
    frame = create_normal_frame(12, 2000)
    for copy in range(4, 12):
        frame[f"c{copy}"] = frame[f"c{copy % 2}"] + frame[f"c{copy}"] / 100
    first = np.arange(2000) % 3 > 0
    labels = np.where(first, (frame.c0 > 0) ^ (frame.c1 > 0), (frame.c2 > 0) ^ (frame.c3 > 0))
    pairs = choose_pairs(create_split(frame, labels), "guided")
    assert {"c2", "c3"} in [get_column_names([pair]) for pair in pairs[:5]]  # 25 pairs score higher


def test_paper_pool_is_least_correlated_in_seeded_order():
    frame = create_normal_frame(300, 100)
    split = create_split(frame.assign(lone=[1.0] + [np.nan] * 99), np.arange(100) % 2)
    sizes = np.abs(np.corrcoef(frame.T))
    expected = sorted(combinations(range(300), 2), key=lambda pair: sizes[pair])[:25]
    pools = [choose_pairs(split, "paper", count=25, seed=seed) for seed in (0, 0, 1)]
    assert {(pair.x, pair.y) for pair in pools[0]} == {(f"c{x}", f"c{y}") for x, y in expected}
    assert pools[0] == pools[1] != pools[2]


@pytest.mark.parametrize("protocol", ["guided", "paper"])
@pytest.mark.parametrize(("count", "expected"), [(1, 1), (30, 30), (999, 55)])
def test_choose_pairs_returns_requested_count_without_duplicates(protocol, count, expected):
    pairs = choose_pairs(create_edge_case_split(), protocol, count=count)
    assert len({frozenset((pair.x, pair.y)) for pair in pairs}) == len(pairs) == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_choose_pairs_handles_one_or_no_usable_column(protocol):
    split = create_split({"a": np.arange(8.0), "same": 1, "empty": np.nan}, np.arange(8) % 2)
    assert [replace(pair, task=None) for pair in choose_pairs(split, protocol)] == [Pair("a", "a", 0.0)]
    with pytest.raises(InputError, match="nothing to plot"):
        choose_pairs(replace(split, kinds={"same": split.kinds["same"]}), protocol)


def test_get_pair_index_is_round_robin():
    assert [get_pair_index(3, task) for task in range(7)] == [0, 1, 2, 0, 1, 2, 0]


def test_get_pair_index_shuffles_each_pass():
    first, second = ([get_pair_index(10, start + task, seed=0) for task in range(10)] for start in (0, 10))
    assert sorted(first) == sorted(second) == list(range(10)) != first != second


@pytest.mark.parametrize(("protocol", "expected_size"), [("guided", 40), ("adaptive", 20)])
def test_default_pool_is_small_and_has_every_informative_column(protocol, expected_size):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    split = create_split(
        {f"c{index}": rng.normal(labels * (0.5 + index / 20)) for index in range(15)}, labels
    )
    pool = choose_pairs(split, protocol)
    assert len(pool) == expected_size
    assert {name for pair in pool for name in (pair.x, pair.y)} == set(split.kinds)


@pytest.mark.parametrize("class_count", [2, 5])
def test_pair_chi2_matches_scipy(monkeypatch, class_count):
    monkeypatch.setattr(association, "BLOCK_BINS", 8)
    rng = np.random.default_rng(0)
    codes, labels = rng.integers(4, size=(5, 60), dtype=np.uint8), rng.integers(class_count, size=60)
    checked = set()
    for x_block, y_block, statistic, dof in ContingencyTables(codes, labels, 4).iterate_pair_blocks():
        for i, j in np.ndindex(statistic.shape):
            x, y = x_block.start + i, y_block.start + j
            table = pd.crosstab(codes[x] * 4 + codes[y], labels)
            assert statistic[i, j] == pytest.approx(chi2_contingency(table).statistic, rel=1e-4)
            assert dof[i, j] == chi2_contingency(table).dof
            checked.add((x, y))
    assert checked >= set(combinations(range(5), 2))


def test_bin_columns_gives_ties_and_missing_values_one_bin():
    values = np.array([[*range(12)], [0] * 9 + [1, 2, 3], [1, 2, 3] + [9] * 9, [np.nan] * 6 + [*range(6)]])
    sizes = [np.bincount(codes, minlength=4).tolist() for codes in bin_columns(values, 4)]
    assert sizes == [[3, 3, 3, 3], [9, 1, 1, 1], [3, 9, 0, 0], [2, 2, 2, 6]]


@pytest.mark.parametrize("dof", [1, 3, 12, 39])
@pytest.mark.parametrize("alpha", [1e-3, 1e-7])
def test_chi2_approximation_is_close_and_conservative(dof, alpha):
    assert 1 <= approximate_chi2_isf(dof, alpha) / chi2.isf(alpha, dof) < 1.3


@pytest.mark.slow
def test_guided_ranking_finds_informative_madelon_columns(data_directory):
    pairs = choose_pairs(
        split_table(load_table(data_directory / "binary/madelon-train.csv.gz"), "label"), "guided"
    )
    informative = [
        29,
        49,
        65,
        106,
        129,
        154,
        242,
        282,
        319,
        337,
        339,
        379,
        434,
        443,
        452,
        454,
        456,
        473,
        476,
        494,
    ]
    names = get_column_names(pairs)
    assert names <= {f"V{number}" for number in informative} and len(names) >= 19
