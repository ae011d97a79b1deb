"""Base classes of the multi-label estimators: target validation and the prediction methods."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets

from wixlib.errors import InputError
from wixlib.multilabel.features import FeatureMatrix, TableEstimator, to_dense
from wixlib.multilabel.metrics import check_matrices, mask_unknown_labels, to_label_matrix
from wixlib.multilabel.utils import take_rows

MIN_PROBABILITY = 1e-9  # keeps log-probabilities finite


class MultiLabelClassifier(ClassifierMixin, TableEstimator):
    """Subclasses implement `_fit` and `_compute_scores` on encoded features and labels of 0, 1 and NaN."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a 0/1 matrix `y` with one column per label and NaN for an unknown label.

        A class vector is one-hot encoded.
        """
        features, labels, _ = self._encode_training_data(X, y)
        self._fit(features, labels)
        return self

    def _encode_training_data(self, X: Any, y: Any) -> tuple[FeatureMatrix, NDArray, NDArray]:
        """Return the features, labels and indices of the rows that have a known label."""
        self._check_parameters()
        features, labels = self._encode(X, reset=True), self._encode_labels(y)
        check_consistent_length(features.values, labels)
        labelled_rows = np.flatnonzero(~np.isnan(labels).all(axis=1))
        if not len(labelled_rows):
            raise InputError("Every label in y is unknown.")
        if len(labelled_rows) < len(labels):
            features = self._encode(take_rows(features.source, labelled_rows), reset=True)
        return features, labels[labelled_rows], labelled_rows

    def predict(self, X: Any) -> NDArray:
        """Return a 0/1 matrix with one column per label, or classes if `y` was a class vector."""
        features = self._encode(X)
        if self.multilabel_:
            return self._predict(features).astype(int)
        return self.classes_[self._compute_scores(features).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of rows whose known labels are all predicted correctly."""
        predictions = self.predict(X)
        if self.multilabel_:
            y, predictions = mask_unknown_labels(*check_matrices(y, predictions))
        return float(accuracy_score(y, predictions, sample_weight=sample_weight))

    def _check_parameters(self) -> None:
        pass

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        raise NotImplementedError

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        raise NotImplementedError

    def _predict(self, features: FeatureMatrix) -> NDArray:
        return self._compute_scores(features) > 0.5

    def _encode_labels(self, y: Any) -> NDArray:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = to_dense(y)
        if y.ndim == 2 and y.size and (labels := to_label_matrix(y)) is not None:
            self.multilabel_, self.classes_ = True, np.arange(y.shape[1])
            return labels
        if y.ndim == 2 and y.size and y.shape[1] > 1:
            invalid_value = next(value for value in y.ravel().tolist() if to_label_matrix([value]) is None)
            raise InputError(f"Labels must be 0, 1 or NaN, but y contains {invalid_value!r}.")
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self.multilabel_ = False
        self.classes_, codes = np.unique(y.ravel(), return_inverse=True)
        return (codes[:, None] == np.arange(len(self.classes_))).astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


class ProbabilisticClassifier(MultiLabelClassifier):
    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each label for each row."""
        scores = self._compute_scores(self._encode(X)).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        return scores if self.multilabel_ else scores / scores.sum(axis=1, keepdims=True)


class MarginClassifier(MultiLabelClassifier):
    def decision_function(self, X: Any) -> NDArray:
        """Return the margin of each label for each row. A positive margin predicts the label."""
        margins = self._compute_scores(self._encode(X))
        return margins[:, 1] - margins[:, 0] if not self.multilabel_ and len(self.classes_) == 2 else margins

    def _predict(self, features: FeatureMatrix) -> NDArray:
        return self._compute_scores(features) > 0
