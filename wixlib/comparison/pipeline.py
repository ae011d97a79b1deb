"""Steps for one arm: build the matrix, cross-validate, refit, and predict the held-out rows.

Running jobs store the step keys and the keys of the outputs, so neither may change.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from wixlib.boosting.cross_validation import CrossValidation, CVResults, Examples, Model, Trial
from wixlib.boosting.inputs import Inputs, iterate_chunks, load_inputs
from wixlib.experiments import Output, Outputs, Step
from wixlib.tables import Split

MIN_DISTRIBUTED_CELLS = 200_000  # below this, dispatching a step costs about as much as running it

type BoundStep = tuple[Step, Callable[[Outputs], Output]]


def estimate_cost(tree_count: float, row_count: int, column_count: int) -> float:
    """Return approximate seconds. Only the ratios between steps matter."""
    return tree_count * (1e-4 + 4e-9 * row_count * column_count)


def predict_in_chunks(model: Model, inputs: Inputs, frame: pd.DataFrame) -> np.ndarray:
    chunks = iterate_chunks(frame, len(inputs.nominal_mask))
    return np.concatenate([model.predict_margins(inputs.transform(chunk)) for chunk in chunks])


@dataclass(frozen=True)
class ArmPipeline:
    """The last step has `name` as its key, and its output has everything that the report needs."""

    name: str
    column_count: int
    create_inputs: Callable[[], Inputs]
    split: Split
    cross_validation: CrossValidation

    def list_stages(self) -> list[list[BoundStep]]:
        weight = sum(step.weight for stage in self._stages for step, _ in stage)
        if len(self.split.train) * self.column_count >= MIN_DISTRIBUTED_CELLS or weight > 5:
            return self._stages
        return [[(Step(self.name, f"Training on {self.name}", weight), self._run_serially)]]

    @cached_property
    def _stages(self) -> list[list[BoundStep]]:
        name, fold_count = self.name, len(self.cross_validation.folds)
        get_cost = partial(estimate_cost, row_count=len(self.split.train), column_count=self.column_count)
        first_step = Step(f"{name}-inputs", f"Building the matrix for {name}", get_cost(20))
        stages: list[list[BoundStep]] = [[(first_step, self._build_matrix)]]
        for stage, costs in enumerate(self.cross_validation.learner.stage_costs):
            stages.append([])
            for trial in self.cross_validation.list_trials(stage):
                label = f"Tuning {name}, fold {trial.fold + 1} of {fold_count}"
                step = Step(self._get_key(trial), label, get_cost(costs[trial.part]))
                stages[-1].append((step, partial(self._run_trial, trial)))
        return [*stages, [(Step(name, f"Scoring {name}", get_cost(250)), self._refit_best)]]

    def _get_key(self, trial: Trial) -> str:
        return f"{self.name}-heat{trial.stage}-part{trial.part}-fold{trial.fold}"

    def _run_serially(self, _: Outputs) -> Output:
        outputs: dict[str, Output] = {}
        for stage in self._stages:
            for step, run_step in stage:
                outputs[step.key] = run_step(outputs)
        return outputs[self.name]

    def _build_matrix(self, _: Outputs) -> Output:
        inputs = self.create_inputs()
        return {
            "matrix": np.ascontiguousarray(inputs.transform(self.split.train)),
            "nominal": inputs.nominal_mask,
            "inputs": json.dumps(inputs.to_json()).encode(),  # bytes, so that the trials do not parse it
        }

    def _get_examples(self, outputs: Outputs) -> Examples:
        output = outputs[f"{self.name}-inputs"]
        return Examples(output["matrix"], self.split.train_labels, output["nominal"], len(self.split.classes))

    def _merge_stage(self, stage: int, outputs: Outputs) -> CVResults:
        trial_outputs = (outputs[self._get_key(trial)] for trial in self.cross_validation.list_trials(stage))
        return self.cross_validation.merge_trials(
            dict(zip(output["settings"], output["margins"], strict=True)) for output in trial_outputs
        )

    def _run_trial(self, trial: Trial, outputs: Outputs) -> Output:
        previous = self._merge_stage(trial.stage - 1, outputs) if trial.stage else None
        margins = self.cross_validation.run_trial(trial, self._get_examples(outputs), previous)
        return {"settings": list(margins), "margins": np.array(list(margins.values()))}

    def _refit_best(self, outputs: Outputs) -> Output:
        learner = self.cross_validation.learner
        results = self._merge_stage(len(learner.stage_costs) - 1, outputs)
        params, accuracy, margins = self.cross_validation.select_best(results)
        model = learner.fit(self._get_examples(outputs), params)
        inputs_json = outputs[f"{self.name}-inputs"]["inputs"]
        return {
            "setting": params,
            "accuracy": accuracy,
            "margins": margins,
            "inputs": inputs_json,
            "model": model.to_bytes(),
            "importance": model.compute_importances(),
            "heldout": predict_in_chunks(model, load_inputs(json.loads(inputs_json)), self.split.heldout),
        }
