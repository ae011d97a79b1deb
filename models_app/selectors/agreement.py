"""The agreement heat map: the sum of all models' votes on a grid over each plot, cached incrementally."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from django.core.cache import cache
from django.db.models import Count, F, Q, QuerySet, Sum

from models_app.models import Pair, Phi, Problem
from wixlib.boxes import parse_boxes
from wixlib.boxes.geometry import find_smallest_box, is_within

CHECKSUM_MODULUS = 1_000_003
GRID_SIZE = 40
CELL_CENTERS = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
GRID_X, GRID_Y = (axis.ravel() for axis in np.meshgrid(CELL_CENTERS, CELL_CENTERS))


def compute_votes(boxes_json: Any, class_count: int) -> np.ndarray:
    """Return a 0/1 grid for each class, of the cell centers that it gets. Row 0 is the bottom."""
    boxes = np.array([(box.label, *box.x, *box.y) for box in parse_boxes(boxes_json)]).reshape(-1, 5)
    labels, left, right, bottom, top = boxes.T[:, :, None]
    areas = ((right - left) * (top - bottom)).ravel().round(8)
    box_indices = find_smallest_box(is_within(GRID_X, left, right), is_within(GRID_Y, bottom, top), areas)
    cell_labels = np.append(labels.ravel(), -1)[box_indices].reshape(GRID_SIZE, GRID_SIZE)
    return (cell_labels == np.arange(class_count)[:, None, None]).astype(np.int32)


class VoteTotal(NamedTuple):
    """A pair's summed votes. The first three fields are a checksum of the models included."""

    model_count: int = 0
    id_sum: int = 0
    id_square_sum: int = 0
    max_id: int = 0
    votes: Any = 0

    def to_json(self) -> dict[str, Any]:
        """With two classes, the sign of a cell's margin gives its leading class."""
        if not self.model_count:
            return {"models": 0, "votes": []}
        if len(self.votes) == 2:
            return {"models": self.model_count, "votes": (self.votes[1] - self.votes[0]).tolist()}
        second, first = np.sort(self.votes, axis=0)[-2:]
        labels = self.votes.argmax(axis=0).tolist()
        return {"models": self.model_count, "votes": (first - second).tolist(), "labels": labels}


def get_agreement(problem: Problem, pairs: Sequence[Pair], simulated: bool) -> dict[int, dict[str, Any]]:
    """Return the count and the summed votes of the used, unexcluded models, by pair id."""
    phis = problem.phis.filter(simulated__in=[simulated], used__in=[True], exclusion="")
    # The file name separates the cache keys of different databases.
    keys = {pair.pk: f"class-votes:{problem.training_file}:{pair.pk}:{simulated}" for pair in pairs}
    cached = cache.get_many(keys.values())
    totals = {pair_id: cached.get(key, VoteTotal()) for pair_id, key in keys.items()}
    groups = phis.filter(pair__in=pairs).values_list("pair")
    groups = groups.annotate(
        rows=Count("*"), ids=Sum("pk"), squares=Sum(F("pk") * F("pk") % CHECKSUM_MODULUS)
    )
    checksums = dict.fromkeys(keys, (0, 0, 0)) | {group[0]: group[1:] for group in groups}

    def select_stale(totals: dict[int, VoteTotal]) -> dict[int, VoteTotal]:
        return {pair_id: total for pair_id, total in totals.items() if total[:3] != checksums[pair_id]}

    # Models are usually only added. A pair is recomputed from scratch only if one was removed.
    updated = _add_new_models(phis, select_stale(totals), len(problem.classes))
    updated |= _add_new_models(phis, dict.fromkeys(select_stale(updated), VoteTotal()), len(problem.classes))
    cache.set_many({keys[pair_id]: total for pair_id, total in updated.items()}, timeout=None)
    return {pair_id: total.to_json() for pair_id, total in (totals | updated).items()}


def _add_new_models(
    phis: QuerySet[Phi], totals: dict[int, VoteTotal], class_count: int
) -> dict[int, VoteTotal]:
    is_new = Q(pk__in=[])
    for pair_id, total in totals.items():
        is_new |= Q(pair=pair_id, pk__gt=total.max_id)
    for pk, pair_id, boxes in phis.filter(is_new, pair__in=totals).values_list("pk", "pair", "boxes"):
        total = totals[pair_id]
        totals[pair_id] = VoteTotal(
            total.model_count + 1,
            total.id_sum + pk,
            total.id_square_sum + pk**2 % CHECKSUM_MODULUS,
            max(total.max_id, pk),
            total.votes + compute_votes(boxes, class_count),
        )
    return totals
