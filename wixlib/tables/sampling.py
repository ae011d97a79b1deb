"""Selection of the balanced training rows and of the held-out rows, by index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd

from wixlib.errors import InputError
from wixlib.tables.columns import as_numbers
from wixlib.tables.copies import MAX_INCIDENTAL_FRACTION, are_incidental
from wixlib.tables.fingerprints import hash_rows
from wixlib.tables.messages import format_option, pluralize, quote
from wixlib.tables.structure import NO_COLUMN, AmbiguityError, RowStructure
from wixlib.tables.table import Table

MIN_CLASS_ROWS = 10
MIN_TRAIN_CLASS_ROWS = 3  # one each for a drawing's shown, validation and test samples
MAX_TRAIN_FRACTION = 0.75


def validate_class_sizes(labels: np.ndarray, class_names: Sequence[str]) -> None:
    if np.bincount(labels).min() < MIN_CLASS_ROWS:
        hint = f" Merge classes, or set {format_option('positive')} to one, to compare it with the rest."
        raise InputError(
            f"There are too few rows: {_format_class_sizes(labels, class_names)}. "
            f"Each class needs at least {MIN_CLASS_ROWS}.{hint if len(class_names) > 2 else ''}",
            field="positive" if len(class_names) > 2 else None,
        )


def _format_class_sizes(labels: np.ndarray, class_names: Sequence[str]) -> str:
    *others, last = (
        f"{size:,} {quote(name)}" for size, name in zip(np.bincount(labels), class_names, strict=True)
    )
    return f"{', '.join(others)} and {last}"


@dataclass(frozen=True)
class RowSampler:
    labels: np.ndarray
    class_names: Sequence[str]
    detected_structure: RowStructure
    max_train_count: int
    seed: int
    is_paper: bool
    test_overlap: np.ndarray | None = None  # from `find_test_overlap`; None without a test table

    @cached_property
    def is_nearly_independent(self) -> bool:
        """Whether to sample rows and not groups, at the cost of the few rows that share a training row's."""
        structure = self.detected_structure
        return structure.times is None and are_incidental(structure.group_codes, self.labels)

    @property
    def structure(self) -> RowStructure:
        """The paper's row counts include incidental duplicates."""
        is_ignored = self.is_paper and self.is_nearly_independent and not self.detected_structure.columns
        return RowStructure(len(self.labels)) if is_ignored else self.detected_structure

    def sample_rows(self, pinned: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return training indices, held-out indices and notes. The mask `pinned` is never held out."""
        labels, structure, rng = self.labels, self.structure, np.random.default_rng(self.seed)
        codes, indices = structure.group_codes, np.arange(len(labels))
        pinned = np.zeros(len(labels), bool) if pinned is None else pinned
        can_train, can_test, fraction = np.ones(len(labels), bool), np.ones(len(labels), bool), 1.0
        if self.test_overlap is not None:
            can_train, can_test = ~self.test_overlap, ~can_test
        elif self.is_nearly_independent:
            fraction = MAX_TRAIN_FRACTION
        else:
            train_side, test_side = structure.hold_out(labels, self.seed, 1 - MAX_TRAIN_FRACTION)
            can_train = np.isin(indices, train_side)
            if structure.times is not None:
                can_test = np.isin(indices, test_side)
            elif pinned.any():
                # The pinned groups replace the training side if they are enough, to leave groups to hold out.
                is_pinned_group = np.isin(codes, codes[pinned])
                can_train = is_pinned_group if is_pinned_group.mean() >= 0.5 else can_train | is_pinned_group

        order = rng.permutation(len(labels))
        balanced = self._interleave_classes(order[can_train[order]], pinned)
        train_count = min(self.max_train_count, int(len(balanced) * fraction))
        train = rng.permutation(balanced[:train_count])
        can_test &= ~np.isin(codes, codes[np.union1d(train, indices[pinned])])
        if not self.is_paper:
            heldout = indices[can_test]
        elif self.is_nearly_independent:
            heldout = np.sort(balanced[can_test[balanced]])
        else:
            heldout = np.sort(self._interleave_classes(order[can_test[order]], pinned))
        self._validate_parts(train, heldout, has_pinned=bool(pinned.any()))
        return train, heldout, self._list_notes(len(train), len(heldout), len(balanced), int(pinned.sum()))

    def _interleave_classes(self, order: np.ndarray, pinned: np.ndarray) -> np.ndarray:
        """Undersample to the smallest class, so that every prefix is balanced whichever class is positive."""
        queues = [order[self.labels[order] == label] for label in pd.unique(self.labels[order])]
        if len(queues) < len(self.class_names):
            return order[:0]
        class_size = min(map(len, queues))
        queues = [queue[np.argsort(~pinned[queue], kind="stable")][:class_size] for queue in queues]
        return np.column_stack(queues).ravel()

    def _validate_parts(self, train: np.ndarray, heldout: np.ndarray, *, has_pinned: bool) -> None:
        class_count = len(self.class_names)
        if self.max_train_count < (minimum := MIN_TRAIN_CLASS_ROWS * class_count):
            message = f"Set {format_option('train_rows')} to {minimum} or more for {class_count} classes."
            raise InputError(message, field="train_rows")
        if self.test_overlap is not None:
            if len(train) < minimum:
                raise InputError(
                    "Too few rows are left for training, because the test file repeats the table's rows or "
                    "subjects. Use a test file of other rows, or none.",
                    field="group_column" if self.structure.group_column else None,
                )
        elif len(train) < minimum or len(np.unique(self.labels[heldout])) < class_count:
            if has_pinned:
                raise InputError(
                    "Too few rows of each class are left to hold out, apart from the drawings' training "
                    "rows. Add rows, or supply a test file."
                )
            raise self.structure.build_error("both the training and the held-out rows")

    def _list_notes(
        self, train_count: int, heldout_count: int, balanced_count: int, pinned_count: int
    ) -> list[str]:
        notes, row_count = self.structure.notes, len(self.labels)
        if np.ptp(np.bincount(self.labels)):
            if self.is_paper:
                effect = f"balancing left out {pluralize(row_count - balanced_count, 'row')} at random"
            else:
                effect = "the training rows are balanced at random"
            notes.append(f"The table has {_format_class_sizes(self.labels, self.class_names)}; {effect}.")
        if pinned_count:
            notes.append(f"The drawings' training rows ({pinned_count:,} in this table) are not held out.")
        if self.test_overlap is None:
            if not self.is_paper and (count := row_count - train_count - heldout_count):
                notes.append(f"Not held out, as dependent on a training row: {pluralize(count, 'row')}.")
            return notes
        if count := int(self.test_overlap.sum()):
            notes.append(f"Left out of training, as a test row's copy or subject: {pluralize(count, 'row')}.")
        if train_count < balanced_count:
            option = format_option("train_rows")
            notes.append(
                f"Training takes {train_count:,} of {balanced_count:,} balanced rows; {option} changes that."
            )
        return notes


def find_test_overlap(
    table: Table, test: Table, feature_names: Sequence[str], structure: RowStructure, *, detect_time: bool
) -> np.ndarray:
    """Return a mask of the rows of `table` that share a subject with a test row, or that test rows copy."""
    mask = np.zeros(len(table.frame), bool)
    if (name := structure.group_column) in test.frame:
        mask |= np.isin(hash_rows(table.frame, [name]), hash_rows(test.frame.dropna(subset=name), [name]))
    if (
        detect_time
        and (name := structure.time_column) in test.frame
        and test.frame[name].dtype.kind in "iufM"
    ):
        times, test_times = as_numbers(table.frame[name]), as_numbers(test.frame[name])
        if ((test_times > np.nanmin(times)) & (test_times < np.nanmax(times))).mean() > 0.5:
            raise AmbiguityError(
                f"Rows that are close in {quote(name)} tend to have the same outcome, and the test "
                "file covers the same period as the table. Use a test file of later rows, or set "
                f"{format_option('time_column')} to “{NO_COLUMN}” if the rows are independent.",
                field="time_column",
                columns=[name],
            )
    if len(test.frame) and all(name in test.frame for name in feature_names):
        hashes, test_hashes = hash_rows(table.frame, feature_names), hash_rows(test.frame, feature_names)
        # The rate at which rows coincide by chance, as within the table. Known copies do not count.
        is_duplicate = pd.Series(hashes).duplicated(keep=False)
        if not structure.group_column:
            is_duplicate &= ~pd.Series(structure.group_codes).duplicated(keep=False)
        margin = MAX_INCIDENTAL_FRACTION + 3 * np.sqrt(
            is_duplicate.var(ddof=0) * (1 / len(test_hashes) + 2 / len(hashes)) + len(test_hashes) ** -2.0
        )
        if np.isin(test_hashes, hashes).mean() > is_duplicate.mean() + margin:
            mask |= np.isin(hashes, test_hashes)
    return mask
