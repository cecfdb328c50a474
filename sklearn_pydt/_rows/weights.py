"""The weights that a user gives rows."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._jit import Array


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    """Return a copy of a user's weights, with one for each row."""
    given = 1.0 if sample_weight is None else sample_weight
    given = np.full(n_rows, given) if np.isscalar(given) else given
    if np.ma.is_masked(given):
        raise ValueError("sample_weight has masked values. Give such rows the weight 0.")
    weights = check_array(
        given, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have the shape {(n_rows,)}, got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but holds {weights.min():g}.")
    if not 0 < weights.max() < np.finfo(float).max / n_rows:
        raise ValueError("sample_weight must not be all zero, and must have a finite sum.")
    return weights


def weighted_quantiles(values: Array, weights: Array, q: ArrayLike) -> Array:
    """Return ``np.quantile`` of the values, each repeated as often as its weight says.

    Weights that average less than one are first scaled up to that.
    """
    order = np.flatnonzero(weights)[np.argsort(values[weights > 0])]
    reached = weights[order].cumsum() / min(1.0, weights[order].mean())
    below, fraction = np.divmod(np.asarray(q) * (reached[-1] - 1), 1)
    low, high = values[order[np.searchsorted(reached[:-1], [below + 0.5, below + 1.5])]]
    return low + fraction * (high - low)
