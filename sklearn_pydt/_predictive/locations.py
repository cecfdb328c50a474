"""The posterior of every node's location, given a tree and its leaves."""

from typing import NamedTuple

import numpy as np

from .._inference.messages import collect, distribute
from .._inference.state import NONE, new_nodes, postorder
from .._jit import Array


class LocatedTree(NamedTuple):
    """A tree in postorder, with the origin last. Variances are multiples of Sigma."""

    parent: Array  # -1 at the origin
    g: Array
    size: Array
    leaf: Array  # a leaf's number; -1 elsewhere
    location: Array  # the posterior mean
    variance: Array
    pull: Array  # the covariance with the parent's location is this times the parent's variance
    contrasts: Array  # as `collect` gives them
    parameters: tuple[float, float, float]  # theta, alpha, c
    noise: float


def locate(
    parent: Array, g: Array, values: Array, parameters: tuple[float, float, float], noise: float
) -> LocatedTree:
    """Pass messages up and down a tree that is numbered as in Tree. O(N D)."""
    n, n_columns = values.shape
    slot_parent, slot_g = np.full(2 * n, NONE), np.zeros(2 * n)
    slot_parent[: len(parent)], slot_g[: len(g)] = np.append(parent[:-1], 2 * n - 1), g
    nodes = new_nodes(slot_parent, slot_g)
    order = postorder(nodes)
    location, contrasts, variance = np.empty((2 * n, n_columns)), np.empty(values.shape), slot_g
    location[:n] = values
    collect(nodes, order, location, noise, contrasts)
    distribute(nodes, order, location, np.empty((0, 0)), variance)

    position = np.empty(2 * n, dtype=np.int32)
    position[order] = np.arange(len(order))
    nodes = nodes.take(order)
    return LocatedTree(
        parent=np.append(position[nodes["parent"][:-1]], np.int32(-1)),
        g=nodes["g"].copy(),
        size=nodes["size"].copy(),
        leaf=np.where(order < n, order, -1),
        location=location.take(order, axis=0),
        variance=variance[order],
        pull=nodes["weight"] / nodes["precision"],
        contrasts=contrasts,
        parameters=parameters,
        noise=noise,
    )
