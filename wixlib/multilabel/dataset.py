"""The features and labels of a table's labelled rows, followed by those of the test file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wixlib.errors import InputError
from wixlib.multilabel.labels import find_labels, parse_labels
from wixlib.tables import (
    Kind,
    ParseDefaults,
    RowStructure,
    Table,
    as_categories,
    as_numbers,
    detect_label_leaks,
    detect_structure,
)
from wixlib.tables.messages import format_list, format_option, pluralize, quote
from wixlib.tables.names import select_columns
from wixlib.tables.sampling import find_test_overlap
from wixlib.tables.schema import Schema
from wixlib.tables.splitter import MAX_COLUMN_NOTES

MIN_ROWS = 10
MAX_INCIDENTAL_COPY_FRACTION = 0.02  # with no more copies than this, rows are sampled, and not groups
# Among the many sparse columns of a bag of words, some word can match a rare label without being a copy.
MIN_VOCABULARY_COLUMNS = 200
MAX_VOCABULARY_DENSITY = 0.1
MIN_VOCABULARY_LEAK_ROWS = 50
MAX_IMPUTED_COLUMNS = 1000  # wider tables are not imputed; each learner handles missing values itself


@dataclass(frozen=True)
class Dataset:
    label_names: list[str]
    kinds: dict[str, Kind]
    schema: Schema
    parse_defaults: ParseDefaults
    features: pd.DataFrame
    labels: NDArray  # 0, 1 or NaN (unknown); every row has a known label
    table_row_count: int  # later rows are from the test file
    notes: list[str]
    table: Table  # the labelled rows, with the columns that are not features too
    structure: RowStructure
    leaks: dict[str, str]  # the reason for each column that is left out
    test_overlap: NDArray | None = None  # the table rows that are a test file row's copy or subject
    incidental_copies: NDArray | None = None  # a group number per table row, if `structure` omits the copies

    @classmethod
    def from_table(
        cls,
        table: Table,
        labels: Sequence[str],
        test: Table | None = None,
        ignore: Sequence[str] = (),
        *,
        complete_rows_only: bool = False,
    ) -> Self:
        names = find_labels(table, labels)
        excluded = {*names, *map(table.find_column, ignore)}
        kinds = {name: kind for name, kind in table.kinds.items() if kind.is_usable and name not in excluded}
        if not kinds:
            raise InputError("The table has no numeric, nominal or date column other than the labels.")
        schema, notes = {name: kind for name, kind in table.get_schema().items() if name in kinds}, []
        if unusable := [name for name in table.kinds if name not in kinds and name not in excluded]:
            notes.append(f"Excluded as identifiers, free text or empty: {format_list(unusable)}.")
        rows, y = _select_labelled_rows(table.frame, names, "table", notes, complete_rows_only)
        X = convert_features(rows, schema)
        if (row_count := len(y)) < MIN_ROWS:
            raise InputError(
                f"The table has {pluralize(row_count, 'row')} with a known label, and training requires "
                f"{MIN_ROWS}. To label its rows, train on a labelled file and predict on this one."
            )
        if test is not None and _has_labels(test, names):
            test_rows, y_test = _select_labelled_rows(
                test.frame, names, "test file", notes, complete_rows_only
            )
            if not len(y_test):
                raise InputError("The test file has no labelled row.")
            X_test = convert_features(test_rows, schema)
            X, y = pd.concat([X, X_test], ignore_index=True), np.vstack([y, y_test])
        elif test is not None:
            select_columns(test.frame, schema)
            notes.append("The test file's labels are unknown, so the scores are from held-out rows.")
        parse_defaults = table.parse_defaults.for_prediction(names, table.kinds)
        return cls(
            names,
            kinds,
            schema,
            parse_defaults,
            X,
            y,
            row_count,
            notes,
            replace(table, frame=rows),
            RowStructure(row_count),
            {},
        )

    def prevent_leakage(
        self, test: Table | None, group_column: str | None, time_column: str | None, include: Sequence[str]
    ) -> Self:
        """Detect dependent rows, and leave out the columns that identify them or give a label away."""
        table, names, labels = self.table, self.label_names, self.labels[: self.table_row_count]
        include = [table.find_column(name) for name in include]
        if invalid_names := [name for name in include if name not in self.kinds]:
            message = f"Cannot include {format_list(invalid_names)}: it is a label, ignored or unusable."
            raise InputError(message, field="include")
        structure = detect_structure(
            table,
            list(self.kinds),
            labels,
            group_column=group_column,
            time_column=time_column,
            target_names=names,
        )
        copy_fraction = 1 - (structure.group_codes.max() + 1) / len(labels)
        notes, copies = structure.notes, None
        if not structure.columns and copy_fraction <= MAX_INCIDENTAL_COPY_FRACTION:
            copies, structure = structure.groups, replace(structure, groups=None)
        kinds = {
            name: kind
            for name, kind in self.kinds.items()
            if name in include or name not in structure.columns
        }
        if _is_bag_of_words(self.features.iloc[: len(labels)]):
            is_rare = np.nansum(labels, axis=0) < MIN_VOCABULARY_LEAK_ROWS
            rare_names = list(compress(names, is_rare))
            notes += [
                f"Column {quote(match.column)} may be a copy of a rare label: {match.reason}. It is kept, "
                f"because a word can match by chance; to leave it out, add it to {format_option('ignore')}."
                for match in detect_label_leaks(
                    table.frame, kinds, labels[:, is_rare], rare_names, include=kinds
                )
            ][:MAX_COLUMN_NOTES]
            labels, names = labels[:, ~is_rare], list(compress(names, ~is_rare))
        leaks = detect_label_leaks(
            table.frame, kinds, labels, names, include=include, groups=structure.groups
        )
        reasons = {leak.column: leak.reason for leak in leaks if leak.left_out}
        notes += [leak.note for leak in leaks]
        if not (kinds := {name: kind for name, kind in kinds.items() if name not in reasons}):
            raise InputError(" ".join(["No feature column remains.", *notes]), field="include")
        overlap = None
        if test is not None and len(self.labels) > self.table_row_count:
            overlap = find_test_overlap(table, test, list(kinds), structure, detect_time=not time_column)
            if (~overlap).sum() < MIN_ROWS:
                raise InputError(
                    "The test file repeats nearly all rows or subjects of the table. Use other rows."
                )
            if row_count := int(overlap.sum()):
                notes.append(
                    f"Left out of training, as a test row's copy or subject: {pluralize(row_count, 'row')}."
                )
        return replace(
            self,
            kinds=kinds,
            schema={name: self.schema[name] for name in kinds},
            features=self.features[list(kinds)],
            notes=notes + self.notes,
            structure=structure,
            leaks=reasons,
            test_overlap=overlap,
            incidental_copies=copies,
        )

    def get_groups(self, rows: Any) -> NDArray | None:
        """Return the subject, copy group or period of `rows`, or None if the rows are independent."""
        return self.structure.take(np.arange(self.table_row_count)[rows]).clusters

    @property
    def numeric_columns(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.is_numeric]

    @property
    def is_imputable(self) -> bool:
        return 0 < len(self.numeric_columns) <= MAX_IMPUTED_COLUMNS


def convert_features(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Convert the columns in `schema` to floats and training categories. Unseen categories become NaN."""
    columns: dict[str, object] = {}
    for (name, kind), (_, column) in zip(schema.items(), select_columns(frame, schema).items(), strict=True):
        if isinstance(kind, Kind):
            columns[name] = as_numbers(column, kind)
        else:
            values = as_categories(column, kind).array
            columns[name] = values if values.categories.tolist() == kind else values.set_categories(kind)
    return pd.DataFrame(columns)


def _is_bag_of_words(features: pd.DataFrame) -> bool:
    """Whether many columns have one value in nearly every row."""
    if features.shape[1] < MIN_VOCABULARY_COLUMNS:
        return False
    mode_counts = [np.bincount(pd.factorize(column)[0] + 1).max() for _, column in features.items()]
    return bool(np.median(mode_counts) >= (1 - MAX_VOCABULARY_DENSITY) * len(features))


def _has_labels(test: Table, names: list[str]) -> bool:
    missing = [name for name in names if name not in test.kinds]
    if 0 < len(missing) < len(names):
        raise InputError(f"The test file must have all labels or none, but it lacks {format_list(missing)}.")
    return not missing and bool(test.frame[names].notna().any(axis=None))


def _select_labelled_rows(
    frame: pd.DataFrame, names: list[str], source: str, notes: list[str], complete_rows_only: bool
) -> tuple[pd.DataFrame, NDArray]:
    values = parse_labels(frame, names)
    is_missing = np.isnan(values)
    # If empty cells mean 0, reading them as unknown would leave no negative row.
    is_ambiguous = is_missing[~is_missing.all(axis=1)].any(axis=0) & ~(values == 0).any(axis=0)
    if is_ambiguous.any():
        raise InputError(
            f"In the {source}, the label {quote(names[is_ambiguous.argmax()])} has empty cells and no 0. "
            "An empty cell means unknown: write 0 where a row does not have the label."
        )
    is_labelled = ~(is_missing.any(axis=1) if complete_rows_only else is_missing.all(axis=1))
    if row_count := int((~is_labelled).sum()):
        notes.append(f"Excluded {pluralize(row_count, 'row')} of the {source} with unknown labels.")
    if row_count := int(is_missing[is_labelled].any(axis=1).sum()):
        notes.append(
            f"Used only the known labels of {pluralize(row_count, 'partly labelled row')} of the {source}."
        )
    return frame[is_labelled].reset_index(drop=True), values[is_labelled].astype(np.float32)
