"""The greedy drawing algorithm of simulated participants and of the machine drawer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from wixlib.boxes.geometry import Box

MAX_EXTRA_BOXES = 3  # beyond `max_box_count`, while the gate is not passed
MIN_IMBALANCE = 1.5  # in standard errors


@dataclass(frozen=True)
class Drawer:
    grid_size: int  # candidate side positions per axis
    max_box_count: int
    selection_noise: float  # added to a rectangle's class imbalance, in standard errors
    edge_noise: float  # standard deviation of a side's position, as a fraction of the plot

    @classmethod
    def from_skill(cls, skill: float) -> Drawer:
        return cls(5 + round(6 * skill), 2 + round(4 * skill), 0.6 - 0.5 * skill, 0.04 - 0.035 * skill)

    def draw_boxes(
        self, view: dict[str, Any], rng: np.random.Generator, can_finish: Callable[[list[Box]], bool]
    ) -> list[Box]:
        """Greedily box the rectangle whose uncovered points have the largest surplus of one class."""
        x, y, labels = np.array(view["points"]).T
        classes, class_codes = np.unique(labels, return_inverse=True)
        xs, ys = (self._choose_grid(view[axis]["edges"], rng) for axis in "xy")
        uncovered = np.zeros((len(classes), len(xs) - 1, len(ys) - 1), np.float32)
        np.add.at(
            uncovered, (class_codes, np.searchsorted(xs, x) - 1, np.searchsorted(ys, y) - 1), np.float32(1)
        )
        lefts, rights, x_masks = _list_intervals(len(xs))
        bottoms, tops, y_masks = _list_intervals(len(ys))
        # Covered points count in the variance, or each box would overlap all earlier ones.
        variances = (x_masks @ uncovered.sum(axis=0) @ y_masks.T + 2) * max(len(classes) - 1, 1)
        deviations = np.sqrt(variances, dtype=float)

        boxes: list[Box] = []
        for box_count in range(self.max_box_count + MAX_EXTRA_BOXES):
            # Per class, x interval and y cell. The counts are integers, so float32 is exact.
            surplus = x_masks @ (len(classes) * uncovered - uncovered.sum(axis=0))
            imbalance = noisy = (surplus @ y_masks.T).max(axis=0) / deviations
            if self.selection_noise:
                noisy = imbalance + self.selection_noise * (rng.random(imbalance.shape) - 0.5) * 2
            i, j = divmod(int(noisy.argmax()), len(bottoms))
            if (imbalance[i, j] < MIN_IMBALANCE or box_count >= self.max_box_count) and can_finish(boxes):
                break
            x_side = self._perturb_side(xs[lefts[i]], xs[rights[i]], rng)
            y_side = self._perturb_side(ys[bottoms[j]], ys[tops[j]], rng)
            boxes.append(Box(int(classes[(surplus[:, i] @ y_masks[j]).argmax()]), x_side, y_side))
            uncovered[:, lefts[i] : rights[i], bottoms[j] : tops[j]] = 0
        return boxes

    def _choose_grid(self, cell_edges: list[float], rng: np.random.Generator) -> np.ndarray:
        edges = np.array(cell_edges)
        if len(edges) <= self.grid_size + 1:
            return edges
        offsets = rng.uniform(0.15, 0.85, self.grid_size) if self.edge_noise else 0.5
        targets = (np.arange(self.grid_size) + offsets) / self.grid_size
        return np.unique([0.0, 1.0, *edges[np.abs(edges - targets[:, None]).argmin(axis=1)]])

    def _perturb_side(self, low: float, high: float, rng: np.random.Generator) -> tuple[float, float]:
        bounds = [
            bound if bound in (0, 1) else bound + rng.normal(0, self.edge_noise) for bound in (low, high)
        ]
        low, high = sorted(min(max(float(bound), 0.0), 1.0) for bound in bounds)
        return low, high


MACHINE_DRAWER = Drawer(grid_size=16, max_box_count=8, selection_noise=0, edge_noise=0)


@cache
def _list_intervals(edge_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the start edge, stop edge and cell mask of every interval of a grid."""
    starts, stops = np.triu_indices(edge_count, 1)
    cells = np.arange(edge_count - 1)
    return starts, stops, ((cells >= starts[:, None]) & (cells < stops[:, None])).astype(np.float32)
