"""Divide latent space among a category's levels, by a binary tree of thresholds.

A fork is (coordinate, cut, below, above). A branch is the index of another fork, or ``~group`` for
a group of levels. The first fork is the root. Only format 2 has forks on several coordinates.
"""

import numpy as np
from scipy.special import ndtri

from .._jit import Array
from .kind import Boxes

Fork = tuple[int, float, int, int]


def grow_forks(weights: Array) -> list[Fork]:
    """Halve a line of groups by weight, again and again, on one coordinate.

    The cuts give each group its share of a standard normal.
    """
    reached = np.r_[0, weights.cumsum()] / weights.sum()
    forks: list[Fork] = []
    spans = [(0, len(weights))] if len(weights) > 1 else []
    for start, stop in spans:  # grows while it is read
        shares = (reached[start + 1 : stop] - reached[start]) / (reached[stop] - reached[start])
        middle = start + 1 + int(np.abs(shares - 0.5).argmin())
        branches = []
        for low, high in ((start, middle), (middle, stop)):
            branches.append(len(spans) if high - low > 1 else ~low)
            if high - low > 1:
                spans.append((low, high))
        forks.append((0, float(ndtri(reached[middle])), branches[0], branches[1]))
    return forks


def boxes_of_groups(forks: list[Fork]) -> Boxes:
    """Return each group's box, and then an unbounded one."""
    n_coordinates = 1 + max((fork[0] for fork in forks), default=-1)
    shape = (2 * len(forks) + 2, n_coordinates)  # the forks, the unbounded box, the groups reversed
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)
    for fork, (coordinate, cut, below, above) in enumerate(forks):
        lower[[below, above]], upper[[below, above]] = lower[fork], upper[fork]
        upper[below, coordinate] = lower[above, coordinate] = cut
    return Boxes(lower, upper).take(~np.arange(len(forks) + 2))


def group_at(forks: list[Fork], latent: Array) -> Array:
    """Return the group whose box holds each point. The coordinates are on the last axis."""
    points = latent.reshape(np.prod(latent.shape[:-1]), latent.shape[-1])
    group = np.zeros(len(points), dtype=np.intp)
    pending = [(0, np.arange(len(points)))] if forks else []
    while pending:
        branch, rows = pending.pop()
        if branch < 0:
            group[rows] = ~branch
        elif len(rows):
            coordinate, cut, below, above = forks[branch]
            is_above = points[rows, coordinate] > cut
            pending += [(below, rows[~is_above]), (above, rows[is_above])]
    return group.reshape(latent.shape[:-1])
