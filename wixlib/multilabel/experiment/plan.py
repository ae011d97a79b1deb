"""The steps of the experiment. Running jobs store their keys and outputs, which must not change."""

from collections.abc import Sequence
from functools import cached_property
from time import thread_time
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wixlib.errors import InputError
from wixlib.experiments import Output, Outputs, Report, Step
from wixlib.impute import FittedImputer
from wixlib.multilabel.autoblend import AutoBlend
from wixlib.multilabel.blend import Blend
from wixlib.multilabel.dataset import Dataset
from wixlib.multilabel.experiment import choices
from wixlib.multilabel.experiment.design import Design
from wixlib.multilabel.experiment.families import FAMILIES
from wixlib.multilabel.experiment.report import build_report
from wixlib.multilabel.experiment.selection import ModelSelection
from wixlib.multilabel.metrics import METRICS, Metric
from wixlib.multilabel.predictor import MultiLabelPredictor
from wixlib.multilabel.utils import check_choice, check_parameter, fit_estimator
from wixlib.tables import Table

TEST_SPLIT = "heldout"  # the other splits are named by fold index
WARM_UP_ROWS = 12


class MultiLabelPlan:
    """Tunes each learner by cross-validation on the training rows, and scores it on the test rows.

    Parameters
    ----------
    table : Table
    labels : list of str
        Names, positions or ranges of the label columns.
    test : Table, optional
        The test rows. If it is None or unlabelled, a quarter of `table` is held out.
    learners, members : list of str, optional
        Keys of `LEARNERS`: those to evaluate (all by default), and those that the blends combine.
    imputers : list of str, optional
        Keys of `IMPUTERS`. Every learner uses the first, and the SVMs are evaluated with each.
    optimize : {"hamming", "f1"}, default="hamming"
    ignore : list of str
        Columns to exclude from the features.
    group_column, time_column : str, optional
        The column of subjects, whose rows stay together, and that of the time order. Each is detected by
        default, and "none" disables that.
    include : list of str
        Columns to keep as features although they would be left out.
    tune : bool, default=True
        If False, each learner uses its default parameters.
    keep_predictor : bool, default=True
        Whether to refit the best learner on all of `table`, as `report.files["predictor.zip"]`.
    seed : int, default=0
    version : int, optional
        1 resumes from step outputs of 0.1.0, whose splits were random and had fully labelled rows only.

    Examples
    --------
    >>> from wixlib.experiments import run_locally
    >>> table = Table.from_frame(pd.DataFrame({"x": np.arange(20) / 4, "high": [0] * 10 + [1] * 10}))
    >>> run_locally(MultiLabelPlan(table, ["high"], learners=["mlknn"])).summary["test_rows"]
    5
    """

    def __init__(
        self,
        table: Table,
        labels: Sequence[str],
        *,
        test: Table | None = None,
        learners: Sequence[str] | None = None,
        imputers: Sequence[str] | None = None,
        members: Sequence[str] | None = None,
        optimize: Metric = "hamming",
        ignore: Sequence[str] = (),
        group_column: str | None = None,
        time_column: str | None = None,
        include: Sequence[str] = (),
        tune: bool = True,
        keep_predictor: bool = True,
        seed: int = 0,
        version: int = choices.PLAN_VERSION,
    ) -> None:
        check_choice("optimize", optimize, METRICS)
        check_parameter(isinstance(seed, int) and 0 <= seed < 2**32, "seed", seed, "an integer in [0, 2³²)")
        learners = choices.resolve_learners(["all"] if learners is None else learners, optimize)
        runs_all = {*learners, "chain"} == {*choices.LEARNERS}
        if version == 1 and runs_all:
            learners = [name for name in learners if name != "chain"]
        members = choices.resolve_learners(members or choices.DEFAULT_MEMBERS, optimize)
        if blends := [member for member in members if member in choices.BLEND_METHODS]:
            raise InputError(f"members must be single learners, but {blends[0]!r} is a blend.")
        imputers = imputers or choices.DEFAULT_IMPUTERS[: None if runs_all else 1]
        for imputer in imputers:
            check_choice("imputer", imputer, choices.IMPUTERS)
        data = Dataset.from_table(table, labels, test, ignore, complete_rows_only=version == 1)
        if version > 1:
            data = data.prevent_leakage(test, group_column, time_column, include)
        self.design = Design(data, learners, members, list(dict.fromkeys(imputers)), optimize, tune, seed)
        self.test, self.keep_predictor = test, keep_predictor

    def stages(self) -> list[list[Step]]:
        design = self.design
        fold_count = design.fold_count if design.needs_cross_validation else 0
        folds = {fold: f"fold {fold + 1}" for fold in range(fold_count)}
        imputation = [
            Step(f"fill:{imputer}:{split}", f"{choices.IMPUTERS[imputer]} imputer, {name}")
            for imputer in (design.imputers if design.missing_mask.any() else ())
            for split, name in (*folds.items(), (TEST_SPLIT, "held-out rows"))
        ]
        tuning, scoring = [], []
        for family, imputer in design.runs:
            key, title, cost = f"{family}:{imputer}", FAMILIES[family].title, FAMILIES[family].cost
            tuning += [Step(f"grid:{key}:{fold}", f"{title}, {name}", cost) for fold, name in folds.items()]
            scoring.append(Step(f"score:{key}", f"{title}, held-out rows", cost / 2))
        if self.keep_predictor:
            scoring.append(Step("predictor", "Training the predictor", max(step.weight for step in scoring)))
        return [stage for stage in (imputation, tuning, scoring) if stage]

    def run(self, key: str, outputs: Outputs) -> Output:
        design, data = self.design, self.design.data
        match key.split(":"):
            case ["fill", imputer, split]:
                fitted = FittedImputer.fit(data.features.iloc[self._get_rows(split)[0]], data.kinds, imputer)
                values = fitted.fill(data.features)[data.numeric_columns].to_numpy()
                return {"cells": values[design.missing_mask]}
            case ["grid", family, imputer, fold]:
                inputs, groups = (
                    self._load_split(imputer, fold, outputs),
                    data.get_groups(self._get_rows(fold)[0]),
                )
                predictions = FAMILIES[family].predict_grid(
                    *inputs, design.get_grid(family), design.seed, groups
                )
                return {"predicted": np.packbits(predictions, axis=-1)}
            case ["score", family, imputer]:
                return self._predict_test_rows(family, imputer, outputs)
            case ["predictor"]:
                return self._fit_predictor(ModelSelection(design, outputs))
        raise KeyError(key)

    def report(self, outputs: Outputs) -> Report:
        return build_report(ModelSelection(self.design, outputs), self.test)

    def _get_rows(self, split: str) -> tuple[NDArray, NDArray]:
        train, folds = self.design.train_rows, self.design.folds
        if split == TEST_SPLIT:
            return train, self.design.test_rows
        return train[folds != int(split)], train[folds == int(split)]

    @cached_property
    def _numeric_values(self) -> NDArray:
        return self.design.data.features[self.design.data.numeric_columns].to_numpy()

    def _load_split(self, imputer: str, split: str, outputs: Outputs) -> tuple[Any, NDArray, Any]:
        """Return X_train, y_train and X_test, imputed from the training rows of the split."""
        data, X, (train, test) = self.design.data, self.design.data.features, self._get_rows(split)
        if self.design.missing_mask.any():
            values = self._numeric_values.copy()
            values[self.design.missing_mask] = outputs[f"fill:{imputer}:{split}"]["cells"]
            X = pd.DataFrame(dict(X.items()) | dict(zip(data.numeric_columns, values.T, strict=True)))
        return X.iloc[train], data.labels[train], X.iloc[test]

    def _predict_test_rows(self, family: str, imputer: str, outputs: Outputs) -> Output:
        X_train, labels, X_test = self._load_split(imputer, TEST_SPLIT, outputs)
        selection, fits = ModelSelection(self.design, outputs), {}
        groups = self.design.data.get_groups(self.design.train_rows)
        output: Output = {}
        for learner in self.design.get_learners(family):
            # Learners with equal parameters share a fit, as do AutoBlend's two decision rules.
            params = selection.select_params(learner, imputer)
            fit_key = family if family == "auto" else repr(params)
            if fit_key not in fits:
                model = selection.build_estimator(learner, imputer)
                # Warm up, so that loading compiled code is not timed.
                model.fit(X_train.iloc[:WARM_UP_ROWS], labels[:WARM_UP_ROWS]).predict(X_test.iloc[:1])
                start = thread_time()
                fits[fit_key] = fit_estimator(model, X_train, labels, groups), thread_time() - start
            model, fit_seconds = fits[fit_key]
            if family == "auto":
                model.set_params(**params)
            start = thread_time()
            output[f"predicted:{learner}"] = np.packbits(model.predict(X_test), axis=-1)
            seconds = fit_seconds + thread_time() - start
            compute_scores = getattr(model, "predict_proba", None) or model.decision_function
            output[f"scores:{learner}"] = compute_scores(X_test)
            output[f"facts:{learner}"] = {"seconds": seconds, **_get_metadata(model)}
        return output

    def _fit_predictor(self, selection: ModelSelection) -> Output:
        design, learner = self.design, selection.select_learner(self.design.optimize)
        members = [selection.build_estimator(member) for member in design.get_members(learner)]
        model = Blend(members) if members else selection.build_estimator(learner)
        attributes: dict[str, Any] = {}
        if members:
            # Reuse the weights that were fitted on the experiment's out-of-fold predictions.
            weights, bias = selection.fit_weights(learner)
            attributes = {"method": choices.BLEND_METHODS[learner], "weights_": weights, "bias_": bias}
        predictor = MultiLabelPredictor.fit_dataset(model, design.data, design.imputers[0], **attributes)
        return {"archive": predictor.to_bytes(), **_get_metadata(predictor.model)}


def _get_metadata(model: Any) -> dict[str, Any]:
    models = model.members_ if isinstance(model, Blend) else [model]
    metadata = {"landmarks": max(getattr(each, "landmarks_", None) or 0 for each in models) or None}
    return metadata | {"weights": model.weights_} if isinstance(model, AutoBlend) else metadata
