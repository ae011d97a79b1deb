"""Builds a Split from a table: resolves the target, detects dependence and leaks, and samples the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
lazy import pandas as pd

from wixlib.errors import InputError
from wixlib.tables.dependence import detect_structure, number_subjects
from wixlib.tables.fingerprints import RowFingerprints
from wixlib.tables.leakage import detect_leaks, find_leaks
from wixlib.tables.messages import format_list, format_option, pluralize, quote
from wixlib.tables.names import match_names
from wixlib.tables.sampling import MIN_CLASS_ROWS, RowSampler, find_test_overlap, validate_class_sizes
from wixlib.tables.schema import Kind, build_option_error
from wixlib.tables.split import LabeledRows, Split, drop_if_independent, extract_features
from wixlib.tables.structure import RowStructure
from wixlib.tables.table import Table
from wixlib.tables.target import NO_LABEL, TargetClasses

MAX_COLUMN_NOTES = 10


def split_table(
    table: Table,
    target: str,
    *,
    positive: str | None = None,
    ignore: Iterable[str] = (),
    include: Iterable[str] = (),
    keep_leaks: bool = False,
    group_column: str | None = None,
    time_column: str | None = None,
    test: Table | None = None,
    train_rows: int = 2000,
    protocol: str = "guided",
    fingerprints: RowFingerprints | None = None,
    seed: int = 0,
) -> Split:
    """Select balanced training rows, and hold out the rows that do not depend on them.

    Parameters
    ----------
    table : Table
    target : str
        Name or position of the target column, which has two to eight classes unless `positive` is given.
    positive : str, optional
        The positive class. All other values form the negative class.
    ignore : iterable of str, default=()
        Columns to exclude from the features.
    include : iterable of str, default=()
        Columns to keep as features although they leak the target, or are the group or time column.
    keep_leaks : bool, default=False
        Keep every column that leaks the target.
    group_column : str, optional
        Rows that share its value stay on one side. Detected by default; "none" disables that.
    time_column : str, optional
        The held-out rows are the latest in it. Detected by default; "none" disables that.
    test : Table, optional
        Replaces the held-out rows. It is not balanced or shuffled, so its labels influence nothing.
    train_rows : int, default=2000
        Maximum number of training rows. Without `test`, about 75% of the smallest class at most is used.
    protocol : str, default="guided"
        Under "paper", the held-out rows are balanced too.
    fingerprints : RowFingerprints, optional
        The training rows of an earlier split. They are selected for training first, and never held out.
    seed : int, default=0

    Raises
    ------
    AmbiguityError
        If the data is inconclusive. Its `field` is "group_column", "time_column" or "include".

    Examples
    --------
    >>> table = Table.from_frame(pd.DataFrame({"x": range(40), "y": ["no", "yes"] * 20}))
    >>> split = split_table(table, "y")
    >>> len(split.train), len(split.heldout), split.classes
    (30, 10, ('no', 'yes'))
    """
    for name, value, minimum in (("train_rows", train_rows, MIN_CLASS_ROWS), ("seed", seed, 0)):
        if value < minimum:
            raise build_option_error(name, f"{minimum} or more", value)
    target = table.find_column(target)
    excluded = {target, *resolve_columns(table, ignore, "ignore")}
    included = resolve_columns(table, include, "include")
    validate_included_columns(included, table.kinds, excluded)
    classes = TargetClasses.from_column(table.frame[target], positive)
    labels, _ = classes.encode_labels(table.frame[target])
    notes = [f"The positive class is {quote(classes.positive)}."] if classes.positive is not None else []
    if not (is_labeled := labels != NO_LABEL).all():
        notes.append(f"Left out {pluralize(int((~is_labeled).sum()), 'row')} with no target.")
        table, labels = replace(table, frame=table.frame[is_labeled]), labels[is_labeled]
    validate_class_sizes(labels, classes.names)

    candidates = {name: kind for name, kind in table.kinds.items() if kind.is_usable and name not in excluded}
    structure = detect_structure(
        table,
        list(candidates),
        labels,
        group_column=group_column,
        time_column=time_column,
        target_names=[target],
    )
    excluded.update(name for name in structure.columns if name not in included)
    candidates = {name: kind for name, kind in candidates.items() if name not in excluded}
    included += list(candidates) if keep_leaks else []
    leaks = detect_leaks(
        table.frame, candidates, labels, classes.names, include=included, groups=structure.groups
    )
    excluded.update(leak.column for leak in leaks if leak.left_out)
    if candidates and excluded.issuperset(candidates):
        raise InputError(f"No column is left as a feature. {leaks[0].note}", field="include")

    sampler = RowSampler(labels, classes.names, structure, train_rows, seed, is_paper=protocol == "paper")
    overlap = np.zeros(len(labels), bool)
    if test is not None:
        test = replace(test, frame=test.frame.set_axis(match_names(test.kinds, table.kinds), axis=1))
        features = [name for name in candidates if name not in excluded]
        overlap = find_test_overlap(table, test, features, sampler.structure, detect_time=not time_column)
        sampler = replace(sampler, test_overlap=overlap)
    train_indices, heldout_indices, sampling_notes = sampler.sample_rows()
    pinned = np.zeros(len(labels), bool)
    if fingerprints:
        pinned = fingerprints.match_rows(table.frame, train_indices)
        train_indices, heldout_indices, sampling_notes = sampler.sample_rows(pinned)
    notes += sampling_notes

    kinds = _select_features(table, table.frame.iloc[train_indices], excluded, notes)
    rows = LabeledRows(table.frame[list(kinds)], labels, sampler.structure)
    is_unused = np.ones(len(labels), bool)
    is_unused[train_indices] = is_unused[heldout_indices] = False
    unused_indices = np.concatenate([np.flatnonzero(is_unused & ~overlap), np.flatnonzero(overlap)])
    train, heldout, unused = map(rows.take, (train_indices, heldout_indices, unused_indices))
    if test is not None:
        heldout = _align_test_table(test.frame, table, kinds, target, classes, structure, notes)
    priors = np.bincount(labels) / len(labels)
    drawn_rows = table.frame.iloc[np.union1d(train_indices, np.flatnonzero(pinned))]
    split = Split(
        extract_features(train.frame, kinds),
        train.labels,
        extract_features(heldout.frame, kinds),
        heldout.labels,
        kinds,
        target,
        classes.names,
        float(priors[-1]),
        notes,
        table.parse_defaults.for_prediction([target], table.kinds),
        multiclass_priors=tuple(priors.tolist()) if len(priors) > 2 else (),
        train_structure=drop_if_independent(train.structure),
        heldout_structure=drop_if_independent(heldout.structure),
        unused=replace(unused, frame=extract_features(unused.frame, kinds)) if is_unused.any() else None,
        leaks=leaks,
        fingerprints=RowFingerprints.from_rows(drawn_rows, [*kinds, target]),
        has_test_table=test is not None,
        test_overlap_count=int(overlap.sum()),
        unparsed_columns=[name for name in kinds if name in table.unparsed_rows],
    )
    strong_notes = [
        f"Column {quote(name)} may give the target away: {reason}. If it is recorded after the outcome, "
        f"exclude it with {format_option('ignore')}."
        for name, reason in find_leaks(split).items()
        if name not in {leak.column for leak in leaks}
    ]
    notes += [*(leak.note for leak in leaks[:MAX_COLUMN_NOTES]), *strong_notes[:MAX_COLUMN_NOTES]]
    if others := [leak.column for leak in leaks[MAX_COLUMN_NOTES:] if leak.left_out]:
        notes.append(f"Also left out as giving the target away: {format_list(others)}.")
    return split


def resolve_columns(table: Table, names: Iterable[str], field: str) -> list[str]:
    """Return the columns that the option `field` refers to, by name or position."""
    try:
        return [table.find_column(name) for name in ([names] if isinstance(names, str) else names)]
    except InputError as error:
        raise InputError(str(error), field=field) from None


def validate_included_columns(included: Sequence[str], kinds: dict[str, Kind], excluded: set[str]) -> None:
    for name in included:
        if name in excluded or not kinds[name].is_usable:
            reason = "it is a target or is ignored" if name in excluded else f"its kind is {kinds[name]}"
            raise InputError(f"Column {quote(name)} cannot be included: {reason}.", field="include")


def _select_features(
    table: Table, train: pd.DataFrame, excluded: set[str], notes: list[str]
) -> dict[str, Kind]:
    has_values, reasons = train.notna().any(), {Kind.IDENTIFIER: "identifiers", Kind.TEXT: "free text"}
    kinds: dict[str, Kind] = {}
    unusable: dict[str, list[str]] = {}
    for name, kind in table.kinds.items():
        if name not in excluded and kind.is_usable and has_values[name]:
            kinds[name] = kind
        elif name not in excluded:
            unusable.setdefault(reasons.get(kind, "empty in the training rows"), []).append(name)
    messages = [f"Left out as {reason}: {format_list(names)}." for reason, names in unusable.items()]
    if not kinds:
        hint = f"Convert one with {format_option('kind')}."
        raise InputError(" ".join(["No column is left as a feature.", *messages, hint]), field="kinds")
    notes += messages
    return kinds


def _align_test_table(
    frame: pd.DataFrame,
    table: Table,
    kinds: dict[str, Kind],
    target: str,
    classes: TargetClasses,
    structure: RowStructure,
    notes: list[str],
) -> LabeledRows:
    extra = [name for name in frame if name not in table.kinds]
    if absent := [name for name in (*kinds, target) if name not in frame]:
        hint = f" It has {format_list(extra)}, which the training file lacks." if extra else ""
        raise InputError(
            f"The test file lacks these columns of the training file: {format_list(absent)}.{hint}"
        )
    if extra:
        notes.append(f"Left out as only in the test file: {format_list(extra)}.")
    labels, unknown = classes.encode_labels(frame[target])
    if unknown:
        raise InputError(
            f"The test file's target has {format_list(unknown)}, but the training file's has "
            f"{format_list(classes.values)}. Use the same class names in both."
        )
    if not (is_labeled := labels != NO_LABEL).any():
        raise InputError(
            f"The test file has no values in the target {quote(target)}, so it cannot be scored."
        )
    if not is_labeled.all():
        notes.append(f"Left out {pluralize(int((~is_labeled).sum()), 'test row')} with no target.")
    frame, labels = frame[is_labeled], labels[is_labeled]
    if (rates := np.bincount(labels) / len(labels)).max() > 1 / len(classes.names) + 0.05:
        notes.append(
            "The test file is used whole and is not balanced: always predicting "
            f"{quote(classes.names[rates.argmax()])} would score {rates.max():.1%}."
        )
    groups = number_subjects(frame[structure.group_column]) if structure.group_column in frame else None
    try:
        features = Table.from_frame(frame[list(kinds)], table.get_schema()).frame
    except InputError as error:
        raise error.with_prefix("In the test file") from None
    return LabeledRows(features, labels, RowStructure(len(labels), groups))
