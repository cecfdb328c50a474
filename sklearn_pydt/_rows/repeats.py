"""The one rule for repeats: they are evidence where a row's numbers are discrete.

Elsewhere they are copies. As leaves of their own, copies would teach the model that new rows land
on old ones.
"""

import numpy as np
from scipy.stats import entropy

from .._groups import Groups
from .._jit import Array
from .coincidence import PLAUSIBLE, PUBLIC_ROWS, occupancy

MOST_RATIO = 1e6  # between fractions that are read as counts, with the least as 1
STRAY_COUNTS = 0.1  # the proportion of a table of counts that may lie on rows that are not discrete


def find_repeats(
    cells: Array, is_number: Array, equal: Groups, weights: Array, most_items: float = np.inf
) -> tuple[Array, Array]:
    """Return which groups of equal rows are discrete, and how many real rows each row counts for.

    Weights are counts where they could be. Nearly all that they add lies on discrete rows. Those
    fill most of their contingency table, or else the weights are whole and many are 1 or 2. A
    column of measurements is a list of items, such as prices, only if it has at most `most_items`.
    """
    n_rows, is_whole = np.bincount(equal.group, weights > 0), not (weights % 1).any()
    if not is_whole:  # they can be counts only in a table that lists each row once
        least = np.clip(weights[weights > 0].min(), weights.max() / MOST_RATIO, None)
        weights = weights / min(1.0, least)
    weight, is_discrete = np.bincount(equal.group, weights), np.zeros(len(n_rows), bool)
    used = np.flatnonzero(n_rows)
    if weights.max() == 1 == n_rows.max():
        return is_discrete, np.sign(weights)
    distinct, proportions = cells[equal.first[used]], weight[used] / weight.sum()
    expected = _match_probability(distinct[:, is_number], n_rows[used], proportions, most_items)
    is_discrete[used] = expected >= PLAUSIBLE * proportions
    are_counts = (
        weights.max() > 1
        and (is_whole or n_rows.max() == 1)
        and (weight - n_rows)[~is_discrete].sum() <= STRAY_COUNTS * weight.sum()
        and (
            (is_whole and np.quantile(weights[weights > 0], 0.25) <= 2)
            or _filled_proportion(distinct) >= 0.5
        )
    )
    return is_discrete, np.where(
        are_counts & is_discrete[equal.group], np.ceil(weights), weights > 0
    )


def _filled_proportion(distinct: Array) -> float:
    """Return the proportion of their contingency table that some distinct rows fill.

    A column that follows from those of more values adds no cells, and rare values add few.
    """
    columns = [np.unique(cells, return_inverse=True)[1] for cells in distinct.T]
    combination, log_size = np.zeros(len(distinct), np.intp), 0.0
    for codes in sorted(columns, key=np.max, reverse=True):
        finer = np.unique(combination * len(codes) + codes, return_inverse=True)[1]
        log_size += entropy(np.bincount(codes)) * (finer.max() > combination.max())
        combination = finer
    return len(distinct) * float(np.exp(-log_size))


def _match_probability(
    numbers: Array, n_rows: Array, proportions: Array, most_items: float
) -> Array:
    """Return the probability of each distinct row's numbers, were the columns independent.

    A row's own weight counts towards a value only as far as the values fill their grid, or many
    rows share it. A zero or a missing value may turn up anywhere, and so may a listed price.
    """
    probability = np.ones(len(numbers))
    for cells in numbers.T:
        rows = np.flatnonzero(np.abs(cells) > 0)
        values, value = np.unique(cells[rows], return_inverse=True)
        is_public = np.bincount(value, n_rows[rows]) >= PUBLIC_ROWS
        is_public &= len(values) <= most_items
        if 2 * is_public.sum() < len(values):
            own = proportions[rows] * (1 - np.maximum(occupancy(values), is_public))[value]
            probability[rows] *= np.bincount(value, proportions[rows])[value] - own
    return probability
