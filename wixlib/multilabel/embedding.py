"""Maps from features to numeric points, for the learners that use distances or need numeric input."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from wixlib.errors import InputError
from wixlib.multilabel.distances import Distance
from wixlib.multilabel.features import MAX_SPARSE_DENSITY, FeatureMatrix

Scaling = Literal["none", "range", "standard"]

MAX_MAGNITUDE = 1e100  # values are clipped to this, so that their squares are finite
MAX_COMPONENTS = 30


@dataclass(frozen=True)
class Embedding:
    """Scaling, mean imputation and one-hot encoding. Two different categories are at distance 1."""

    fill_values: NDArray  # per column: the mean, or the category code for a missing value
    offsets: NDArray
    scales: NDArray
    indicator_counts: NDArray  # per column; 0 unless it is one-hot encoded
    is_sparse: bool

    @classmethod
    def fit(cls, features: FeatureMatrix, scaling: Scaling = "range", *, keep_nan: bool = False) -> Self:
        values, category_counts, row_count = features.values, features.category_counts, len(features)
        is_categorical, is_sparse = category_counts > 0, sparse.issparse(values)
        if (abs(values) > MAX_MAGNITUDE).sum():
            raise InputError("X contains magnitudes above 1e100. If they encode missing values, use NaN.")
        if is_sparse:
            low, high = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
            mean, has_missing = values.mean(axis=0), np.zeros(len(is_categorical), bool)
            deviation = np.sqrt(np.maximum(values.power(2).mean(axis=0) - mean**2, 0))
        else:
            missing_mask = np.isnan(values)
            has_missing = missing_mask.any(axis=0)
            mean = np.nansum(values, axis=0) / np.maximum(row_count - missing_mask.sum(axis=0), 1)
            # Clip, so that the mean of a constant column equals its value despite rounding.
            mean = np.fmin(np.fmax(mean, np.fmin.reduce(values)), np.fmax.reduce(values))
            values = np.where(missing_mask, mean, values)
            low, high, deviation = values.min(axis=0), values.max(axis=0), values.std(axis=0)
        code_counts, is_unscaled = category_counts + has_missing, is_categorical | (scaling == "none")
        indicator_counts = np.where(is_categorical & (code_counts > 2), code_counts, 0)
        # An infinite scale maps a column that was constant in training to 0.
        scales = np.where(high > low, deviation if scaling == "standard" else high - low, np.inf)
        # Offsets do not change distances, so sparse input keeps its zeros.
        offsets = np.where(is_unscaled | is_sparse, 0.0, low)
        missing_codes = np.where(has_missing | (indicator_counts > 0), category_counts, 0.5)
        fill_values = np.where(is_categorical, missing_codes, np.nan if keep_nan else mean)
        if scaling != "none" and not is_sparse:
            nonzeros = np.count_nonzero(values != offsets) + row_count * np.count_nonzero(indicator_counts)
            is_sparse = nonzeros < MAX_SPARSE_DENSITY * row_count * np.maximum(indicator_counts, 1).sum()
        scales = np.where(is_unscaled, 1.0, scales)
        return cls(fill_values, offsets, scales, indicator_counts, bool(is_sparse))

    def transform(self, features: FeatureMatrix) -> Any:
        if sparse.issparse(features.values) and self.is_sparse and not self.offsets.any():
            return sparse.csr_array(features.values @ sparse.diags_array(1 / self.scales))
        values = np.where(np.isnan(features.dense), self.fill_values, features.dense)
        values = (values - self.offsets) / self.scales
        values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=values)
        is_one_hot = self.indicator_counts > 0
        if not is_one_hot.any():
            return sparse.csr_array(values) if self.is_sparse else values
        counts, codes = self.indicator_counts[is_one_hot], values[:, is_one_hot].astype(np.int64)
        rows, columns = np.nonzero(codes < counts)
        indices = rows, codes[rows, columns] + (np.cumsum(counts) - counts)[columns]
        indicators = sparse.csr_array((np.full(len(rows), 0.5**0.5), indices), (len(features), counts.sum()))
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(values[:, ~is_one_hot]), indicators], format="csr")
        return np.hstack([values[:, ~is_one_hot], indicators.toarray()])


@dataclass(frozen=True)
class RankEmbedding:
    """The uint8 rank of each value. Sparse rows, such as word counts, are L2-normalized instead."""

    embedding: Embedding
    quantiles: NDArray | None

    @classmethod
    def fit(cls, embedding: Embedding, features: FeatureMatrix) -> Self:
        if embedding.is_sparse:
            return cls(embedding, None)
        indices = np.linspace(0, len(features) - 1, 127).astype(int)
        return cls(embedding, np.sort(embedding.transform(features), axis=0)[indices].T)

    @property
    def distance(self) -> Distance:
        return "squared" if self.quantiles is None else "manhattan"

    def transform(self, features: FeatureMatrix) -> Any:
        points = self.embedding.transform(features)
        if self.quantiles is None:
            return normalize(points)
        ranks = np.empty(points.shape, np.uint8)
        for column, knots in enumerate(self.quantiles):
            ranks[:, column] = sum(knots.searchsorted(points[:, column], side) for side in ("left", "right"))
        return ranks


@dataclass(frozen=True)
class PCAEmbedding:
    """The leading principal components, which give trees oblique splits across correlated columns."""

    embedding: Embedding
    components: NDArray

    @classmethod
    def fit(cls, embedding: Embedding, features: FeatureMatrix) -> Self:
        points = embedding.transform(features)
        centred, count = points - points.mean(axis=0), min(MAX_COMPONENTS, *points.shape)
        _, singular_values, components = randomized_svd(centred, count, n_iter=7, random_state=0)
        # Zero the components without variance, on which trees would split on rounding errors.
        return cls(embedding, components.T * (singular_values > 1e-8 * singular_values[0]))

    def transform(self, features: FeatureMatrix) -> NDArray:
        return self.embedding.transform(features) @ self.components


AnyEmbedding = Embedding | RankEmbedding | PCAEmbedding
