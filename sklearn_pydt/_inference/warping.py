"""Learn the column warps under the tree's likelihood.

A spline's log slope is a sum of two power laws, as in Box-Cox, and a few cosines, fitted by
Gauss-Newton steps. The terms have a Gaussian prior around the identity, whose strength is learned
too, so a table that needs no warp gets almost none.

A levelling, which stretches a column's heaps, is taken only where the likelihood pays for it.

The cosines can close the valley between two clusters. That suits a density, and spoils a hierarchy.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._columns.stretch import LEAST_GAIN, stretches_at_heaps
from .._columns.warp import KNOTS, Warp
from .._jit import Array
from .._tree.state import State, bands_of
from .chain import Anchors, Chain
from .sweep import update_covariance, update_globals

N_POWERS, N_COSINES = 2, 5  # a power law for each end, and ripples of falling prior size
PRIOR_VARIANCE = (0.3 / np.r_[np.ones(N_POWERS), 1 + np.arange(N_COSINES)]) ** 2
PRIOR_WEIGHT = 0.05  # in coefficients; keeps a variance from sticking at 0
N_SKETCHES = 5  # Gauss-Newton steps under one Gaussian
STEP_SIZES = (1.0, 0.4, 0.1)  # tried in turn, until one goes uphill
LEVEL_EVERY = 4  # steps


class WarpSearch:
    """The state of one chain's search."""

    def __init__(self, standard: Array, power_warps_only: bool) -> None:
        """Prepare for the given exact cells, with NaN in place of the others."""
        n_terms = N_POWERS if power_warps_only else len(PRIOR_VARIANCE)
        self.basis = _basis(standard)[..., :n_terms].copy()  # (G, D, K)
        self.coefficients = np.zeros(self.basis.shape[1:])
        self.variance = self.prior_variance = PRIOR_VARIANCE[:n_terms]
        self.proposals = stretches_at_heaps(standard)
        self.n_steps = 0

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
            self._bend(star, star.anchors())
        self.variance = np.r_[self.variance[:N_POWERS], self.prior_variance[N_POWERS:]]
        return star.warp

    def step(self, chain: Chain) -> None:
        """Raise the log joint by changing the warps. O(N D^2 K^2 + D^3 K^3)."""
        anchors = chain.anchors()
        self._bend(chain, anchors)
        self.n_steps += 1
        if self.n_steps % LEVEL_EVERY == LEVEL_EVERY - 1 and self.proposals:
            self._level(chain, anchors)
        update_covariance(chain, chain.posterior())

    def _level(self, chain: Chain, anchors: Anchors) -> None:
        """Give each column its proposed levelling, or take it away, whichever fits better."""
        for column, (corners, cost) in self.proposals.items():
            others = {j: points for j, points in chain.warp.levellings.items() if j != column}
            plain = chain.warp._replace(levellings=others)
            levelled = plain._replace(levellings=others | {column: corners})
            height = _log_likelihood(chain, anchors, plain)
            gain = (_log_likelihood(chain, anchors, levelled) - height) / len(chain.rows)
            if gain <= cost + LEAST_GAIN / 2:
                chain.set_warp(plain, anchors)

    def _bend(self, chain: Chain, anchors: Anchors) -> None:
        """Take one Gauss-Newton step in the coefficients, and one step in their prior."""
        gradient, curvature = self._derivatives(chain, anchors)
        precision = np.tile(1 / self.variance, len(gradient))
        curvature.flat[:: len(curvature) + 1] += precision
        uncertainty = cho_solve(cho_factor(curvature), np.eye(len(curvature)))
        direction = uncertainty @ (gradient.ravel() - precision * self.coefficients.ravel())
        direction = direction.reshape(gradient.shape) / max(1.0, np.abs(direction).max())

        def penalty(coefficients: Array) -> float:
            return 0.5 * (coefficients**2 / self.variance).sum()

        start = chain.warp
        height = _log_likelihood(chain, anchors, start) - penalty(self.coefficients)
        for size in STEP_SIZES:
            coefficients = self.coefficients + size * direction
            warp = start._replace(knots=KNOTS, slopes=self._slopes(coefficients))
            if _log_likelihood(chain, anchors, warp) - penalty(coefficients) > height:
                self.coefficients = coefficients
                break
        else:
            chain.set_warp(start, anchors)

        # MacKay's update: the squares over how many coefficients the data determine.
        determined = 1 - uncertainty.diagonal().reshape(gradient.shape) / self.variance
        squares = (self.coefficients**2).sum(axis=0) + PRIOR_WEIGHT * self.prior_variance
        self.variance = squares / (determined.sum(axis=0) + PRIOR_WEIGHT)

    def _slopes(self, coefficients: Array) -> Array:
        return np.exp(np.einsum("gdk,dk->gd", self.basis, coefficients))

    def _derivatives(self, chain: Chain, anchors: Anchors) -> tuple[Array, Array]:
        """Return the gradient of the log likelihood, and a positive stand-in for its curvature."""
        levelled = chain.warp.level(anchors.standard)[0]
        n, n_columns = levelled.shape
        slopes = self._slopes(self.coefficients)
        # A spline is linear in its slopes, so its derivative by a coefficient is a spline too.
        spline = chain.warp._replace(knots=KNOTS, slopes=slopes)
        tangent = spline._replace(slopes=slopes[..., None] * self.basis)
        value_moves, slope_moves = tangent.bend(levelled)
        relative = slope_moves / spline.bend(levelled)[1][..., None]
        relative[anchors.is_censored] = 0.0
        moves = State.of(chain.state.nodes, self.coefficients.size)
        moves.mean[:n] = value_moves.reshape(n, -1)

        chain.covariance = chain.posterior().expected_precision()
        chain.whiten()
        offsets, (n_coupled, _) = chain.noise_offsets, chain.model.structure
        whitener = chain.covariance.whiten(
            1.0 * np.equal.outer(chain.model.warped, range(len(offsets)))
        )
        pull, curvature = np.zeros(self.coefficients.shape), np.zeros(self.coefficients.shape * 2)
        for start, stop in pairwise(bands_of(offsets).tolist()):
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


def _log_likelihood(chain: Chain, anchors: Anchors, warp: Warp) -> float:
    """Put a warp in place, and return the log density of the standardised rows given the tree."""
    chain.set_warp(warp, anchors)
    chain.whiten()
    return chain.log_evidence()[0] + chain.log_jacobian


def _basis(standard: Array) -> Array:
    """Return the terms at the knots: flat beyond each column's range, and of mean zero over it."""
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
    counts = np.diff([np.searchsorted(column, between) for column in ordered.T])
    return terms - np.einsum("dg,gdk->dk", counts / n_seen.clip(1)[:, None], terms)
