"""The fitted model: the columns, the training cells, and the kept draws, in a few arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.warp import Warp
from .._groups import Groups
from .._jit import Array
from .._rows.leaves import Leaves
from .._tree.arrays import prune
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .covariance import Covariance

# The Student's t that a new contrast follows has "dof" degrees of freedom.
PARAMETERS = np.dtype([(name, float) for name in ("theta", "alpha", "c", "noise", "dof")])


class Draw(NamedTuple):
    """One kept state of a chain."""

    parent: Array  # numbered as in Tree
    g: Array  # of the internal nodes
    parameters: tuple[float, float, float]  # theta, alpha, c
    noise: float
    covariance: Covariance  # the scale matrix of the Student's t that a new contrast follows
    dof: float  # of that t
    latent: Array  # the leaves' warped values where their intervals are not exact, row by row
    noise_offsets: Array  # log(its noise / `noise`) for each of the covariance's directions
    log_rates: Array  # (J, 3) of the F81 columns
    scalars: Array  # the chain's Scalars, from which it can resume
    ratios: Array  # (D,) and the diagonal that its Sigma is shrunk to


def typical_noise(log_noise: float, offsets: Array) -> float:
    """Return the geometric mean of the directions' noise."""
    return float(np.exp(log_noise + offsets.sum() / max(len(offsets), 1)))


@dataclass
class Posterior:
    """T draws from C chains, over L leaves. The names of the arrays are part of the saved format.

    A leaf holds one row's cells, and may stand for its copies or for a part of its weight.
    """

    columns: Columns
    greedy: bool  # whether a chain's draws share EM's one tree, and differ in latent values alone
    tail_limit: float  # of every warp
    cells: Cells  # saved as "cells" and "sides"
    row_weight: Array  # (rows,)
    row_of_leaf: Array  # (L,), as in Leaves, like the next two
    leaf_weight: Array
    leaf_of_row: Array
    parent: Array  # (T, 2L - 1), padded with -1 after the root
    g: Array  # (T, L - 1), padded likewise
    parameters: Array  # (T,) PARAMETERS
    block: Array  # (T, n_coupled, n_coupled), as in Covariance
    rest: Array  # (T, D - n_coupled)
    latent_values: Array  # (T, latent cells)
    chain: Array  # (T,)
    knots: Array  # (G,) of the warps' splines
    slopes: Array  # (C, G, numeric columns)
    noise_offsets: Array  # (T, D), as in Draw, like the rest
    log_rates: Array  # (T, J, 3)
    scalars: Array  # (T, 6)
    ratios: Array  # (T, D)
    _leaf_values: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def stack(
        cls,
        columns: Columns,
        cells: Cells,
        weights: Array,
        leaves: Leaves,
        chains: list[tuple[list[Draw], Warp]],
        greedy: bool,
    ) -> "Posterior":
        """Gather each chain's draws and warp."""
        draws = [draw for chain in chains for draw in chain[0]]
        warps = [chain[1] for chain in chains]
        n_leaves = len(leaves.row)
        parent = np.full((len(draws), 2 * n_leaves - 1), -1, dtype=np.int32)
        g = np.zeros((len(draws), n_leaves - 1))
        for i, draw in enumerate(draws):
            parent[i, : len(draw.parent)], g[i, : len(draw.g)] = draw.parent, draw.g
        n_coupled = max(len(draw.covariance.block) for draw in draws)
        covariances = [draw.covariance.widened(n_coupled) for draw in draws]
        knots = max((warp.knots for warp in warps), key=len)
        return cls(
            columns,
            greedy,
            warps[0].tail_limit,
            cells,
            weights,
            leaves.row.astype(np.int32),
            leaves.weight,
            leaves.of_row.astype(np.int32),
            parent,
            g,
            np.array([(*draw.parameters, draw.noise, draw.dof) for draw in draws], PARAMETERS),
            np.array([covariance.block for covariance in covariances]),
            np.array([covariance.rest for covariance in covariances]),
            np.array([draw.latent for draw in draws]),
            np.repeat(np.arange(len(chains)), [len(chain[0]) for chain in chains]),
            knots,
            np.array([warp.slopes_at(knots) for warp in warps]),
            np.array([draw.noise_offsets for draw in draws]),
            np.array([draw.log_rates for draw in draws]),
            np.array([draw.scalars for draw in draws]),
            np.array([draw.ratios for draw in draws]),
        )

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Posterior":
        """Undo `saved`, without copying any array."""
        fields = dict(saved)
        cells = Cells(np.asarray(fields.pop("cells")), np.asarray(fields.pop("sides")))
        return cls(Columns.load(fields.pop("columns")), cells=cells, **fields)

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        names = [name for name in self.__dataclass_fields__ if not name.startswith("_")]
        cells = {"cells": self.cells.values, "sides": self.cells.sides}
        fields = {name: getattr(self, name) for name in names}
        return fields | cells | {"columns": self.columns.saved()}

    @property
    def n_draws(self) -> int:
        """The number of kept draws."""
        return len(self.chain)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return len(self.row_of_leaf)

    @property
    def leaves(self) -> Leaves:
        """A copy of the leaves."""
        return Leaves(*map(np.array, (self.row_of_leaf, self.leaf_weight, self.leaf_of_row)))

    @property
    def leaf_cells(self) -> Cells:
        """A copy of the leaves' cells."""
        return self.cells[self.row_of_leaf]

    @cached_property
    def leaf_levels(self) -> Array:
        """The leaves' levels in the F81 columns."""
        return self.columns.levels(self.leaf_cells)

    @cached_property
    def trees(self) -> list[Tree]:
        """Each draw's tree over all the rows, or under EM each chain's one tree."""
        draws = np.unique(self.chain, return_index=True)[1] if self.greedy else range(self.n_draws)
        return [self._row_tree(draw) for draw in draws]

    @cached_property
    def warps(self) -> list[Warp]:
        """Each chain's warp."""
        return [Warp(np.array(self.knots), np.array(own), self.tail_limit) for own in self.slopes]

    def draws_in_turn(self, n: int) -> Array:
        """Return n draws at even steps. They repeat if there are fewer."""
        return np.arange(n) * self.n_draws // n

    def are_beyond(self, n_leaves: int) -> Array:
        """Mark all but a fixed random sample of at most so many leaves."""
        return np.random.RandomState(0).permutation(self.n_leaves) >= n_leaves

    def _row_tree(self, draw: int) -> Tree:
        """Return a draw's tree, with each row at its own leaf and no other leaves."""
        parent, g = self.shape_and_times(draw)
        own, leaf = np.unique(self.leaf_of_row, return_inverse=True)
        if len(own) < self.n_leaves:
            parent, old = prune(parent, np.isin(np.arange(self.n_leaves), own))
            g = g[old]
        rows = Groups(self.row_of_leaf[own], leaf)
        return with_copies(Tree(parent, log_remaining=g), rows)

    def shape_and_times(self, draw: int) -> tuple[Array, Array]:
        """Return the parent and the g of every node of a draw's tree over the leaves."""
        n_nodes, n_leaves = 1 + int(self.parent[draw].argmin()), self.g.shape[1] + 1
        g = np.r_[np.full(n_leaves, -np.inf), self.g[draw, : n_nodes - n_leaves]]
        return np.array(self.parent[draw, :n_nodes]), g

    def covariance(self, draw: int) -> Covariance:
        """Return a draw's Sigma."""
        return Covariance(np.array(self.block[draw]), np.array(self.rest[draw]))

    def noise(self, draw: int) -> Array:
        """Return a draw's noise in each direction."""
        return self.parameters["noise"][draw] * np.exp(self.noise_offsets[draw])

    def leaf_values(self, draw: int) -> Array:
        """Return the (leaves, D) warped values that a draw's tree was sampled on."""
        chain = int(self.chain[draw])
        # Draws are read in order, so the last chain's exact values are worth keeping.
        if (exact := self._leaf_values.get(chain)) is None:
            intervals = self.columns.intervals(self.leaf_cells)
            exact = np.where(intervals.is_latent(), np.nan, intervals.lower)
            numbers = self.columns.numbers
            exact[:, numbers] = self.warps[chain].forward(exact[:, numbers])[0]
            self._leaf_values = {chain: exact}
        values = exact.copy()
        values[np.isnan(exact)] = self.latent_values[draw]
        return values
