from dataclasses import replace

import numpy as np
import pytest

from tests.wixlib.boxes.factories import create_edge_case_split, create_noise_split, create_split
from wixlib.boxes import PROTOCOLS, Plot, TaskRecord, choose_pairs, generate_simulated_drawings
from wixlib.boxes.sampling import compute_design_effect, get_reserved_mask
from wixlib.boxes.simulation import select_best_random_boxes
from wixlib.errors import InputError
from wixlib.tables import RowStructure

SPLIT = create_edge_case_split()


@pytest.mark.parametrize("protocol", ["adaptive", "guided"])
def test_reserved_rows_affect_neither_pairs_nor_band_order(protocol):
    reserved = np.flatnonzero(get_reserved_mask(SPLIT, PROTOCOLS[protocol]))
    order = np.arange(len(SPLIT.train))
    order[reserved] = np.random.default_rng(0).permutation(reserved)
    shuffled = replace(SPLIT, train=SPLIT.train.iloc[order].reset_index(drop=True))
    assert choose_pairs(shuffled, protocol) == choose_pairs(SPLIT, protocol)
    first, second = (Plot.of(split, "town", "colour", protocol).task(3) for split in (SPLIT, shuffled))
    assert first.get_view() == second.get_view()
    assert set(first.test) <= set(reserved) and not set(reserved) & {*first.shown, *first.validation}


@pytest.mark.parametrize("protocol", ["guided", "paper"])
def test_split_without_reserve_keeps_stored_task_rows(protocol):
    task = Plot.of(replace(SPLIT, reserves_test_rows=False), "smooth", "town", protocol).task(5)
    rng = np.random.default_rng([5, 0])
    negatives, positives = (rng.permutation(np.flatnonzero(SPLIT.train_labels == label)) for label in (0, 1))
    assert task.shown.tolist() == rng.permutation([*negatives[:50], *positives[:50]]).tolist()
    assert task.test.tolist() == [*negatives[100:], *positives[100:]]


def test_samples_keep_groups_together():
    groups = np.arange(400) // 8 * 2 + SPLIT.train_labels
    task = Plot.of(
        replace(SPLIT, train_structure=RowStructure(400, groups)), "smooth", "ties", "guided"
    ).task(0)
    shown, validation, test = (set(groups[rows]) for rows in (task.shown, task.validation, task.test))
    assert not (shown & validation or shown & test or validation & test)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("class_count", [3, 8])
def test_samples_are_balanced_over_all_classes(protocol, class_count):
    labels = np.arange(960) % class_count
    task = Plot.of(create_split({"x": np.arange(960)}, labels), "x", "x", protocol).task(0)
    for rows in (task.shown, task.validation, task.test):
        assert np.bincount(labels[rows]).tolist() == [len(rows) // class_count] * class_count
    assert task.chance == task.goal.min_accuracy == 1 / class_count


def test_weighted_sample_follows_weights():
    weights = np.where(SPLIT.train.smooth > 0.5, 1, 0.01)
    task = Plot.of(SPLIT, "smooth", "ties", "adaptive").task(0, weights)
    assert np.mean(weights[task.shown] == 1) > 0.9
    assert not set(task.shown) & set(task.validation)


def test_limit_shown_keeps_balanced_subset_and_goal():
    task = Plot.of(SPLIT, "smooth", "ties", "adaptive").task(0)
    limited = task.limit_shown(21)
    assert np.bincount(SPLIT.train_labels[limited.shown]).tolist() == [10, 10]
    assert set(limited.shown) < set(task.shown) and limited.goal == task.goal
    assert task.limit_shown(None) is task


def test_design_effect_counts_repeated_rows_once():
    labels = np.arange(20) % 2
    assert compute_design_effect(labels, np.arange(20)) == 1
    assert compute_design_effect(labels.repeat(3), np.arange(20).repeat(3)) == pytest.approx(3)


def test_task_record_restores_rows_only_on_same_training_rows():
    plot = Plot.of(SPLIT, "smooth", "ties", "adaptive")
    task = plot.task(1)
    record = TaskRecord.from_json(task.get_record().to_json())
    assert plot.restore_task(record, 2).shown.tolist() == task.shown.tolist()
    assert plot.restore_task(replace(record, checksum=0), 2).shown.tolist() == plot.task(2).shown.tolist()
    for text in ("400", "-1", "x", ""):
        with pytest.raises(InputError, match="indices from 0 to 399"):
            plot.restore_task(replace(record, rows=(text, "1", "2")), 2)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["adaptive", "guided"])
def test_hidden_test_holds_its_level_on_wide_noise(protocol):
    used = []
    for seed in range(6):
        split = create_noise_split(seed, column_count=200, row_count=600)
        drawings = generate_simulated_drawings(split, protocol, choose_pairs(split, protocol), 10, seed)
        used += [drawing.model.used for drawing in drawings]
    assert len(used) > 100 and np.mean(used) <= 0.05


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_probing_validation_score_rarely_earns_bonus_on_noise(protocol):
    earned = []
    for seed in range(60):
        task = Plot.of(create_noise_split(seed, 2, 600), "c0", "c1", protocol).task(seed)
        earned.append(task.earns_bonus(select_best_random_boxes(task, 10, np.random.default_rng(seed)), 0.5))
    assert np.mean(earned) <= 0.05
