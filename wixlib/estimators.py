"""The input check and the thread count that every scikit-learn estimator of Wixlib shares."""

import os
import threading
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
lazy from joblib import cpu_count, effective_n_jobs
lazy from joblib.parallel import get_active_backend
lazy from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from wixlib.errors import InputError
from wixlib.tables import Kind, as_categories, as_numbers


def convert_input(X: Any) -> Any:
    """Return a pandas, polars or Arrow frame as a pandas frame, and any other input unchanged.

    Decimals become floats, durations become seconds, and periods and date objects become timestamps.
    Every column then has the kind that `infer_kind` reads from its dtype. `X` is not modified.
    """
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if not isinstance(X, pd.DataFrame):
        return X
    X = X.copy(deep=False)
    for index, dtype in enumerate(X.dtypes):
        if dtype.kind in "Om" and not isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
            X.isetitem(index, _convert_column(X.iloc[:, index]))
    return X


def infer_kind(column: pd.Series) -> Kind:
    """Return CONTINUOUS, DATE or NOMINAL for a column of a converted frame."""
    if column.dtype.kind == "M":
        return Kind.DATE
    return Kind.CONTINUOUS if column.dtype.kind in "biuf" else Kind.NOMINAL


def validate_input(estimator: Any, X: Any, *, reset: bool, **array_checks: Any) -> Any:
    """Convert X, and record (if `reset`) or check its column count and names.

    Return a pandas frame for any frame. Other input goes through `check_array` with `array_checks`; by
    default it becomes a dense float64 array that may contain NaN.
    """
    X = convert_input(X)
    if not isinstance(X, pd.DataFrame):
        defaults = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        return validate_data(estimator, X, reset=reset, **defaults | array_checks)
    if reset and X.empty:
        raise InputError("X has no rows or no columns.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def encode_input(estimator: Any, X: Any, *, reset: bool, dtype: Any = np.float64) -> Any:
    """Validate X and return a dense or CSR matrix of numbers, days since 1970 and category codes.

    If `reset`, set `estimator.categories_` (per column, the categories or None) and `date_columns_`.
    A missing value or an unseen category becomes NaN.
    """
    if not reset:
        check_is_fitted(estimator, "categories_")
    date_columns = getattr(estimator, "date_columns_", [])  # a stored model has none
    if not reset and (any(estimator.categories_) or date_columns) and not hasattr(X, "columns"):
        X = pd.DataFrame(X)
    X = validate_input(estimator, X, reset=reset, accept_sparse="csr", dtype=dtype)
    if not isinstance(X, pd.DataFrame):
        if reset:
            estimator.categories_, estimator.date_columns_ = [None] * X.shape[1], []
        return X
    columns = [column for _, column in X.items()]
    if reset:
        estimator.categories_ = list(map(_get_categories, columns))
        date_columns = [index for index, column in enumerate(columns) if infer_kind(column) == Kind.DATE]
        estimator.date_columns_ = date_columns
    values = np.empty(X.shape, order="F")
    for index, (column, categories) in enumerate(zip(columns, estimator.categories_, strict=True)):
        kind = Kind.DATE if index in date_columns else Kind.CONTINUOUS
        values[:, index] = _encode_categories(column, categories) if categories else _encode(column, kind)
    return check_array(values, dtype=dtype, ensure_all_finite="allow-nan", input_name="X")


def resolve_n_jobs(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`, where None is 1, -1 is every available core, -2 all but one.

    The available cores are those within the container's limit. In a worker of a parallel search, they are
    that worker's fraction of them.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a non-zero integer or None, not {n_jobs!r}.")
    if n_jobs == 1:
        return 1
    core_count = cpu_count()
    if get_active_backend()[0].nesting_level:
        # joblib sets OMP_NUM_THREADS in a worker process, but has no such limit for a worker thread.
        is_process = threading.current_thread() is threading.main_thread()
        core_count = min(core_count, int(os.environ.get("OMP_NUM_THREADS", "1"))) if is_process else 1
    n_jobs = effective_n_jobs(None) if n_jobs is None else int(n_jobs)
    return max(1, min(n_jobs, core_count) if n_jobs > 0 else core_count + 1 + n_jobs)


def _convert_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return column.dt.total_seconds().astype(np.float64)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if not (types := set(map(type, column.dropna()))):
        return column

    def has_only(*bases: Any) -> bool:
        return all(issubclass(value_type, bases) for value_type in types)

    if has_only(timedelta, np.timedelta64):
        return pd.to_timedelta(column).dt.total_seconds()
    if has_only(date, np.datetime64):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    if has_only(bool, np.bool_):
        return column.astype("boolean")
    if has_only(Integral):  # not floats, which would round long integers
        return column.astype("Int64") if column.dropna().abs().max() < 2**63 else column
    if has_only(Real, Decimal):
        return pd.Series(column.to_numpy(object, na_value=np.nan).astype(np.float64), column.index)
    return column


def _get_categories(column: pd.Series) -> list[str] | None:
    is_nominal = infer_kind(column) == Kind.NOMINAL
    return (as_categories(column).dtype.categories.tolist() or None) if is_nominal else None


def _encode(column: pd.Series, kind: Kind) -> np.ndarray:
    actual = infer_kind(column)
    message = f"Column {column.name!r} was {'dates' if kind == Kind.DATE else 'numeric'} during fit"
    if actual not in (kind, Kind.NOMINAL) and column.notna().any():
        raise InputError(f"{message}, but it has dtype {column.dtype}.")
    if actual == Kind.CONTINUOUS:
        return column.to_numpy(np.float64, na_value=np.nan)  # keeps infinities for check_array to reject
    try:
        return as_numbers(column, kind)
    except InputError as error:
        raise error.with_prefix(message) from error


def _encode_categories(column: pd.Series, categories: list[str]) -> np.ndarray:
    categorical = as_categories(column, categories).array
    training_codes = {category: code for code, category in enumerate(categories)}
    codes = [training_codes.get(category, np.nan) for category in categorical.categories.tolist()]
    return np.array([*codes, np.nan])[categorical.codes]  # a missing value has code -1
