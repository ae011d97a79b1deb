"""AutoBlend and its members. Each member yields leave-one-out (LOO) or out-of-bag training scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_consistent_length, check_random_state

from wixlib.errors import InputError
from wixlib.multilabel.base import ProbabilisticClassifier
from wixlib.multilabel.completion import complete_labels
from wixlib.multilabel.distances import Distance, compute_distances, find_neighbours
from wixlib.multilabel.embedding import AnyEmbedding, Embedding, PCAEmbedding, RankEmbedding
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.kernels import MAX_KERNEL_MB, Kernel, count_landmarks, fit_kernel_ridge, solve_ridge
from wixlib.multilabel.metrics import METRICS, Metric
from wixlib.multilabel.stacking import Stacker, fit_member_weights, select_f1_sets, tune_size_factor
from wixlib.multilabel.trees.extra_trees import ExtraTrees
from wixlib.multilabel.utils import assign_folds, check_choice

KERNEL_COUNT = 3
NEIGHBOUR_COUNT = 30
MAX_STACKED_LABELS = 20
MAX_TREES = 800
MAX_NEIGHBOUR_ROWS = 60_000  # the search is quadratic in the row count
MAX_TUNING_ROWS = 2500
MIN_TUNING_GROUPS = 50
GROUP_FOLD_COUNT = 3
MAX_REPEAT_FRACTION = 0.05  # if more rows repeat a group, leave-one-out scores are too optimistic
LANDMARKS_PER_COLUMN = 50
MIN_LANDMARKS = 1000
SHARPNESS_GRID = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)  # gamma times the mean distance
ALPHA_GRID = (0.03, 0.1, 0.3, 1, 3, 10)


class AutoBlend(ProbabilisticClassifier):
    """A self-tuning, calibrated stack of three kernel ridges, three forests and nearest neighbours.

    Parameters
    ----------
    optimize : {"hamming", "f1"}, default="hamming"
        Selects the decision rule only, so it can be changed after `fit`.
    memory_mb : float, default=1024
        Larger kernel matrices are approximated with Nyström landmarks.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None, default=-1
        The number of threads. It does not affect the results.

    Attributes
    ----------
    weights_ : dict
        The weight of each member by name, which may be 0.
    landmarks_ : int or None
        The largest number of landmarks, or None if the full kernel matrices were used.

    Examples
    --------
    >>> X = np.arange(20)[:, None]
    >>> AutoBlend().fit(X, np.hstack([X < 10, X > 4])).predict([[1], [17]]).tolist()
    [[1, 0], [0, 1]]
    """

    def __init__(
        self,
        optimize: Metric = "hamming",
        memory_mb: float = MAX_KERNEL_MB,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.optimize = optimize
        self.memory_mb = memory_mb
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_choice("optimize", self.optimize, METRICS)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on a 0/1 matrix `y`, with NaN for an unknown label.

        Rows with the same value in `groups`, such as a subject's, do not validate each other.
        """
        features, labels, rows = self._encode_training_data(X, y)
        if groups is not None:
            check_consistent_length(y, groups)
            groups = pd.factorize(np.asarray(groups)[rows], use_na_sentinel=False)[0]
            if not 2 * GROUP_FOLD_COUNT <= groups.max() + 1 < (1 - MAX_REPEAT_FRACTION) * len(rows):
                groups = None
        self._fit(features, labels, groups)
        return self

    def _fit(self, features: FeatureMatrix, labels: NDArray, groups: NDArray | None = None) -> None:
        if len(features) < 2:
            raise InputError("AutoBlend requires more than 1 sample.")
        # The members train on estimates of the unknown labels, but only known labels weight them.
        targets, is_known = complete_labels(features, labels), ~np.isnan(labels)
        # F1 is either 0 or 1 on a row without labels, so the empty set is learned as an extra label.
        if (is_empty := ~targets.any(axis=1)).any():
            targets = np.column_stack([targets, is_empty])
            is_known = np.pad(is_known, ((0, 0), (0, 1)), constant_values=True)
        names, members, loo_scores = zip(*self._fit_members(features, targets, groups), strict=True)
        scores = loo_scores if groups is None else self._score_out_of_fold(features, targets, groups, names)
        scores = np.array(scores, np.float32).clip(0, 1)
        landmark_count = max(len(member.model.weights) for member in members[:KERNEL_COUNT])
        self.landmarks_ = landmark_count if landmark_count < len(features) else None
        weights = fit_member_weights(scores, targets, is_known)
        is_used = (weights > 0) | (np.arange(len(weights)) < KERNEL_COUNT)  # a forest reads the kernel scores
        self.weights_ = dict(zip(names, weights.tolist(), strict=True))
        self.members_ = list(compress(members, is_used))
        self.stacker_ = Stacker.fit(scores[is_used], targets, is_known, weights[is_used])
        self.size_factor_ = tune_size_factor(*self._stack_scores(scores[is_used]), labels)

    def _score_out_of_fold(
        self, features: FeatureMatrix, labels: NDArray, groups: NDArray, names: Sequence[str]
    ) -> Any:
        """Return each member's scores from folds of whole groups."""
        folds = assign_folds(groups.max() + 1, GROUP_FOLD_COUNT, self.random_state)[groups]
        scores = np.tile(labels.mean(axis=0), (len(names), len(labels), 1))
        for fold in range(GROUP_FOLD_COUNT):
            train, test = folds != fold, folds == fold
            fits = self._fit_members(features.take(train), labels[train], groups[train])
            fold_scores = _score_members([member for _, member, _ in fits], features.take(test))
            for (name, *_), member_scores in zip(fits, fold_scores, strict=True):
                if name in names:  # the members depend on the size and sparsity of the fold
                    scores[names.index(name), test] = member_scores
        return scores

    def _fit_members(
        self, features: FeatureMatrix, labels: NDArray, groups: NDArray | None
    ) -> list[tuple[str, Member, NDArray]]:
        rng, row_count, members = check_random_state(self.random_state), len(features), []
        permutation, scaled = rng.permutation(row_count), Embedding.fit(features)
        ranked, standardized = RankEmbedding.fit(scaled, features), Embedding.fit(features, "standard")
        # Large tables get fewer trees with larger leaves, which bounds the memory of a forest.
        max_trees, extra_leaf_rows = min(max(1_600_000 // row_count, 160), MAX_TREES), row_count // 15_000

        def add_forest(name: str, embedding: AnyEmbedding, size: float, leaf_rows: int, stacked: Any) -> None:
            points = _append_scores(embedding.transform(features), kernel_scores, stacked)
            count, leaf_rows, seed = round(size * max_trees), leaf_rows + extra_leaf_rows, rng.randint(2**31)
            forest, scores = ExtraTrees.fit(points, labels, count, leaf_rows, seed, self.n_jobs)
            members.append((name, Member(embedding, forest, stacked), scores))

        embeddings: dict[str, tuple[AnyEmbedding, Distance]] = {
            "gaussian kernel": (scaled, "squared"),
            "exponential kernel": (standardized, "euclidean"),
            "rank kernel": (ranked, ranked.distance),
        }
        max_landmarks, sample = count_landmarks(row_count, self.memory_mb), permutation
        if groups is not None and len(firsts := np.unique_all(groups[sample]).indices) >= MIN_TUNING_GROUPS:
            sample = sample[np.sort(firsts)]
        sample = np.sort(sample[: min(MAX_TUNING_ROWS, max_landmarks or MAX_TUNING_ROWS)])
        tunings = [
            _tune_ridge(
                embedding.transform(features.take(sample)), labels[sample].astype(np.float32), distance
            )
            for embedding, distance in embeddings.values()
        ]
        for (name, (embedding, _)), (kernel, alpha, error) in zip(embeddings.items(), tunings, strict=True):
            points, is_best = embedding.transform(features), error == min(tuning[2] for tuning in tunings)
            # The cost is quadratic in the landmark count, and a kernel on few columns has a low rank.
            count = max(LANDMARKS_PER_COLUMN * points.shape[1], MIN_LANDMARKS) * (2 if is_best else 1)
            landmarks = permutation[: min(count, max_landmarks)] if max_landmarks else None
            machine, scores = fit_kernel_ridge(points, labels.astype(np.float64), kernel, alpha, landmarks)
            members.append((name, Member(embedding, machine), scores))
        kernel_scores = np.mean([scores for *_, scores in members], axis=0)
        if row_count <= MAX_NEIGHBOUR_ROWS:
            neighbours = WeightedNeighbours(ranked.transform(features), labels, ranked.distance)
            members.append(("neighbours", Member(ranked, neighbours), neighbours.compute_scores()))
        add_forest("extra trees", scaled, 1, 1, None)
        stacked_labels = np.argsort(-labels.var(axis=0), kind="stable")[:MAX_STACKED_LABELS]
        add_forest("hinted trees", scaled, 0.75, 2, stacked_labels)
        if not standardized.is_sparse:
            add_forest("rotated trees", PCAEmbedding.fit(standardized, features), 0.75, 1, None)
        return members

    def _stack_scores(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        """Return the probability of each label and the probability of the empty set."""
        probabilities, label_count = self.stacker_.predict_proba(scores), len(self.classes_)
        return probabilities[:, :label_count], probabilities[:, label_count:].sum(axis=1)

    def _predict_probabilities(self, features: FeatureMatrix) -> tuple[NDArray, NDArray]:
        return self._stack_scores(np.clip(_score_members(self.members_, features), 0, 1))

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        return self._predict_probabilities(features)[0]

    def _predict(self, features: FeatureMatrix) -> NDArray:
        self._check_parameters()
        if self.optimize == "f1":
            return select_f1_sets(*self._predict_probabilities(features), self.size_factor_)
        return super()._predict(features)


@dataclass(frozen=True)
class Member:
    embedding: AnyEmbedding
    model: Any
    stacked_labels: NDArray | None = None  # the labels whose kernel scores are additional features

    def compute_scores(self, features: FeatureMatrix, kernel_scores: Any = None) -> NDArray:
        points = _append_scores(self.embedding.transform(features), kernel_scores, self.stacked_labels)
        return self.model.compute_scores(points)


@dataclass(frozen=True)
class WeightedNeighbours:
    points: Any
    labels: NDArray
    distance: Distance

    def compute_scores(self, queries: Any = None) -> NDArray:
        """Return rank-weighted label means. If `queries` is None, return the leave-one-out scores."""
        k = min(NEIGHBOUR_COUNT, len(self.labels) - 1)
        neighbours = find_neighbours(self.points, k, queries, self.distance)
        scores, weights = np.zeros((len(neighbours), self.labels.shape[1])), 1 / np.arange(2, k + 2)
        for indices, weight in zip(neighbours.T, weights / weights.sum(), strict=True):
            scores += weight * self.labels[indices]
        return scores


def _score_members(members: Sequence[Member], features: FeatureMatrix) -> list[NDArray]:
    scores = [member.compute_scores(features) for member in members[:KERNEL_COUNT]]
    kernel_scores = np.mean(scores, axis=0)
    return scores + [member.compute_scores(features, kernel_scores) for member in members[KERNEL_COUNT:]]


def _append_scores(points: Any, scores: NDArray, label_indices: NDArray | None) -> Any:
    if label_indices is None:
        return points
    blocks = [points, *[scores[:, label_indices]] * 2]  # twice, so that splits sample them more often
    return sparse.hstack(blocks, format="csr") if sparse.issparse(points) else np.hstack(blocks)


def _tune_ridge(points: Any, labels: NDArray, distance: Distance) -> tuple[Kernel, float, float]:
    """Return the kernel, alpha and their leave-one-out error, by local search on that smooth error."""
    distances = compute_distances(points, points, distance)
    mean_distance = float(distances.mean()) or 1.0
    distances = (distances / mean_distance).astype(np.float32)

    @cache
    def compute_error(sharpness_index: int, alpha_index: int) -> float:
        if not (0 <= sharpness_index < len(SHARPNESS_GRID) and 0 <= alpha_index < len(ALPHA_GRID)):
            return np.inf
        # The lower bound avoids denormal numbers, which are slow.
        gram = np.exp(np.maximum(distances * np.float32(-SHARPNESS_GRID[sharpness_index]), -30))
        _, loo_scores = solve_ridge(gram, labels, ALPHA_GRID[alpha_index])
        return float(np.mean((loo_scores.clip(0, 1) - labels) ** 2, dtype=float))

    best, previous = (4, 2), None
    while best != previous:
        previous = best
        # Diagonal steps are included because a wider kernel needs less regularization.
        for dx, dy in (1, 0), (-1, 0), (0, 1), (0, -1), (-1, -1), (1, 1):
            while compute_error(*(candidate := (best[0] + dx, best[1] + dy))) < compute_error(*best):
                best = candidate
    return (
        Kernel(SHARPNESS_GRID[best[0]] / mean_distance, distance),
        ALPHA_GRID[best[1]],
        compute_error(*best),
    )
