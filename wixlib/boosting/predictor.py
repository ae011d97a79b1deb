"""The saved model of a comparison, for predicting new raw rows."""

import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wixlib.boosting.calibration import apply_thresholds, compute_probabilities
from wixlib.boosting.choices import parse_threshold
from wixlib.boosting.inputs import iterate_chunks, load_inputs
from wixlib.boosting.learners import load_model
from wixlib.errors import InputError
from wixlib.experiments.predictor import BasePredictor, open_predictor, read_schema, write_predictor
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables import ParseDefaults
lazy from wixlib.boxes import BoxScorecard
lazy from wixlib.impute import FittedImputer

SCORECARD = "scorecard"  # the learner of a member that needs no `inputs`


class Member:
    """One model of a predictor, loaded from its serialised form."""

    def __init__(self, learner: str, inputs: bytes, model: bytes) -> None:
        self._predict_chunk: Callable[[pd.DataFrame], np.ndarray]
        if learner == SCORECARD:
            scorecard = BoxScorecard.from_json(json.loads(model))
            self._predict_chunk, self.column_count = scorecard.decision_function, 1
        else:
            encoder, fit = load_inputs(json.loads(inputs)), load_model(learner, model)
            self._predict_chunk = lambda chunk: fit.predict_margins(encoder.transform(chunk))
            self.column_count = len(encoder.nominal_mask)

    def predict_margins(self, frame: pd.DataFrame) -> np.ndarray:
        return np.concatenate(
            [*map(self._predict_chunk, iterate_chunks(frame, self.column_count))], dtype=float
        )


def serialize_predictor(
    manifest: Mapping[str, Any], members: list[Mapping[str, Any]], imputer: FittedImputer | None
) -> bytes:
    """`members` has the arguments of `Member` for each of the manifest's `weights`."""
    files: dict[str, bytes] = {}
    for index, member in enumerate(members):
        files |= {f"inputs-{index}.json": member["inputs"], f"model-{index}": member["model"]}
    if imputer:
        files["imputer"] = imputer.to_bytes()
    return write_predictor("boxes", {**manifest, "learners": [m["learner"] for m in members]}, files)


class Predictor(BasePredictor):
    """A classifier saved by a comparison. Open one with `Predictor.load`.

    Attributes
    ----------
    target : str
    classes : tuple of str
        Of two, the second is the positive class.
    positive_rate : float
        The last class's fraction of the table. `class_priors` has every class's.
    threshold : float or None
        The stored threshold on the positive class's probability. None above two classes.
    arm : str
        The arm that was saved.
    drawn_by : {"people", "simulated", "mixed", "researcher", "pooled"} or None
    """

    def __init__(self, manifest: Mapping[str, Any], archive: zipfile.ZipFile) -> None:
        self.target: str = manifest["target"]
        self.classes: tuple[str, ...] = tuple(manifest["classes"])
        self.positive_rate = float(manifest["positive_rate"])
        self.kinds, self.parse_defaults = read_schema(manifest), ParseDefaults.from_metadata(manifest)
        self.arm: str = manifest["arm"]
        self.drawn_by: str | None = manifest["drawn_by"]
        # A predictor of version 0.1.0 has two classes, one learner, balanced training rows and no threshold.
        self.class_priors = np.array(manifest.get("priors", [1 - self.positive_rate, self.positive_rate]))
        self._intercepts = np.array(manifest.get("intercepts", np.log(self.class_priors)), float)
        self._thresholds = np.array(manifest.get("thresholds", [0.5, 0.5]), float)
        self.threshold = float(self._thresholds[1]) if len(self.classes) == 2 else None
        learners = manifest.get("learners") or [manifest["learner"]] * len(manifest["weights"])
        self._members = [
            (
                Member(learner, archive.read(f"inputs-{index}.json"), archive.read(f"model-{index}")),
                float(weight),
            )
            for index, (learner, weight) in enumerate(zip(learners, manifest["weights"], strict=True))
        ]
        has_imputer = "imputer" in archive.namelist()
        self._imputer = FittedImputer.from_bytes(archive.read("imputer")) if has_imputer else None

    @classmethod
    def load(cls, source: str | Path | bytes) -> Predictor:
        """Open a predictor.zip from a path or from its bytes."""
        with open_predictor(source, "boxes") as (manifest, archive):
            return cls(manifest, archive)

    def predict(
        self,
        frame: pd.DataFrame,
        *,
        threshold: float | str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> pd.DataFrame:
        """Predict each row of `frame`.

        Parameters
        ----------
        frame : DataFrame
        threshold : float or "balanced", optional
            A row is positive where its probability exceeds it. By default the stored threshold. "balanced"
            assumes equal class priors, and is the only choice above two classes.
        progress : callable, optional

        Returns
        -------
        DataFrame
            `prediction` and the positive class's `probability`, or above two classes `probability_<class>`.
        """
        thresholds = self.resolve_thresholds(threshold)
        probabilities, start = np.empty((len(frame), len(self.classes))), 0
        members = [(member, weight) for member, weight in self._members if weight] or self._members
        for chunk in iterate_chunks(self._select_columns(frame), len(self.kinds)):
            imputed = self._imputer.fill(chunk) if self._imputer else chunk
            margins = np.sum([weight * member.predict_margins(imputed) for member, weight in members], axis=0)
            probabilities[start : start + len(chunk)] = compute_probabilities(margins, self._intercepts)
            start += len(chunk)
            progress(start / len(frame), "Predicting")
        prediction = pd.array(self.classes, dtype="str")[apply_thresholds(probabilities, thresholds)]
        columns = {f"probability_{name}": probabilities[:, index] for index, name in enumerate(self.classes)}
        if len(self.classes) == 2:
            columns = {"probability": probabilities[:, 1]}
        return pd.DataFrame({"prediction": prediction, **columns}, index=frame.index)

    def resolve_thresholds(self, threshold: float | str | None) -> np.ndarray:
        """Return one threshold per class. Raise InputError if `threshold` does not apply."""
        if (threshold := parse_threshold(threshold)) is None:
            return self._thresholds
        if isinstance(threshold, str):
            return self.class_priors
        if len(self.classes) > 2:
            message = (
                f"A numeric threshold needs two classes, not {len(self.classes)}. Use 'balanced' or none."
            )
            raise InputError(message, field="threshold")
        return np.array([1 - threshold, threshold])
