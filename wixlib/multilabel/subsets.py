"""Binary relevance, label powerset and RAkEL, which fit one classifier per subset of the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, comb
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags

from wixlib.multilabel.base import MIN_PROBABILITY, ProbabilisticClassifier
from wixlib.multilabel.completion import complete_labels
from wixlib.multilabel.embedding import Embedding
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.trees.classifiers import C45Classifier, TreeClassifier
from wixlib.multilabel.trees.nodes import iter_probabilities, predict_classes
from wixlib.multilabel.utils import (
    check_integer,
    check_parameter,
    find_unique_rows,
    map_in_threads,
    take_rows,
)


@dataclass(frozen=True)
class Powerset:
    """A subset of the labels, with one class per combination that occurs in the training rows."""

    columns: NDArray
    label_sets: NDArray  # boolean, shape (n_classes, len(columns))

    @classmethod
    def encode(cls, labels: NDArray, columns: Sequence[int]) -> tuple[Self, NDArray]:
        """Return the powerset of `columns` and the class of each row."""
        subset = labels[:, list(columns)]
        first_indices, target, _ = find_unique_rows(subset)
        return cls(np.array(columns), subset[first_indices]), target


type Problem = tuple[Powerset, NDArray, NDArray]


def average_votes(powersets: Sequence[Powerset], predictions: Sequence[NDArray], label_count: int) -> NDArray:
    """Return the mean prediction for each label over the subsets that contain it."""
    votes, voter_counts = np.zeros((len(predictions[0]), label_count)), np.zeros(label_count)
    for powerset, prediction in zip(powersets, predictions, strict=True):
        votes[:, powerset.columns] += prediction
        voter_counts[powerset.columns] += 1
    return votes / voter_counts


class SubsetEnsemble(ProbabilisticClassifier):
    def __init__(self, estimator: Any = None, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs

    def make_subsets(self, label_count: int) -> Sequence[Sequence[int]]:
        raise NotImplementedError

    def encode_subsets(self, features: FeatureMatrix, labels: NDArray) -> Iterator[Problem]:
        """Yield each subset's powerset, classes and training rows: those with one of its labels known."""
        subsets = [list(subset) for subset in self.make_subsets(labels.shape[1])]
        completed = complete_labels(features, labels) if len(subsets[0]) > 1 else labels == 1
        for subset in subsets:
            is_labelled = ~np.isnan(labels[:, subset]).all(axis=1)
            rows = np.flatnonzero(is_labelled) if is_labelled.any() else np.arange(len(labels))
            powerset, target = Powerset.encode(completed[rows], subset)
            yield powerset, target, rows

    def _fit(self, features: FeatureMatrix, labels: NDArray) -> None:
        base = C45Classifier() if self.estimator is None else self.estimator
        self.uses_native_trees_, self.embedding_ = isinstance(base, TreeClassifier), None
        if not isinstance(base, TreeClassifier | Pipeline):
            self.embedding_ = Embedding.fit(features, "none", keep_nan=get_tags(base).input_tags.allow_nan)
        X = self._prepare_input(features)

        def fit_subset(problem: Problem) -> Any:
            _, target, rows = problem
            if not target.any():
                return None  # many classifiers reject a single class
            if self.uses_native_trees_:
                return base.build_trees(features.take_sorted(rows), target)
            return clone(base).fit(X if len(rows) == len(labels) else take_rows(X, rows), target)

        problems = list(self.encode_subsets(features, labels))
        self.powersets_ = [powerset for powerset, *_ in problems]
        self.estimators_ = map_in_threads(fit_subset, problems, self.n_jobs)

    def _prepare_input(self, features: FeatureMatrix) -> Any:
        if self.uses_native_trees_:
            return features
        return features.source if self.embedding_ is None else self.embedding_.transform(features)

    def _vote(self, features: FeatureMatrix, *, soft: bool) -> NDArray:
        X = self._prepare_input(features)

        def predict_subset(index: int) -> NDArray:
            label_sets, model = self.powersets_[index].label_sets, self.estimators_[index]
            if model is None:
                return np.repeat(label_sets, len(features), axis=0)
            if self.uses_native_trees_ and soft:
                batches = iter_probabilities(model, X, len(label_sets))
                return np.vstack([batch @ label_sets for batch in batches])
            if self.uses_native_trees_:
                return label_sets[predict_classes(model, X, len(label_sets))]
            if soft and hasattr(model, "predict_proba"):
                return model.predict_proba(X) @ label_sets
            return label_sets[model.predict(X)]

        predictions = map_in_threads(predict_subset, range(len(self.powersets_)), self.n_jobs)
        return average_votes(self.powersets_, predictions, len(self.classes_))

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        return self._vote(features, soft=True)

    def _predict(self, features: FeatureMatrix) -> NDArray:
        return self._vote(features, soft=False) >= 0.5


class BinaryRelevance(SubsetEnsemble):
    """One binary classifier per label.

    Parameters
    ----------
    estimator : classifier, default=C45Classifier()
        A Pipeline receives X unchanged. Other third-party classifiers receive one-hot encoded categories,
        and the training mean for missing values unless they accept NaN.
    n_jobs : int, optional
        The number of threads. None means 1, and -1 means one per core.

    Attributes
    ----------
    estimators_ : list
        The model for each label, or None if the label is constant in the training rows.

    Examples
    --------
    >>> BinaryRelevance().fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]).predict([[7]])
    array([[0, 1]])
    """

    def make_subsets(self, label_count: int) -> Sequence[Sequence[int]]:
        return [[label] for label in range(label_count)]


class LabelPowerset(SubsetEnsemble):
    """One classifier, with one class per label set that occurs in the training rows.

    The probability of a label is the sum over the sets that contain it. The parameters and attributes are
    those of `BinaryRelevance`, with a single model in `estimators_`.

    Examples
    --------
    >>> LabelPowerset().fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]).predict([[7]])
    array([[0, 1]])
    """

    def make_subsets(self, label_count: int) -> Sequence[Sequence[int]]:
        return [range(label_count)]


class RAkEL(SubsetEnsemble):
    """Label powerset classifiers on distinct random subsets that together cover all labels.

    `predict_proba` returns the fraction of votes, and a label is predicted at 0.5 or more.

    Parameters
    ----------
    estimator, n_jobs
        As in `BinaryRelevance`.
    k : int, default=3
        The number of labels per subset.
    n_models : int, default=2 * n_labels
        The number of subsets, limited to the number of distinct subsets.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    powersets_, estimators_ : list
        The labels and the model of each subset.

    Examples
    --------
    >>> RAkEL(k=2).fit([[0], [1], [8], [9]], [[1, 0, 1]] * 2 + [[0, 1, 1]] * 2).predict([[7]])
    array([[0, 1, 1]])
    """

    def __init__(
        self,
        estimator: Any = None,
        k: int = 3,
        n_models: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(estimator, n_jobs)
        self.k = k
        self.n_models = n_models
        self.random_state = random_state

    def make_subsets(self, label_count: int) -> Sequence[Sequence[int]]:
        count = 2 * label_count if self.n_models is None else self.n_models
        check_integer("k", self.k)
        check_integer("n_models", count)
        k, rng = min(self.k, label_count), check_random_state(self.random_state)
        min_count = ceil(label_count / k)
        check_parameter(count >= min_count, "n_models", count, f"at least {min_count} to cover every label")
        # The first subsets are consecutive chunks of a permutation, which guarantees coverage.
        chunks = np.resize(rng.permutation(label_count), (min_count, k))
        subsets = dict.fromkeys(tuple(sorted(chunk)) for chunk in chunks.tolist())
        while len(subsets) < min(count, comb(label_count, k)):
            subsets[tuple(sorted(rng.permutation(label_count)[:k].tolist()))] = None
        return list(subsets)

    def _compute_scores(self, features: FeatureMatrix) -> NDArray:
        return self._vote(features, soft=False) + MIN_PROBABILITY  # a tie rounds to 1, as in predict
