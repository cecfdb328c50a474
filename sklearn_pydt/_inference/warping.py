"""Learn the column warps under the tree's likelihood.

A spline's log slope is a sum of two power laws, as in Box-Cox, and a few cosines, fitted by
Gauss-Newton steps. The terms have a Gaussian prior around the identity, whose strength is learned
too, so a table that needs no warp gets almost none.

The cosines can close the valley between two clusters. That suits a density, and spoils a hierarchy.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._columns.warp import KNOTS, Warp
from .._jit import Array
from .._tree.state import State, noise_groups_of
from .chain import Chain
from .sweep import update_covariance, update_globals

N_POWERS, N_COSINES = 2, 5  # a power law for each end, and ripples of falling prior size
PRIOR_VARIANCE = (0.3 / np.r_[np.ones(N_POWERS), 1 + np.arange(N_COSINES)]) ** 2
PRIOR_WEIGHT = 0.05  # in coefficients; keeps a variance from sticking at 0
OUTER = 0.5  # of a column's cells or of its range, whichever is shorter
N_SKETCHES = 5  # Gauss-Newton steps under one Gaussian
STEP_SIZES = (1.0, 0.4, 0.1)  # tried in turn, until one goes uphill


class WarpSearch:
    """The state of one chain's search."""

    def __init__(self, standard: Array, power_warps_only: bool) -> None:
        """Prepare for columns that span the given values, with NaN for missing ones."""
        n_terms = N_POWERS if power_warps_only else len(PRIOR_VARIANCE)
        self.basis = _basis(standard)[..., :n_terms].copy()  # (G, D, K)
        self.coefficients = np.zeros(self.basis.shape[1:])
        self.variance = self.prior_variance = PRIOR_VARIANCE[:n_terms]

    def adopt(self, warp: Warp) -> None:
        """Go on from the coefficients whose splines are nearest to a warp's."""
        for j, slopes in enumerate(warp.slopes_at(KNOTS).T):
            self.coefficients[j] = np.linalg.lstsq(self.basis[:, j], np.log(slopes))[0]

    def sketch(self, star: Chain) -> Warp:
        """Fit the power laws alone under one Gaussian, which a chain on a star tree is.

        A tree that has formed on skewed columns holds them in that shape for many sweeps. The
        cosines stay out, as they could close the valleys between clusters.
        """
        for _ in range(N_SKETCHES):
            update_globals(star)
            self.variance = np.where(np.arange(len(self.variance)) < N_POWERS, self.variance, 1e-8)
            self._bend(star)
        self.variance = np.r_[self.variance[:N_POWERS], self.prior_variance[N_POWERS:]]
        return star.warp

    def step(self, chain: Chain) -> None:
        """Raise the log joint by changing the warps. O(N D^2 K^2 + D^3 K^3)."""
        self._bend(chain)
        update_covariance(chain, chain.posterior())

    def _bend(self, chain: Chain) -> None:
        """Take one Gauss-Newton step in the coefficients, and one step in their prior."""
        unwarped = chain.unwarped()
        gradient, curvature = self._derivatives(chain, unwarped)
        precision = np.tile(1 / self.variance, len(gradient))
        curvature.flat[:: len(curvature) + 1] += precision
        uncertainty = cho_solve(cho_factor(curvature), np.eye(len(curvature)))
        direction = uncertainty @ (gradient.ravel() - precision * self.coefficients.ravel())
        direction = direction.reshape(gradient.shape) / max(1.0, np.abs(direction).max())

        def penalty(coefficients: Array) -> float:
            return 0.5 * (coefficients**2 / self.variance).sum()

        start = chain.warp
        height = _log_likelihood(chain, unwarped, start) - penalty(self.coefficients)
        for size in STEP_SIZES:
            coefficients = self.coefficients + size * direction
            warp = replace(start, knots=KNOTS, slopes=self._slopes(coefficients))
            if _log_likelihood(chain, unwarped, warp) - penalty(coefficients) > height:
                self.coefficients = coefficients
                break
        else:
            chain.set_warp(start, unwarped)

        # MacKay's update: the squares over how many coefficients the data determine.
        determined = 1 - uncertainty.diagonal().reshape(gradient.shape) / self.variance
        squares = (self.coefficients**2).sum(axis=0) + PRIOR_WEIGHT * self.prior_variance
        self.variance = squares / (determined.sum(axis=0) + PRIOR_WEIGHT)

    def _slopes(self, coefficients: Array) -> Array:
        return np.exp(np.einsum("gdk,dk->gd", self.basis, coefficients))

    def _derivatives(self, chain: Chain, unwarped: Array) -> tuple[Array, Array]:
        """Return the gradient of the log likelihood, and a positive stand-in for its curvature."""
        compressed = chain.warp.compress(unwarped)[0]
        n, n_columns = compressed.shape
        slopes = self._slopes(self.coefficients)
        # A spline is linear in its slopes, so its derivative by a coefficient is a spline too.
        spline = replace(chain.warp, knots=KNOTS, slopes=slopes)
        tangent = replace(spline, slopes=slopes[..., None] * self.basis)
        value_moves, slope_moves = tangent.bend(compressed)
        relative = slope_moves / spline.bend(compressed)[1][..., None]
        moves = State.of(chain.state.nodes, self.coefficients.size)
        moves.mean[:n] = value_moves.reshape(n, -1)

        chain.covariance = chain.posterior().expected_precision()
        chain.whiten()
        offsets, (n_coupled, _) = chain.noise_offsets, chain.model.structure
        whitener = chain.covariance.whiten(
            1.0 * np.equal.outer(chain.model.warped, range(len(offsets)))
        )
        pull, curvature = np.zeros(self.coefficients.shape), np.zeros(self.coefficients.shape * 2)
        for start, stop in pairwise(noise_groups_of(offsets).tolist()):
            moved, own = chain.collect(moves, offsets[[start]])[0], whitener[:, start:stop]
            factor = chain.posterior(chain.scatter(np.full(len(offsets), offsets[start]))[0]).factor
            products = chain.state.scratch[:n].T @ moved
            pull += np.einsum("jd,djk->jk", own, products[start:stop].reshape(-1, *pull.shape))
            # What Sigma can absorb by following the warp costs nothing.
            absorbed = np.linalg.solve(factor, products[:n_coupled])
            gram = (moved.T @ moved - absorbed.T @ absorbed).reshape(curvature.shape)
            curvature += gram * (own @ own.T)[:, None, :, None]
        column = np.arange(n_columns)
        curvature[column, :, column, :] += relative.transpose(1, 2, 0) @ relative.transpose(1, 0, 2)
        return relative.sum(axis=0) - pull, curvature.reshape(pull.size, -1)


def _log_likelihood(chain: Chain, unwarped: Array, warp: Warp) -> float:
    """Put a warp in place, and return the log density of the standardised rows given the tree."""
    chain.set_warp(warp, unwarped)
    chain.whiten()
    return chain.log_evidence() + chain.log_jacobian


def _basis(standard: Array) -> Array:
    """Return the terms at the knots, with a mean of zero over each column.

    Beyond a column's range they are flat, at their mean over its outer cells. The slope at the very
    end rests on a few cells, and would send a far row's answers astray.
    """
    ordered = np.sort(standard.clip(KNOTS[0], KNOTS[-1]), axis=0)
    n_seen = np.count_nonzero(~np.isnan(ordered), axis=0)
    ranks = np.rint(np.outer([0, 0.05, 0.95, 1], n_seen - 1)).astype(np.intp)
    low, near_low, near_high, high = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
    inside = np.clip(KNOTS[:, None], low, high)
    # With a coefficient of -1, such a term takes the log of the distance from just past one end.
    from_low = np.log(inside - low + np.maximum(near_low - low, 0.01))
    from_high = np.log(high - inside + np.maximum(high - near_high, 0.01))
    start, stop = np.arcsinh([np.minimum(low, -0.5), np.maximum(high, 0.5)])
    angle = np.pi * (np.arcsinh(inside) - start) / (stop - start)
    terms = np.dstack([from_low, from_high, np.cos(angle[..., None] * np.arange(1, N_COSINES + 1))])
    between = np.r_[-np.inf, (KNOTS[1:] + KNOTS[:-1]) / 2, np.inf]
    counts = np.diff([np.searchsorted(column, between) for column in ordered.T]).T

    def mean(weights: Array) -> Array:
        return np.einsum("gd,gdk->dk", weights / weights.sum(axis=0).clip(1), terms)

    for side, end in ((1, low), (-1, high)):
        n_further = counts[::side].cumsum(axis=0)[::side] - counts
        is_near = (np.abs(inside - end) <= OUTER * (high - low)) & (n_further < OUTER * n_seen)
        is_beyond = n_further[::side][2:] == 0  # so the knots around the last cell stay
        is_beyond = np.pad(is_beyond, [(0, 2), (0, 0)])[::side]
        terms = np.where(is_beyond[..., None], mean(counts * (is_near | (n_further == 0))), terms)
    return terms - mean(counts)
