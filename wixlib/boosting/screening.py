"""Recursive column elimination, for wide matrices that are mostly noise."""

import numpy as np

from wixlib.boosting.calibration import compute_losses, is_within_standard_error
from wixlib.boosting.cross_validation import Examples
from wixlib.boosting.trees import BoosterFactory

MIN_SCREENED_ROWS = 200
MIN_KEPT_COLUMNS = 12
ELIMINATION_FACTOR = 3
VALIDATION_STRIDE = 4
MIN_LOSS_DECREASE = 0.03  # relative; it offsets the selection of the best of several subsets
SCREENING_PARAMS = {"max_bin": 16, "colsample_bynode": 0.5}
SCREENING_LEARNING_RATE = 0.3


def select_columns(examples: Examples) -> np.ndarray:
    """Return the indices of the columns with the most gain if they predict clearly better, or else of all."""
    indices = all_indices = np.arange(examples.matrix.shape[1])
    if len(examples.labels) < MIN_SCREENED_ROWS:
        return all_indices
    order = np.argsort(examples.labels, kind="stable")  # stratifies the split
    is_valid = np.arange(len(order)) % VALIDATION_STRIDE == 0
    train, valid = examples.take(order[~is_valid]), examples.take(order[is_valid])

    def evaluate_columns(indices: np.ndarray, depth: int, round_count: int) -> tuple[np.ndarray, np.ndarray]:
        factory = BoosterFactory(train.take_columns(indices), SCREENING_PARAMS)
        model = factory.create_booster(SCREENING_LEARNING_RATE, depth).train_until(round_count)
        margins = model.predict_margins(valid.matrix[:, indices])
        return compute_losses(margins, valid.labels, valid.weights), model.compute_importances()

    candidates = []
    while len(indices) >= MIN_KEPT_COLUMNS:
        losses, gains = evaluate_columns(indices, depth=6, round_count=20)
        candidates.append((losses, indices))
        indices = np.sort(indices[np.argsort(-gains, kind="stable")[: len(indices) // ELIMINATION_FACTOR]])
    best_losses, best_indices = min(candidates, key=lambda pair: np.average(pair[0], weights=valid.weights))

    def is_competitive(losses: np.ndarray) -> bool:
        return is_within_standard_error((1 - MIN_LOSS_DECREASE) * losses, best_losses, valid.weights)

    # A short fit cannot use many weak columns, so the subset must also beat a long, shallow fit.
    if is_competitive(candidates[0][0]) or is_competitive(evaluate_columns(all_indices, 2, 100)[0]):
        return all_indices
    return best_indices
