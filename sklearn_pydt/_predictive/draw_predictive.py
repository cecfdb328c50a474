"""One draw's predictive: a mixture behind a warp."""

import copy
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .._columns.cells import Intervals
from .._columns.warp import Warp
from .._jit import Array
from .._tree.arrays import count_children, totals_below
from .mixture import Mixture
from .particles import Gaussians, Particles, propagate
from .summing import Queries, sum_mixture
from .terms import terms_of
from .uncoupled import log_uncoupled

N_UNIFORMS = 200  # coordinates that have uniforms of their own; more would only cost memory
GOLDEN = (5**0.5 - 1) / 2  # multiples of it spread evenly modulo 1


class Request(NamedTuple):
    """What to find out about some rows, besides their density."""

    n_particles: int  # in each tree
    is_wanted: Array  # (rows, D) the missing coordinates to draw
    shifts: Array  # (rows, D + 1) random numbers, or zeros for a deterministic answer
    wants_moments: bool = False  # of the wanted coordinates, none of which may be censored


class DrawPredictive:
    """A mixture, its warp, and the forms of it that the kernels read."""

    def __init__(self, mixture: Mixture, warp: Warp, numbers: Array, rarity: Array) -> None:
        self.mixture, self.warp, self.numbers = mixture, warp, numbers
        self.coupled_numbers = numbers[numbers < len(mixture.covariance.block)]
        self.terms = terms_of(mixture, self.coupled_numbers, rarity)
        self.source, self.gaussians = mixture, _gaussians(mixture)  # that draws come from

    def drawing_from(self, source: Mixture) -> "DrawPredictive":
        """Return one that picks places as this does, and draws from another mixture's."""
        one_draw = copy.copy(self)
        one_draw.source, one_draw.gaussians = source, _gaussians(source)
        return one_draw

    def weigh(
        self, warped: Intervals, levels: Array, request: Request, index: int, n_draws: int
    ) -> tuple[Array, Particles]:
        """Return warped rows' log densities and their particles, as one of several draws."""
        (n_rows, n_columns), n = warped.lower.shape, request.n_particles
        lower, upper = (bound.take(self.coupled_numbers, axis=1) for bound in warped)
        uncoupled, log_unit = np.empty((0, 0, 0)), 0.0
        if len(self.gaussians.rest):
            uncoupled = log_uncoupled(self.mixture, warped)
            log_unit = uncoupled.max(axis=(1, 2))
            uncoupled -= log_unit[:, None, None]
        queries = Queries(np.where(lower == upper, lower, 0.0), lower == upper, levels, uncoupled)

        offsets = (0.5 + index * GOLDEN + request.shifts[:, -1:]) % 1
        log_density, picks = np.empty(n_rows), np.zeros((n_rows, n), dtype=np.int32)
        sum_mixture(self.terms, queries, (np.arange(n) + offsets) / max(n, 1), log_density, picks)

        # Coordinates beyond so many reuse them.
        uniforms = latin_hypercube(min(n_columns, N_UNIFORMS), n, n_draws)[index]
        weights, draws = np.empty((n_rows, n)), np.empty((request.is_wanted.sum(), n))
        moments = np.empty((len(draws) * request.wants_moments, 2, n))
        particles = Particles(uniforms, request.shifts, picks, weights, draws, moments)
        if n:
            propagate(self.gaussians, warped, request.is_wanted, particles, log_density)
        return log_density + log_unit, particles

    @cached_property
    def finest_deviations(self) -> Array:
        """Each coordinate's deviation given the others, at the narrowest tenth of the places."""
        places, gaussians = self.mixture.places, self.gaussians
        by_width = np.argsort(places.log_variance)
        place = by_width[np.searchsorted(np.exp(places.log_weight[by_width]).cumsum(), 0.1)]
        roots = np.r_[np.sqrt(gaussians.precision[places.shape[place]].diagonal()), gaussians.rest]
        return np.exp(places.log_variance[place] / 2) / roots

    @cached_property
    def widest(self) -> "DrawPredictive":
        """The part of its density that comes from its widest places."""
        return DrawPredictive(self.mixture.widest(), self.warp, self.numbers, self.terms.rarity)

    def places(self, picks: Array) -> Array:
        """Return the place of each picked component."""
        return picks % len(self.mixture.places.node)

    def voters(self, picks: Array) -> Array:
        """Return a leaf below each pick, spread evenly over those there, by its postorder rank."""
        first_leaf, n_leaves = self._leaves_below
        node = self.mixture.places.node[self.places(picks)]
        rank = np.arange(picks.shape[1]) * GOLDEN % 1 * n_leaves[node]
        return first_leaf[node] + rank.astype(np.intp)

    @cached_property
    def _leaves_below(self) -> tuple[Array, Array]:
        """Each node's first leaf in postorder, and its number of leaves."""
        parent = self.mixture.parent
        is_leaf = count_children(parent) == 0
        n_leaves = totals_below(parent, is_leaf).astype(np.intp)
        return is_leaf.cumsum() - n_leaves, n_leaves


def _gaussians(mixture: Mixture) -> Gaussians:
    return Gaussians(
        mixture.parent,
        mixture.location,
        mixture.places,
        np.exp(np.add.outer(mixture.scales[0], mixture.places.log_variance).ravel() / 2),
        np.array([shape.block @ shape.block.T for shape in mixture.shapes]),
        mixture.covariance.rest,
    )


@lru_cache(8)
def latin_hypercube(n_columns: int, n_particles: int, n_draws: int) -> Array:
    """Return a fixed (draws, columns, particles) Latin hypercube, within draws and over all."""
    keys = np.random.RandomState(0).random_sample((2, n_draws, n_columns, n_particles))
    within = keys[1].argsort(axis=0)[..., :1]
    return (keys[0].argsort(axis=2) + (within + 0.5) / n_draws) / max(n_particles, 1)
