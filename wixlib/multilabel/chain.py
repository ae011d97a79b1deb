"""Classifier chains (Read, Pfahringer, Holmes and Frank, 2009)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.base import ProbabilisticClassifier
from wixlib.multilabel.completion import complete_labels
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.subsets import BinaryRelevance
from wixlib.multilabel.utils import check_parameter


class ClassifierChain(ProbabilisticClassifier):
    """One binary classifier per label, which also reads the labels that precede it in the chain.

    It is trained on the true values of those labels, and predicts from their predicted values.

    Parameters
    ----------
    estimator : classifier, default=C45Classifier()
        As in `BinaryRelevance`, except that a Pipeline receives a numeric matrix.
    order : list of int, optional
        A permutation of the label indices. By default, the order of the columns of `y`.

    Attributes
    ----------
    order_ : ndarray of shape (n_labels,)
    estimators_ : list
        The model for each label in `order_`.

    Examples
    --------
    >>> ClassifierChain().fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]).predict([[7]])
    array([[0, 1]])
    """

    def __init__(self, estimator: Any = None, order: Sequence[int] | None = None) -> None:
        self.estimator = estimator
        self.order = order

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        indices = np.arange(labels.shape[1])
        order = indices if self.order is None else np.atleast_1d(self.order)
        is_valid = order.dtype.kind in "iu" and np.array_equal(np.sort(order), indices)
        check_parameter(is_valid, "order", self.order, f"a permutation of 0 to {indices[-1]}")
        completed = complete_labels(features, labels)[:, order]
        self.order_, self.estimators_ = order, [BinaryRelevance(self.estimator) for _ in order]
        for index, model in enumerate(self.estimators_):
            model.classes_ = indices[:1]
            model._fit(features.append_columns(completed[:, :index]), labels[:, order[[index]]])

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        scores = np.empty((len(features), len(self.order_)))
        for index, model in enumerate(self.estimators_):
            scores[:, [index]] = model._compute_scores(features.append_columns(scores[:, :index] > 0.5))
        return scores[:, np.argsort(self.order_)]
