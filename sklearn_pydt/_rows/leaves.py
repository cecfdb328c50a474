"""From weighted rows to a tree's leaves.

Equal rows pool their weights. A discrete row gets a leaf for each repeat, another row gets one, and
a light row may get none.
"""

from typing import NamedTuple

import numpy as np

from .._groups import Groups, equal_rows
from .._jit import Array
from .near_copies import near_copies
from .repeats import find_repeats
from .thinning import fewest_leaves, inclusion_probabilities, systematic_sample

# Repeats get at most so many leaves in all, or so many a distinct row. Fewer blur the density, and
# more get too few sweeps to settle.
REPEAT_LEAVES, LEAVES_A_ROW = 1000, 4


class Leaves(NamedTuple):
    """The leaves of a table. Those that rows have as their own are in the order of the rows."""

    row: Array  # the row whose cells each one holds
    weight: Array
    of_row: Array  # each row's own leaf; -1 for a row that is empty, weightless or thinned


NO_LEAVES = Leaves(np.empty(0, np.intp), np.empty(0), np.empty(0, np.intp))


def leaves_of(
    numbers: Array,
    others: Array,
    weights: Array,
    earlier: Leaves = NO_LEAVES,
    *,
    is_joint: bool = True,
    most_items: float = np.inf,
) -> tuple[Leaves, Array]:
    """Share the rows' weights among leaves, given their numeric cells and codes for the rest.

    The first rows keep their `earlier` leaves, which their later copies may join. Also returns how
    many real rows each row counts for.
    """
    cells = np.c_[numbers, others]
    equal, weights = equal_rows(cells), weights * ~np.isnan(cells).all(axis=1)
    if not weights.any():
        raise ValueError("X has no row with both a value and a weight above zero.")
    is_number = np.arange(cells.shape[1]) < numbers.shape[1]
    is_discrete, counts = find_repeats(cells, is_number, equal, weights, most_items)
    used = np.flatnonzero(np.bincount(equal.group, weights))
    near = Groups.of(used)  # that near copies share their target is evidence for a predictor
    if is_joint:
        near = near_copies(numbers[equal.first[used]], others[equal.first[used]])
    group = np.full(len(equal.first), -1)
    group[used] = near.group
    group, first = group[equal.group], used[near.first]
    weight, count = (np.bincount(group + 1, each)[1:] for each in (weights, counts))

    cells = cells[equal.first[first]]
    fewest = fewest_leaves(numbers.shape[1], is_joint)
    expected = count
    if counts.max() == 1:  # copies are not thinned, so neither are counts
        expected = count * inclusion_probabilities(cells, weight / count, count, fewest)
    repeats = expected * (is_discrete[first] & (near.sizes() == 1))
    most = max(REPEAT_LEAVES, LEAVES_A_ROW * len(weight))
    n_leaves = np.rint(repeats * (most / max(most, repeats.sum()))).clip(1).astype(np.intp)

    n_before = len(earlier.of_row)
    later = np.bincount(group[n_before:] + 1, weights[n_before:], len(weight) + 1)[1:]
    expected = (expected * (later / weight)).clip(max=1)
    expected[group[earlier.row]] = 1
    if len(light := np.flatnonzero((later > 0) & (expected < 1))):
        is_kept = systematic_sample(cells[light], expected[light], n_before)
        weights = weights / np.where(expected > 0, expected, 1)[group]
        group[np.isin(group, light[~is_kept])] = -1
    if len(held := np.unique(group[group >= 0])) == 1:  # a tree needs two leaves
        n_leaves[held] = n_leaves[held].clip(2)
    return _dealt(group, n_leaves, weights, earlier), counts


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
