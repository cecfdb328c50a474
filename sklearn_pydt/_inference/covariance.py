"""The Brownian covariance Sigma: its shapes, its shrinkage prior and its conjugate posterior.

The first `n_coupled` columns share a full block, with the prior
``InverseWishart(n_coupled - 1 + k, k tau diag(r))``. Each other column has its own variance, or all
have the same one, with the prior ``InverseGamma(k / 2, k tau / 2)``. The strength k (in rows), the
scale tau and the ratios r are all learned.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from .._jit import Array
from .._posterior.covariance import Covariance

RIDGE = 1e-10  # of its diagonal, added to the scatter so that collinear columns leave it definite
# In rows. Without these, a fifth of new rows fall outside the 95% region of 30 rows by 20 columns.
SPENT_ON_SCALING, SPENT_ON_WARPS = 2, 5
RATIO_SHAPE = 2.0  # r ~ Gamma(shape, rate=shape)


class Structure(NamedTuple):
    """Which entries of Sigma are free."""

    n_coupled: int
    pooled: bool  # the other columns share one variance


class Scatter(NamedTuple):
    """The sums of squares and products of a tree's contrasts."""

    block: Array
    rest: Array
    n_rows: int
    pooled: bool

    @classmethod
    def of(cls, contrasts: Array, structure: Structure) -> "Scatter":
        """Sum up (N, D) contrasts. O(N D^2)."""
        coupled, rest = contrasts[:, : structure.n_coupled], contrasts[:, structure.n_coupled :]
        block = coupled.T @ coupled
        block.flat[:: len(block) + 1] *= 1 + RIDGE
        return cls(block, np.einsum("ij,ij->j", rest, rest), len(contrasts), structure.pooled)


class CovariancePosterior:
    """The distribution of Sigma given a scatter."""

    def __init__(self, scatter: Scatter, strength: float, scale: float, ratios: Array) -> None:
        self.scatter, self.strength = scatter, strength
        self.prior_scale = strength * scale
        self.prior_diagonal = self.prior_scale * ratios
        self.factor = np.linalg.cholesky(scatter.block + np.diag(self.prior_diagonal))
        self.block_dof = len(ratios) - 1 + strength + scatter.n_rows
        squares = scatter.rest.sum(keepdims=True) if scatter.pooled else scatter.rest
        self.squares = self.prior_scale + squares
        self.rest_dof = strength + scatter.n_rows * (len(scatter.rest) if scatter.pooled else 1)

    def log_evidence(self) -> float:
        """Return the log density of the contrasts, with Sigma integrated out."""
        n, k = self.scatter.n_rows, len(self.factor)
        total = -0.5 * n * (k + len(self.scatter.rest)) * math.log(math.pi)
        if k:
            halves = 0.5 * (self.block_dof - np.arange(k))
            total += (
                gammaln(halves)
                - gammaln(halves - 0.5 * n)
                + 0.5 * (self.block_dof - n) * np.log(self.prior_diagonal)
                - self.block_dof * np.log(self.factor.diagonal())
            ).sum()
        if len(self.squares):
            total += (
                math.lgamma(0.5 * self.rest_dof)
                - math.lgamma(0.5 * self.strength)
                + 0.5 * self.strength * math.log(self.prior_scale)
                - 0.5 * self.rest_dof * np.log(self.squares)
            ).sum()
        return float(total)

    def draw(self, rng: np.random.Generator) -> Covariance:
        """Sample Sigma, by Bartlett's decomposition of its inverse."""
        k = len(self.factor)
        bartlett = np.tril(rng.standard_normal((k, k)), -1)
        bartlett.flat[:: k + 1] = np.sqrt(rng.chisquare(self.block_dof - np.arange(k)))
        return self._with(bartlett, rng.chisquare(self.rest_dof, len(self.squares)))

    def expected_precision(self) -> Covariance:
        """Return the Sigma whose inverse is the mean of the inverses, which EM needs."""
        return self._with(math.sqrt(self.block_dof) * np.eye(len(self.factor)), self.rest_dof)

    def for_prediction(self, is_warped: bool) -> tuple[Covariance, float]:
        """Return the scale matrix and degrees of freedom of the t that a new contrast follows.

        The columns' scales and warps were fitted to these same rows, which spends some of them.
        """
        dof = self.strength + self.scatter.n_rows
        dof = max(dof - SPENT_ON_SCALING - is_warped * SPENT_ON_WARPS, dof / 2)
        rest_dof = max(self.rest_dof - SPENT_ON_SCALING, self.rest_dof / 2)
        return self._with(math.sqrt(dof) * np.eye(len(self.factor)), rest_dof), dof

    def _with(self, root: Array, dof: Array | float) -> Covariance:
        block = solve_triangular(self.factor, root, lower=True, trans="T", check_finite=False)
        return Covariance(block, np.sqrt(dof / self.squares) * np.ones(len(self.scatter.rest)))

    def next_ratios(self, covariance: Covariance, rng: np.random.Generator | None) -> Array:
        """Draw r given Sigma, or without `rng` take the mode of log r."""
        shape = RATIO_SHAPE + 0.5 * (self.block_dof - self.scatter.n_rows)
        rate = RATIO_SHAPE + 0.5 * self.prior_scale * (covariance.block**2).sum(axis=1)
        return (shape if rng is None else rng.standard_gamma(shape, len(rate))) / rate


def log_ratio_prior(ratios: Array) -> float:
    """Return the log prior density of log r, up to a constant."""
    return float(RATIO_SHAPE * (np.log(ratios) - ratios).sum())
