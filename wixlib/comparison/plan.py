"""Drawn features against raw columns, as a plan for threads or Celery workers."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import Any, cast

import numpy as np
import pandas as pd

from wixlib.boosting.choices import DEFAULT_SEARCHES, SEARCHES, ParamGrid, validate_choice
from wixlib.boosting.cross_validation import CrossValidation, Examples, Learner
from wixlib.boosting.inputs import DrawnInputs, Inputs, RawInputs
from wixlib.boosting.learners import create_learner
from wixlib.boxes import DEFAULT_PROTOCOL, Drawings, Protocol, get_protocol, random_like, screen_columns
from wixlib.boxes.imports import align_drawings, have_different_axes
from wixlib.boxes.simulation import simulated_crowd
from wixlib.comparison.arms import (
    CONTROL_ARM,
    DRAWN_BY_CHOICES,
    SCORECARD_ARM,
    ArmSelection,
    select_origins,
    validate_repeat_count,
)
from wixlib.comparison.findings import describe_scorecard, list_leak_warnings
from wixlib.comparison.pipeline import ArmPipeline, BoundStep, estimate_cost, predict_in_chunks
from wixlib.comparison.recipe import RAW_ROLES, ROLES, PredictorTrainer, predict_margins, serialize_scorecard
from wixlib.comparison.repeats import resample_split, select_rows
from wixlib.comparison.report import build_report
from wixlib.comparison.results import Results, Setup
from wixlib.comparison.verdict import compute_verdict, describe_verdict
from wixlib.errors import InputError
from wixlib.experiments import Output, Outputs, Plan, Report, Step
from wixlib.tables import Split
from wixlib.tables.names import match_names
lazy from wixlib.boxes import BoxScorecard
lazy from wixlib.impute import FittedImputer

FOLD_COUNT = 5
PILOT_FOLD_COUNT = 3
MAX_SVM_ROWS = 20_000  # training time is quadratic in the row count


class ComparisonPlan(Plan):
    """Tune a learner on each arm's inputs by cross-validation, then score it on the held-out rows.

    Parameters
    ----------
    split : Split
    drawings : Drawings
        If it has no used model, only `raw_all` runs.
    protocol : {"adaptive", "guided", "paper"}, default="adaptive"
    arms : iterable of str, optional
        By default all arms, or `raw_used` and `paper` under "paper". A drawn arm adds `random_boxes`.
    learner : {"xgboost", "perceptron", "linear", "svm"}, default="xgboost"
    search : {"pilot", "race", "grid"}, optional
        By default these three under "adaptive", "guided" and "paper" respectively.
    grid : dict, optional
        Overrides any of the lists `learning_rate`, `max_depth` and `n_estimators`.
    drawn_by : {"people", "simulated", "mixed", "researcher", "pooled"}, optional
        Whose models to use. By default people's if there are any, else the researcher's, else simulated ones.
    imputer : FittedImputer, optional
        The imputer that filled `split`. The predictor includes it.
    repeats : int, default=1
        Also score the arms with the next `repeats` − 1 seeds, and report the spread. If the drawings are
        simulated, each repeat has its own split and crowd.
    seed : int, default=0
    """

    def __init__(
        self,
        split: Split,
        drawings: Drawings,
        *,
        protocol: str | Protocol = DEFAULT_PROTOCOL,
        arms: Iterable[str] | None = None,
        learner: str = "xgboost",
        search: str | None = None,
        grid: ParamGrid | None = None,
        drawn_by: str | None = None,
        imputer: FittedImputer | None = None,
        repeats: int = 1,
        seed: int = 0,
    ) -> None:
        validate_repeat_count(repeats)
        self.protocol = get_protocol(protocol)
        protocol = self.protocol.name
        search = validate_choice(SEARCHES, search or DEFAULT_SEARCHES[protocol], "search")
        selection = ArmSelection.from_names(arms, protocol)
        split = _remove_drawn_rows(split, drawings)
        selected = align_drawings(_filter_drawings(drawings, drawn_by), split)
        self.setup = Setup(
            split,
            selected,
            selection if selected.models else ArmSelection(["raw_all"], None),
            protocol=protocol,
            learner=learner,
            search=search,
            imputer=imputer,
            seed=seed,
            omitted_counts=Counter(model.origin for model in drawings.models)
            - Counter(model.origin for model in selected.models),
            is_from_other_split=drawings.fingerprints is None and have_different_axes(drawings, selected),
            repeat_count=repeats,
        )
        self._options: dict[str, Any] = {
            "arms": selection.arms,
            "learner": learner,
            "search": search,
            "grid": grid,
        }
        if learner == "svm" and len(split.train) > MAX_SVM_ROWS:
            raise InputError(
                f"learner='svm' takes up to {MAX_SVM_ROWS:,} training rows, got {len(split.train):,}."
            )
        if not len(split.heldout):
            raise InputError(
                "A comparison needs a held-out row that the drawings were not made on. Add rows."
            )
        random_state = seed % 2**32  # scikit-learn's range
        self.learner = create_learner(learner, protocol, search, grid, random_state)
        self._soft_learner = create_learner(learner, protocol, search, grid, random_state, is_soft=True)
        fold_count = PILOT_FOLD_COUNT if search == "pilot" else FOLD_COUNT
        self.cross_validation = CrossValidation(
            self.learner, split.train_labels, split.create_folds(fold_count, random_state)
        )
        self._trainer = PredictorTrainer(self.setup, self.learner)

    def stages(self) -> Sequence[Sequence[Step]]:
        return [[step for step, _ in stage] for stage in self._stages]

    def run(self, key: str, outputs: Outputs) -> Output:
        return next(run_step for step, run_step in chain(*self._stages) if step.key == key)(outputs)

    def report(self, outputs: Outputs) -> Report:
        return build_report(self._get_results(_complete_steps(self._stages, outputs)), self._trainer)

    def score_arms(self) -> Output:
        """Run the verdict and the arms on this thread, without the predictor, and return their scores."""
        return self._get_results(_complete_steps(self._list_arm_stages(), {})).summarise_run()

    def _get_results(self, outputs: Outputs) -> Results:
        return Results(self.setup, self.cross_validation.validation_labels, outputs)

    @cached_property
    def _stages(self) -> list[list[BoundStep]]:
        setup, arm_stages = self.setup, self._list_arm_stages()
        arm_weight = sum(step.weight for stage in arm_stages for step, _ in stage)
        if setup.selection.arms != [SCORECARD_ARM]:
            screen = Step("predictor-screen", "Screening the columns", 0.1)
            arm_stages[-1].append((screen, lambda _: {"columns": screen_columns(setup.split)}))
        tuning, stacking, refitting = self._list_predictor_stages()
        for count, key in setup.curve_keys.items():
            weight = estimate_cost(250, len(setup.split.train), count)
            step = Step(key, f"Training on {count} of the models", weight)
            tuning.append((step, partial(self._run_curve_point, count)))
        repeats: list[BoundStep] = [
            (
                Step(f"repeat-{n}", f"Repeat {n + 1} of {setup.repeat_count}", arm_weight),
                partial(self._run_repeat, n),
            )
            for n in range(1, setup.repeat_count)
        ]
        return [stage for stage in (*arm_stages, tuning, stacking, refitting, repeats) if stage]

    def _list_predictor_stages(self) -> list[list[BoundStep]]:
        def bind(key: str, label: str, weight: float, run: Callable[[Results], Output]) -> BoundStep:
            return Step(f"predictor-{key}", label, weight), lambda outputs: run(self._get_results(outputs))

        split, trainer = self.setup.split, self._trainer
        cost = estimate_cost(500, len(split.train) + len(split.heldout), min(len(split.kinds), 50))
        return [
            [bind(f"tune-{r}", "Tuning the predictor", cost, partial(trainer.tune_member, r)) for r in ROLES],
            [bind("stack", "Calibrating the predictor", 0.1, trainer.fit_stack)],
            [
                bind(r, "Training the predictor on all rows", cost, partial(trainer.refit_member, r))
                for r in ROLES
            ],
        ]

    def _list_arm_stages(self) -> list[list[BoundStep]]:
        """The verdict is in the first stage, so that it is ready before the learners are tuned."""
        setup, first_stage = self.setup, list[BoundStep]()
        if setup.selection.has_verdict:
            first_stage.append((Step("verdict", "Testing against random boxes", 1), self._run_verdict))
        if SCORECARD_ARM in setup.selection.arms:
            first_stage.append((Step(SCORECARD_ARM, "Fitting the scorecard", 0.1), self._run_scorecard))
        pipelines = [
            ArmPipeline(
                name,
                setup.count_columns(name),
                partial(self._create_inputs, name),
                setup.split,
                replace(self.cross_validation, learner=self._get_learner(name)),
            )
            for name in dict.fromkeys(chain(*map(setup.get_members, setup.selection.arms)))
            if name != SCORECARD_ARM
        ]
        # Aligned at the end, so that single-step arms keep the other cores busy during a long refit.
        aligned = zip_longest(*(reversed(pipeline.list_stages()) for pipeline in pipelines), fillvalue=[])
        return [first_stage, *reversed([list(chain(*stage)) for stage in aligned])]

    def list_raw_keys(self) -> list[str]:
        """Return the keys of the steps whose outputs do not depend on the drawings, in stage order."""
        prefixes = ("raw_all", "predictor-screen", *(f"predictor-tune-{role}" for role in RAW_ROLES))
        return [step.key for step, _ in chain(*self._stages) if step.key.startswith(prefixes)]

    def list_first_arm_keys(self) -> list[str]:
        """Return the keys of the stage after the verdict's. Its steps read no output."""
        return [step.key for stage in self._list_arm_stages()[1:2] for step, _ in stage]

    def _run_verdict(self, _: Outputs) -> Output:
        verdict = compute_verdict(self.setup.split, self.setup.drawings, self.protocol, self.setup.seed)
        return verdict | {"findings": [describe_verdict(verdict), *list_leak_warnings(self.setup.split)]}

    def _run_scorecard(self, _: Outputs) -> Output:
        split = self.setup.split
        scorecard = BoxScorecard(self.setup.drawings).fit(split.train, split.train_labels)
        output = serialize_scorecard(scorecard)
        margins = predict_margins(output, split.heldout)
        findings = describe_scorecard(scorecard, margins, self._get_results({}))
        return output | {"setting": {}, "heldout": margins, "findings": findings}

    def _run_repeat(self, number: int, _: Outputs) -> Output:
        split, drawings, seed = self.setup.split, self.setup.drawings, self.setup.seed + number
        if self.setup.can_repeat_split:
            split = resample_split(split, self.protocol.name, seed)
            if self.setup.selection.arms == ["raw_all"]:
                drawings = Drawings.of(split, [])
            else:
                drawings = simulated_crowd(split, self.protocol.name, len(drawings.models), seed)
        plan = ComparisonPlan(
            split, drawings, protocol=self.protocol, drawn_by=drawings.drawn_by, seed=seed, **self._options
        )
        return plan.score_arms()

    def _get_learner(self, arm: str) -> Learner:
        encoding = self.setup.selection.encoding if arm == CONTROL_ARM else arm
        return self._soft_learner if encoding == "soft" else self.learner

    def _create_inputs(self, arm: str) -> Inputs:
        split, drawings = self.setup.split, self.setup.drawings
        if arm in ("raw_all", "raw_used"):
            return RawInputs.fit(split.train, self.setup.get_raw_kinds(arm))
        if arm == CONTROL_ARM:
            control = random_like(drawings, split, self.protocol, self.setup.seed)
            return DrawnInputs(control, str(self.setup.selection.encoding))
        return DrawnInputs(drawings, arm)

    def _run_curve_point(self, model_count: int, outputs: Outputs) -> Output:
        """Fit on the first `model_count` models, with the parameters selected for all of them."""
        split, drawings, encoding = self.setup.split, self.setup.drawings, str(self.setup.selection.encoding)
        inputs = DrawnInputs(replace(drawings, models=drawings.models[:model_count]), encoding)
        examples = Examples(
            inputs.transform(split.train), split.train_labels, inputs.nominal_mask, len(split.classes)
        )
        model = self._get_learner(encoding).fit(examples, outputs[encoding]["setting"])
        return {"heldout": predict_in_chunks(model, inputs, split.heldout)}


def _complete_steps(stages: list[list[BoundStep]], outputs: Outputs) -> Outputs:
    """Run the steps that have no output. A job that an earlier release started lacks the newer steps."""
    completed = ChainMap[str, Output]({}, cast(dict[str, Output], outputs))
    stored_keys = set(outputs)  # `in` would read each output from storage
    for step, run_step in chain(*stages):
        if step.key not in stored_keys:
            completed[step.key] = run_step(completed)
    return completed


def _remove_drawn_rows(split: Split, drawings: Drawings) -> Split:
    """Take the drawings' training rows out of the held-out rows, if `split_table` was not given them."""
    fingerprints = drawings.fingerprints
    if fingerprints in (None, split.fingerprints) or split.has_test_table:
        return split
    rows = split.get_labeled_rows()
    frame = rows.frame.assign(**{split.target: pd.Categorical.from_codes(rows.labels, split.classes)})
    if not fingerprints or not set(match_names(fingerprints.columns, frame.columns)) <= set(frame):
        return split
    start, stop = len(split.train), len(split.train) + len(split.heldout)
    is_drawn = fingerprints.match_rows(frame, np.r_[:start, stop : len(frame)])[start:stop]
    return (
        select_rows(split, np.arange(start), start + np.flatnonzero(~is_drawn)) if is_drawn.any() else split
    )


def _filter_drawings(drawings: Drawings, drawn_by: str | None) -> Drawings:
    """Combine models of different origins only if `drawn_by` is "mixed" or "pooled"."""
    origins = select_origins({model.origin for model in drawings.models}, drawn_by)
    models = tuple(model for model in drawings.models if model.origin in origins)
    if drawings.models and not models:
        raise InputError(f"None of these drawings came from {DRAWN_BY_CHOICES[str(drawn_by)]}.")
    return replace(drawings, models=models)
