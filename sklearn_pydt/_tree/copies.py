"""Trees over distinct rows, and the trees over all rows that they stand for."""

import numpy as np

from .._groups import Groups
from .tree import Tree


def with_copies(tree: Tree, groups: Groups) -> Tree:
    """Replace each leaf by its group's rows, under a node at time 1 if there are several."""
    n_groups, n_rows = len(groups.first), len(groups.group)
    if n_groups == n_rows:
        return tree
    repeated = groups.sizes() > 1
    n_new = n_rows + repeated.sum()
    parent = np.where(tree.parent < 0, -1, tree.parent + n_new - n_groups)
    above_row = np.where(repeated, n_rows - 1 + repeated.cumsum(), parent[:n_groups])[groups.group]

    def padded(values: np.ndarray, at_leaves: float) -> np.ndarray:
        return np.r_[np.full(n_new, at_leaves), values[n_groups:]]

    return Tree(
        np.r_[above_row, parent[:n_groups][repeated], parent[n_groups:]],
        log_remaining=padded(tree.log_remaining, -np.inf),
        support=padded(tree.support, 1.0),
        height=padded(tree.height, 0.0),
    )
