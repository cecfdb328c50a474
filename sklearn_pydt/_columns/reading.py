"""Turn whatever the user passes into float64, or say which column is at fault."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._jit import Array

MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 200_000_000

_AS_FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}


def read_table(estimator: BaseEstimator, X: Any, *, fitting: bool) -> tuple[Array, list[str]]:
    """Return the table, with NaN in its gaps, and how messages should refer to each column.

    The array may be the user's own, and must not be written to.
    """
    if fitting:
        _check_size(getattr(X, "shape", ()))
    if hasattr(X, "columns") and len(X.columns) == 0:
        raise ValueError("X has no columns.")
    _refuse_dates(X)
    X = _with_plain_gaps(X)
    try:
        table = validate_data(
            estimator, X, reset=fitting, ensure_min_samples=1 + fitting, **_AS_FLOATS
        )
    except (ValueError, TypeError) as error:
        _blame_text(X, error)
        raise
    labels = getattr(X, "columns", range(table.shape[1]))
    names = [f"Column {label!r}" for label in labels]
    refuse(np.isinf(table).any(axis=0), names, "holds infinity. Use NaN for a missing value.")
    return table, names


def refuse(is_bad: Array | np.bool_, names: list[str], complaint: str) -> None:
    """Raise for the first bad column, if there is one."""
    if is_bad.any():
        raise ValueError(f"{names[int(is_bad.argmax())]} {complaint}")


def binary_mask(binary_features: Any, feature_names: Array | None, n_columns: int) -> Array:
    """Resolve the `binary_features` parameter to one boolean a column."""
    mask = np.zeros(n_columns, dtype=bool)
    if isinstance(binary_features, str) and binary_features == "all":
        return ~mask
    chosen = np.asarray([] if binary_features is None else binary_features)
    if chosen.ndim == 1 and all(isinstance(name, str) for name in chosen):
        known = [] if feature_names is None else list(feature_names)
        if unknown := [str(name) for name in chosen if name not in known]:
            raise ValueError(f"binary_features names {unknown}, but X has no such column names.")
        mask[[known.index(name) for name in chosen]] = True
    elif (chosen.dtype == bool and chosen.shape == mask.shape) or (
        chosen.dtype.kind in "iu"
        and chosen.ndim == 1
        and -n_columns <= chosen.min() <= chosen.max() < n_columns
    ):
        mask[chosen] = True
    else:
        raise ValueError(
            f"binary_features must be None, 'all', a list of column names, a list of indices below "
            f"{n_columns} or a mask of {n_columns} booleans, got {binary_features!r}."
        )
    return mask


def _check_size(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and (
        shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS or math.prod(shape) > MAX_CELLS
    ):
        raise ValueError(
            f"X has {shape[0]:,} rows and {shape[1]:,} columns, past the limit of {MAX_ROWS:,} "
            f"rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Fit on a part of it."
        )


def _refuse_dates(X: Any) -> None:
    """Dates would otherwise become numbers in a unit that nobody chose, NaT included."""
    dtypes = (
        zip(X.columns, X.dtypes, strict=True)
        if hasattr(X, "columns")
        else [(0, getattr(X, "dtype", ""))]
    )
    for name, dtype in dtypes:
        if str(dtype).lower().startswith(("date", "time", "duration", "period")):
            raise ValueError(f"Column {name!r} holds dates or durations. Convert it to a number.")


def _with_plain_gaps(X: Any) -> Any:
    """Rewrite the two kinds of gap that scikit-learn's validation does not turn into NaN."""
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if hasattr(X, "convert_dtypes") and np.any(X.dtypes == np.dtype(object)):
        return X.convert_dtypes()  # pandas' NA among plain numbers makes a column of objects
    return X


def _columns_of(X: Any) -> Iterator[tuple[Any, Any]]:
    if hasattr(X, "columns"):
        yield from ((name, X[[name]]) for name in X.columns)
    elif (cells := np.asarray(X, dtype=object)).ndim == 2:
        yield from ((j, cells[:, [j]]) for j in range(cells.shape[1]))


def _blame_text(X: Any, error: Exception) -> None:
    """If `error` came from converting a cell, raise it again with the column's name."""
    if "float" not in str(error):
        return
    for name, column in _columns_of(X):
        try:
            check_array(column, **_AS_FLOATS)
        except (ValueError, TypeError) as cause:
            raise type(cause)(
                f"Column {name!r} is not numeric ({cause}). Encode it as numbers, with NaN for "
                "gaps, or drop it."
            ) from error
