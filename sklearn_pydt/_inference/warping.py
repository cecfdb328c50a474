"""Learn the column warps under the tree's likelihood, by Gauss-Newton steps.

A column's log slope is a short cosine series. Its terms have a Gaussian prior around the identity,
whose strength is learned too, so a table that needs no warp gets almost none.
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._columns.warp import KNOTS, Warp
from .._jit import Array
from .chain import Chain
from .covariance import Scatter
from .sweep import update_covariance

N_TERMS = 6
DECAY = 1.0
PRIOR_DEVIATION = 0.3
PRIOR_COLUMNS = 1.0
STEP_SIZES = (1.0, 0.4, 0.1)


class WarpSearch:
    """The coefficients of one chain's warps."""

    def __init__(self, standard: Array) -> None:
        self.basis = _cosines(standard)  # (G, D, K)
        self.coefficients = np.zeros(self.basis.shape[1:])
        self.default_variance = (PRIOR_DEVIATION / np.arange(1, N_TERMS + 1) ** DECAY) ** 2
        self.variance = self.default_variance

    def step(self, chain: Chain) -> None:
        """Raise the log joint by bending the columns. O(N D^2 K^2 + D^3 K^3)."""
        n_columns = chain.model.n_continuous
        observed = chain.observed[:, :n_columns]
        standard = np.where(np.isnan(observed), chain.warp.inverse(chain.leaves[:, :n_columns]), observed)
        gradient, curvature = self._derivatives(chain, standard)
        precision = np.tile(1 / self.variance, n_columns)
        curvature.flat[:: len(curvature) + 1] += precision
        uncertainty = cho_solve(cho_factor(curvature), np.eye(len(curvature)))
        direction = uncertainty @ (gradient.ravel() - precision * self.coefficients.ravel())
        direction = direction.reshape(gradient.shape) / max(1.0, np.abs(direction).max())

        start = self.coefficients
        height, scatter = self._apply(chain, standard, start)
        for size in STEP_SIZES:
            proposed, scatter = self._apply(chain, standard, start + size * direction)
            if proposed > height:
                break
        else:
            scatter = self._apply(chain, standard, start)[1]
        update_covariance(chain, scatter)

        second_moments = self.coefficients**2 + uncertainty.diagonal().reshape(gradient.shape)
        total = second_moments.sum(axis=0) + PRIOR_COLUMNS * self.default_variance
        self.variance = total / (n_columns + PRIOR_COLUMNS)

    def _slopes(self, coefficients: Array) -> Array:
        return np.exp(np.einsum("gdk,dk->gd", self.basis, coefficients))

    def _apply(self, chain: Chain, standard: Array, coefficients: Array) -> tuple[float, Scatter]:
        """Put a warp in place, and return the objective."""
        self.coefficients = coefficients
        chain.warp = Warp(KNOTS, self._slopes(coefficients))
        chain.leaves[:, : standard.shape[1]], slope = chain.warp.forward(standard)
        chain.log_jacobian = float(np.log(slope).sum())
        evidence, scatter = chain.log_evidence(chain.scalars)
        penalty = 0.5 * (coefficients**2 / self.variance).sum()
        return evidence + chain.log_jacobian - penalty, scatter

    def _derivatives(self, chain: Chain, standard: Array) -> tuple[Array, Array]:
        """Return the gradient of the log likelihood, and a positive stand-in for its curvature."""
        n, n_columns = standard.shape
        slopes = self._slopes(self.coefficients)
        # A spline is linear in its slopes, so its derivative by a coefficient is a spline too.
        tangent = Warp(KNOTS, (slopes[..., None] * self.basis).reshape(len(KNOTS), -1))
        repeated = np.repeat(standard, N_TERMS, axis=1)
        moves = np.empty((2 * n, repeated.shape[1]))
        moves[:n], slope_moves = tangent.forward(repeated)
        relative = slope_moves.reshape(n, n_columns, -1) / Warp(KNOTS, slopes).forward(standard)[1][..., None]
        moved = chain.contrasts(moves, chain.scalars.log_noise)[0]

        contrasts = chain.contrasts(chain.values, chain.scalars.log_noise)[0]
        posterior = chain.posterior(chain.scalars, Scatter.of(contrasts, chain.model.structure))
        covariance = posterior.expected_precision()
        whitener = covariance.whiten(np.eye(n_columns, contrasts.shape[1]))
        whitened = covariance.whiten(contrasts)
        force = whitened @ whitener.T
        gradient = relative.sum(axis=0) - np.einsum("ij,ijk->jk", force, moved.reshape(relative.shape))

        # What Sigma can absorb by following the warp costs nothing.
        absorbed = whitened[:, : len(covariance.block)].T @ moved / math.sqrt(posterior.block_dof)
        gram = (moved.T @ moved - absorbed.T @ absorbed).reshape(gradient.shape * 2)
        curvature = gram * (whitener @ whitener.T)[:, None, :, None]
        column = np.arange(n_columns)
        curvature[column, :, column, :] += relative.transpose(1, 2, 0) @ relative.transpose(1, 0, 2)
        return gradient, curvature.reshape(gradient.size, -1)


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
