"""Turn a kept draw back into a chain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._columns.warp import Warp
from .._posterior.covariance import Covariance
from .._posterior.posterior import Posterior
from .._tree.arrays import Layout
from .._tree.f81 import Lineages
from .._tree.state import State, new_nodes
from .chain import Chain
from .hyperparameters import Scalars
from .model import Model
from .problem import Observations
from .start import find_neighbours, first_values, unattached


class Kept(NamedTuple):
    """One draw of a posterior."""

    posterior: Posterior
    draw: int

    @classmethod
    def last_of_chains(cls, posterior: Posterior) -> list["Kept"]:
        """Return each chain's last draw."""
        return [cls(posterior, end - 1) for end in np.bincount(posterior.chain).cumsum().tolist()]

    @property
    def warp(self) -> Warp:
        """That of its chain."""
        return self.posterior.warps[self.posterior.chain[self.draw]]


def resume_chain(
    model: Model,
    table: Observations,
    kept: Kept,
    rng: np.random.Generator,
    check_cancelled: Callable[[], None],
    like: Chain | None = None,
) -> Chain:
    """Return the chain at a draw. O(N D^2).

    The table starts with the draw's leaves. Any further rows come last, and are outside the tree.
    Their first values, and all the neighbours, may be those of a `like` chain at another draw.
    """
    posterior, draw = kept
    (old_parent, old_g), warp = posterior.shape_and_times(draw), kept.warp
    n_old, n = posterior.n_leaves, len(table.levels)
    layout, new_rows = Layout.of(old_parent), np.arange(n_old, n)
    rows = np.r_[layout.order, new_rows]  # near in the tree, near in memory
    slot = np.r_[layout.start[:n_old], n + np.arange(len(old_parent) - n_old), 2 * n - 1]
    parent, g = unattached(n)
    parent[slot[:-1]], g[slot[:-1]] = slot[old_parent], old_g
    if model.is_star:
        parent[new_rows] = n

    known = posterior.leaf_values(draw)[layout.order]
    if like:
        values = np.vstack([known, like.leaves[n_old:]])
    else:
        intervals = table.intervals.take(new_rows)
        values = first_values(model, intervals, table.levels[rows], warp, rng, known)
    state = State.of(new_nodes(parent, g), values.shape[1])
    lineages = Lineages.of(table.levels[rows], model.frequencies)
    scalars, ratios = Scalars(*posterior.scalars[draw].tolist()), posterior.ratios[draw]
    chain = Chain(model, rng, check_cancelled, rows, values, state, lineages, scalars, warp)
    chain.set_intervals(table.intervals.take(rows))
    if chain.is_partly_latent:  # they were saved in single precision
        chain.leaves = chain.leaves.clip(*chain.warped_intervals)
    k, (block, rest) = model.structure.n_coupled, posterior.covariance(draw)
    chain.covariance = Covariance(block[:k, :k].copy(), np.r_[block.diagonal()[k:], rest])
    chain.ratios, chain.log_rates = np.array(ratios[:k]), np.array(posterior.log_rates[draw])
    chain.noise_offsets = np.array(posterior.noise_offsets[draw])
    chain.rebuild()
    chain.redraw_levels()
    if like:
        leaf = np.argsort(rows).astype(np.int32)[like.rows]
        chain.neighbours = leaf[like.neighbours[np.argsort(leaf)]]
    else:
        find_neighbours(chain)
    return chain
