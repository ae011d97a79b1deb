"""Parameter validation, fold assignment, batching, threading and the Numba decorators."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from wixlib.errors import InputError
from wixlib.estimators import resolve_n_jobs

MAX_BATCH_CELLS = 2**22

jit = partial(njit, cache=True, nogil=True, no_cfunc_wrapper=True)
# For functions that only compiled code calls: omitting the Python wrapper shortens compilation.
jit_internal = partial(njit, no_cfunc_wrapper=True, no_cpython_wrapper=True)


def check_parameter(is_valid: Any, name: str, value: Any, expected: str) -> None:
    if not is_valid:
        raise InputError(f"{name} must be {expected}, not {value!r}.")


def check_integer(name: str, value: Any, minimum: int = 1) -> None:
    is_valid = isinstance(value, Integral) and int(value) >= minimum
    check_parameter(is_valid, name, value, f"an integer of at least {minimum}")


def check_positive(name: str, value: Any) -> None:
    check_parameter(isinstance(value, Real) and 0 < float(value) < np.inf, name, value, "a number above 0")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    check_parameter(value in list(choices), name, value, f"one of {', '.join(choices)}")


def assign_folds(row_count: int, fold_count: int, random_state: Any) -> NDArray:
    """Return the fold index of each row."""
    if row_count < 2:
        raise InputError("Cross-validation requires more than 1 sample.")
    return check_random_state(random_state).permutation(row_count) % fold_count


def fit_estimator(model: Any, X: Any, y: NDArray, groups: NDArray | None) -> Any:
    """Fit `model`, passing `groups` if it takes them."""
    return model.fit(X, y, groups=groups) if has_fit_parameter(model, "groups") else model.fit(X, y)


def take_rows(X: Any, indices: NDArray) -> Any:
    if isinstance(X, list | tuple):
        return [X[index] for index in indices]
    return X.tocsr()[indices] if hasattr(X, "tocsr") else getattr(X, "iloc", X)[indices]


def make_batches(row_count: int, column_count: int) -> list[slice]:
    """Return row slices of at most MAX_BATCH_CELLS cells each."""
    size = max(1, MAX_BATCH_CELLS // max(column_count, 1))
    return [slice(start, min(start + size, row_count)) for start in range(0, row_count, size)]


def map_in_threads[T](function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None) -> list[T]:
    if (thread_count := resolve_n_jobs(n_jobs)) == 1:
        return [function(item) for item in items]
    # On an error or an interrupt, Executor.map cancels the pending calls.
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


def find_unique_rows(matrix: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return np.unique's index, inverse and counts for a boolean matrix. Packing makes it fast."""
    packed = np.ascontiguousarray(np.packbits(matrix, axis=1))
    keys = packed.view(f"S{packed.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]
