"""Drawings from a file, adapted to another split."""

from dataclasses import replace

import numpy as np
lazy import pandas as pd

from wixlib.boxes.conditions import RowSelector
from wixlib.boxes.drawings import KIND_NAMES, Drawings, get_class_index
from wixlib.boxes.geometry import NO_BOX, find_smallest_box
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.simulation import restore_task
from wixlib.errors import InputError
from wixlib.tables import Kind, RowFingerprints, Split
from wixlib.tables.messages import format_list
from wixlib.tables.names import match_names


def align_drawings(drawings: Drawings, split: Split) -> Drawings:
    """Adopt the split's spelling of each column, and refit the axes on its training rows."""
    names = dict(zip(drawings.columns, match_names(drawings.columns, split.kinds), strict=True))
    for name, match in names.items():
        if match not in split.kinds:
            raise InputError(
                f"The drawings use the column “{name}”, which this table lacks, ignores or has as its target."
            )
    models = [model.rename_columns(names) for model in drawings.models]
    return replace(Drawings.of(split, models), classes=drawings.classes)


def have_different_axes(original: Drawings, refitted: Drawings) -> bool:
    """Different axes imply different training rows. At low cardinality only the positions differ."""
    return any(
        not np.array_equal(scale.knots, refitted.axes[name].knots)
        or not np.array_equal(scale.positions, refitted.axes[name].positions)
        for name, scale in original.axes.items()
        if name in refitted.axes
    )


def validate_drawings(drawings: Drawings, split: Split) -> None:
    """Raise InputError unless the drawings have the classes, columns and column kinds of `split`."""
    try:
        class_indices = {get_class_index(name, split.classes) for name in drawings.classes}
    except InputError:
        class_indices = set()
    if len(class_indices) != len(split.classes):
        raise InputError(
            f"The drawings have the classes {format_list(drawings.classes)}, but the study has "
            f"{format_list(split.classes)}."
        )
    for name, kind in drawings.infer_kinds().items():
        actual = split.kinds.get(match_names([name], split.kinds)[0], kind)
        actual = Kind.CONTINUOUS if actual.is_numeric else actual
        if kind not in (actual, Kind.NOMINAL):
            raise InputError(
                f"The drawings treat “{name}” as {KIND_NAMES[kind]}, but it has {KIND_NAMES[actual]}."
            )
    align_drawings(drawings, split)


def has_other_rows(fingerprints: RowFingerprints, split: Split, frame: pd.DataFrame) -> bool:
    """Return whether `fingerprints` identify a row of `frame` that is not a training row of `split`."""
    no_indices = np.empty(0, np.intp)
    is_training = split.fingerprints.match_rows(frame, no_indices) if split.fingerprints else no_indices
    training_indices = np.flatnonzero(is_training)
    return bool(np.delete(fingerprints.match_rows(frame, training_indices), training_indices).any())


def measure_drawings(drawings: Drawings, split: Split, protocol: str) -> list[DrawnModel]:
    """Return the models, with the accuracy and coverage that they have on test rows of `split`."""
    selector, models = RowSelector(split.train), []
    for seed, model in enumerate(align_drawings(drawings, split).models):
        task = restore_task(split, model, protocol, seed)
        labels = [
            get_class_index(drawings.classes[get_class_index(box.label, drawings.classes)], split.classes)
            for box in model.boxes
        ]
        x_masks = np.array([selector.select_side(model.x, box.x)[task.test] for box in model.boxes])
        y_masks = np.array([selector.select_side(model.y, box.y)[task.test] for box in model.boxes])
        x_masks &= selector.select_rows(model.conditions)[task.test]
        box_indices = find_smallest_box(x_masks, y_masks, np.array([box.area for box in model.boxes]))
        is_covered = box_indices != NO_BOX
        is_correct = (np.array(labels)[box_indices] == split.train_labels[task.test])[is_covered]
        accuracy = float(is_correct.mean()) if is_covered.any() else None
        models.append(
            replace(
                model,
                boxes=tuple(
                    replace(box, label=split.classes[label])
                    for box, label in zip(model.boxes, labels, strict=True)
                ),
                accuracy=task.chance if accuracy is None else accuracy,
                coverage=float(is_covered.mean()),
                task=task.get_record(accuracy),
            )
        )
    return models
