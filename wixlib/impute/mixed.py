"""The default imputer for tables: a Gaussian model of the numbers and of indicators of the categories."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, islice
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from wixlib.errors import InputError
from wixlib.estimators import infer_kind
from wixlib.impute.base import FillSource, NumericImputer, find_numeric_columns
from wixlib.impute.gaussian import GaussianImputer
from wixlib.impute.posterior import Block, compute_logits, draw_categories, sample_chain
from wixlib.tables import Kind, as_categories

OTHER = -1  # the code of a rare or unseen category: it is observed, but predicts nothing
_MIN_FREQUENCY = 0.002
_MAX_INDICATORS = 256  # beyond one per column
_MIN_CORRECTION_ROWS, _MAX_CORRECTION_ROWS = 200, 2000
_MAX_CORRECTED_COLUMNS = 20
_INPUT_COUNT = 4  # a column's own estimate and three other numeric columns
_TERMS = np.array(list(combinations_with_replacement(range(_INPUT_COUNT + 1), 3)))  # a cubic polynomial


class MixedImputer(NumericImputer):
    """Impute the numeric and categorical columns of a data frame from each other.

    A category is imputed as the most probable one. Without categorical columns, the result is that of
    `GaussianImputer`. Dates pass through, as does text in which no value repeats.

    Attributes
    ----------
    numeric_, categorical_ : ndarray
        The indices of the imputed columns.
    categories_ : list of list of str
        The modelled categories of each categorical column, most frequent first.
    gaussian_ : GaussianImputer
        The model of the numbers, and of an indicator for each category but the first.

    Examples
    --------
    >>> pets = pd.DataFrame({"weight": [4, 5, 30, 32, 31], "animal": ["cat", "cat", "dog", "dog", None]})
    >>> MixedImputer().fit_transform(pets)["animal"].tolist()
    ['cat', 'cat', 'dog', 'dog', 'dog']
    """

    gaussian_: GaussianImputer

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._validate_input(X, reset=True)
        self.numeric_ = find_numeric_columns(X)
        self._fit_categories(X)
        return self.fit_numbers(self.extract_values(X))

    def fit_numbers(self, values: np.ndarray) -> Self:
        self.gaussian_ = GaussianImputer().fit_numbers(self._encode(values))
        self.corrections_: list[dict[str, Any]] = []
        if self.categories_ and len(self.numeric_) <= _MAX_CORRECTED_COLUMNS:
            self.corrections_ = [
                *filter(None, (self._fit_correction(values, j) for j in range(len(self.numeric_))))
            ]
        return self

    def extract_values(self, X: Any) -> np.ndarray:
        """Return the numeric columns, followed by each categorical column's index into `categories_`."""
        codes = []
        for index, categories in zip(self.categorical_, self.categories_, strict=True):
            column = pd.DataFrame(X).iloc[:, index]
            texts = as_categories(column, categories).array
            indices = np.append(pd.Index(categories).get_indexer(texts.categories), OTHER)
            codes.append(np.where(column.isna(), np.nan, indices[texts.codes]))
        numbers = super().extract_values(X)
        return np.column_stack([numbers, *codes]) if codes else numbers

    def fill_numbers(self, values: np.ndarray, *, clip: bool = True) -> tuple[np.ndarray, np.ndarray]:
        if not self.categories_:
            return self.gaussian_.fill_numbers(values, clip=clip)
        filled, sources = values.copy(), np.full(values.shape, -1, np.int8)
        incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
        for start in range(0, len(incomplete), self._batch_size):
            rows = incomplete[start : start + self._batch_size]
            estimates, batch_sources = self._predict(values[rows])
            missing = np.isnan(values[rows])
            filled[rows] = np.where(missing, estimates, values[rows])
            sources[rows] = np.where(missing, batch_sources, -1)
        return filled, sources

    def draw_imputations(self, X: Any, count: int = 20, random_state: Any = None) -> list[Any]:
        """Fit on X, and return `count` copies of it whose missing cells are drawn from the posterior.

        Parameters
        ----------
        X : DataFrame or array-like
            Include every variable of the later analysis, and its outcome too.
        count : int, default=20
        random_state : int or numpy.random.Generator, optional
        """
        if count < 1:
            raise InputError(f"count must be at least 1, not {count}.", field="count")
        X = self._validate_input(X, reset=True)
        values = self.fit(X).extract_values(X)
        draws = islice(self.draw_numbers(values, np.random.default_rng(random_state)), count)
        return [self._write_fills(X, values, drawn) for drawn in draws]

    def draw_numbers(self, values: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield completed copies of the training matrix `values`, without end."""
        model, missing, numeric_count = self.gaussian_, np.isnan(values), len(self.numeric_)
        defaults, _ = self.fill_numbers(values)  # for constant columns
        while not len(model.modelled_):
            yield defaults.copy()
        blocks = {
            index: self._create_block(index, columns) for index, columns in self._get_blocks() if len(columns)
        }
        numeric = model.modelled_[model.modelled_ < numeric_count]
        standardized = model.standardize(model.scale_values(self._encode(values)))
        for normal, completed in sample_chain(model.normal_, *standardized, rng):
            drawn = defaults.copy()
            for index, block in blocks.items():
                rows = np.flatnonzero(missing[:, index])
                drawn[rows, index] = codes = draw_categories(normal, completed[rows], block, rng)
                completed[np.ix_(rows, block.columns)] = block.levels[codes]
            numbers = (
                model.unstandardize(completed)[:, : len(numeric)] * model.scale_[numeric]
                + model.centre_[numeric]
            )
            drawn[:, numeric] = numbers.clip(model.low_[numeric], model.high_[numeric])
            yield np.where(missing, drawn, values)

    def _fit_categories(self, X: Any) -> None:
        """Model the most frequent categories: the Gaussian fit is cubic in the number of indicators."""
        columns = {}
        for index in range(X.shape[1]) if isinstance(X, pd.DataFrame) else ():
            if X.dtypes.iloc[index].kind == "b" or infer_kind(X.iloc[:, index]) == Kind.NOMINAL:
                texts = as_categories(X.iloc[:, index])
                counts = texts.value_counts(sort=False).sort_values(ascending=False, kind="stable")
                if len(counts) and counts.iloc[0] > 1:
                    columns[index] = texts, counts
        extra_counts = np.sort(np.concatenate([[0], *(counts.iloc[2:] for _, counts in columns.values())]))
        min_count = extra_counts[-_MAX_INDICATORS - 1] + 1 if len(extra_counts) > _MAX_INDICATORS else 0
        self.categorical_, self.categories_, self.fill_values_ = np.array(list(columns), int), [], []
        self.counts_: list[list[int]] = []
        for index, (texts, counts) in columns.items():
            is_frequent = counts >= max(2, min_count, _MIN_FREQUENCY * counts.sum())
            categories = counts.index[: max(is_frequent.sum(), np.count_nonzero(counts.iloc[:2]))].tolist()
            codes, first_rows = np.unique(texts.array.codes, return_index=True)
            rows = first_rows[np.searchsorted(codes, texts.array.categories.get_indexer(categories))]
            self.categories_.append(categories)
            self.counts_.append(counts.iloc[: len(categories)].tolist())
            self.fill_values_.append(X.iloc[rows, index].tolist())  # of the column's own type

    def _get_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each categorical column's index in the values, and its indicators' in the encoded values."""
        start = len(self.numeric_)
        for index, categories in enumerate(self.categories_, start):
            yield index, np.arange(start, start := start + len(categories) - 1)

    def _create_block(self, index: int, columns: np.ndarray) -> Block:
        model = self.gaussian_
        encoded = np.zeros((len(columns) + 1, len(model.scale_)))
        encoded[1:, columns] = np.eye(len(columns))
        modelled = np.searchsorted(model.modelled_, columns)
        levels = model.standardize(model.scale_values(encoded))[0][:, modelled]
        return Block(modelled, levels, np.array(self.counts_[index - len(self.numeric_)]))

    def _encode(self, values: np.ndarray) -> np.ndarray:
        parts = [values[:, : len(self.numeric_)]]
        for index, columns in self._get_blocks():
            indicators = np.vstack([np.eye(len(columns) + 1)[:, 1:], np.full(len(columns), np.nan)])
            parts.append(indicators[np.nan_to_num(values[:, index], nan=OTHER).astype(int)])
        return np.hstack(parts) if self.categories_ else values

    def _predict(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model, numeric_count = self.gaussian_, len(self.numeric_)
        encoded, encoded_sources = model.fill_numbers(self._encode(values), clip=False)
        encoded[:, :numeric_count] = encoded[:, :numeric_count].clip(
            model.low_[:numeric_count], model.high_[:numeric_count]
        )
        estimates, sources = np.zeros(values.shape), np.full(values.shape, FillSource.MEAN, np.int8)
        estimates[:, :numeric_count] = encoded[:, :numeric_count]
        sources[:, :numeric_count] = encoded_sources[:, :numeric_count]
        for index, columns in self._get_blocks():
            if len(columns):
                rows = np.isnan(values[:, index])
                estimates[rows, index] = self._select_categories(
                    index, columns, values[rows], encoded[np.ix_(rows, columns)]
                )
                sources[:, index] = encoded_sources[:, columns[0]]
        for correction in self.corrections_:
            column = correction["inputs"][0]
            rows = np.flatnonzero(sources[:, column] == FillSource.FIRST_CHOICE)
            shifts = _expand_terms(encoded[rows], correction) @ correction["weights"]
            estimates[rows, column] = (estimates[rows, column] + shifts).clip(
                model.low_[column], model.high_[column]
            )
        return estimates, sources

    def _select_categories(
        self, index: int, columns: np.ndarray, values: np.ndarray, indicators: np.ndarray
    ) -> np.ndarray:
        """Return the most probable codes. A row that lacks the best predictor gives weaker evidence."""
        normal, block = self.gaussian_.normal_, self._create_block(index, columns)
        absent, present = block.levels[0], block.levels[1:].diagonal()
        expected = absent + indicators * (present - absent)
        widths = [1] * len(self.numeric_) + [len(categories) - 1 for categories in self.categories_]
        owners = np.repeat(np.arange(len(widths)), widths)[self.gaussian_.modelled_]
        strengths = (normal.precision[block.columns] ** 2).sum(axis=0) / normal.precision.diagonal()
        best = owners[np.where(owners == index, -1, strengths).argmax()]
        logits = compute_logits(normal, block, expected)
        rows, unknown = np.isnan(values[:, best]), np.flatnonzero((owners == best) & (owners != index))
        logits[rows] = compute_logits(normal, block, expected[rows], unknown)
        return logits.argmax(axis=1)

    def _fit_correction(self, values: np.ndarray, column: int) -> dict[str, Any] | None:
        """Fit a polynomial to a column's errors, which captures a product such as price × months."""
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        if len(rows) < _MIN_CORRECTION_ROWS or column not in self.gaussian_.modelled_:
            return None
        sample = values[np.random.default_rng(0).permutation(rows)[:_MAX_CORRECTION_ROWS]]
        truth = sample[:, column].copy()
        sample[:, column] = np.nan
        completed = self.gaussian_.fill_numbers(self._encode(sample))[0][:, : len(self.numeric_)]
        scale = self.gaussian_.scale_[: len(self.numeric_)]
        mean, spread = completed.mean(axis=0), (completed / scale).std(axis=0) * scale
        spread = np.maximum(spread, 1e-9 * scale)
        strengths = np.abs((truth - truth.mean()) / scale[column] @ ((completed - mean) / spread))
        others = [int(index) for index in np.argsort(-strengths, kind="stable") if index != column]
        inputs = [column, *others, *[column] * _INPUT_COUNT][:_INPUT_COUNT]
        correction = {"inputs": inputs, "mean": mean[inputs].tolist(), "spread": spread[inputs].tolist()}
        errors = (truth - completed[:, column]) / scale[column]
        ridge = RidgeCV(np.logspace(0, 5, 6), fit_intercept=False).fit(
            _expand_terms(completed, correction), errors
        )
        if -ridge.best_score_ > 0.97 * np.mean(errors**2):  # the leave-one-out error must fall clearly
            return None
        return correction | {"weights": (ridge.coef_ * scale[column]).tolist()}

    def _write_fills(self, X: Any, values: np.ndarray, filled: np.ndarray) -> Any:
        numeric_count = len(self.numeric_)
        X = pd.DataFrame(X) if self.categories_ else X
        X = super()._write_fills(X, values[:, :numeric_count], filled[:, :numeric_count])
        for offset, (index, choices) in enumerate(
            zip(self.categorical_, self.fill_values_, strict=True), numeric_count
        ):
            if (missing := np.isnan(values[:, offset])).any():
                fills = np.array(choices, object)[filled[missing, offset].astype(int)]
                X.isetitem(index, set_categories(X.iloc[:, index], missing, fills))
        return X


def set_categories(column: pd.Series, mask: np.ndarray, fills: np.ndarray) -> pd.Series:
    """Return a copy of `column` with `fills` in the rows of `mask`, in its own dtype if possible."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(
            [fill for fill in pd.unique(fills) if fill not in column.cat.categories]
        )
    elif column.dtype.kind not in "Ob":
        column = column.astype(object)
    array = column.array.copy()
    array[mask] = fills.tolist()
    return pd.Series(array, column.index, name=column.name, dtype=column.dtype)


def _expand_terms(completed: np.ndarray, correction: dict[str, Any]) -> np.ndarray:
    inputs = ((completed[:, correction["inputs"]] - correction["mean"]) / correction["spread"]).clip(-3, 3)
    factors = np.column_stack([inputs, np.ones(len(inputs))])
    return factors[:, _TERMS[:, 0]] * factors[:, _TERMS[:, 1]] * factors[:, _TERMS[:, 2]]
