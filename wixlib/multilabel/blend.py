"""The blends of Yu and Huang's report: a weighted vote on each label of each row."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import check_random_state

from wixlib.multilabel.base import MarginClassifier
from wixlib.multilabel.features import FeatureMatrix, to_dense
from wixlib.multilabel.metrics import METRICS
from wixlib.multilabel.subsets import RAkEL
from wixlib.multilabel.svm import MultiLabelSVM
from wixlib.multilabel.trees.classifiers import RandomForest
from wixlib.multilabel.utils import (
    assign_folds,
    check_choice,
    check_integer,
    check_parameter,
    find_unique_rows,
)

Method = Literal["vote", "linear", "pla"]

MAX_POCKET_UPDATES = 1000


class Blend(MarginClassifier):
    """A weighted vote of the 0/1 predictions of several multi-label estimators.

    Parameters
    ----------
    members : list of estimators or of (name, estimator) pairs, optional
        By default an SVM tuned for Hamming loss, an SVM tuned for F1, and RAkEL with a random forest.
    method : {"vote", "linear", "pla"}, default="vote"
        A uniform vote (a tie predicts the label), least squares, or the pocket perceptron.
    cv : int, default=5
        The number of folds for the out-of-fold predictions on which "linear" and "pla" are fitted.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    members_ : list of fitted estimators
    weights_ : ndarray of shape (n_members,)
    bias_ : float

    Examples
    --------
    >>> Blend([RAkEL(k=1), RAkEL(k=2)]).fit([[0], [1], [8], [9]], [[1, 0]] * 2 + [[0, 1]] * 2).weights_
    array([0.5, 0.5])
    """

    def __init__(
        self,
        members: Sequence[Any] | None = None,
        method: Method = "vote",
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.members = members
        self.method = method
        self.cv = cv
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_choice("method", self.method, ["vote", "linear", "pla"])
        check_integer("cv", self.cv, 2)
        is_valid = self.members is None or (isinstance(self.members, list | tuple) and self.members)
        check_parameter(is_valid, "members", self.members, "a list of estimators")

    def _get_members(self) -> list[Any]:
        if self.members is not None:
            return [member[1] if isinstance(member, tuple) else member for member in self.members]
        svms = [MultiLabelSVM(optimize=metric, random_state=self.random_state) for metric in METRICS]
        forest = RandomForest(20, 32, self.random_state)
        return [*svms, RAkEL(forest, random_state=self.random_state, n_jobs=-1)]

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        members, X, y = self._get_members(), _get_member_input(features), labels
        if not np.isnan(labels).any():
            y = labels.astype(int)
        votes = np.zeros((len(members), *labels.shape), bool)
        if self.method != "vote":
            folds, rows = assign_folds(len(features), self.cv, self.random_state), getattr(X, "iloc", X)
            for fold in np.unique(folds):
                train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                fitted_members = [clone(member).fit(rows[train], y[train]) for member in members]
                votes[:, test] = _collect_votes(fitted_members, rows[test])
        self.weights_, self.bias_ = fit_blend_weights(self.method, votes, labels, self.random_state)
        self.members_ = [clone(member).fit(X, y) for member in members]

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        votes = _collect_votes(self.members_, _get_member_input(features))
        return compute_blend_margins(votes, self.weights_, self.bias_)


def compute_blend_margins(votes: NDArray, weights: NDArray, bias: float) -> NDArray:
    return np.einsum("m,m...->...", weights, votes) + bias


def fit_blend_weights(method: Method, votes: NDArray, labels: NDArray, seed: Any) -> tuple[NDArray, float]:
    """Return the member weights and the bias, for `votes` of shape (n_members, n_samples, n_labels)."""
    member_count = len(votes)
    uniform = np.r_[np.ones(member_count), 0.25 - member_count / 2]
    if method == "vote":
        return uniform[:-1] / member_count, float(uniform[-1] / member_count)
    # There are few distinct combinations of votes and label, so fit on those, weighted by their counts.
    is_known = ~np.isnan(labels)
    cells = np.column_stack([votes[:, is_known].T, labels[is_known] == 1])
    indices, _, counts = find_unique_rows(cells)
    X, y = np.column_stack([cells[indices, :-1], np.ones(len(indices))]), cells[indices, -1]
    if method == "linear":
        weights = np.linalg.lstsq(X * np.sqrt(counts)[:, None], (y - 0.5) * np.sqrt(counts))[0]
    else:
        weights = _fit_pocket_perceptron(X, y, counts, uniform, seed)
    return weights[:-1], float(weights[-1])


def _fit_pocket_perceptron(X: NDArray, y: NDArray, counts: NDArray, weights: NDArray, seed: Any) -> NDArray:
    """Run the perceptron from `weights`, and return the iterate with the fewest errors."""
    best_weights, min_errors, rng = weights, np.inf, check_random_state(seed)
    for _ in range(MAX_POCKET_UPDATES):
        cumulative_errors = np.cumsum(counts * ((X @ weights > 0) != y))
        if cumulative_errors[-1] < min_errors:
            best_weights, min_errors = weights, cumulative_errors[-1]
        if not min_errors:
            break
        index = np.searchsorted(cumulative_errors, rng.randint(cumulative_errors[-1]), side="right")
        weights = weights + X[index] * (1 if y[index] else -1)
    return best_weights


def _get_member_input(features: FeatureMatrix) -> Any:
    return features.source if hasattr(features.source, "iloc") else features.values


def _collect_votes(members: Sequence[Any], X: Any) -> NDArray:
    return np.array([to_dense(member.predict(X)).reshape(X.shape[0], -1) for member in members], bool)
