"""The grid of each learner family, and predictions for a whole grid that share computation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.autoblend import AutoBlend
from wixlib.multilabel.chain import ClassifierChain
from wixlib.multilabel.features import FeatureMatrix, encode_features
from wixlib.multilabel.mlknn import MLkNN, predict_mlknn_grid
from wixlib.multilabel.subsets import BinaryRelevance, LabelPowerset, RAkEL, average_votes
from wixlib.multilabel.svm import C_GRID, SHARPNESS_GRID, MultiLabelSVM
from wixlib.multilabel.trees.classifiers import C45Classifier, RandomForest, build_c45_trees
from wixlib.multilabel.trees.nodes import Tree, predict_classes

Params = dict[str, Any]
Grid = Sequence[Params]


@dataclass(frozen=True)
class Family:
    title: str
    cost: float  # the relative run time of one fold
    grid: list[Params]
    default_params: Params
    build: Callable[[Params, int], Any]  # returns an unfitted estimator for the parameters and a seed

    def predict_grid(
        self, X_train: Any, labels: NDArray, X_test: Any, grid: Grid, seed: int, groups: Any = None
    ) -> NDArray:
        """Return the predictions that fitting each parameter set of `grid` separately would give."""
        model = self.build(grid[0], seed)
        if isinstance(model, AutoBlend):
            model.fit(X_train, labels, groups)
            return np.array([model.set_params(**params).predict(X_test) for params in grid], bool)
        if isinstance(model, ClassifierChain):
            models = (self.build(params, seed).fit(X_train, labels) for params in grid)
            return np.array([each.predict(X_test) for each in models], bool)
        train, test = encode_features(X_train, X_test)
        if isinstance(model, MLkNN):
            return predict_mlknn_grid(train, labels, test, grid)
        if isinstance(model, MultiLabelSVM):
            return model.predict_grid(train, labels, test, grid)
        powersets, predictions, label_count = [], [], labels.shape[1]
        for powerset, target, rows in model.encode_subsets(train, labels):
            forests = _build_tree_grid(train.take_sorted(rows), target, grid, seed)
            label_sets = powerset.label_sets
            classes = [predict_classes(trees, test, len(label_sets)) for trees in forests]
            predictions.append(label_sets[np.array(classes)])
            powersets.append(powerset)
        votes = zip(*predictions, strict=True)
        return np.array([average_votes(powersets, vote, label_count) >= 0.5 for vote in votes])


def _build_tree_grid(train: FeatureMatrix, target: NDArray, grid: Grid, seed: int) -> list[list[Tree]]:
    if "confidence" in grid[0]:
        confidences = [params["confidence"] for params in grid]
        return [[tree] for tree in build_c45_trees(train, target, np.ones(len(train)), confidences)]
    # For each max_features, build only the largest forest: the smaller ones are prefixes of it.
    sizes = [(min(params["max_features"], train.values.shape[1]), params["n_estimators"]) for params in grid]
    forests = {
        max_features: RandomForest(tree_count, max_features, seed).build_trees(train, target)
        for max_features, tree_count in dict(sorted(sizes)).items()
    }
    return [forests[max_features][:tree_count] for max_features, tree_count in sizes]


def _make_svm_family(title: str, strategy: Any) -> Family:
    def build(params: Params, seed: int) -> MultiLabelSVM:
        return MultiLabelSVM(strategy, **params, random_state=seed, n_jobs=1)

    grid = [{"C": C, "sharpness": sharpness} for sharpness in SHARPNESS_GRID for C in C_GRID]
    return Family(title, 8, grid, {"C": 2.0, "sharpness": 1.0}, build)


def _make_tree_family(title: str, cost: float, ensemble: Callable[..., Any], *, is_forest: bool) -> Family:
    def build(params: Params, seed: int) -> Any:
        model = ensemble(RandomForest(**params, random_state=seed) if is_forest else C45Classifier(**params))
        return model.set_params(random_state=seed) if isinstance(model, RAkEL) else model

    if is_forest:
        return Family(title, cost, _FOREST_GRID, {"n_estimators": 20, "max_features": 32}, build)
    return Family(title, cost, _C45_GRID, {"confidence": 0.25}, build)


def _build_autoblend(params: Params, seed: int) -> AutoBlend:
    return AutoBlend(**params, random_state=seed, n_jobs=1)


def _build_chain(params: Params, seed: int) -> ClassifierChain:
    return ClassifierChain(RandomForest(**params, random_state=seed))


# The grids of Tables 1 to 3 in Yu and Huang's report. Running jobs store predictions in this order.
_MLKNN_GRID: list[Params] = [
    *({"k": k, "s": s} for k in (8, 12, 16) for s in (0.7, 1.0, 1.3)),
    *({"k": k, "s": 1.0} for k in (22, 26, 30, 34)),
]
_C45_GRID = [{"confidence": confidence} for confidence in (0.25, 0.3, 0.4, 0.5)]
_FOREST_GRID = [
    {"n_estimators": count, "max_features": max_features}
    for count, values in ((10, (3, 5, 8, 12, 16, 20)), (20, (8, 16, 24, 32, 40)), (30, (8, 16, 24, 32)))
    for max_features in values
]

_CHAIN_GRID = [{"n_estimators": 30, "max_features": max_features} for max_features in (8, 24)]

FAMILIES = {
    "auto": Family("AutoBlend", 4, [{"optimize": "hamming"}, {"optimize": "f1"}], {}, _build_autoblend),
    "mlknn": Family("MLkNN", 0.2, _MLKNN_GRID, {"k": 10, "s": 1.0}, lambda params, _: MLkNN(**params)),
    "c45-binary": _make_tree_family("C4.5, binary relevance", 0.5, BinaryRelevance, is_forest=False),
    "c45-powerset": _make_tree_family("C4.5, powerset", 0.2, LabelPowerset, is_forest=False),
    "c45-rakel": _make_tree_family("C4.5, RAkEL", 2, RAkEL, is_forest=False),
    "forest-powerset": _make_tree_family("Random forest, powerset", 1, LabelPowerset, is_forest=True),
    "forest-rakel": _make_tree_family("Random forest, RAkEL", 15, RAkEL, is_forest=True),
    "chain": Family("Random forest, classifier chain", 5, _CHAIN_GRID, _CHAIN_GRID[0], _build_chain),
    "svm": _make_svm_family("SVM, binary relevance", "binary"),
    "svm-powerset": _make_svm_family("SVM, powerset", "powerset"),
}
