"""MLkNN (Zhang and Zhou, 2007), matching Mulan's implementation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.base import ProbabilisticClassifier
from wixlib.multilabel.completion import complete_labels
from wixlib.multilabel.distances import find_neighbours
from wixlib.multilabel.embedding import Embedding
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.utils import check_integer, check_positive


class MLkNN(ProbabilisticClassifier):
    """Bayes' rule on the number of nearest training rows that have each label.

    Parameters
    ----------
    k : int, default=10
        The number of neighbours. Distances are Euclidean, on columns scaled by their training range.
    s : float, default=1.0
        The Laplace smoothing of the priors and likelihoods.

    Attributes
    ----------
    k_ : int
        `k`, limited to n_samples - 1.
    posterior_ : ndarray of shape (k_ + 1, n_labels)
        The probability of each label, given the number of neighbours that have it.

    Examples
    --------
    >>> MLkNN(k=1).fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]).predict([[7]])
    array([[0, 1]])
    """

    def __init__(self, k: int = 10, s: float = 1.0) -> None:
        self.k = k
        self.s = s

    def _check_parameters(self) -> None:
        check_integer("k", self.k)
        check_positive("s", self.s)

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        self.embedding_ = Embedding.fit(features)
        self.points_, self.labels_ = self.embedding_.transform(features), complete_labels(features, labels)
        self.k_ = min(int(self.k), len(features) - 1)
        votes = _count_votes(self.labels_, find_neighbours(self.points_, self.k_))
        self.posterior_ = _compute_posterior(_build_histogram(votes, labels, self.k_), self.s)

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        neighbours = find_neighbours(self.points_, self.k_, self.embedding_.transform(features))
        return np.take_along_axis(self.posterior_, _count_votes(self.labels_, neighbours), axis=0)


def predict_mlknn_grid(
    train: FeatureMatrix, labels: NDArray, test: FeatureMatrix, grid: Sequence[dict[str, Any]]
) -> NDArray:
    """Return the predictions for every `k` and `s` in `grid`, using one neighbour search."""
    embedding = Embedding.fit(train)
    points, completed = embedding.transform(train), complete_labels(train, labels)
    k_values = [min(params["k"], len(train) - 1) for params in grid]
    train_neighbours = find_neighbours(points, max(k_values))
    test_neighbours = find_neighbours(points, max(k_values), embedding.transform(test))
    train_votes, test_votes = (np.zeros((len(part), labels.shape[1]), np.int32) for part in (train, test))
    predictions, previous_k = np.empty((len(grid), *test_votes.shape), bool), 0
    for k in sorted(set(k_values)):
        train_votes += _count_votes(completed, train_neighbours[:, previous_k:k])
        test_votes += _count_votes(completed, test_neighbours[:, previous_k:k])
        histogram, previous_k = _build_histogram(train_votes, labels, k), k
        for index in np.flatnonzero(np.equal(k_values, k)).tolist():
            posterior = _compute_posterior(histogram, grid[index]["s"])
            predictions[index] = np.take_along_axis(posterior > 0.5, test_votes, axis=0)
    return predictions


def _count_votes(labels: NDArray, neighbours: NDArray) -> NDArray:
    votes = np.zeros((len(neighbours), labels.shape[1]), np.int32)
    for indices in neighbours.T:
        votes += labels.take(indices, axis=0)
    return votes


def _build_histogram(votes: NDArray, labels: NDArray, k: int) -> NDArray:
    """Return counts of known cells, indexed by label value (0 or 1), vote count and label."""
    label_count = labels.shape[1]
    bins = ((labels == 1) * (k + 1) + votes) * label_count + np.arange(label_count)
    return np.bincount(bins[~np.isnan(labels)], minlength=2 * (k + 1) * label_count).reshape(
        2, k + 1, label_count
    )


def _compute_posterior(histogram: NDArray, s: float) -> NDArray:
    row_counts = histogram.sum(axis=1, keepdims=True)
    prior = (s + row_counts) / (2 * s + row_counts.sum(axis=0))
    joint = prior * (s + histogram) / (s * histogram.shape[1] + row_counts)
    return joint[1] / joint.sum(axis=0)
