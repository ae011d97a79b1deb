"""Simulated participants and the random-box control. Every model created here is marked simulated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from wixlib.boxes.drawer import Drawer
from wixlib.boxes.drawings import Drawings
from wixlib.boxes.geometry import MAX_BOXES, Box
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.pairs import Pair, choose_pairs, get_pair_index
from wixlib.boxes.protocols import DEFAULT_PROTOCOL, Protocol, get_protocol
from wixlib.boxes.rounds import Round, get_batch_size, plan_round
from wixlib.boxes.task import Plot, PlotFactory, Task
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables import Split

MAX_MODELS = 10_000
MAX_TASKS_PER_MODEL = 4
MIN_TASK_BUDGET = 40
MAX_ATTEMPTS = 3
MAX_RANDOM_ATTEMPTS = 50
RANDOM_MARGIN = 0.15  # random sides are sampled this far beyond the plot, so that some are open


@dataclass(frozen=True)
class SimulatedDrawing:
    pair_index: int  # in `round.pairs` if there is a round, else in the pool
    task_seed: int
    boxes: tuple[Box, ...]
    model: DrawnModel
    round: Round | None = None


class SimulatedSequence:
    """Issues tasks one at a time: the newest round's under "adaptive", and otherwise the pool's."""

    def __init__(
        self,
        split: Split,
        protocol: Protocol | str,
        pool: Sequence[Pair],
        seed: int,
        *,
        shuffle: bool = False,
        on_round: Callable[[Round], object] = lambda _: None,
    ) -> None:
        self.rounds: list[Round] = []
        self._split, self._protocol, self._pool = split, get_protocol(protocol), pool
        self._seed, self._on_round = seed, on_round
        self._order_seed = seed if shuffle else None
        self._get_plot = cache(PlotFactory(split, protocol).create_plot)
        self._rng = np.random.default_rng([seed, 3])
        self._models: list[DrawnModel] = []
        self._round_indices, self._pool_task_count, self._due_count = iter(range(0)), 0, get_batch_size(0)

    def draw_next(
        self, draw: Callable[[Task, int], Sequence[Box] | None]
    ) -> tuple[Task, SimulatedDrawing | None]:
        """Return the next task and its drawing, which is None if `draw` gives up."""
        if self._protocol.adaptive and len(self._models) >= self._due_count:
            self._start_round()
        pair_index = next(self._round_indices, None)
        source = None if pair_index is None else self.rounds[-1]
        if pair_index is None:
            pair_index = get_pair_index(len(self._pool), self._pool_task_count, self._order_seed)
            self._pool_task_count += 1
        pair, task_seed = (source.pairs if source else self._pool)[pair_index], int(self._rng.integers(2**53))
        task = self._get_plot(pair.x, pair.y, conditions=pair.conditions).restore_task(pair.task, task_seed)
        if not (boxes := draw(task, task_seed)):
            return task, None
        self._models.append(task.finish(boxes, simulated=True))
        return task, SimulatedDrawing(pair_index, task_seed, tuple(boxes), self._models[-1], source)

    def _start_round(self) -> None:
        planned = plan_round(self._split, self._pool, self._models, len(self.rounds) + 1, self._seed)
        self.rounds.append(planned)
        self._on_round(planned)
        self._round_indices = iter(range(len(planned.pairs)))
        self._due_count += get_batch_size(self._due_count)


def get_task_budget(model_count: int) -> int:
    return max(model_count * MAX_TASKS_PER_MODEL, MIN_TASK_BUDGET)


def simulate_drawing(task: Task, seed: int, ability: float | None = None) -> tuple[Box, ...] | None:
    """Draw from the view and validation score alone. Return None if no attempt passes the gate.

    `ability` is from 0 to 1, and random by default.
    """
    rng = np.random.default_rng([seed, 2])
    drawer = Drawer.from_skill(rng.uniform() if ability is None else ability)
    view = task.get_view(hide_names=True)

    def can_finish(boxes: Sequence[Box]) -> bool:
        return task.goal.passes(task.bar(boxes))

    attempts = (task.snap_boxes(drawer.draw_boxes(view, rng, can_finish)) for _ in range(MAX_ATTEMPTS))
    return next(filter(can_finish, attempts), None)


def generate_simulated_drawings(
    split: Split,
    protocol: Protocol | str,
    pairs: Sequence[Pair],
    count: int,
    seed: int = 0,
    *,
    draw: Callable[[Task, int], Sequence[Box] | None] = simulate_drawing,
    on_round: Callable[[Round], object] = lambda _: None,
) -> Iterator[SimulatedDrawing]:
    """Yield finished drawings until `count` are used or the task budget ends. `count` only truncates.

    `draw` takes a task and a seed, and returns None to give up. `on_round` receives each adaptive round.
    """
    sequence, used_count = SimulatedSequence(split, protocol, pairs, seed, on_round=on_round), 0
    for _ in range(get_task_budget(count)):
        if used_count >= count:
            return
        if drawing := sequence.draw_next(draw)[1]:
            used_count += drawing.model.used
            yield drawing


def simulate_crowd(
    split: Split,
    protocol: Protocol | str,
    pairs: Sequence[Pair],
    count: int,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> list[DrawnModel]:
    """Return up to `count` models drawn on `pairs`: the used ones, padded with finished but unused ones."""
    used: list[DrawnModel] = []
    unused: list[DrawnModel] = []
    for number, drawing in enumerate(generate_simulated_drawings(split, protocol, pairs, count, seed), 1):
        (used if drawing.model.used else unused).append(replace(drawing.model, id=number))
        progress(len(used) / count, "Simulating drawers")
    return (used + unused)[:count]


def simulated_crowd(
    split: Split,
    protocol: str = DEFAULT_PROTOCOL,
    models: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Drawings:
    """Choose pairs and simulate drawings on them.

    Parameters
    ----------
    split : Split
        Only the training rows are read.
    protocol : {"adaptive", "guided", "paper"}, default="adaptive"
    models : int, optional
        Number of used models to aim for. The defaults are 60, 320 and 160, in the order of `protocol`.
    seed : int, default=0
    progress : callable, optional
        Called with the completed fraction and a status message.
    """
    models = get_protocol(protocol).default_model_count if models is None else models
    if not 1 <= models <= MAX_MODELS:
        raise InputError(f"models must be from 1 to {MAX_MODELS:,}, got {models:,}.")
    progress(0, "Choosing pairs")
    pairs = choose_pairs(split, protocol, seed=seed)
    return Drawings.of(split, simulate_crowd(split, protocol, pairs, models, seed, progress))


def restore_task(split: Split, model: DrawnModel, protocol: Protocol | str, seed: int) -> Task:
    """Return the task on which `model` was drawn or, if that is unknown, a new one from `seed`."""
    record = model.task
    if record:
        protocol, seed = record.protocol, record.seed
    elif get_protocol(protocol).adaptive:
        protocol = "guided"  # every adaptive drawing has a record
    try:
        return Plot.of(split, model.x, model.y, protocol, model.conditions).restore_task(record, seed)
    except InputError:
        if not model.conditions:
            raise
        # In another split or a hand-written file, the conditions may leave too few rows for a task.
        plot = Plot.of(split, model.x, model.y, protocol)
        return replace(plot, conditions=model.conditions).task(seed)


def random_like(drawings: Drawings, split: Split, protocol: Protocol | str, seed: int = 0) -> Drawings:
    """Return the control: equally many random boxes on the same plots. No gate applies, so N is unchanged."""
    rng = np.random.default_rng([seed, 4])
    models = []
    for original in drawings.models:
        task = restore_task(split, replace(original, task=None), protocol, int(rng.integers(2**62)))
        model = task.finish(generate_random_boxes(task, min(len(original.boxes), MAX_BOXES), rng))
        accuracy = task.chance if model.accuracy is None else model.accuracy
        models.append(replace(model, accuracy=accuracy, used=True, simulated=True, task=None))
    return Drawings.of(split, models)


def sample_random_bounds(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return uniformly placed boxes, with the trailing dimensions (axis, low or high)."""
    return np.sort(rng.uniform(-RANDOM_MARGIN, 1 + RANDOM_MARGIN, (*shape, 2, 2))).clip(0, 1)


def generate_random_boxes(task: Task, count: int, rng: np.random.Generator) -> list[Box]:
    """Return uniformly placed boxes, each labelled with the majority class of its shown points."""
    bounds = sample_random_bounds((count,), rng).tolist()
    boxes = [Box(0, tuple(x), tuple(y)) for x, y in bounds]
    return [replace(box, label=task.get_majority_label(box)) for box in boxes]


def draw_randomly(task: Task, seed: int) -> list[Box] | None:
    """Simulate the null hypothesis: draw at random until the gate is passed, or give up."""
    rng = np.random.default_rng([seed, 7])
    attempts = (generate_random_boxes(task, int(rng.integers(2, 7)), rng) for _ in range(MAX_RANDOM_ATTEMPTS))
    return next((boxes for boxes in attempts if task.goal.passes(task.bar(boxes))), None)


def select_best_random_boxes(task: Task, attempt_count: int, rng: np.random.Generator) -> list[Box]:
    """Simulate overfitting the validation rows: return the best-scoring of several random drawings."""

    def get_sort_key(boxes: list[Box]) -> tuple[bool, float]:
        score = task.bar(boxes)
        return task.goal.passes(score), score.accuracy or 0.0

    attempts = (generate_random_boxes(task, int(rng.integers(1, 6)), rng) for _ in range(attempt_count))
    return max(attempts, key=get_sort_key)
