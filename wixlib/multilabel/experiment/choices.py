"""Learner and imputer names. This module must not import scikit-learn or Numba: views import it."""

from collections.abc import Sequence

from wixlib.errors import InputError
from wixlib.multilabel.metrics import Metric

PLAN_VERSION = 2  # stored with a job, whose step outputs are valid only for that version's rows and folds

LEARNERS = {
    "auto-hamming": "AutoBlend for Hamming loss",
    "auto-f1": "AutoBlend for F1",
    "mlknn": "MLkNN",
    "c45-binary": "C4.5, binary relevance",
    "c45-powerset": "C4.5, powerset",
    "c45-rakel": "C4.5, RAkEL",
    "forest-powerset": "Random forest, powerset",
    "forest-rakel": "Random forest, RAkEL",
    "chain": "Random forest, classifier chain",
    "svm-hamming": "SVM for Hamming loss",
    "svm-f1": "SVM for F1",
    "svm-powerset-hamming": "Powerset SVM for Hamming loss",
    "svm-powerset-f1": "Powerset SVM for F1",
    "vote": "Uniform vote",
    "linear": "Linear regression blend",
    "pla": "Pocket PLA blend",
    "vote-wide": "Uniform vote with MLkNN and C4.5",
}

IMPUTERS = {
    "gaussian": "Gaussian",
    "surface": "Surface",
    "error": "Curve, by error",
    "error_cv": "Curve, by cross-validated error",
    "correlation": "Curve, by correlation",
}

BLEND_METHODS = {"vote": "vote", "linear": "linear", "pla": "pla", "vote-wide": "vote"}
DEFAULT_MEMBERS = ("svm-hamming", "svm-f1", "forest-rakel")
DEFAULT_IMPUTERS = ("gaussian", "surface", "error", "correlation")

_ALIASES = {
    "autoblend": "auto",
    "c45": "c45-binary",
    "j48": "c45-binary",
    "br": "c45-binary",
    "powerset": "c45-powerset",
    "rakel": "c45-rakel",
    "forest": "forest-rakel",
    "blend": "vote",
    "cc": "chain",
    "chains": "chain",
    "classifier-chain": "chain",
}


def resolve_learners(names: Sequence[str], optimize: Metric) -> list[str]:
    """Return keys of LEARNERS. "auto", "svm" and "svm-powerset" follow `optimize`; "all" selects all."""
    learners: list[str] = []
    for requested_name in [names] if isinstance(names, str) else names:
        name = requested_name.strip().lower()
        name = _ALIASES.get(name, name)
        matches = [key for key in LEARNERS if name == "all" or key in (name, f"{name}-{optimize}")]
        if not matches:
            raise InputError(f"Unknown learner {requested_name!r}. Expected all, {', '.join(LEARNERS)}.")
        learners += matches
    if not learners:
        raise InputError("learners must name at least one learner.")
    return list(dict.fromkeys(learners))


def get_family(learner: str) -> str:
    """Return the family. Its learners share a grid and differ only in the selection metric."""
    return learner.removesuffix("-hamming").removesuffix("-f1")


def get_metric(learner: str, optimize: Metric) -> Metric:
    if learner == get_family(learner):
        return optimize
    return "f1" if learner.endswith("-f1") else "hamming"
