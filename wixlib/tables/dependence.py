"""Detection of subject identifiers and of serial dependence, from correlations between pairs of rows."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import combinations

import numpy as np
lazy import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from wixlib.errors import InputError
from wixlib.tables.columns import as_numbers
from wixlib.tables.copies import find_copies
from wixlib.tables.correlations import MAX_SAMPLE_ROWS, PairStatistics, encode_outcomes
from wixlib.tables.messages import format_list, format_option, quote
from wixlib.tables.schema import Kind
from wixlib.tables.structure import NO_COLUMN, NO_TIME, AmbiguityError, RowStructure
from wixlib.tables.table import Table

MIN_SIMILARITY = 0.25  # an intraclass correlation of about 0.45
NEAR_COPY_SIMILARITY = 0.75
MIN_NAMED_SUBJECTS = 8
MIN_UNNAMED_SUBJECTS = 20
MIN_DISTINCT_TIMES = 10
MAX_SERIES_COLUMNS = 30
AMBIGUOUS_SERIAL_CORRELATION = 0.25
SERIAL_CORRELATION = 0.4

_SUBJECT = (
    "(patient|pat|subject|subj|participant|person|individual|respondent|user|customer|cust|client|member|"
    "student|employee|animal|donor|speaker|author|player|household|family|account|device|session)"
)
_SUBJECT_ID_NAME = re.compile(
    f"(.* )?{_SUBJECT} ?(id|uid|uuid|identifier|no|nr|nbr|number|#|key|name)|id|mrn"
)
_SUBJECT_NAME = re.compile(f"{_SUBJECT}( ?(code|num))?|[ps]id|u?uid")
_ID_NAME = re.compile("(.* )?(id|uid|uuid|guid|identifier)|id .*")
_TIME_NAME = re.compile("(.* )?(date|datetime|timestamp)")
# These also name durations and measurements.
_POSSIBLE_TIME_NAME = re.compile("(.* )?(time|ts|epoch|hour|day|week|month|quarter|year|period|step)|t")
_BIRTH_NAME = re.compile(r"birth|\b(dob|born)\b")


class _Verdict(Enum):
    INDEPENDENT = auto()
    AMBIGUOUS = auto()
    DEPENDENT = auto()


def detect_structure(
    table: Table,
    feature_names: Sequence[str],
    outcomes: np.ndarray | None,
    *,
    group_column: str | None = None,
    time_column: str | None = None,
    target_names: Sequence[str] = (),
) -> RowStructure:
    """Find the copies, subjects and time order that a split of `table` must respect.

    Parameters
    ----------
    table : Table
        Every column is a candidate, including those that are not features.
    feature_names : sequence of str
    outcomes : ndarray or None
        What is to be predicted: class codes of shape (n,), or numbers of shape (n, L) with NaN if missing.
    group_column, time_column : str, optional
        A name or position, or "none". Detected by default.
    target_names : sequence of str, default=()
        The columns that hold `outcomes`, which are not candidates.

    Raises
    ------
    AmbiguityError
        If the evidence on a column is inconclusive.
    """
    frame, row_count = table.frame, len(table.frame)
    group_name = _resolve_column(table, group_column, "group_column", target_names)
    time_name = _resolve_column(table, time_column, "time_column", target_names)
    if not row_count:
        return RowStructure(0)
    matrix, outcome_codes = encode_outcomes(outcomes, row_count)
    # A copy may have its own date.
    undated_names = [name for name in feature_names if table.kinds[name] != Kind.DATE]
    groups = find_copies(frame, undated_names or feature_names, outcome_codes)
    # Copies would look like a subject or like serial dependence in every column.
    originals = np.arange(row_count) if groups is None else np.unique(groups, return_index=True)[1]
    candidates = {name: kind for name, kind in table.kinds.items() if name not in (*target_names, time_name)}
    rows = frame if groups is None else frame.iloc[originals]
    statistics = PairStatistics(rows, feature_names, matrix[originals], outcome_codes[originals])
    if group_name is None:
        group_name = _detect_subject(statistics, candidates)
    subjects = number_subjects(frame[group_name]) if group_name else np.arange(row_count)
    if group_name:
        groups = subjects if groups is None else _merge_groups(groups, subjects)
    if time_name is None:
        time_name = _detect_time(statistics, candidates, subjects[originals])
    times = _rank_times(frame[time_name]) if time_name else None
    return RowStructure(row_count, groups, times, group_name, time_name)


def number_subjects(column: pd.Series) -> np.ndarray:
    """Return a number per row. A row without a value is a subject of its own."""
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _resolve_column(table: Table, value: str | None, field: str, target_names: Sequence[str]) -> str | None:
    """Return the column's name, "" for NO_COLUMN, or None to detect it."""
    if value is None or value == "":
        return None
    if str(value).lower() == NO_COLUMN:
        return ""
    try:
        name = table.find_column(value)
    except InputError as error:
        raise InputError(str(error), field=field) from None
    validate_structure_column(name, table.kinds[name], field, target_names)
    return name


def validate_structure_column(name: str, kind: Kind, field: str, target_names: Sequence[str]) -> None:
    """Raise InputError unless the column can be the value of `field`: "group_column" or "time_column"."""
    if name in target_names or kind == Kind.EMPTY:
        problem = "is empty" if kind == Kind.EMPTY else "is a target"
    elif field == "time_column" and kind in (Kind.NOMINAL, Kind.TEXT):
        problem = f"is {kind}, not dates or numbers; {format_option('kind')} converts it"
    else:
        return
    raise InputError(
        f"Column {quote(name)} cannot be the {field.replace('_', ' ')}: it {problem}.", field=field
    )


def _split_words(name: str) -> str:
    """`Person.ID.1` becomes `person id 1`. The number marks one of many entities, not a subject."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _detect_subject(statistics: PairStatistics, kinds: dict[str, Kind]) -> str:
    verdicts = {
        name: _classify_subject(statistics, name)
        for name, kind in kinds.items()
        if kind in (Kind.INTEGER, Kind.NOMINAL, Kind.IDENTIFIER, Kind.TEXT)
    }
    subjects = [name for name, verdict in verdicts.items() if verdict == _Verdict.DEPENDENT]
    # Attributes of a subject can look like subjects, so an identifier's name takes precedence.
    subjects = [name for name in subjects if _has_identifier_name(name)] or subjects
    frame = statistics.frame
    if subjects:
        coarsest = min(subjects, key=lambda name: (frame[name].isna().sum(), frame[name].nunique()))
        if all(
            frame.groupby(name, observed=True)[coarsest].nunique().max() <= 1
            for name in subjects
            if name != coarsest
        ):
            return coarsest
    if names := subjects or [name for name, verdict in verdicts.items() if verdict == _Verdict.AMBIGUOUS]:
        raise AmbiguityError(
            f"{format_list(names)} may identify a subject that has several rows, and a random split would "
            f"then overstate accuracy. Set {format_option('group_column')} to the column whose rows must "
            f"stay together, or to “{NO_COLUMN}” if the rows are independent.",
            field="group_column",
            columns=names,
        )
    return ""


def _has_identifier_name(name: str) -> bool:
    return any(
        pattern.fullmatch(_split_words(name)) for pattern in (_SUBJECT_ID_NAME, _SUBJECT_NAME, _ID_NAME)
    )


def _classify_subject(statistics: PairStatistics, name: str) -> _Verdict:
    """The less the name suggests a subject, the more evidence the rows must give."""
    column, words, is_named = statistics.frame[name], _split_words(name), _has_identifier_name(name)
    pairs = statistics.pair_equal_values(column, None if is_named else MAX_SAMPLE_ROWS)
    correlation = statistics.correlate_outcomes(*pairs)
    if not len(pairs[0]) or (not is_named and correlation < 0.2):
        return _Verdict.INDEPENDENT
    sizes = np.unique_counts(pd.factorize(column.dropna())[0]).counts
    has_subject_name = _SUBJECT_ID_NAME.fullmatch(words) or _SUBJECT_NAME.fullmatch(words)
    if len(sizes) < MIN_NAMED_SUBJECTS:
        is_ambiguous = bool(has_subject_name) and len(sizes) > 3 and correlation >= 0.5
        return _Verdict.AMBIGUOUS if is_ambiguous else _Verdict.INDEPENDENT
    if _SUBJECT_ID_NAME.fullmatch(words):
        return _Verdict.DEPENDENT
    if not has_subject_name and correlation < 0.2:
        return _Verdict.INDEPENDENT
    if not is_named and sizes[sizes > 1].sum() < 0.8 * len(column):
        return _Verdict.INDEPENDENT
    similarity = statistics.measure_similarity(name)
    is_similar, are_near_copies = similarity >= MIN_SIMILARITY, similarity >= NEAR_COPY_SIMILARITY
    if has_subject_name:
        return _Verdict.DEPENDENT if correlation >= 0.2 or is_similar else _Verdict.INDEPENDENT
    if not is_named and column.dtype.kind in "iuf" and _is_measurement(statistics, name, similarity):
        return _Verdict.INDEPENDENT
    if len(sizes) < MIN_UNNAMED_SUBJECTS:
        return _Verdict.AMBIGUOUS if are_near_copies and correlation >= 0.8 else _Verdict.INDEPENDENT
    if (is_named and correlation >= 0.8) or (is_similar and correlation >= 0.95):
        return _Verdict.DEPENDENT
    if is_named:
        is_ambiguous = is_similar or correlation >= 0.5
    else:
        is_ambiguous = are_near_copies or correlation >= (0.5 if is_similar else 0.95)
    return _Verdict.AMBIGUOUS if is_ambiguous else _Verdict.INDEPENDENT


def _is_measurement(statistics: PairStatistics, name: str, similarity: float) -> bool:
    """Whether successive values are as alike as equal ones, as ages are and codes are not."""
    values = as_numbers(statistics.frame[name])
    means = pd.DataFrame(statistics.outcomes).groupby(values).mean().to_numpy()
    if (means[1:] * means[:-1]).sum() <= 0.5 * np.square(means).sum():
        return False
    # Subjects that are numbered class by class have the outcome of the next one, but not its features.
    return similarity < MIN_SIMILARITY or (
        statistics.measure_similarity(name, statistics.pair_successive_values(values)) > similarity / 2
    )


def _merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the finest grouping that separates no group of either argument."""
    offset = int(first.max()) + 1
    node_count = offset + int(second.max()) + 1
    graph = coo_array((np.ones(len(first)), (first, second + offset)), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1][first].astype(np.int64)


def _detect_time(statistics: PairStatistics, kinds: dict[str, Kind], subjects: np.ndarray) -> str:
    frame, correlations, reliable_names = statistics.frame, {}, set()
    series_names = [
        name for name, kind in kinds.items() if kind in (Kind.NOMINAL, Kind.IDENTIFIER, Kind.TEXT)
    ]
    series_names += [name for name, kind in kinds.items() if kind == Kind.INTEGER]
    for name, kind in kinds.items():
        words = _split_words(name)
        if kind != Kind.DATE and not (_TIME_NAME.fullmatch(words) or _POSSIBLE_TIME_NAME.fullmatch(words)):
            continue
        if frame[name].dtype.kind not in "iufM" or _BIRTH_NAME.search(words):
            continue
        values = as_numbers(frame[name])
        if np.isnan(values).mean() > 0.5 or pd.Series(values).nunique() < MIN_DISTINCT_TIMES:
            continue
        first, second = statistics.pair_successive_values(values)
        is_unrelated = subjects[first] != subjects[second]
        pairs = first[is_unrelated], second[is_unrelated]
        correlation = statistics.correlate_outcomes(*pairs)
        if kind != Kind.DATE and not _TIME_NAME.fullmatch(words):
            # Unlike a duration that predicts the outcome, a time orders the features too.
            if correlation >= SERIAL_CORRELATION and statistics.measure_similarity(name, pairs) >= 0.5:
                correlations[name] = correlation
            continue
        if correlation < SERIAL_CORRELATION:  # the rows may interleave several series
            within = statistics.correlate_within_series(values, series_names[:MAX_SERIES_COLUMNS], subjects)
            correlation = within if within >= SERIAL_CORRELATION else correlation
        correlations[name] = correlation
        # A split by time cannot use the rows without a time.
        if correlation >= SERIAL_CORRELATION and np.isnan(values).mean() <= 0.1:
            reliable_names.add(name)
    names = [name for name, value in correlations.items() if value >= AMBIGUOUS_SERIAL_CORRELATION]
    names.sort(key=lambda name: (name not in reliable_names, -correlations[name]))
    ranks = [_rank_times(frame[name]) for name in reliable_names]
    if ranks and all(np.corrcoef(a, b)[0, 1] >= 0.9 for a, b in combinations(ranks, 2)):
        return names[0]
    if names:
        raise AmbiguityError(
            f"Rows that are close in {format_list(names)} tend to have the same outcome, so a random split "
            f"may overstate accuracy on later rows. Set {format_option('time_column')} to the column that "
            f"orders the rows in time, or to “{NO_COLUMN}” if the rows are independent.",
            field="time_column",
            columns=names,
        )
    return ""


def _rank_times(column: pd.Series) -> np.ndarray:
    try:
        values = as_numbers(column)
    except InputError as error:
        raise InputError(str(error), field="time_column") from None
    return (pd.Series(values).rank(method="dense") - 1).fillna(NO_TIME).to_numpy(np.int64)
