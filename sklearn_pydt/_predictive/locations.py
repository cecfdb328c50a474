"""The posterior of every node's location and levels, given a tree and its leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._jit import Array
from .._posterior.covariance import Covariance
from .._tree.f81 import Lineages
from .._tree.messages import collect, distribute, reweigh
from .._tree.pruning import draw_all_levels
from .._tree.state import NONE, State, new_nodes, noise_groups_of, postorder


class Evolution(NamedTuple):
    """How a draw has its rows change down the tree."""

    parameters: tuple[float, float, float]  # theta, alpha, c
    covariance: Covariance
    noise: Array  # of each of its directions
    log_rates: Array  # (J, 3) of the F81 columns
    frequencies: Sequence[Array]  # of their levels


class LocatedTree(NamedTuple):
    """A tree in postorder, with the origin last. Variances are over Sigma's, by noise group."""

    parent: Array  # -1 at the origin
    g: Array
    size: Array
    leaf: Array  # a leaf's number; -1 elsewhere
    location: Array  # the posterior mean
    variance: Array  # (nodes, noise groups)
    pull: Array  # the covariance with the parent's location is this times the parent's variance
    contrasts: Array  # as `collect` gives them
    lineages: Lineages  # one draw of the nodes' levels
    parameters: tuple[float, float, float]
    noise_groups: Array  # as in State
    noise: Array  # of each noise group

    @property
    def group_sizes(self) -> Array:
        """The number of directions in each noise group."""
        return np.diff(self.noise_groups).astype(np.intp)


def locate(
    parent: Array,
    g: Array,
    values: Array,
    levels: Array,
    law: Evolution,
    rng: np.random.Generator | None = None,
    weights: Array | None = None,
) -> LocatedTree:
    """Pass messages up and down a tree that is numbered as in Tree. O(N D^2).

    With a generator, the locations are one joint draw, and so have no variance. The leaves'
    `weights` move the locations alone.
    """
    n, n_columns = values.shape
    slot_parent, slot_g = np.full(2 * n, NONE), np.zeros(2 * n)
    slot_parent[: len(parent)], slot_g[: len(g)] = np.append(parent[:-1], 2 * n - 1), g
    state = State.of(new_nodes(slot_parent, slot_g), n_columns).grouped(noise_groups_of(law.noise))
    order, noise = postorder(state.nodes), law.noise[state.noise_groups[:-1]]
    state.mean[:n], variance = law.covariance.whiten(values), np.empty(state.messages.shape)
    collect(state, order, noise)
    if weights is not None and np.ptp(weights):
        reweigh(state, order, weights / weights.max())
    shocks = rng.standard_normal((len(order), n_columns)) if rng else np.empty((0, 0))
    distribute(state, order, shocks, variance)
    variance = np.zeros(variance.shape) if rng else variance

    # The seed is fixed, and NumPy never changes a bit generator's stream, so answers repeat.
    lineages, rng = (
        Lineages.of(levels, law.frequencies),
        rng or np.random.Generator(np.random.PCG64(0)),
    )
    draw_all_levels(state.nodes, order, lineages, np.exp(law.log_rates), rng)

    position = np.empty(2 * n, dtype=np.int32)
    position[order] = np.arange(len(order))
    nodes, messages = state.nodes.take(order), state.messages.take(order, axis=0)
    return LocatedTree(
        parent=np.append(position[nodes["parent"][:-1]], np.int32(-1)),
        g=nodes["g"].copy(),
        size=nodes["n_leaves"].copy(),
        leaf=np.where(order < n, order, -1),
        location=law.covariance.colour(state.mean.take(order, axis=0)),
        variance=variance.take(order, axis=0),
        pull=messages["weight"] / messages["precision"],
        contrasts=state.scratch[:n],
        lineages=lineages._replace(level=lineages.level[order], survival=lineages.survival[order]),
        parameters=law.parameters,
        noise_groups=state.noise_groups,
        noise=noise,
    )
