"""Cross-validation as stages of independent trials, with the same result on threads or Celery workers."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from wixlib.boosting.calibration import compute_losses, predict_labels

type Params = dict[str, Any]
type Margins = dict[str, np.ndarray]  # validation margins, keyed by `serialize_params`


def serialize_params(**params: Any) -> str:
    return json.dumps(params, sort_keys=True)


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray  # float32, NaN for missing values
    labels: np.ndarray  # class indices
    nominal_mask: np.ndarray  # marks the columns of category codes
    class_count: int = 2  # a fold may lack a class
    weights: np.ndarray | None = None

    def take(self, indices: np.ndarray) -> Examples:
        weights = None if self.weights is None else self.weights[indices]
        return replace(self, matrix=self.matrix[indices], labels=self.labels[indices], weights=weights)

    def take_columns(self, indices: np.ndarray) -> Examples:
        return replace(self, matrix=self.matrix[:, indices], nominal_mask=self.nominal_mask[indices])


@dataclass(frozen=True)
class Trial:
    stage: int
    part: int
    fold: int


@dataclass(frozen=True)
class CVResults:
    """One stage's out-of-fold margins, with the folds' validation rows concatenated."""

    margins: Margins
    labels: np.ndarray
    fold_ends: np.ndarray
    weights: np.ndarray | None = None

    def compute_accuracies(self) -> np.ndarray:
        """Return an array of shape (candidates, folds)."""
        is_correct = np.array([predict_labels(margins) for margins in self.margins.values()]) == self.labels
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        folds = np.split(np.arange(len(self.labels)), self.fold_ends[:-1])
        return np.column_stack([np.average(is_correct[:, fold], 1, weights[fold]) for fold in folds])

    def compute_losses(self, key: str) -> np.ndarray:
        return compute_losses(self.margins[key], self.labels, self.weights)

    def average(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def select_most_accurate(self) -> str:
        return list(self.margins)[int(self.compute_accuracies().mean(axis=1).argmax())]


class Model(Protocol):
    def predict_margins(self, matrix: np.ndarray) -> np.ndarray: ...

    def compute_importances(self) -> np.ndarray:
        """Return one unnormalised importance per input column."""

    def to_bytes(self) -> bytes: ...


class Learner(Protocol):
    @property
    def stage_costs(self) -> Sequence[Sequence[float]]:
        """For each stage, the expected cost of each part on one fold, in tree equivalents."""

    def evaluate(self, part: int, train: Examples, valid: Examples, previous: CVResults | None) -> Margins:
        """Score the same candidates on every fold. `previous` is the result of the previous stage."""

    def select_best(self, results: CVResults) -> str: ...

    def fit(self, train: Examples, params: Params, thread_count: int = 1) -> Model: ...


@dataclass(frozen=True)
class CrossValidation:
    learner: Learner
    labels: np.ndarray
    folds: Sequence[tuple[np.ndarray, np.ndarray]]
    weights: np.ndarray | None = None
    fold_columns: Sequence[np.ndarray] = ()  # each fold's column indices; by default all columns

    @property
    def validation_indices(self) -> np.ndarray:
        return np.concatenate([valid for _, valid in self.folds])

    @property
    def validation_labels(self) -> np.ndarray:
        return self.labels[self.validation_indices]

    def list_trials(self, stage: int) -> list[Trial]:
        parts = range(len(self.learner.stage_costs[stage]))
        return [Trial(stage, part, fold) for part in parts for fold in range(len(self.folds))]

    def run_trial(self, trial: Trial, examples: Examples, previous: CVResults | None) -> Margins:
        train, valid = self.folds[trial.fold]
        if self.fold_columns:
            examples = examples.take_columns(self.fold_columns[trial.fold])
        return self.learner.evaluate(trial.part, examples.take(train), examples.take(valid), previous)

    def merge_trials(self, outputs: Iterable[Mapping[str, np.ndarray]]) -> CVResults:
        """Combine one stage's outputs, given in the order of `list_trials`."""
        fold_margins: dict[str, list[np.ndarray]] = {}
        for output in outputs:
            for key, margins in output.items():
                fold_margins.setdefault(key, []).append(margins)
        return CVResults(
            {key: np.concatenate(margins) for key, margins in fold_margins.items()},
            self.validation_labels,
            np.cumsum([len(valid) for _, valid in self.folds]),
            None if self.weights is None else self.weights[self.validation_indices],
        )

    def run_stages(self, examples: Examples, mapper: Callable[..., Iterable[Margins]]) -> CVResults:
        results = None
        for stage in range(len(self.learner.stage_costs)):
            run_trial = partial(self.run_trial, examples=examples, previous=results)
            results = self.merge_trials(mapper(run_trial, self.list_trials(stage)))
        assert results is not None
        return results

    def select_best(self, results: CVResults) -> tuple[Params, float, np.ndarray]:
        """Return the best candidate's parameters, mean accuracy and out-of-fold margins."""
        key = self.learner.select_best(results)
        accuracy = results.compute_accuracies().mean(axis=1)[list(results.margins).index(key)]
        return json.loads(key), float(accuracy), results.margins[key]
