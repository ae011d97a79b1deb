"""Scores, paired tests and the learning curve, computed from the step outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wixlib.boosting.calibration import fit_blend, predict_labels
from wixlib.boxes import Drawings
from wixlib.comparison.arms import BLEND_ARM, CONTROL_ARM, SCORECARD_ARM, ArmSelection
from wixlib.comparison.statistics import ALPHA, AccuracyMetric, PairedTest, adjust_p_values
from wixlib.experiments import Output, Outputs
from wixlib.tables import Kind, Split
lazy from wixlib.impute import FittedImputer

type Imputer = FittedImputer  # as a dataclass field's annotation, the name itself would trigger the import


@dataclass(frozen=True)
class Setup:
    split: Split
    drawings: Drawings
    selection: ArmSelection
    protocol: str
    learner: str
    search: str
    imputer: Imputer | None
    seed: int
    omitted_counts: dict[str, int]  # the models that `drawn_by` removed, by origin
    is_from_other_split: bool
    repeat_count: int

    def get_members(self, arm: str) -> tuple[str, ...]:
        """Return the pipelines behind `arm`. If every column was drawn on, the raw arms share one."""
        if arm == "raw_used" and len(self.drawings.columns) == len(self.split.kinds):
            return ("raw_all",)
        return ("soft", "raw_all") if arm == BLEND_ARM else (arm,)

    def get_raw_kinds(self, member: str) -> dict[str, Kind]:
        names = set(self.drawings.columns if member == "raw_used" else self.split.kinds)
        return {name: kind for name, kind in self.split.kinds.items() if name in names}

    def count_columns(self, member: str) -> int:
        if member.startswith("raw"):
            return len(self.get_raw_kinds(member))
        if member == SCORECARD_ARM:
            return sum(len(model.boxes) for model in self.drawings.models)
        return self.drawings.count_features(str(self.selection.encoding) if member == CONTROL_ARM else member)

    @property
    def model_ids(self) -> list[int | str]:
        """The id that each model has in its study, or else its position from 1."""
        return [n if model.id is None else model.id for n, model in enumerate(self.drawings.models, start=1)]

    @property
    def can_repeat_split(self) -> bool:
        """People's drawings are tied to the training rows that they were shown."""
        return all(model.simulated for model in self.drawings.models)

    @property
    def is_balanced_metric(self) -> bool:
        return self.protocol != "paper"

    @property
    def curve_keys(self) -> dict[int, str]:
        """Step keys by model count, for 1/16, 1/8, 1/4 and 1/2 of the models."""
        counts = [len(self.drawings.models) >> shift for shift in (4, 3, 2, 1) if self.selection.encoding]
        return {count: f"curve-{count}" for count in counts if count}


@dataclass(frozen=True)
class ArmResult:
    is_correct: np.ndarray  # per held-out row
    margins: np.ndarray  # per held-out row, calibrated under equal class priors
    weights: dict[str, float]  # by member
    cv_accuracy: float | None  # None for the scorecard
    first_fraction: float = 1.0  # the first member's fraction of a blend


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    test: PairedTest
    adjusted_p: float

    @property
    def is_significant(self) -> bool:
        return self.adjusted_p < ALPHA


@dataclass(frozen=True)
class Results:
    setup: Setup
    validation_labels: np.ndarray
    outputs: Outputs

    @cached_property
    def metric(self) -> AccuracyMetric:
        split = self.setup.split
        return AccuracyMetric(split.heldout_labels * self.setup.is_balanced_metric, split.heldout_groups)

    @cached_property
    def arms(self) -> dict[str, ArmResult]:
        return {name: self._score_arm(name) for name in self.setup.selection.arms}

    def _score_arm(self, name: str) -> ArmResult:
        members = self.setup.get_members(name)
        weights, fraction, cv_accuracy = [1.0], 1.0, None
        if name != SCORECARD_ARM:
            cv_margins = [self.outputs[member]["margins"] for member in members]
            weights, fraction = fit_blend(cv_margins, self.validation_labels)
            cv_predictions = predict_labels(np.tensordot(weights, cv_margins, 1))
            cv_accuracy = float(np.mean(cv_predictions == self.validation_labels))
        margins = np.tensordot(weights, [self.outputs[member]["heldout"] for member in members], 1)
        is_correct = predict_labels(margins) == self.setup.split.heldout_labels
        return ArmResult(is_correct, margins, dict(zip(members, weights, strict=True)), cv_accuracy, fraction)

    @property
    def blend_weight(self) -> float | None:
        """The drawn features' fraction of the blend."""
        return self.arms[BLEND_ARM].first_fraction if BLEND_ARM in self.arms else None

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The paired tests, which are prespecified so that no result selects its own test."""
        arms, drawn = self.arms, self.setup.selection.encoding
        raw = "raw_used" if "raw_used" in arms else "raw_all"
        blend = BLEND_ARM if self.blend_weight else None  # at weight 0 it is raw_all itself
        planned = [(blend, "raw_all"), (drawn, raw), ("paper", raw), (SCORECARD_ARM, "raw_all")]
        pairs = [(str(a), b) for a, b in dict.fromkeys(planned) if a in arms and b in arms]
        tests = [self.metric.compare(arms[a].is_correct, arms[b].is_correct) for a, b in pairs]
        adjusted = adjust_p_values([test.p_value for test in tests])
        return [Comparison(*pair, test, p) for pair, test, p in zip(pairs, tests, adjusted, strict=True)]

    @cached_property
    def curve(self) -> dict[int, np.ndarray]:
        """The mask of correct held-out rows, by model count."""
        if not self.setup.selection.encoding:
            return {}
        points = {
            count: predict_labels(self.outputs[key]["heldout"]) == self.setup.split.heldout_labels
            for count, key in self.setup.curve_keys.items()
        }
        return points | {len(self.setup.drawings.models): self.arms[self.setup.selection.encoding].is_correct}

    @cached_property
    def importances(self) -> np.ndarray:
        """Each drawn model's normalised importance in the leading drawn arm."""
        if not self.setup.selection.encoding:
            return np.empty(0)
        importances = self.outputs[self.setup.selection.encoding]["importance"]
        importances = importances.reshape(len(self.setup.drawings.models), -1).sum(axis=1)
        return importances / (importances.sum() or 1)

    @property
    def verdict(self) -> Output | None:
        if not self.setup.selection.has_verdict:
            return None
        return {key: value for key, value in self.outputs["verdict"].items() if key != "findings"}

    def summarise_run(self) -> Output:
        """Return the scores that are compared between repeats."""
        return {
            "seed": self.setup.seed,
            "accuracy": {name: self.metric.compute_mean(arm.is_correct) for name, arm in self.arms.items()},
            "p_value": self.verdict and self.verdict["p_value"],
            "clear": bool(self.verdict and self.verdict["clear"]),
        }

    @property
    def predictor_arm(self) -> str:
        if BLEND_ARM in self.arms:
            return BLEND_ARM
        names = [name for name in self.arms if name != CONTROL_ARM]
        return max(names, key=lambda name: self.arms[name].cv_accuracy or 0)

    @property
    def majority_fraction(self) -> float:
        labels = self.setup.split.heldout_labels
        return float(np.bincount(labels).max() / len(labels))
