"""Incremental XGBoost training on a shared quantised matrix."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from wixlib.boosting.cross_validation import Examples

# With these parameters the trees depend on the order in which nodes are expanded.
_ORDER_DEPENDENT_PARAMS = {"colsample_bylevel", "colsample_bynode", "grow_policy", "max_leaves"}
# XGBoost 3.4's defaults, set explicitly because later releases change them.
_PINNED_PARAMS = {"tree_method": "hist", "max_cat_to_onehot": 4, "max_cat_threshold": 64}


@dataclass(frozen=True)
class TreeModel:
    booster: xgboost.Booster

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(matrix, predict_type="margin", validate_features=False)

    def compute_importances(self) -> np.ndarray:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{index}", 0.0) for index in range(self.booster.num_features())])

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    @classmethod
    def from_bytes(cls, content: bytes) -> TreeModel:
        json.loads(content)  # XGBoost aborts the process on a truncated model
        return cls(xgboost.Booster(model_file=bytearray(content)))


@dataclass
class IncrementalBooster:
    booster: xgboost.Booster
    dmatrix: xgboost.DMatrix
    round_count: int = 0

    def train_until(self, round_count: int) -> TreeModel:
        for iteration in range(self.round_count, round_count):
            self.booster.update(self.dmatrix, iteration)
        self.round_count = round_count
        return TreeModel(self.booster)

    def exceeds_depth(self, depth: int) -> bool:
        indent = "\t" * (depth + 1)  # a dump indents each node by its depth
        first_round = self.booster[:1]  # usually the deepest, which avoids dumping the others
        return any(indent in tree for trees in (first_round, self.booster) for tree in trees.get_dump())


class BoosterFactory:
    """Quantises the training rows once for any number of boosters."""

    def __init__(self, train: Examples, fixed_params: Mapping[str, Any], thread_count: int = 1) -> None:
        objective: dict[str, Any] = {"objective": "binary:logistic"}
        if train.class_count > 2:
            objective = {"objective": "multi:softprob", "num_class": train.class_count}
        self.params = {**objective, **_PINNED_PARAMS, **fixed_params, "nthread": thread_count}
        self.is_order_independent = _ORDER_DEPENDENT_PARAMS.isdisjoint(fixed_params)
        self.dmatrix = xgboost.QuantileDMatrix(
            train.matrix,
            train.labels,
            weight=train.weights,
            feature_types=np.where(train.nominal_mask, "c", "q").tolist()
            if train.nominal_mask.any()
            else None,
            enable_categorical=True,
            max_bin=fixed_params.get("max_bin"),
            nthread=thread_count,
        )
        bin_count = len(self.dmatrix.get_quantile_cut()[1])
        # With few rows per bin, scanning a level's histograms costs more than filling them. Expanding one
        # node at a time reuses a buffer that stays in the CPU cache, and gives identical trees.
        self.uses_lossguide = self.is_order_independent and bin_count > max(20_000, train.matrix.size / 30)

    def create_booster(self, learning_rate: float, max_depth: int) -> IncrementalBooster:
        params = self.params | {"learning_rate": learning_rate, "max_depth": max_depth}
        if self.uses_lossguide and max_depth > 5:
            params |= {"grow_policy": "lossguide", "max_cached_hist_node": 1}
        return IncrementalBooster(xgboost.Booster(params, [self.dmatrix]), self.dmatrix)
