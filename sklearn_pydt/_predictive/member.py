"""One kept tree's density: a mixture behind a warp."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._columns.kind import Boxes
from .._columns.warp import Warp
from .._jit import Array
from .descent import Queries, Terms, descend
from .mixture import Mixture
from .particles import Particles, propagate
from .uncoupled import log_uncoupled

GOLDEN = (5**0.5 - 1) / 2  # multiples of it spread evenly modulo 1
N_UNIFORM_ROWS = 211  # coordinates beyond so many reuse them; all coupled ones usually fit


class Request(NamedTuple):
    """What to find out about some rows, besides their density."""

    n_particles: int  # in each tree
    is_wanted: Array  # (rows, D) the missing coordinates to draw
    shifts: Array  # (rows, D + 1) random numbers, or zeros for a deterministic answer


class Member:
    """A mixture, its warp, and the forms of its Sigma that the kernels read."""

    def __init__(self, mixture: Mixture, warp: Warp, numbers: Array) -> None:
        self.mixture, self.warp, self.numbers = mixture, warp, numbers
        block, metric = mixture.covariance.block, mixture.metric.block
        self.precision = block @ block.T
        self.terms = Terms(
            mixture.branches,
            mixture.components,
            mixture.points,
            np.ascontiguousarray(metric),
            np.ascontiguousarray(np.linalg.inv(metric).T),
            float(np.linalg.slogdet(metric)[1]),
            np.ascontiguousarray(mixture.location),
            mixture.covariance.rest,
        )

    def weigh(
        self, warped: Boxes, request: Request, index: int, n_members: int
    ) -> tuple[Array, Particles]:
        """Return warped rows' log densities and their particles, as one of several members."""
        (n_rows, n_columns), n = warped.lower.shape, request.n_particles
        metric = self.mixture.metric
        lower = warped.lower.take(self.numbers, axis=1)
        is_exact = lower == warped.upper.take(self.numbers, axis=1)
        points = np.ascontiguousarray(metric.whiten(np.where(is_exact, lower, 0.0)))
        queries = Queries(points, is_exact, *warped, log_uncoupled(self.terms, warped))

        offsets = (0.5 + index * GOLDEN + request.shifts[:, -1:]) % 1
        log_density, picks = np.empty(n_rows), np.empty((n_rows, n), dtype=np.int32)
        descend(self.terms, queries, (np.arange(n) + offsets) / max(n, 1), log_density, picks)
        log_density += is_exact[:, len(metric.block) :] @ np.log(metric.rest)

        uniforms = _uniforms(min(n_columns, N_UNIFORM_ROWS), n, n_members)[index]
        weights, draws = np.empty((n_rows, n)), np.empty((request.is_wanted.sum(), n))
        particles = Particles(uniforms, request.shifts, picks, weights, draws)
        if n:
            propagate(
                self.terms, self.precision, queries, request.is_wanted, particles, log_density
            )
        return log_density, particles

    def voters(self, picks: Array) -> Array:
        """Return a training row below each pick, spread evenly over the leaves there."""
        branches = self.mixture.branches
        node = self.mixture.components["node"][picks]
        rank = np.arange(picks.shape[1]) * GOLDEN % 1 * branches["n_leaves"][node]
        return self.mixture.leaf_rows[branches["first_leaf"][node] + rank.astype(np.intp)]


@lru_cache(8)
def _uniforms(n_columns: int, n_particles: int, n_members: int) -> Array:
    """Return a fixed (members, columns, particles) Latin hypercube, within members and over all."""
    keys = np.random.RandomState(0).random_sample((2, n_members, n_columns, n_particles))
    within = keys[1].argsort(axis=0)[..., :1]
    return (keys[0].argsort(axis=2) + (within + 0.5) / n_members) / max(n_particles, 1)
