"""XGBoost tuned by cross-validation, as a scikit-learn classifier."""

import json
import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from wixlib.boosting.calibration import compute_probabilities, predict_labels
from wixlib.boosting.choices import ParamGrid
from wixlib.boosting.cross_validation import CrossValidation, CVResults, Examples
from wixlib.boosting.grid import BIN_BUDGET, COLUMN_SAMPLING, create_tree_learner
from wixlib.boosting.inputs import CHUNK_CELLS, ColumnEncoder
from wixlib.boosting.screening import select_columns
from wixlib.errors import InputError
from wixlib.estimators import convert_input, infer_kind, resolve_n_jobs
from wixlib.tables import Kind

MIN_THREADED_CELLS = 200_000  # below this, threads slow a single fit down
MIN_SAMPLED_COLUMNS = 30  # with fewer, sampling the columns saves little and needs more rounds
MIN_SCREENED_COLUMNS = 60
# These parameters refer to the columns by index or by fraction, so they turn screening off.
COLUMN_PARAM_PREFIXES = ("colsample_", "monotone_constraints", "interaction_constraints")
MAX_DENSE_CELLS = 20_000_000  # a larger sparse matrix stays sparse
_MATRIX_FORMAT = {"accept_sparse": "csr", "dtype": np.float32, "ensure_all_finite": "allow-nan"}


class BoostSearch(ClassifierMixin, BaseEstimator):
    """XGBoost classifier that tunes its learning rate, depth and rounds, then refits on all rows.

    Accepts missing values, sparse matrices, and string, categorical and date columns in a data frame.

    Parameters
    ----------
    search : {"race", "pilot", "grid"}, default="race"
        "grid" gives the same result as `GridSearchCV` over `XGBClassifier` on the same folds. "race" runs
        only the candidates that short pilot fits select, and ranks them by log loss. Unless `params` says
        otherwise, from 30 columns up it samples 30% of them at each split and uses fewer bins. From 60
        up, each fold and the refit keep only the columns with the most gain, if these predict clearly better.
        "pilot" is the race without its second stage.
    cv : int, splitter or iterable of splits, default=5
    grid : dict, optional
        Overrides any of the lists `learning_rate`, `max_depth` and `n_estimators`.
    params : dict, optional
        Fixed XGBoost parameters.
    n_jobs : int, optional
        Threads, at most one per available core. By default all, or a worker's in a parallel search.
        The result does not depend on it.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        Mean cross-validated accuracy of `best_params_`.
    cv_results_ : dict
        As in `GridSearchCV`, for the candidates that ran.
    classes_ : ndarray of shape (classes,)
    column_indices_ : ndarray
        The columns that the refitted model uses.

    Examples
    --------
    >>> X = np.arange(100).reshape(-1, 1)
    >>> search = BoostSearch(grid={"max_depth": [2], "n_estimators": [10]}).fit(X, X[:, 0] >= 50)
    >>> search.predict([[3], [97]]).tolist()
    [False, True]
    """

    def __init__(
        self,
        search: str = "race",
        cv: Any = 5,
        *,
        grid: ParamGrid | None = None,
        params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.search = search
        self.cv = cv
        self.grid = grid
        self.params = params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """`sample_weight` applies to the fits and to their validation scores, like repeated rows."""
        X = convert_input(X)
        self.encoders_ = _fit_encoders(X) if isinstance(X, pd.DataFrame) else {}
        matrix, y = validate_data(self, self._encode_columns(X), y, **_MATRIX_FORMAT)
        is_sampled = self.search != "grid" and matrix.shape[1] >= MIN_SAMPLED_COLUMNS
        defaults, bin_budget = (COLUMN_SAMPLING, BIN_BUDGET) if is_sampled else ({}, None)
        learner = create_tree_learner(self.search, self.grid, {**defaults, **(self.params or {})}, bin_budget)
        self.is_sparse_ = sparse.issparse(matrix) and math.prod(matrix.shape) > MAX_DENSE_CELLS
        matrix = self._convert_storage(matrix)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class; expected at least two.")
        weights = None if sample_weight is None else _validate_weights(sample_weight, len(labels))
        nominal_indices = [index for index, (kind, _) in self.encoders_.items() if kind == Kind.NOMINAL]
        nominal_mask = np.isin(np.arange(matrix.shape[1]), nominal_indices)
        examples = Examples(matrix, labels, nominal_mask, len(self.classes_), weights)
        # Rows of weight 0 would still move the bin edges.
        is_used = np.ones(len(labels), bool) if weights is None else weights > 0
        splits = check_cv(self.cv, labels, classifier=True).split(matrix, labels, groups)
        folds = [
            (np.compress(is_used[train], train), np.compress(is_used[valid], valid))
            for train, valid in splits
            if is_used[train].any() and is_used[valid].any()
        ]
        if not folds:
            raise InputError("cv has no fold with both training and validation rows of positive weight.")
        used_examples = examples if is_used.all() else examples.take(np.flatnonzero(is_used))

        thread_count = resolve_n_jobs(-1 if self.n_jobs is None else self.n_jobs)
        with ThreadPoolExecutor(thread_count) as pool:
            self.column_indices_, fold_columns = np.arange(matrix.shape[1]), list[np.ndarray]()
            if self._should_screen():
                # Each fold selects on its own training rows, so that its validation score is unbiased.
                row_sets = [np.flatnonzero(is_used), *(train for train, _ in folds)]
                self.column_indices_, *fold_columns = pool.map(
                    lambda rows: select_columns(examples.take(rows)), row_sets
                )
                used_examples = used_examples.take_columns(self.column_indices_)
            cross_validation = CrossValidation(learner, labels, folds, weights, fold_columns)
            results = cross_validation.run_stages(examples, pool.map)
        self.best_params_, self.best_score_, _ = cross_validation.select_best(results)
        self.cv_results_ = _format_cv_results(results)
        self.best_index_ = self.cv_results_["params"].index(self.best_params_)
        self.n_splits_ = len(folds)
        is_large = used_examples.matrix.size > MIN_THREADED_CELLS
        self.model_ = learner.fit(used_examples, self.best_params_, thread_count if is_large else 1)
        return self

    def _should_screen(self) -> bool:
        has_column_params = any(name.startswith(COLUMN_PARAM_PREFIXES) for name in self.params or {})
        return self.search != "grid" and self.n_features_in_ >= MIN_SCREENED_COLUMNS and not has_column_params

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's fraction of the total gain."""
        check_is_fitted(self, "model_")
        gains = np.bincount(self.column_indices_, self.model_.compute_importances(), self.n_features_in_)
        return gains / (gains.sum() or 1)

    def predict(self, X: Any) -> np.ndarray:
        class_indices = predict_labels(self._predict_margins(X))
        return self.classes_[class_indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        return compute_probabilities(self._predict_margins(X))

    def _predict_margins(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        matrix = validate_data(self, self._encode_columns(convert_input(X)), reset=False, **_MATRIX_FORMAT)
        batches = gen_batches(matrix.shape[0], max(1, CHUNK_CELLS // matrix.shape[1]))
        return np.concatenate(
            [
                self.model_.predict_margins(self._convert_storage(matrix[b][:, self.column_indices_]))
                for b in batches
            ]
        )

    def _convert_storage(self, matrix: Any) -> Any:
        """XGBoost reads an absent entry as missing, so zeros must be stored alike in `fit` and `predict`."""
        if not self.is_sparse_:
            return matrix.toarray() if sparse.issparse(matrix) else matrix
        matrix = sparse.csr_matrix(matrix, copy=True)
        matrix.eliminate_zeros()
        return matrix

    def _encode_columns(self, X: Any) -> Any:
        if not self.encoders_:
            return X
        frame = pd.DataFrame(X).copy(deep=False)
        if frame.shape[1] <= max(self.encoders_):
            return X  # validate_data reports the missing columns
        for index, (kind, encoder) in self.encoders_.items():
            frame.isetitem(index, encoder.transform(frame.iloc[:, index], kind).astype(np.float32))
        return frame

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _validate_weights(sample_weight: Any, row_count: int) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (row_count,) or weights.min() < 0 or not weights.any():
        raise InputError(f"sample_weight must have {row_count} non-negative weights that are not all zero.")
    return weights


def _fit_encoders(frame: pd.DataFrame) -> dict[int, tuple[Kind, ColumnEncoder]]:
    """Return the type and encoder of each non-numeric column, by column index."""
    return {
        index: (kind, ColumnEncoder.fit(column, kind))
        for index, (_, column) in enumerate(frame.items())
        if (kind := infer_kind(column)) != Kind.CONTINUOUS
    }


def _format_cv_results(results: CVResults) -> dict[str, Any]:
    scores = results.compute_accuracies()
    candidates = [json.loads(key) for key in results.margins]
    return {
        "params": candidates,
        **{f"param_{name}": np.array([params[name] for params in candidates]) for name in candidates[0]},
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-scores.mean(axis=1), method="min").astype(np.int32),
    }
