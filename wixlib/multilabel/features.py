"""Conversion of arrays, sparse matrices and data frames to the matrix that all learners read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from wixlib.estimators import convert_input, encode_input

MAX_SPARSE_DENSITY = 0.05  # dense arithmetic is faster above this fraction of non-zero cells


class SortedColumns(NamedTuple):
    """Presorted input for tree building. The matrices have shape (n_features, n_samples)."""

    values: NDArray
    category_counts: NDArray
    order: NDArray  # row indices by ascending value, missing values last
    ranks: NDArray  # the inverse permutation of `order`


@dataclass(frozen=True)
class FeatureMatrix:
    values: Any  # float64, dense or CSR; categories are integer codes and missing values are NaN
    category_counts: NDArray  # per column; 0 for a numeric column
    source: Any = None  # X before encoding, for estimators that do their own encoding

    def __len__(self) -> int:
        return self.values.shape[0]

    def take(self, indices: Any) -> FeatureMatrix:
        return FeatureMatrix(self.values[indices], self.category_counts)

    def take_sorted(self, indices: NDArray) -> FeatureMatrix:
        """Like `take` for ascending, distinct `indices`. Selecting every row keeps the cached arrays."""
        return self if len(indices) == len(self) else self.take(indices)

    def append_columns(self, columns: NDArray) -> FeatureMatrix:
        if sparse.issparse(self.values):
            values = sparse.hstack([self.values, sparse.csr_array(columns)], format="csr")
        else:
            values = np.hstack([self.values, columns])
        return FeatureMatrix(values, np.pad(self.category_counts, (0, columns.shape[1])), values)

    @cached_property
    def dense(self) -> NDArray:
        return np.require(to_dense(self.values), requirements=["C", "W"])

    @cached_property
    def sorted_columns(self) -> SortedColumns:
        values = np.array(self.dense.T, order="C")
        order = np.argsort(values, axis=1, kind="stable").astype(np.int32)
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, np.arange(len(self), dtype=np.int32)[None], axis=1)
        return SortedColumns(values, self.category_counts, order, ranks)


class TableEstimator(BaseEstimator):
    """Validates and encodes X. Category and text columns are categorical; unseen categories become NaN."""

    categories_: list[list[str] | None]

    def fit(self, X: Any, y: Any) -> Self:
        self._encode(X, reset=True)
        return self

    def _encode(self, X: Any, *, reset: bool = False) -> FeatureMatrix:
        X = convert_input(X)
        values = encode_input(self, X, reset=reset)
        category_counts = np.array([len(categories or ()) for categories in self.categories_], np.int64)
        return FeatureMatrix(_choose_storage(values), category_counts, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def encode_features(train: Any, *others: Any) -> list[FeatureMatrix]:
    """Encode several inputs with the columns and categories of `train`."""
    encoder = TableEstimator()
    return [encoder._encode(train, reset=True), *map(encoder._encode, others)]


def to_dense(matrix: Any) -> NDArray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def _choose_storage(values: Any) -> Any:
    if not sparse.issparse(values):
        return values
    is_dense = values.nnz >= MAX_SPARSE_DENSITY * values.shape[0] * values.shape[1]
    return values.toarray() if is_dense or np.isnan(values.data).any() else sparse.csr_array(values)
