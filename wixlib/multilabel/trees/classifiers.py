"""Single-label tree classifiers with native support for categorical columns and missing values."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from wixlib.errors import InputError
from wixlib.multilabel.features import FeatureMatrix, TableEstimator
from wixlib.multilabel.trees.builder import build_nodes
from wixlib.multilabel.trees.nodes import ROOT, Tree, finalize_tree, iter_probabilities, predict_classes
from wixlib.multilabel.trees.pruning import prune_nodes
from wixlib.multilabel.utils import check_integer, check_parameter


def build_c45_trees(
    features: FeatureMatrix, target: NDArray, weights: NDArray, confidences: Sequence[Any], min_rows: int = 2
) -> list[Tree]:
    """Build one tree, and return a pruned copy for each confidence factor."""
    data, target = features.sorted_columns, target.astype(np.int32)
    root = ROOT, np.arange(len(features), dtype=np.int32), weights
    unpruned = build_nodes(data, target, root, float(min_rows), 0, 0)
    pruned = (prune_nodes(data.values, target, unpruned, root, confidence) for confidence in confidences)
    return [finalize_tree(data.values, target, int(target.max()) + 1, nodes, root) for nodes in pruned]


class TreeClassifier(ClassifierMixin, TableEstimator):
    trees_: list[Tree]

    def fit(self, X: Any, y: Any) -> Self:
        self.trees_ = self.build_trees(*self._encode_training_data(X, y))
        return self

    def build_trees(self, features: FeatureMatrix, target: NDArray) -> list[Tree]:
        """Return trees for class codes from 0. Ensembles call this to share one presorted `features`."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> NDArray:
        features = self._encode(X)
        return np.concatenate(list(iter_probabilities(self.trees_, features, len(self.classes_))))

    def predict(self, X: Any) -> NDArray:
        features = self._encode(X)
        return self.classes_[predict_classes(self.trees_, features, len(self.classes_))]

    def _encode_training_data(self, X: Any, y: Any) -> tuple[FeatureMatrix, NDArray]:
        features = self._encode(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(features.values, y)
        check_classification_targets(y)
        self.classes_, target = np.unique(y, return_inverse=True)
        return features, target


class C45Classifier(TreeClassifier):
    """Quinlan's C4.5 decision tree, matching Weka's J48.

    Parameters
    ----------
    confidence : float in (0, 0.5] or None, default=0.25
        The confidence factor of pruning. Lower values prune more, and None disables pruning.
    min_rows : int, default=2
        The minimum weight of at least two branches of a split.

    Attributes
    ----------
    classes_ : ndarray
    n_nodes_, n_leaves_ : int

    Examples
    --------
    >>> print(C45Classifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).export_text())
    x0 <= 1.0: a
    x0 > 1.0: b
    """

    def __init__(self, confidence: float | None = 0.25, min_rows: int = 2) -> None:
        self.confidence = confidence
        self.min_rows = min_rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the tree. A `sample_weight` of w is equivalent to w copies of the row."""
        features, target = self._encode_training_data(X, y)
        weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
        weights = weights if weights.ndim else np.full(len(target), weights)
        if weights.shape != target.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"sample_weight must be {len(target)} finite, non-negative numbers.")
        if not (mask := weights > 0).any():
            raise InputError("Every sample weight is zero.")
        self.trees_ = self.build_trees(features.take(mask), target[mask], weights[mask])
        return self

    def build_trees(self, features: FeatureMatrix, target: NDArray, weights: Any = None) -> list[Tree]:
        is_valid = isinstance(self.confidence, Real) and 0 < self.confidence <= 0.5
        check_parameter(is_valid or self.confidence is None, "confidence", self.confidence, "in (0, 0.5]")
        check_integer("min_rows", self.min_rows)
        weights = np.ones(len(features)) if weights is None else weights
        return build_c45_trees(features, target, weights, [self.confidence], self.min_rows)

    @property
    def n_nodes_(self) -> int:
        return len(self.trees_[0].fractions)

    @property
    def n_leaves_(self) -> int:
        return int((self.trees_[0].nodes.child_count == 0).sum())

    def export_text(self) -> str:
        """Return the tree as indented rules."""
        check_is_fitted(self, "trees_")
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)])
        tree, lines, stack = self.trees_[0], [], [(0, -1, "")]
        while stack:
            node, depth, rule = stack.pop()
            column, threshold, first_child, child_count = (array[node] for array in tree.nodes)
            if child_count:
                tests = [f"= {category}" for category in self.categories_[column] or ()]
                children = list(enumerate(tests or [f"<= {threshold}", f"> {threshold}"], first_child))
                stack += [(child, depth + 1, f"{names[column]} {test}") for child, test in reversed(children)]
            else:
                span = slice(*tree.spans[node])
                distribution = np.bincount(tree.classes[span], tree.probabilities[span])
                rule += f": {self.classes_[distribution.argmax()]}"
            if rule:
                lines.append("|   " * depth + rule)
        return "\n".join(lines)


class RandomForest(TreeClassifier):
    """Breiman's random forest: unpruned trees on bootstrap samples, split by information gain.

    Parameters
    ----------
    n_estimators : int, default=20
    max_features : int, default=log2(n_features) + 1
        The number of random columns that each split considers.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray
    trees_ : list

    Examples
    --------
    >>> RandomForest().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]])
    array([1])
    """

    def __init__(
        self, n_estimators: int = 20, max_features: int | None = None, random_state: Any = 0
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.random_state = random_state

    def build_trees(self, features: FeatureMatrix, target: NDArray) -> list[Tree]:
        data, target, trees = features.sorted_columns, target.astype(np.int32), []
        max_features = len(data.values).bit_length() if self.max_features is None else self.max_features
        check_integer("n_estimators", self.n_estimators)
        check_integer("max_features", max_features)
        rng = check_random_state(self.random_state)
        for _ in range(self.n_estimators):
            counts = np.bincount(rng.randint(len(features), size=len(features)))
            rows = np.flatnonzero(counts).astype(np.int32)
            root = ROOT, rows, counts[rows].astype(np.float64)
            nodes = build_nodes(data, target, root, 1.0, int(max_features), rng.randint(2**31))
            trees.append(finalize_tree(data.values, target, int(target.max()) + 1, nodes, root))
        return trees
