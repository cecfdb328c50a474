"""Learn the column warps under the tree's likelihood.

A spline's log slope is a short cosine series, fitted by Gauss-Newton steps. Its terms have a
Gaussian prior around the identity, whose strength is learned too, so a table that needs no warp
gets almost none. A levelling is taken only where the likelihood pays for it.
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._columns.heaps import LEAST_GAIN, propose_levellings
from .._columns.warp import KNOTS, Warp
from .._jit import Array
from .chain import Chain
from .covariance import Scatter
from .sweep import update_covariance

N_TERMS = 6
PRIOR_DEVIATION = 0.3  # of the first term; the k-th has 1 / k of it
STEP_SIZES = (1.0, 0.4, 0.1)
LEVEL_EVERY = 4  # steps


class WarpSearch:
    """The state of one chain's search."""

    def __init__(self, standard: Array) -> None:
        self.basis = _cosines(standard)  # (G, D, K)
        self.coefficients = np.zeros(self.basis.shape[1:])
        self.default_variance = (PRIOR_DEVIATION / np.arange(1, N_TERMS + 1)) ** 2
        self.variance = self.default_variance
        self.proposals = propose_levellings(standard)
        self.n_steps = 0

    def step(self, chain: Chain) -> None:
        """Raise the log joint by changing the warps. O(N D^2 K^2 + D^3 K^3)."""
        standard = chain.standard()
        self._bend(chain, standard)
        self.n_steps += 1
        if self.n_steps % LEVEL_EVERY == 3 and self.proposals:
            self._level(chain, standard)
        update_covariance(chain, chain.log_evidence(chain.scalars)[1])

    def _level(self, chain: Chain, standard: Array) -> None:
        """Give each column the best of its proposed levellings, or none."""
        for column in sorted({proposal.column for proposal in self.proposals}):
            others = {j: points for j, points in chain.warp.levellings.items() if j != column}
            options = [(others, 0.0)]
            options += [
                (others | {j: points}, cost + LEAST_GAIN / 2)
                for j, points, cost in self.proposals
                if j == column
            ]
            warps = [chain.warp._replace(levellings=levellings) for levellings, _ in options]
            heights = [
                _log_likelihood(chain, standard, warp) - cost * len(standard)
                for warp, (_, cost) in zip(warps, options, strict=True)
            ]
            chain.set_warp(warps[int(np.argmax(heights))], standard)

    def _bend(self, chain: Chain, standard: Array) -> None:
        """Take one Gauss-Newton step in the coefficients, and one EM step in their prior."""
        gradient, curvature = self._derivatives(chain, chain.warp.level(standard)[0])
        precision = np.tile(1 / self.variance, len(gradient))
        curvature.flat[:: len(curvature) + 1] += precision
        uncertainty = cho_solve(cho_factor(curvature), np.eye(len(curvature)))
        direction = uncertainty @ (gradient.ravel() - precision * self.coefficients.ravel())
        direction = direction.reshape(gradient.shape) / max(1.0, np.abs(direction).max())

        def penalty(coefficients: Array) -> float:
            return 0.5 * (coefficients**2 / self.variance).sum()

        start = chain.warp
        height = (
            chain.log_evidence(chain.scalars)[0] + chain.log_jacobian - penalty(self.coefficients)
        )
        for size in STEP_SIZES:
            coefficients = self.coefficients + size * direction
            warp = start._replace(knots=KNOTS, slopes=self._slopes(coefficients))
            if _log_likelihood(chain, standard, warp) - penalty(coefficients) > height:
                self.coefficients = coefficients
                break
        else:
            chain.set_warp(start, standard)

        moments = self.coefficients**2 + uncertainty.diagonal().reshape(gradient.shape)
        self.variance = np.vstack([moments, self.default_variance]).mean(axis=0)

    def _slopes(self, coefficients: Array) -> Array:
        return np.exp(np.einsum("gdk,dk->gd", self.basis, coefficients))

    def _derivatives(self, chain: Chain, levelled: Array) -> tuple[Array, Array]:
        """Return the gradient of the log likelihood, and a positive stand-in for its curvature."""
        n, n_columns = levelled.shape
        slopes = self._slopes(self.coefficients)
        # A spline is linear in its slopes, so its derivative by a coefficient is a spline too.
        spline = chain.warp._replace(knots=KNOTS, slopes=slopes)
        tangent = spline._replace(slopes=(slopes[..., None] * self.basis).reshape(len(KNOTS), -1))
        moves = np.empty((2 * n, n_columns * N_TERMS))
        moves[:n], slope_moves = tangent.bend(np.repeat(levelled, N_TERMS, axis=1))
        slope = spline.bend(levelled)[1]
        relative = slope_moves.reshape(n, n_columns, N_TERMS) / slope[..., None]
        moved = chain.contrasts(moves, chain.scalars.log_noise)[0]

        contrasts = chain.contrasts(chain.values, chain.scalars.log_noise)[0]
        posterior = chain.posterior(chain.scalars, Scatter.of(contrasts, chain.model.structure))
        covariance = posterior.expected_precision()
        whitener = covariance.whiten(np.eye(n_columns, contrasts.shape[1]))
        whitened = covariance.whiten(contrasts)
        pull = np.einsum("ij,ijk->jk", whitened @ whitener.T, moved.reshape(relative.shape))

        # What Sigma can absorb by following the warp costs nothing.
        absorbed = whitened[:, : len(covariance.block)].T @ moved / math.sqrt(posterior.block_dof)
        gram = (moved.T @ moved - absorbed.T @ absorbed).reshape(pull.shape * 2)
        curvature = gram * (whitener @ whitener.T)[:, None, :, None]
        column = np.arange(n_columns)
        curvature[column, :, column, :] += relative.transpose(1, 2, 0) @ relative.transpose(1, 0, 2)
        return relative.sum(axis=0) - pull, curvature.reshape(pull.size, -1)


def _log_likelihood(chain: Chain, standard: Array, warp: Warp) -> float:
    """Put a warp in place, and return the log density of the standardised rows given the tree."""
    chain.set_warp(warp, standard)
    return chain.log_evidence(chain.scalars)[0] + chain.log_jacobian


def _cosines(standard: Array) -> Array:
    """Return cosines over each column's range, flat beyond it, with mean zero over the rows."""
    position, knots = np.arcsinh(standard), np.arcsinh(KNOTS)
    low = np.clip(np.nanmin(position, axis=0), knots[0], -0.5)
    high = np.clip(np.nanmax(position, axis=0), 0.5, knots[-1])
    angle = np.pi * np.clip((knots[:, None] - low) / (high - low), 0, 1)
    basis = np.cos(angle[..., None] * np.arange(1, N_TERMS + 1))
    for j, column in enumerate(position.T):
        nearest = np.searchsorted((knots[1:] + knots[:-1]) / 2, column[~np.isnan(column)])
        basis[:, j] -= basis[nearest, j].mean(axis=0)
    return basis
