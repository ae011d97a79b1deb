"""The imputers by name, and the rules for their options. This module loads neither scikit-learn nor Numba."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from wixlib.errors import InputError
from wixlib.tables import Kind
from wixlib.tables.inference import MAX_CODED_CATEGORIES
from wixlib.tables.messages import format_list, format_option, quote
lazy from wixlib.impute.base import NumericImputer
lazy from wixlib.impute.curve import CurveImputer
lazy from wixlib.impute.gaussian import GaussianImputer
lazy from wixlib.impute.mixed import MixedImputer
lazy from wixlib.impute.surface import SurfaceImputer

METHODS = ("mixed", "gaussian", "correlation", "error", "error_cv", "surface")  # the first is the default
REPORT_ORDER = ("surface", "error", "correlation")  # best first, in Yu and Huang's results
MAX_IMPUTATIONS = 100
MIN_LABELED_ROWS = 20
MAX_CLASSES = 100

type Columns = Sequence[Mapping[str, Any]]  # the output of Table.describe


def make_imputer(method: str = "gaussian") -> NumericImputer:
    match method:
        case "mixed":
            return MixedImputer()
        case "gaussian":
            return GaussianImputer()
        case "correlation" | "error":
            return CurveImputer(rank_by=method)
        case "error_cv":
            return CurveImputer(rank_by="error", cv=5)
        case "surface":
            return SurfaceImputer()
    raise InputError(f"Unknown imputer {method!r}. Choose from {', '.join(METHODS)}.", field="method")


def find_label_candidates(columns: Columns, row_count: int) -> list[str]:
    """Return the columns that could be a class label: categories, or a few numbers that repeat."""
    return [
        column["name"]
        for column in columns
        if column["distinct"] > 1
        and (
            column["kind"] == Kind.NOMINAL
            or (
                Kind(column["kind"]).is_numeric
                and column["distinct"] <= min(MAX_CODED_CATEGORIES, (row_count - column["missing"]) / 2)
            )
        )
    ]


def validate_target_choice(target: str | None, no_target: bool) -> None:
    if target and no_target:
        raise InputError(
            f"Set {format_option('target')} or {format_option('no_target')}, not both.", field="no_target"
        )


def validate_imputation_count(count: int, label_candidates: Sequence[str] = ()) -> None:
    """Leaving `label_candidates` out of the model would bias the estimates, and using them could leak."""
    if not 2 <= count <= MAX_IMPUTATIONS:
        message = f"The number of imputations must be from 2 to {MAX_IMPUTATIONS}, not {count}."
        raise InputError(message, field="imputations")
    if label_candidates:
        raise InputError(
            f"{format_list(label_candidates, 3)} could be a class label. For pooled estimates, set "
            f"{format_option('no_target')}, so that every column is used. To predict a column later, "
            f"name it with {format_option('target')}.",
            field="no_target",
        )


def validate_experiment(
    columns: Columns,
    row_count: int,
    *,
    target: str | None = None,
    no_target: bool = False,
    column: str | None = None,
    ignore: Collection[str] = (),
    imputations: int | None = None,
) -> list[str]:
    """Return the columns that the imputers are compared on. Raise InputError if the experiment cannot run."""
    validate_target_choice(target, no_target)
    included = [entry for entry in columns if entry["name"] != target and entry["name"] not in ignore]
    names = [entry["name"] for entry in included if Kind(entry["kind"]).is_numeric and entry["distinct"] > 1]
    if len(names) < 2:
        raise InputError(
            f"Comparing imputers takes two numeric columns that vary, and this table has {len(names)} "
            "apart from those left out. If numbers were read as another kind, set their kind to continuous."
        )
    if column and column not in names:
        raise InputError(
            f"{quote(column)} has no curve to draw. Choose a numeric column that varies, and that is "
            "neither the target nor left out.",
            field="column",
        )
    if imputations is not None:
        validate_imputation_count(
            imputations, [] if target or no_target else find_label_candidates(included, row_count)
        )
    if entry := next((entry for entry in columns if entry["name"] == target), None):
        kind, class_count = Kind(entry["kind"]), entry["distinct"]
        if class_count < 2 or not (kind.is_numeric or (kind == Kind.NOMINAL and class_count <= MAX_CLASSES)):
            raise InputError(
                f"The target {quote(target)} must be numeric or have 2 to {MAX_CLASSES} classes.",
                field="target",
            )
        if row_count - entry["missing"] < MIN_LABELED_ROWS:
            raise InputError(
                f"The target {quote(target)} needs {MIN_LABELED_ROWS} labelled rows.", field="target"
            )
    return names
