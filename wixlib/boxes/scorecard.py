"""The crowd's own model: a weight for each box, and a prediction that sums the boxes that match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from wixlib.boxes.conditions import Condition, RowSelector, list_tests
from wixlib.boxes.drawings import Drawings, get_class_index
from wixlib.boxes.estimator import DrawingsEstimator
from wixlib.boxes.logistic import fit_logistic, log_softmax, select_columns, tune_penalty
from wixlib.boxes.models import DrawnModel, Region
from wixlib.boxes.sides import parse_name
from wixlib.errors import InputError

FORMAT_VERSION = 1
CHUNK_CELLS = 8_000_000


@dataclass(frozen=True)
class Rule:
    """One box of one drawing, with the conditions of its plot."""

    model: DrawnModel
    model_index: int
    box_index: int
    support: float = 0.0  # the fraction of the fitted rows that match

    @property
    def region(self) -> Region:
        return self.model.boxes[self.box_index]

    @property
    def conditions(self) -> tuple[Condition, ...]:
        model, region = self.model, self.region
        return *model.conditions, Condition(model.x, model.y, region.x, region.y)


def list_rules(models: Sequence[DrawnModel]) -> list[Rule]:
    return [Rule(model, i, j) for i, model in enumerate(models) for j in range(len(model.boxes))]


def match_rules(rules: Sequence[Rule], frame: pd.DataFrame) -> np.ndarray:
    """Return a boolean matrix of shape (rows, rules)."""
    selector, matrix = RowSelector(frame), np.empty((len(rules), len(frame)), bool)
    for index, rule in enumerate(rules):
        matrix[index] = selector.select_rows(rule.conditions)
    return matrix.T


class BoxScorecard(ClassifierMixin, DrawingsEstimator):
    """A ridge logistic regression with one 0/1 feature for each drawn box.

    Columns of X are matched as in `BoxFeatures`.

    Parameters
    ----------
    drawings : path, dict or Drawings
        Must contain at least one used model.
    max_rules : int, optional
        Keep at most this many boxes, chosen by forward selection. The default keeps all.

    Attributes
    ----------
    classes_ : ndarray
        The distinct values of y, sorted.
    rules_ : list of Rule
        By descending absolute weight.
    coef_ : ndarray of shape (1, n_rules) or (n_classes, n_rules)
        With two classes, each rule's contribution to the log-odds of `classes_[1]`.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    drawings_ : Drawings
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined only if X has string column names.

    Examples
    --------
    >>> box = {"label": "yes", "x": [20, 35], "y": [None, 3000]}
    >>> model = {"x": "age", "y": "income", "accuracy": 0.75, "boxes": [box]}
    >>> rows = pd.DataFrame({"age": [25, 50, 30, 60], "income": [1200, 1200, 900, 4000]})
    >>> scorecard = BoxScorecard({"format": 1, "classes": ["no", "yes"], "models": [model]})
    >>> scorecard.fit(rows, ["yes", "no", "yes", "no"]).predict(rows).tolist()
    ['yes', 'no', 'yes', 'no']
    >>> scorecard.get_rules().rule[0]
    '20 ≤ age ≤ 35 and income ≤ 3000'
    """

    def __init__(self, drawings: Any, max_rules: int | None = None) -> None:
        self.drawings = drawings
        self.max_rules = max_rules

    def fit(self, X: Any, y: Any) -> Self:
        if self.max_rules is not None and not (isinstance(self.max_rules, Integral) and self.max_rules > 0):
            raise InputError(f"max_rules must be a positive integer or None, got {self.max_rules!r}.")
        frame, y = self._fit_columns(X), column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        if pd.isna(y).any():
            raise InputError("y has missing values. Drop those rows.")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if (class_count := len(self.classes_)) < 2:
            raise InputError("y has only one class; a scorecard needs at least two.")

        rules = list_rules(self.drawings_.models)
        matrix = match_rules(rules, frame)
        supports = matrix.mean(axis=0)
        indices = np.flatnonzero((supports > 0) & (supports < 1))
        if self.max_rules is not None and len(indices) > self.max_rules:
            indices = indices[select_columns(matrix[:, indices], labels, class_count, self.max_rules)]
        matrix = matrix[:, indices]
        model = fit_logistic(matrix, labels, class_count, tune_penalty(matrix, labels, class_count))
        order = np.argsort(-np.abs(model.weights).max(axis=1), kind="stable")
        self.rules_ = [replace(rules[index], support=float(supports[index])) for index in indices[order]]
        self.coef_, self.intercept_ = model.weights[order].T, model.intercepts
        if class_count == 2:
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the intercept plus the weights of the matching rules: shape (n,) for two classes."""
        scores = np.concatenate([matrix @ self.coef_.T for matrix in self._iterate_matches(X)])
        return (scores + self.intercept_)[:, 0 if len(self.classes_) == 2 else slice(None)]

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        logits = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
        return np.exp(log_softmax(logits))

    def predict(self, X: Any) -> np.ndarray:
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]

    def get_rules(self) -> pd.DataFrame:
        """Return one row for each rule, in the order of `rules_`.

        Returns
        -------
        DataFrame
            `rule` is the box in the columns' own units, and `label` the class that it was drawn for.
            `weight` is `coef_`; with more than two classes it is that of `label`, and `weight_<class>` has
            each class's. `drawing` is the model's id, or else its position from 1, as is `box`. The others
            are `support`, `condition_count` and the plot's columns `x` and `y`.
        """
        check_is_fitted(self, "rules_")
        names = ["rule", "label", "weight", "support", "condition_count", "drawing", "box", "x", "y"]
        frame = pd.DataFrame(
            list(map(self._describe_rule, self.rules_, self.coef_.T, strict=True)), columns=names
        )
        if len(self.classes_) > 2:
            frame[[f"weight_{name}" for name in self._get_class_names()]] = self.coef_.T
        return frame

    def explain(self, X: Any) -> list[pd.DataFrame]:
        """Return for each row of X the rows of `get_rules()` that match it."""
        rules = self.get_rules()
        return [rules[mask] for matrix in self._iterate_matches(X) for mask in matrix]

    def to_json(self) -> dict[str, Any]:
        """Return the fitted scorecard as a JSON document for `from_json`."""
        check_is_fitted(self, "rules_")
        return {
            "format": FORMAT_VERSION,
            "drawings": self.drawings_.strip_provenance().to_json(),
            "max_rules": self.max_rules and int(self.max_rules),
            "classes": self.classes_.tolist(),
            "feature_count": self.n_features_in_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
            "rules": [[rule.model_index, rule.box_index, rule.support] for rule in self.rules_],
            "weights": self.coef_.tolist(),
            "intercepts": self.intercept_.tolist(),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        if document["format"] != FORMAT_VERSION:
            raise InputError("This scorecard was saved by another version of Wixlib. Upgrade to open it.")
        drawings = Drawings.load(document["drawings"])
        scorecard = cls(drawings, document["max_rules"])
        scorecard.drawings_, scorecard.n_features_in_ = drawings, document["feature_count"]
        if document["feature_names"]:
            scorecard.feature_names_in_ = np.array(document["feature_names"], object)
        scorecard.rules_ = [Rule(drawings.models[rule[0]], *rule) for rule in document["rules"]]
        scorecard.classes_, scorecard.coef_, scorecard.intercept_ = (
            np.array(document[key]) for key in ("classes", "weights", "intercepts")
        )
        return scorecard

    def _iterate_matches(self, X: Any) -> Iterator[np.ndarray]:
        check_is_fitted(self, "rules_")
        frame, chunk_size = self._select_columns(X), CHUNK_CELLS // (len(self.rules_) + 1)
        for start in range(0, len(frame) or 1, chunk_size):
            yield match_rules(self.rules_, frame.iloc[start : start + chunk_size])

    def _get_class_names(self) -> list[str]:
        """Return the drawings' name for each of `classes_`, which are names or else class indices."""
        classes, values = self.drawings_.classes, self.classes_.tolist()
        try:
            return [classes[get_class_index(parse_name(value, "A class"), classes)] for value in values]
        except InputError:
            are_indices = set(values) <= set(range(len(classes)))
            return [classes[int(value)] if are_indices else str(value) for value in values]

    def _describe_rule(self, rule: Rule, weights: np.ndarray) -> tuple[Any, ...]:
        model, tests, classes = rule.model, list_tests(rule.conditions), self.drawings_.classes
        label = classes[get_class_index(rule.region.label, classes)]
        weight = weights[0]
        if len(weights) > 1:
            weight = dict(zip(self._get_class_names(), weights, strict=True)).get(label, np.nan)
        text = " and ".join(text for text, _ in tests) or "no value is missing"
        drawing = rule.model_index + 1 if model.id is None else model.id
        test_count = sum(count for _, count in tests)
        return text, label, weight, rule.support, test_count, drawing, rule.box_index + 1, model.x, model.y
