"""Selection of parameters, blend weights and learners from the step outputs. It reads no test label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wixlib.experiments import Outputs
from wixlib.multilabel.blend import compute_blend_margins, fit_blend_weights
from wixlib.multilabel.experiment.choices import BLEND_METHODS, get_family, get_metric
from wixlib.multilabel.experiment.design import Design
from wixlib.multilabel.experiment.families import FAMILIES, Params
from wixlib.multilabel.metrics import Metric, compute_loss, select_best

ALL_ROWS = slice(None)


class ModelSelection:
    """In all methods, `imputer` defaults to the first one, and `rows` are the training rows to select on."""

    def __init__(self, design: Design, outputs: Outputs) -> None:
        self.design, self.outputs = design, outputs
        self.labels = design.data.labels[design.train_rows]
        self._grid_predictions: dict[tuple[str, str], NDArray] = {}
        self._nested_predictions: dict[str, NDArray] = {}

    def get_grid_predictions(self, family: str, imputer: str = "") -> NDArray:
        """Return the out-of-fold predictions, of shape (n_parameter_sets, n_training_rows, n_labels)."""
        design, imputer = self.design, imputer or self.design.imputers[0]
        if (family, imputer) not in self._grid_predictions:
            predictions = np.empty((len(design.get_grid(family)), *self.labels.shape), bool)
            for fold in range(self.design.fold_count):
                packed = self.outputs[f"grid:{family}:{imputer}:{fold}"]["predicted"]
                predictions[:, design.folds == fold] = self._unpack_labels(packed)
            self._grid_predictions[family, imputer] = predictions
        return self._grid_predictions[family, imputer]

    def select_grid_index(self, learner: str, imputer: str = "", rows: Any = ALL_ROWS) -> int:
        family, metric = get_family(learner), get_metric(learner, self.design.optimize)
        if family == "auto":
            return self.design.get_grid(family).index({"optimize": metric})
        if not self.design.tune:
            return 0
        return select_best(metric, self.labels[rows], self.get_grid_predictions(family, imputer)[:, rows])

    def select_params(self, learner: str, imputer: str = "") -> Params:
        return self.design.get_grid(get_family(learner))[self.select_grid_index(learner, imputer)]

    def build_estimator(self, learner: str, imputer: str = "") -> Any:
        return FAMILIES[get_family(learner)].build(self.select_params(learner, imputer), self.design.seed)

    def fit_weights(self, blend: str, rows: Any = ALL_ROWS) -> tuple[NDArray, float]:
        method: Any = BLEND_METHODS[blend]
        votes = self._collect_votes(blend, rows)[:, rows]
        return fit_blend_weights(method, votes, self.labels[rows], self.design.seed)

    def compute_nested_loss(self, metric: Metric, learner: str) -> float:
        """Score each fold with parameters and weights from the other folds, so large grids gain no edge."""
        if learner not in self._nested_predictions:
            predictions = np.empty(self.labels.shape, bool)
            for fold in range(self.design.fold_count):
                in_fold = self.design.folds == fold
                predictions[in_fold] = self._predict_out_of_fold(learner, ~in_fold)[in_fold]
            self._nested_predictions[learner] = predictions
        return compute_loss(metric, self.labels, self._nested_predictions[learner])

    def select_learner(self, metric: Metric) -> str:
        learners = self.design.requested_learners
        if len({get_family(name) for name in learners}) == 1:
            return max(learners, key=lambda name: get_metric(name, self.design.optimize) == metric)
        return min(learners, key=lambda name: self.compute_nested_loss(metric, name))

    def select_fastest_learner(self) -> str:
        """Return the fastest learner that beats the constant baseline, or the fastest if none does."""
        learners, metric = self.design.requested_learners, self.design.optimize
        if self.design.needs_cross_validation:
            baseline = compute_loss(metric, self.labels, self.fit_baseline(metric))
            learners = [name for name in learners if self.compute_nested_loss(metric, name) < baseline]
        return min(learners or self.design.requested_learners, key=self.get_seconds)

    def fit_baseline(self, metric: Metric) -> NDArray:
        """Return the set of the k most frequent labels, for the k with the best training score."""
        is_positive = self.labels == 1
        rates = is_positive.sum(axis=0) / np.maximum((~np.isnan(self.labels)).sum(axis=0), 1)
        ranks = np.argsort(np.argsort(-rates, kind="stable"))
        candidates = ranks < np.arange(is_positive.sum(axis=1).max() * 2 + 1)[:, None]
        return candidates[select_best(metric, self.labels, candidates)]

    def get_test_predictions(self, learner: str, imputer: str = "") -> NDArray:
        if learner in BLEND_METHODS:
            return self._compute_test_margins(learner) > 0
        return self._unpack_labels(self._get_score_output(learner, imputer)[f"predicted:{learner}"])

    def get_test_scores(self, learner: str) -> NDArray | None:
        """Return probabilities or margins, or None if the step ran under 0.1.0, which stored neither."""
        if learner in BLEND_METHODS:
            return self._compute_test_margins(learner)
        return self._get_score_output(learner).get(f"scores:{learner}")

    def get_metadata(self, learner: str) -> dict[str, Any]:
        return self._get_score_output(learner)[f"facts:{learner}"]

    def get_seconds(self, learner: str) -> float:
        names = self.design.get_members(learner) or [learner]
        return sum(self.get_metadata(name)["seconds"] for name in names)

    def _compute_test_margins(self, blend: str) -> NDArray:
        votes = np.array([self.get_test_predictions(name) for name in self.design.get_members(blend)])
        return compute_blend_margins(votes, *self.fit_weights(blend))

    def _get_score_output(self, learner: str, imputer: str = "") -> dict[str, Any]:
        return self.outputs[f"score:{get_family(learner)}:{imputer or self.design.imputers[0]}"]

    def _predict_out_of_fold(self, learner: str, rows: Any) -> NDArray:
        if learner in BLEND_METHODS:
            weights, bias = self.fit_weights(learner, rows)
            return compute_blend_margins(self._collect_votes(learner, rows), weights, bias) > 0
        return self.get_grid_predictions(get_family(learner))[self.select_grid_index(learner, rows=rows)]

    def _collect_votes(self, blend: str, rows: Any) -> NDArray:
        return np.array([self._predict_out_of_fold(name, rows) for name in self.design.get_members(blend)])

    def _unpack_labels(self, packed: NDArray) -> NDArray:
        return np.unpackbits(packed, axis=-1, count=self.labels.shape[1]).astype(bool)
