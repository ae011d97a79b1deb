"""The XGBoost hyperparameter grid, searched exhaustively, by racing or by pilot fits alone."""

import json
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from wixlib.boosting.calibration import compute_losses, is_within_standard_error
from wixlib.boosting.choices import PAPER_GRID, SEARCHES, ParamGrid, validate_choice
from wixlib.boosting.cross_validation import CVResults, Examples, Learner, Margins, Params, serialize_params
from wixlib.boosting.trees import BoosterFactory, IncrementalBooster, TreeModel
from wixlib.errors import InputError

PLATEAU_TOLERANCE = 0.01  # relative distance from its minimum loss at which a pilot fit has converged
MAX_CANDIDATE_DEPTHS = 2
PATH_LENGTH_FACTOR = 1.6  # lower learning rates keep improving beyond the pilot's best path length
COLUMN_SAMPLING = {"colsample_bynode": 0.3}
BIN_BUDGET = 10_240  # time grows with the bin count, and wide matrices gain nothing from fine bins
PILOT_BIN_BUDGET = 2048


def create_tree_learner(
    search: str, grid: ParamGrid | None, fixed_params: Mapping[str, Any], bin_budget: int | None = None
) -> Learner:
    learner_classes: dict[str, type[RaceLearner | GridLearner]] = {
        "pilot": PilotLearner,
        "race": RaceLearner,
        "grid": GridLearner,
    }
    return learner_classes[validate_choice(SEARCHES, search, "search")](grid, fixed_params, bin_budget)


def _get_key(learning_rate: float, depth: int, round_count: int) -> str:
    return serialize_params(learning_rate=learning_rate, max_depth=depth, n_estimators=round_count)


class TreeLearner:
    """`grid` overrides lists of PAPER_GRID. `bin_budget` limits the total number of histogram bins."""

    def __init__(
        self, grid: ParamGrid | None, fixed_params: Mapping[str, Any], bin_budget: int | None
    ) -> None:
        if conflicts := sorted(fixed_params.keys() & {*PAPER_GRID, "eta"}):
            raise InputError(f"params must not set {conflicts[0]}. To fix it, give grid a list of one value.")
        grid = {**PAPER_GRID, **(grid or {})}
        for name, values in grid.items():
            if name not in PAPER_GRID:
                raise InputError(f"grid takes the keys {', '.join(PAPER_GRID)}, not {name!r}.")
            value_type, noun = (Real, "numbers") if name == "learning_rate" else (Integral, "integers")
            has_values = hasattr(values, "__len__") and len(values) > 0
            if not has_values or not all(
                value > 0 if isinstance(value, value_type) else False for value in values
            ):
                raise InputError(f"grid[{name!r}] must be a list of positive {noun}, got {values!r}.")
        self.learning_rates = list(dict.fromkeys(map(float, grid["learning_rate"])))
        self.depths = list(dict.fromkeys(map(int, grid["max_depth"])))
        self.round_counts = list(dict.fromkeys(map(int, grid["n_estimators"])))
        self.fixed_params, self.bin_budget = fixed_params, bin_budget

    def fit(self, train: Examples, params: Params, thread_count: int = 1) -> TreeModel:
        factory = self._create_factory(train, thread_count)
        booster = factory.create_booster(params["learning_rate"], params["max_depth"])
        return booster.train_until(params["n_estimators"])

    def _create_factory(self, train: Examples, thread_count: int = 1) -> BoosterFactory:
        params = dict(self.fixed_params)
        if self.bin_budget:
            row_count, column_count = train.matrix.shape
            params.setdefault("max_bin", max(32, min(256, row_count // 4, self.bin_budget // column_count)))
        return BoosterFactory(train, params, thread_count)


class GridLearner(TreeLearner):
    """Exhaustive search. One fit scores every round count, and every depth limit that it never exceeds."""

    @property
    def stage_costs(self) -> list[list[float]]:
        tree_count = len(self.depths) * max(self.round_counts)
        return [
            [tree_count * (0.05 / rate) ** 0.4 for rate in self.learning_rates]
        ]  # low rates: larger trees

    def evaluate(self, part: int, train: Examples, valid: Examples, previous: CVResults | None) -> Margins:
        factory, rate = self._create_factory(train), self.learning_rates[part]
        booster, depth_margins = None, {}
        for depth in sorted(self.depths, reverse=True):
            if booster is None or not factory.is_order_independent or booster.exceeds_depth(depth):
                booster = factory.create_booster(rate, depth)
                margins = {
                    n: booster.train_until(n).predict_margins(valid.matrix) for n in sorted(self.round_counts)
                }
            depth_margins[depth] = margins
        return {
            _get_key(rate, depth, n): depth_margins[depth][n]
            for depth in self.depths
            for n in self.round_counts
        }

    def select_best(self, results: CVResults) -> str:
        return results.select_most_accurate()


class RaceLearner(TreeLearner):
    """Two-stage search: short pilot fits at the highest learning rate select the candidates to run.

    A fit depends mostly on its depth and its path length, learning rate × rounds, so pilots predict the grid.
    """

    first_checkpoint = 4
    early_stopping_checkpoints = 2
    round_budget = 200
    min_improvement = 0.002  # relative loss reduction that resets early stopping
    max_depth_loss_ratio = 1.02  # a larger loss relative to the shallower depths ends the pilot fits

    @property
    def stage_costs(self) -> list[list[float]]:
        max_rounds = max(self.round_counts)
        return [[len(self.depths) * min(max_rounds, 40)], [1.5 * min(max_rounds, self.round_budget)]]

    def evaluate(self, part: int, train: Examples, valid: Examples, previous: CVResults | None) -> Margins:
        factory = self._create_factory(train)
        if previous is None:
            return self._run_pilot_fits(factory, valid)
        margins = {}
        for depth, path_length in self._select_candidates(previous):
            rate, max_rounds = self._choose_schedule(path_length * PATH_LENGTH_FACTOR)
            booster = factory.create_booster(rate, depth)
            for round_count in sorted(n for n in self.round_counts if n <= max_rounds):
                model = booster.train_until(round_count)
                margins[_get_key(rate, depth, round_count)] = model.predict_margins(valid.matrix)
        return margins

    def select_best(self, results: CVResults) -> str:
        return min(results.margins, key=lambda key: results.average(results.compute_losses(key)))

    @property
    def _checkpoints(self) -> list[int]:
        max_rounds = max(self.round_counts)
        return [
            n for n in (round(self.first_checkpoint * 1.5**step) for step in range(30)) if n < max_rounds
        ] + [max_rounds]

    def _run_pilot_fits(self, factory: BoosterFactory, valid: Examples) -> Margins:
        """A stopped or skipped fit repeats the last margins, so that all folds have the same keys."""
        rate = max(self.learning_rates)
        margins, best_loss, should_deepen = {}, np.inf, True
        for depth in sorted(self.depths):
            if should_deepen:
                booster = factory.create_booster(rate, depth)
                history, loss = self._train_with_early_stopping(booster, valid)
                should_deepen = loss <= best_loss * self.max_depth_loss_ratio and booster.exceeds_depth(
                    depth - 1
                )
                best_loss = min(best_loss, loss)
            for index, round_count in enumerate(self._checkpoints):
                margins[_get_key(rate, depth, round_count)] = history[min(index, len(history) - 1)]
        return margins

    def _train_with_early_stopping(
        self, booster: IncrementalBooster, valid: Examples
    ) -> tuple[list[np.ndarray], float]:
        """Return the margins at each checkpoint reached, and the minimum loss."""
        history, losses = [], []
        for round_count in self._checkpoints:
            history.append(booster.train_until(round_count).predict_margins(valid.matrix))
            row_losses = compute_losses(history[-1], valid.labels, valid.weights)
            losses.append(float(np.average(row_losses, weights=valid.weights)))
            earlier, recent = (
                losses[: -self.early_stopping_checkpoints],
                losses[-self.early_stopping_checkpoints :],
            )
            if earlier and min(recent) > min(earlier) * (1 - self.min_improvement):
                break
        return history, min(losses)

    def _select_candidates(self, pilots: CVResults) -> list[tuple[int, float]]:
        """Return (depth, path length) for the best depth and any within one standard error of it."""
        rate, checkpoints = max(self.learning_rates), self._checkpoints
        candidates = []
        for depth in sorted(self.depths):
            losses = np.array([pilots.compute_losses(_get_key(rate, depth, n)) for n in checkpoints])
            mean_losses = np.average(losses, 1, pilots.weights)
            index = int(np.argmax(mean_losses <= mean_losses.min() * (1 + PLATEAU_TOLERANCE)))
            candidates.append((losses[index], depth, rate * checkpoints[index]))
        candidates.sort(key=lambda candidate: pilots.average(candidate[0]))
        best_losses = candidates[0][0]
        return [
            (depth, path_length)
            for rank, (losses, depth, path_length) in enumerate(candidates[:MAX_CANDIDATE_DEPTHS])
            if rank == 0
            or (
                is_within_standard_error(losses, best_losses, pilots.weights)
                and not np.array_equal(losses, best_losses)
            )
        ]

    def _choose_schedule(self, path_length: float) -> tuple[float, int]:
        """Return the lowest learning rate that reaches `path_length` within `round_budget`, and its rounds.

        The pilot rate is the noisiest, so it is used only if no other rate reaches `path_length`.
        """
        *lower_rates, rate = sorted(self.learning_rates)
        round_counts = sorted(self.round_counts)
        budget = max((n for n in round_counts if n <= self.round_budget), default=round_counts[0])
        if lower_rates and lower_rates[-1] * round_counts[-1] >= path_length:
            rate = next((rate for rate in lower_rates if rate * budget >= path_length), lower_rates[-1])
        return rate, next((n for n in round_counts if rate * n >= path_length), round_counts[-1])


class EarlyStoppingLearner(RaceLearner):
    """The pilot stage alone, which selects the depth and the number of rounds at one learning rate."""

    first_checkpoint = 20
    early_stopping_checkpoints = 1

    @property
    def stage_costs(self) -> list[list[float]]:
        return super().stage_costs[:1]


class PilotLearner(EarlyStoppingLearner):
    """Scores each setting by the pilot fit that predicts it, so that only the best one runs at a low rate."""

    first_checkpoint = 6
    round_budget = 100
    min_improvement = 0.02
    max_depth_loss_ratio = 0.97

    def evaluate(self, part: int, train: Examples, valid: Examples, previous: CVResults | None) -> Margins:
        margins = {}
        for key, pilot_margins in super().evaluate(part, train, valid, previous).items():
            pilot = json.loads(key)
            path_length = pilot["learning_rate"] * pilot["n_estimators"] * PATH_LENGTH_FACTOR
            rate, round_count = self._choose_schedule(path_length)
            margins[_get_key(rate, pilot["max_depth"], round_count)] = pilot_margins
        return margins
