"""RBF support vector machines, by binary relevance or label powerset, on a shared kernel matrix."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from wixlib.multilabel.base import MarginClassifier
from wixlib.multilabel.completion import complete_labels
from wixlib.multilabel.embedding import Embedding
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.kernels import MAX_KERNEL_MB, Kernel, KernelMachine, count_landmarks, fit_kernel_ridge
from wixlib.multilabel.metrics import METRICS, Metric, select_best
from wixlib.multilabel.subsets import Powerset
from wixlib.multilabel.utils import (
    assign_folds,
    check_choice,
    check_integer,
    check_parameter,
    jit,
    make_batches,
    map_in_threads,
)

Strategy = Literal["binary", "powerset"]
Grid = Sequence[dict[str, float]]

C_GRID = (0.5, 2.0, 8.0, 32.0)
SHARPNESS_GRID = (0.125, 0.5, 2.0)
MAX_SEARCH_ROWS = 3000


class MultiLabelSVM(MarginClassifier):
    """An RBF support vector machine with a built-in grid search on at most 3,000 rows.

    Parameters
    ----------
    strategy : {"binary", "powerset"}, default="binary"
        Binary relevance or label powerset.
    optimize : {"hamming", "f1"}, default="hamming"
        The metric of the search, which uses `cv` folds.
    C, gamma, sharpness : float, list of float or None
        A list is searched, and None searches the default grid. `sharpness` is gamma times the total
        variance of the scaled columns, so it does not depend on the table. It excludes `gamma`.
    cv : int, default=5
    scale : bool, default=True
        Whether to scale the columns by their training range.
    memory_mb : float, default=1024
        If the kernel matrix is larger, a least-squares SVM is fitted on Nyström landmarks instead.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None, default=-1

    Attributes
    ----------
    best_params_ : dict
    landmarks_ : int or None
        The number of landmarks, or None if the full kernel matrix was used.

    Examples
    --------
    >>> model = MultiLabelSVM(C=2, sharpness=1).fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]])
    >>> model.predict([[7]])
    array([[0, 1]])
    """

    def __init__(
        self,
        strategy: Strategy = "binary",
        optimize: Metric = "hamming",
        C: float | Sequence[float] | None = None,
        gamma: float | Sequence[float] | None = None,
        sharpness: float | Sequence[float] | None = None,
        cv: int = 5,
        scale: bool = True,
        memory_mb: float = MAX_KERNEL_MB,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.strategy = strategy
        self.optimize = optimize
        self.C = C
        self.gamma = gamma
        self.sharpness = sharpness
        self.cv = cv
        self.scale = scale
        self.memory_mb = memory_mb
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict_grid(self, train: FeatureMatrix, labels: NDArray, test: FeatureMatrix, grid: Grid) -> NDArray:
        """Return the predictions for every parameter set in `grid`, computing each kernel matrix once."""
        embedding = Embedding.fit(train, "range" if self.scale else "none")
        queries = embedding.transform(test)
        machines = self._fit_machines(train, embedding, labels, grid)
        return np.array([machine.compute_scores(queries) > 0 for machine in machines])

    def _check_parameters(self) -> None:
        check_choice("strategy", self.strategy, ["binary", "powerset"])
        check_choice("optimize", self.optimize, METRICS)
        check_integer("cv", self.cv, 2)
        if self.gamma is not None:
            check_parameter(self.sharpness is None, "sharpness", self.sharpness, "None if gamma is set")

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        self.embedding_ = Embedding.fit(features, "range" if self.scale else "none")
        name = "sharpness" if self.gamma is None else "gamma"
        widths = _list_candidates(name, getattr(self, name), SHARPNESS_GRID)
        grid = [{"C": C, name: width} for width in widths for C in _list_candidates("C", self.C, C_GRID)]
        self.best_params_ = grid[self._search_grid(features, labels, grid) if len(grid) > 1 else 0]
        self.landmarks_ = count_landmarks(len(features), self.memory_mb)
        (self.machine_,) = self._fit_machines(features, self.embedding_, labels, [self.best_params_])

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        return self.machine_.compute_scores(self.embedding_.transform(features))

    def _search_grid(self, features: FeatureMatrix, labels: NDArray, grid: Grid) -> int:
        sample = check_random_state(self.random_state).permutation(len(features))[:MAX_SEARCH_ROWS]
        folds = assign_folds(len(sample), self.cv, self.random_state)
        predictions = np.empty((len(grid), len(sample), labels.shape[1]), bool)
        for fold in np.unique(folds):
            train, test = sample[folds != fold], features.take(sample[folds == fold])
            predictions[:, folds == fold] = self.predict_grid(features.take(train), labels[train], test, grid)
        return select_best(self.optimize, labels[sample], predictions)

    def _fit_machines(
        self, features: FeatureMatrix, embedding: Embedding, labels: NDArray, grid: Grid
    ) -> Iterator[Any]:
        points = embedding.transform(features)
        landmark_count = count_landmarks(len(labels), self.memory_mb)
        landmarks = check_random_state(self.random_state).permutation(len(labels))[:landmark_count]
        variance, is_binary = _compute_total_variance(points), self.strategy == "binary"
        completed = labels == 1 if is_binary and not landmark_count else complete_labels(features, labels)
        powerset, target = Powerset.encode(completed, range(labels.shape[1]))
        for gamma, group in groupby(grid, lambda item: item.get("gamma") or item["sharpness"] / variance):
            kernel = Kernel(gamma)
            gram = None if landmark_count else kernel(points, points)
            for C in (params["C"] for params in group):
                if gram is None:
                    machine, _ = fit_kernel_ridge(points, completed * 2.0 - 1, kernel, 1 / C, landmarks)
                    yield machine if is_binary else NearestSetMachine(machine, powerset.label_sets)
                elif is_binary or len(powerset.label_sets) == 1:
                    yield _fit_binary_relevance(kernel, points, gram, labels, C, self.n_jobs)
                else:
                    yield _fit_one_vs_one(kernel, points, gram, target, C, powerset.label_sets)
            del gram  # free it before the next one is allocated


@dataclass(frozen=True)
class OneVsOneMachine:
    """One SVM per pair of label sets, in LIBSVM's layout. Scores are ±1 for the set with the most votes."""

    kernel: Kernel
    support_vectors: Any
    offsets: NDArray  # the index of each set's first support vector, then the total count
    weights: NDArray
    biases: NDArray
    label_sets: NDArray

    def __post_init__(self) -> None:
        # _add_votes has no bounds checks, and the arrays may come from a corrupt file.
        sets, vector_count = len(self.offsets) - 1, self.support_vectors.shape[0]
        if self.weights.shape != (sets - 1, vector_count) or len(self.biases) != sets * (sets - 1) // 2:
            raise ValueError("The shapes of weights and biases do not match offsets.")
        if self.offsets.min() < 0 or self.offsets.max() > vector_count:
            raise ValueError(f"offsets must be in [0, {vector_count}].")

    def compute_scores(self, points: Any) -> NDArray:
        classes = []
        for batch in make_batches(points.shape[0], self.support_vectors.shape[0]):
            gram = np.ascontiguousarray(self.kernel(points[batch], self.support_vectors).T)
            votes = np.zeros((len(self.offsets) - 1, gram.shape[1]), np.int32)
            _add_votes(gram, self.offsets, self.weights, self.biases, votes)
            classes.append(votes.argmax(axis=0))
        return self.label_sets[np.concatenate(classes)] * 2.0 - 1


@dataclass(frozen=True)
class NearestSetMachine:
    """Scores are ±1 for the label set nearest to `machine`'s. Replaces one-vs-one on large tables."""

    machine: KernelMachine
    label_sets: NDArray

    def compute_scores(self, points: Any) -> NDArray:
        signs, scores = self.label_sets * 2.0 - 1, self.machine.compute_scores(points)
        batches = make_batches(len(scores), len(signs))
        return signs[np.concatenate([(scores[batch] @ signs.T).argmax(axis=1) for batch in batches])]


@jit()
def _add_votes(gram: NDArray, offsets: NDArray, weights: NDArray, biases: NDArray, votes: NDArray) -> None:
    set_count, row_count = votes.shape
    margins, pair = np.empty(row_count), 0
    for first in range(set_count):
        for second in range(first + 1, set_count):
            margins[:] = biases[pair]
            for label_set, weight_row in ((first, second - 1), (second, first)):
                for vector in range(offsets[label_set], offsets[label_set + 1]):
                    weight = weights[weight_row, vector]
                    for row in range(row_count if weight else 0):
                        margins[row] += weight * gram[vector, row]
            for row in range(row_count):
                votes[first, row] += margins[row] > 0
                votes[second, row] += margins[row] <= 0
            pair += 1


def _list_candidates(name: str, value: Any, default: Sequence[float]) -> list[float]:
    values = np.ravel(default if value is None else value)
    is_valid = values.size and values.dtype.kind in "iuf" and ((values > 0) & np.isfinite(values)).all()
    check_parameter(is_valid, name, value, "a number above 0, a list of them, or None")
    return values.astype(float).tolist()


def _compute_total_variance(points: Any) -> float:
    if sparse.issparse(points):
        variance = points.power(2).mean(axis=0).sum() - (points.mean(axis=0) ** 2).sum()
    else:
        variance = points.var(axis=0).sum()
    return float(variance) if variance > 1e-12 else 1.0


def _fit_svc(gram: NDArray, target: NDArray, C: float) -> SVC:
    with config_context(assume_finite=True):  # do not scan the same matrix for every label
        return SVC(C=C, kernel="precomputed", random_state=0).fit(gram, target)


def _fit_binary_relevance(
    kernel: Kernel, points: Any, gram: NDArray, labels: NDArray, C: float, n_jobs: int | None
) -> KernelMachine:
    weights, bias = (
        np.zeros(labels.shape),
        (labels == 1).any(axis=0) * 2.0 - 1,
    )  # a constant label keeps this bias

    def fit_label(label: int) -> None:
        rows = np.flatnonzero(~np.isnan(labels[:, label]))
        svc = _fit_svc(gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)], labels[rows, label], C)
        weights[rows[svc.support_], label], bias[label] = svc.dual_coef_[0], svc.intercept_[0]

    map_in_threads(fit_label, np.flatnonzero((labels == 1).any(axis=0) & (labels == 0).any(axis=0)), n_jobs)
    support = np.flatnonzero(weights.any(axis=1)) if weights.any() else [0]
    return KernelMachine(kernel, points[support], weights[support], bias)


def _fit_one_vs_one(
    kernel: Kernel, points: Any, gram: NDArray, target: NDArray, C: float, label_sets: NDArray
) -> OneVsOneMachine:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # normal for a powerset
        svc = _fit_svc(gram, target, C)
    sign = -1 if len(label_sets) == 2 else 1  # SVC negates LIBSVM's coefficients for two classes
    offsets, weights, biases = np.r_[0, svc.n_support_.cumsum()], sign * svc.dual_coef_, sign * svc.intercept_
    return OneVsOneMachine(kernel, points[svc.support_], offsets, weights, biases, label_sets)
