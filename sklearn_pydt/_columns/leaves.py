"""From weighted rows to a tree's leaves.

Copies of a row and its weight are one thing. Where chance would repeat the row, they are evidence,
and it gets several leaves. Other copies share one leaf. As leaves of their own they would teach the
model that new rows land on old ones, and its samples would reproduce real rows.
"""

from typing import NamedTuple

import numpy as np

from .._groups import Groups, equal_rows
from .._jit import Array
from .._sizes import FEWEST_ROWS, SIGNIFICANCE
from .near_copies import HEAVY, near_copies

# Repeats get at most so many leaves in all, or so many a distinct row. Fewer blur the density, and
# more get too few sweeps to settle.
REPEAT_LEAVES, LEAVES_A_ROW = 1000, 4
COUNT_PROPORTION = 0.01  # of the weight; a table whose usual row has this much is one of counts


class Leaves(NamedTuple):
    """The leaves of a table. Those that rows have as their own are in the order of the rows."""

    row: Array  # the row whose cells each one holds
    weight: Array
    of_row: Array  # each row's own leaf; -1 for a row that is empty or has no weight


NO_LEAVES = Leaves(np.empty(0, np.intp), np.empty(0), np.empty(0, np.intp))


def leaves_of(numbers: Array, others: Array, weights: Array, earlier: Leaves = NO_LEAVES) -> Leaves:
    """Share the rows' weights among leaves, given their numeric cells and codes for the rest.

    The first rows keep their `earlier` leaves, which their later copies may join.
    """
    equal = equal_rows(np.c_[numbers, others])
    numbers, others = numbers[equal.first], others[equal.first]
    weight = np.bincount(equal.group, weights)
    is_used = (weight > 0) & ~(np.isnan(numbers).all(axis=1) & np.isnan(others).all(axis=1))
    if not is_used.any():
        raise ValueError("X has no row with both a value and a weight above zero.")
    numbers, others = numbers[is_used], others[is_used]
    near = near_copies(numbers, others)
    weight = np.bincount(near.group, weight[is_used])

    n_leaves = np.ones(len(weight), dtype=np.intp)
    if weight.max() > 1:
        is_evidence = _chance_repeats(numbers[near.first], others[near.first], weight)
        repeats = weight * (is_evidence & (near.sizes() == 1))
        most = max(REPEAT_LEAVES, LEAVES_A_ROW * len(weight))
        n_leaves = np.rint(repeats * (most / max(most, repeats.sum()))).clip(1).astype(np.intp)
    n_leaves[0] += n_leaves.sum() == 1  # a tree needs two

    rows, group = np.flatnonzero(is_used[equal.group]), np.full(len(weights), -1)
    group[rows] = near.group[(is_used.cumsum() - 1)[equal.group[rows]]]
    return _dealt(group, n_leaves, weights, earlier)


def _chance_repeats(numbers: Array, others: Array, weight: Array) -> Array:
    """Mark the distinct rows whose numbers could meet in another row, were the columns independent.

    A zero, like a gap, may turn up anywhere. Also marks a very heavy row, and every
    row of a single column or of a short table of counts.
    """
    n, codes = len(weight), np.nan_to_num(others, nan=-1)
    n_varying = np.count_nonzero((codes != codes[0]).any(axis=0))
    chance = np.full(n, float(n))
    for cells in numbers.T:
        _, value, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) > 1:
            chance *= np.where(np.abs(cells) > 0, (counts[value] - 1) / n, 1.0)
            n_varying += 1
    usual, total = np.median(weight), weight.sum()
    is_heavy = weight >= max(HEAVY * total, FEWEST_ROWS * usual)
    are_counts = usual >= max(COUNT_PROPORTION * total, FEWEST_ROWS)
    return (chance > SIGNIFICANCE) | is_heavy | are_counts | (n_varying < 2)


def _dealt(group: Array, n_leaves: Array, weights: Array, earlier: Leaves) -> Leaves:
    """Give each group with later rows the leaves that it lacks, and deal those rows out in turn."""
    n_groups, n_before = len(n_leaves), len(earlier.of_row)
    rows = n_before + np.flatnonzero(group[n_before:] >= 0)
    sizes = np.bincount(group[rows], minlength=n_groups)
    n_added = (n_leaves - np.bincount(group[earlier.row], minlength=n_groups)).clip(0) * (sizes > 0)
    weight = np.bincount(group[np.r_[earlier.row, rows]], np.r_[earlier.weight, weights[rows]])

    of_row = np.r_[earlier.of_row, np.full(len(group) - n_before, -1)]
    joining, rows = rows[n_added[group[rows]] == 0], rows[n_added[group[rows]] > 0]
    held_groups, first_leaf = np.unique(group[earlier.row], return_index=True)
    of_row[joining] = first_leaf[np.searchsorted(held_groups, group[joining])]

    own_group, sizes = group[rows], sizes * (n_added > 0)
    turn = np.argsort(np.argsort(own_group, kind="stable")) - (sizes.cumsum() - sizes)[own_group]
    own = Groups.of((n_added.cumsum() - n_added)[own_group] + turn % n_added[own_group])
    first = Groups.of(own_group).first
    further = np.repeat(first, (n_added - sizes).clip(0)[own_group[first]])
    of_row[rows] = len(earlier.row) + own.group
    held = np.r_[earlier.row, rows[np.r_[own.first, further]]]
    return Leaves(held, weight[group[held]] / np.bincount(group[held])[group[held]], of_row)
