"""The classes of a target column."""

from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from wixlib.errors import InputError
from wixlib.tables.cells import get_natural_sort_key, normalize_category
from wixlib.tables.columns import as_categories
from wixlib.tables.messages import format_list, format_option, quote

POSITIVE_WORDS = {"yes", "y", "true", "t", "positive", "pos", "+", "present", "ja", "oui", "si", "sí"}
NEGATIVE_WORDS = {"no", "false", "negative", "neg", "-", "none", "absent", "normal", "benign", "control"}
NEGATION_PREFIXES = ("not ", "not_", "not-", "non-", "non_", "no ", "no_", "no-", "<")
NO_LABEL = -1
MAX_CLASSES = 8
MAX_INTEGER_CODES = 20  # up to this many distinct integers are taken for classes, such as the ten digits


@dataclass(frozen=True)
class TargetClasses:
    values: list[str]  # the distinct target values, most frequent first
    positive: str | None  # None if each of more than two values is a class

    @classmethod
    def from_column(cls, target: pd.Series, positive: object = None) -> TargetClasses:
        counts = as_categories(target).value_counts()
        values, subject = list(counts.index[counts > 0]), f"The target {quote(target.name)}"
        if len(values) < 2:
            actual = f"only one value, {quote(values[0])}" if values else "no values"
            raise InputError(f"{subject} has {actual}. It needs two classes.", field="target")
        if positive is not None and positive != "":
            key = normalize_category(str(positive))
            if not (matches := [value for value in values if normalize_category(value) == key]):
                hint = f"Set {format_option('positive')} to one of {format_list(values)}."
                raise InputError(f"{subject} has no value {quote(positive)}. {hint}", field="positive")
            return cls(values, str(positive) if str(positive) in matches else matches[0])
        max_count = MAX_INTEGER_CODES if target.dtype.kind in "iu" else MAX_CLASSES
        if len(values) > max_count and target.dtype.kind in "iufM":
            raise InputError(
                f"{subject} looks continuous: it has {len(values):,} values, and at most {MAX_CLASSES} "
                f"classes are supported. Add a column that bins it into 2 to {MAX_CLASSES} classes, or set "
                f"{format_option('positive')} to one value, to compare it with the rest.",
                field="target" if len(values) > counts.sum() / 10 else "positive",
            )
        if len(values) > MAX_CLASSES:
            raise InputError(
                f"{subject} has {len(values):,} values, and at most {MAX_CLASSES} classes are supported. "
                f"Merge some, or set {format_option('positive')} to one, to compare it with the rest: "
                f"{format_list(values)}.",
                field="positive",
            )
        if len(values) > 2:
            return cls(values, None)
        return cls(values, max(values, key=lambda value: _rank_as_positive(value, counts[value])))

    @property
    def names(self) -> tuple[str, ...]:
        """The class names by label: negative and positive, or all values in natural order."""
        if self.positive is None:
            return tuple(sorted(self.values, key=get_natural_sort_key))
        others = [value for value in self.values if value != self.positive]
        return others[0] if len(others) == 1 else f"not {self.positive}", self.positive

    def encode_labels(self, target: pd.Series) -> tuple[np.ndarray, list[str]]:
        """Return each row's index into `names` or NO_LABEL, and the values that are not in `values`."""
        column = as_categories(target, self.values).cat.remove_unused_categories()
        values = column.cat.categories
        indices = (
            pd.Index(self.names).get_indexer(values) if self.positive is None else values == self.positive
        )
        labels = np.append(indices, NO_LABEL).astype(np.int8)
        return labels[column.cat.codes.to_numpy()], list(values.difference(self.values))


def _rank_as_positive(value: str, count: int) -> tuple[int, float, int, str]:
    """Prefer an affirmative word, then the larger number, then the minority class."""
    key = normalize_category(value)
    polarity = (key in POSITIVE_WORDS) - (key in NEGATIVE_WORDS or key.startswith(NEGATION_PREFIXES))
    return polarity, get_natural_sort_key(key)[0], -count, key
