"""A simulated study: participants with a lasting ability, assigned to conditions in blocks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wixlib.boxes import Box, Pair, Task, simulate_drawing
from wixlib.boxes.simulation import SimulatedDrawing, SimulatedSequence
from wixlib.studies.skill import PlotScore, compute_skill, score_plot
from wixlib.tables import Split

MAX_SWAPS = 3
LABEL_FORMAT = "S{}"  # distinct from the number of a real participant

type DrawFunction = Callable[[Task, int, float], Sequence[Box] | None]  # from a task, a seed and an ability


@dataclass(frozen=True)
class Design:
    """The settings that can affect a simulated drawer. Names and instructions cannot."""

    point_counts: Mapping[str, int | None]  # by condition; None shows every point
    plot_count: int


@dataclass(frozen=True)
class ParticipantRun:
    number: int
    condition: str
    drawings: list[SimulatedDrawing]
    scores: list[PlotScore]  # of every plot, including those given up

    @property
    def skill(self) -> float:
        return compute_skill(self.scores)


def get_swap_limit(pool_size: int, plot_count: int) -> int:
    """Return how many plots a participant may swap without seeing a pair twice."""
    return min(MAX_SWAPS, pool_size - plot_count)


class SimulatedStudy:
    """As on the site, each condition has its own order of plots and its own rounds."""

    def __init__(
        self,
        split: Split,
        protocol: str,
        pool: Sequence[Pair],
        design: Design,
        seed: int = 0,
        draw: DrawFunction = simulate_drawing,
    ) -> None:
        self.participants: list[ParticipantRun] = []
        self._design, self._draw, self._rng = design, draw, np.random.default_rng([seed, 8])
        self._swap_limit = get_swap_limit(len(pool), design.plot_count)
        self.sequences = {
            name: SimulatedSequence(split, protocol, pool, int(self._rng.integers(2**53)), shuffle=True)
            for name in design.point_counts
        }

    @property
    def drawings(self) -> list[SimulatedDrawing]:
        return [drawing for participant in self.participants for drawing in participant.drawings]

    @property
    def used_count(self) -> int:
        return sum(drawing.model.used for drawing in self.drawings)

    @property
    def task_count(self) -> int:
        return sum(len(participant.scores) for participant in self.participants)

    def get_skills(self) -> dict[str, list[float]]:
        return {
            name: [participant.skill for participant in self.participants if participant.condition == name]
            for name in self.sequences
        }

    def add_blocks(self, count: int = 1) -> None:
        """Simulate `count` participants in each condition, in random order within each block."""
        names = list(self.sequences)
        for _ in range(count):
            for index in self._rng.permutation(len(names)):
                self.participants.append(self._simulate_participant(names[index]))

    def _simulate_participant(self, condition: str) -> ParticipantRun:
        run = ParticipantRun(len(self.participants) + 1, condition, [], [])
        ability, point_count = self._rng.uniform(), self._design.point_counts[condition]
        completed_count = swap_count = 0
        while completed_count < self._design.plot_count:
            task, drawing = self.sequences[condition].draw_next(
                lambda task, seed: self._draw(task.limit_shown(point_count), seed, ability)
            )
            run.scores.append(score_plot(task, drawing.boxes if drawing else None))
            if drawing:
                model = replace(drawing.model, participant=LABEL_FORMAT.format(run.number))
                run.drawings.append(replace(drawing, model=model))
            if drawing or swap_count == self._swap_limit:
                completed_count += 1
            else:
                swap_count += 1
        return run
