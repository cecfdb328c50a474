"""The mutual information of each pair of columns, counted in a large sample from the model."""

import numpy as np

from .._columns.columns import Columns
from .._jit import Array

N_BINS = 32  # of a number; more would resolve tighter relations, and need more draws
MAX_COLUMNS = 1000  # the time grows with their square


def mutual_information(columns: Columns, cells: Array) -> Array:
    """Return it for independent rows, less what the same cells have when they are shuffled."""
    kinds = zip(columns.kind_of_features(), cells.T, strict=True)
    codes = [_codes(own, is_number=bool(kind.measure)) for kind, own in kinds]
    information = np.zeros((len(codes), len(codes)))
    for i, first in enumerate(codes):
        shuffled = np.roll(first, 1)
        for j, second in enumerate(codes[: i + 1]):
            # The margins' entropies are the same in both, and cancel.
            excess = _joint_entropy(shuffled, second) - _joint_entropy(first, second)
            information[i, j] = information[j, i] = max(excess, 0.0)
    return information


def _codes(cells: Array, is_number: bool) -> Array:
    """Number the distinct cells, or the quantile bins of a number that has too many."""
    values, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if not is_number or len(values) <= N_BINS:
        return codes
    return ((counts.cumsum() - counts / 2) * N_BINS / len(cells)).astype(np.intp)[codes]


def _joint_entropy(first: Array, second: Array) -> float:
    pairs = first * (second.max() + 1) + second
    is_dense = pairs.max() < len(pairs)
    counts = np.bincount(pairs) if is_dense else np.unique(pairs, return_counts=True)[1]
    proportions = counts[counts > 0] / len(pairs)
    return float(-proportions @ np.log(proportions))
