"""The saved predictor's recipe: a stack of members, scored on unseen rows and then refitted on all rows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from wixlib.boosting.calibration import (
    apply_thresholds,
    compute_probabilities,
    fit_logistic_stack,
    fit_stack,
    fit_thresholds,
)
from wixlib.boosting.choices import ParamGrid
from wixlib.boosting.cross_validation import CrossValidation, Examples, Learner, Params
from wixlib.boosting.grid import BIN_BUDGET, EarlyStoppingLearner, PilotLearner, TreeLearner
from wixlib.boosting.inputs import DrawnInputs, Inputs, RawInputs
from wixlib.boosting.learners import LinearLearner
from wixlib.boosting.predictor import SCORECARD, Member, serialize_predictor
from wixlib.boxes import Drawings
from wixlib.comparison.arms import DRAWN_ARMS
from wixlib.comparison.results import Results, Setup
from wixlib.comparison.statistics import average_over_classes
from wixlib.experiments import Output
from wixlib.tables import Kind, LabeledRows, Split, Table
lazy from wixlib.boxes import BoxScorecard

# A comparison's plan has a step for each role, because the members are known only after the arms have run.
RAW_ROLES = ("raw", "deep", "kernel", "linear")
ROLES = ("drawn", *RAW_ROLES)
TEST_FRACTION = 0.25
MAX_FIVE_FOLD_ROWS = 1500
ENOUGH_VALIDATION_ROWS = 1500  # of the smallest class; further folds are skipped
MAX_SMOOTH_MEMBER_ROWS = 20_000  # on larger tables the trees take nearly all the weight
MAX_SMOOTH_MEMBER_COLUMNS = 30
MAX_DEEP_COLUMNS = 100
REFIT_ROUND_FACTOR = 1.2  # a fit on more rows than a fold's overfits later
MAX_KERNEL_ROWS = 2600  # training time is quadratic in it, and prediction time linear
MAX_SVM_LEARNER_ROWS = 5000
KERNEL_CANDIDATES = [{"C": 2.0, "gamma": gamma} for gamma in (0.7, 3.0, 6.0)]

type Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class MatrixRecipe:
    learner_name: str
    learner: Learner
    source: DrawnInputs | dict[str, Kind]
    class_count: int

    def cross_validate(self, rows: LabeledRows, folds: Folds) -> tuple[Params, np.ndarray]:
        """Return the best parameters and their out-of-fold margins."""
        results = CrossValidation(self.learner, rows.labels, folds).run_stages(self._encode(rows)[1], map)
        key = min(results.margins, key=lambda k: fit_logistic_stack([results.margins[k]], results.labels)[2])
        return json.loads(key), results.margins[key]

    def fit(self, rows: LabeledRows, params: Params) -> Output:
        inputs, examples = self._encode(rows)
        if "n_estimators" in params:
            params = params | {"n_estimators": round(REFIT_ROUND_FACTOR * params["n_estimators"])}
        model = self.learner.fit(examples, params).to_bytes()
        return {"learner": self.learner_name, "inputs": json.dumps(inputs.to_json()).encode(), "model": model}

    def _encode(self, rows: LabeledRows) -> tuple[Inputs, Examples]:
        inputs = RawInputs.fit(rows.frame, self.source) if isinstance(self.source, dict) else self.source
        return inputs, Examples(
            inputs.transform(rows.frame), rows.labels, inputs.nominal_mask, self.class_count
        )


@dataclass(frozen=True)
class ScorecardRecipe:
    drawings: Drawings

    def cross_validate(self, rows: LabeledRows, folds: Folds) -> tuple[Params, np.ndarray]:
        margins = [
            self._fit_scorecard(rows.take(train)).decision_function(rows.take(valid).frame)
            for train, valid in folds
        ]
        return {}, np.concatenate(margins)

    def fit(self, rows: LabeledRows, params: Params) -> Output:
        return serialize_scorecard(self._fit_scorecard(rows))

    def _fit_scorecard(self, rows: LabeledRows) -> BoxScorecard:
        return BoxScorecard(self.drawings).fit(rows.frame, rows.labels)


def serialize_scorecard(scorecard: BoxScorecard) -> Output:
    return {"learner": SCORECARD, "inputs": b"{}", "model": json.dumps(scorecard.to_json()).encode()}


def predict_margins(output: Output, frame: pd.DataFrame) -> np.ndarray:
    return Member(output["learner"], output["inputs"], output["model"]).predict_margins(frame)


@dataclass(frozen=True)
class PredictorRows:
    """The recipe is tuned and fitted on `development`, scored on `test`, and refitted on `labeled`."""

    labeled: LabeledRows
    development: LabeledRows
    test_indices: np.ndarray  # into the split's held-out rows, which no drawing has seen either
    folds: Folds

    @classmethod
    def from_split(cls, split: Split, seed: int) -> PredictorRows:
        labeled = split.get_labeled_rows()
        if split.has_test_table:
            test_indices, development = (
                np.arange(len(split.heldout)),
                split.get_labeled_rows(independent_of_test=True),
            )
        else:
            test_indices = _select_test_rows(split, np.bincount(labeled.labels), seed)
            positions = len(split.train) + test_indices
            groups, times = labeled.structure.group_codes, labeled.structure.times
            mask = ~np.isin(groups, groups[positions])
            if times is not None:
                mask &= times < times[positions].min()
            mask[: len(split.train)] = True
            development = labeled.take(np.flatnonzero(mask))
        fold_count = 5 if len(development.labels) <= MAX_FIVE_FOLD_ROWS else 3
        folds = development.structure.create_folds(development.labels, fold_count, seed)
        rows_per_fold = np.bincount(development.labels).min() / len(folds)
        return cls(
            labeled, development, test_indices, folds[: int(ENOUGH_VALIDATION_ROWS // rows_per_fold) + 1]
        )

    @property
    def validation_labels(self) -> np.ndarray:
        return self.development.labels[np.concatenate([valid for _, valid in self.folds])]


def _select_test_rows(split: Split, class_sizes: np.ndarray, seed: int) -> np.ndarray:
    """Return whole held-out groups, with about TEST_FRACTION of each class of the table."""
    structure, labels = split.heldout_structure, split.heldout_labels
    if structure and structure.times is not None:
        return np.arange(len(labels))  # already the latest period
    groups = structure.group_codes if structure else np.arange(len(labels))
    order = np.argsort(np.random.default_rng([seed, 6]).permutation(len(labels))[groups])
    ranks = pd.Series(labels[order]).groupby(labels[order]).cumcount().to_numpy()
    selected = order[ranks < TEST_FRACTION * class_sizes[labels[order]]]
    return np.flatnonzero(np.isin(groups, groups[selected]))


class PredictorTrainer:
    """The steps that train the predictor, in order: `tune_member`, `fit_stack`, `refit_member`."""

    def __init__(self, setup: Setup, learner: Learner) -> None:
        self._setup, self._learner = setup, learner

    @cached_property
    def rows(self) -> PredictorRows:
        return PredictorRows.from_split(self._setup.split, self._setup.seed)

    def tune_member(self, role: str, results: Results) -> Output:
        if not (recipe := self._create_recipe(role, results)):
            return {}
        params, margins = recipe.cross_validate(self.rows.development, self.rows.folds)
        return {"params": params, "margins": margins}

    def fit_stack(self, results: Results) -> Output:
        """Choose the weights and thresholds on the out-of-fold margins."""
        members = {role: output for role in ROLES if (output := results.outputs[f"predictor-tune-{role}"])}
        labels, priors = self.rows.validation_labels, self._setup.split.class_priors
        margins = [output["margins"] for output in members.values()]
        weights, intercepts = fit_stack(margins, labels)
        # The rows' class frequencies differ from the table's, greatly so in a split stored by 0.1.0.
        sizes = np.bincount(labels, minlength=len(priors)).clip(min=1)
        intercepts = intercepts + np.log(priors * len(labels) / sizes)
        probabilities = compute_probabilities(np.tensordot(weights, margins, 1), intercepts)
        thresholds = fit_thresholds(probabilities, priors, (priors / sizes)[labels])
        used_weights = {
            role: weight for role, weight in zip(members, weights.tolist(), strict=True) if weight
        }
        return {
            "weights": used_weights or {next(iter(members)): 0.0},
            "intercepts": intercepts.tolist(),
            "thresholds": thresholds.tolist(),
        }

    def refit_member(self, role: str, results: Results) -> Output:
        if role not in results.outputs["predictor-stack"]["weights"]:
            return {}
        recipe, params = (
            self._create_recipe(role, results),
            results.outputs[f"predictor-tune-{role}"]["params"],
        )
        assert recipe
        output = recipe.fit(self.rows.development, params)
        test_margins = predict_margins(output, self._setup.split.heldout.iloc[self.rows.test_indices])
        if len(self.rows.development.labels) < len(self.rows.labeled.labels):
            output = recipe.fit(self.rows.labeled, params)
        return output | {"test": test_margins}

    def _create_recipe(self, role: str, results: Results) -> MatrixRecipe | ScorecardRecipe | None:
        """The drawn role has the predictor arm's drawn inputs, and the other roles its raw columns."""
        setup, split, weights = self._setup, self._setup.split, results.arms[results.predictor_arm].weights
        # The raw roles do not depend on the blend's weights: a kernel can gain where raw_all does not.
        names = [name for name, weight in weights.items() if weight or name.startswith("raw")]
        name = next((name for name in names if name.startswith("raw") != (role == "drawn")), None)
        if name is None:
            return None
        if name == SCORECARD:
            return ScorecardRecipe(setup.drawings)
        kinds = setup.get_raw_kinds(name)
        source = DrawnInputs(setup.drawings, name) if name in DRAWN_ARMS else kinds
        if isinstance(self._learner, LinearLearner):
            learner = self._learner
            if setup.learner == "svm":
                candidates = [results.outputs[name]["setting"]]
                learner = replace(learner, candidates=candidates, max_rows=MAX_SVM_LEARNER_ROWS)
            is_used = role in ("drawn", "raw")
            return MatrixRecipe(setup.learner, learner, source, len(split.classes)) if is_used else None
        if role in ("drawn", "raw"):
            return self._create_tree_recipe(source, depth=4 if role == "raw" else 6)
        screened = [name for name in results.outputs["predictor-screen"]["columns"] if name in kinds] or [
            *kinds
        ]
        if role == "deep":
            columns = kinds if len(kinds) <= MAX_SMOOTH_MEMBER_COLUMNS else screened[:MAX_DEEP_COLUMNS]
            return self._create_tree_recipe({name: kinds[name] for name in columns}, depth=10)
        if len(self.rows.labeled.labels) > MAX_SMOOTH_MEMBER_ROWS:
            return None
        if role == "kernel" or len(kinds) > MAX_SMOOTH_MEMBER_COLUMNS:
            kinds = {name: kinds[name] for name in screened[:MAX_SMOOTH_MEMBER_COLUMNS]}
        learner = LinearLearner("linear", [{"ridge": 0.1}, {"ridge": 0.01}], 0)
        if role == "kernel":
            learner = LinearLearner("svm", KERNEL_CANDIDATES, 0, MAX_KERNEL_ROWS)
        return MatrixRecipe(learner.name, learner, kinds, len(split.classes))

    def _create_tree_recipe(self, source: DrawnInputs | dict[str, Kind], depth: int) -> MatrixRecipe:
        assert isinstance(self._learner, TreeLearner)
        grid: ParamGrid = {
            "learning_rate": [0.1],
            "max_depth": [depth],
            "n_estimators": self._learner.round_counts,
        }
        params = {"colsample_bynode": 0.4, "subsample": 0.85, "seed": self._setup.seed % 2**32}
        if isinstance(source, DrawnInputs):
            params["max_bin"] = 32
        elif len(self.rows.labeled.labels) > MAX_SMOOTH_MEMBER_ROWS:
            params |= {"subsample": 1.0, "max_bin": int(np.clip(BIN_BUDGET // len(source), 32, 1024))}
        learner = EarlyStoppingLearner(grid, params, BIN_BUDGET)
        if isinstance(source, DrawnInputs):  # its loss keeps falling on the rows that were drawn on
            learner.min_improvement = PilotLearner.min_improvement
        return MatrixRecipe("xgboost", learner, source, len(self._setup.split.classes))

    def compute_scores(self, results: Results) -> dict[str, Any]:
        """Score the recipe on the test rows, weighted to the table's priors unless they are a test table."""
        split, stack = self._setup.split, results.outputs["predictor-stack"]
        labels, class_count = split.heldout_labels[self.rows.test_indices], len(split.classes)
        margins = [
            weight * results.outputs[f"predictor-{role}"]["test"] for role, weight in stack["weights"].items()
        ]
        probabilities = compute_probabilities(np.sum(margins, axis=0), np.array(stack["intercepts"]))
        predictions = apply_thresholds(probabilities, np.array(stack["thresholds"]))
        weights = None if split.has_test_table else split.class_priors[labels] / np.bincount(labels)[labels]
        scored_classes = [1] if class_count == 2 else np.unique(labels).tolist()
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            labels,
            predictions,
            labels=scored_classes,
            average="macro",
            sample_weight=weights,
            zero_division=0,
        )
        return {
            "threshold": stack["thresholds"][1] if class_count == 2 else None,
            "accuracy": float(np.average(predictions == labels, weights=weights)),
            "precision": float(precision),
            "recall": float(recall),
            "pr_auc": average_over_classes(metrics.average_precision_score, labels, probabilities, weights),
            "auc": average_over_classes(metrics.roc_auc_score, labels, probabilities, weights),
            "members": stack["weights"],
            "saved_train_rows": len(self.rows.labeled.labels),
            "train_rows": len(self.rows.development.labels),
            "test_rows": len(labels),
        }

    def export_predictor(self, results: Results) -> bytes:
        stack = results.outputs["predictor-stack"]
        members = [results.outputs[f"predictor-{role}"] for role in stack["weights"]]
        manifest = {**stack, "weights": list(stack["weights"].values())}
        return export_predictor(
            self._setup, results.predictor_arm, manifest, members, self.rows.labeled.frame
        )


def export_predictor(
    setup: Setup, arm: str, manifest: Mapping[str, Any], members: list[Output], train: pd.DataFrame
) -> bytes:
    """`manifest` has the `weights` of `members`, and the `intercepts` and `thresholds` of the classes."""
    split = setup.split
    needs_all_columns = "raw_all" in setup.get_members(arm) or setup.imputer
    required_columns = set(split.kinds if needs_all_columns else setup.drawings.columns)
    schema = Table(train, split.kinds).get_schema()
    description = {
        "target": split.target,
        "classes": split.classes,
        "positive_rate": split.positive_rate,
        "priors": split.class_priors.tolist(),
        "kinds": {name: kind for name, kind in schema.items() if name in required_columns},
        "habits": asdict(split.parse_defaults),
        "arm": arm,
        "drawn_by": setup.drawings.drawn_by if setup.drawings.models else None,
    }
    return serialize_predictor({**description, **manifest}, [*members], setup.imputer)
