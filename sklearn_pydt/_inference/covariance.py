"""The Brownian covariance Sigma: its shapes, its shrinkage prior and its conjugate posterior.

The first `n_coupled` columns share a full block, with the prior
``InverseWishart(n_coupled - 1 + k, k tau diag(r))``. Each other column has its own variance, or all
have the same one, with the prior ``InverseGamma(k / 2, k tau / 2)``. The strength k (in rows), the
scale tau and the ratios r are all learned.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel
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
        squares = np.einsum("ij,ij->j", rest, rest) if rest.size else np.empty(0)
        return cls(block, squares, len(contrasts), structure.pooled)

    def log_evidence(self, strength: float, scale: float, ratios: Array) -> float:
        """Return the log density of the contrasts, with Sigma integrated out. O(D^3)."""
        return _log_evidence(*self, strength, strength * scale, ratios)


@kernel
def _log_evidence(
    block: Array, rest: Array, n: int, pooled: bool, strength: float, prior: float, ratios: Array
) -> float:
    k = len(block)
    total, dof = -0.5 * n * (k + len(rest)) * math.log(math.pi), k - 1 + strength + n
    factor = np.empty((k, k))  # Cholesky's, of the scatter plus its prior
    for i in range(k):
        for j in range(i + 1):
            remainder = block[i, j] + (prior * ratios[i] if i == j else 0.0)
            for earlier in range(j):
                remainder -= factor[i, earlier] * factor[j, earlier]
            factor[i, j] = math.sqrt(remainder) if i == j else remainder / factor[j, j]
        total += math.lgamma(0.5 * (dof - i)) - math.lgamma(0.5 * (dof - i - n))
        total += 0.5 * (dof - n) * math.log(prior * ratios[i]) - dof * math.log(factor[i, i])

    dof, squares = strength + n * (len(rest) if pooled else 1), 0.0
    constant = (
        math.lgamma(0.5 * dof) - math.lgamma(0.5 * strength) + 0.5 * strength * math.log(prior)
    )
    for j in range(len(rest)):
        squares = squares * pooled + rest[j]
        if not pooled or j == len(rest) - 1:
            total += constant - 0.5 * dof * math.log(prior + squares)
    return total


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

    def draw(self, rng: np.random.Generator) -> Covariance:
        """Sample Sigma, by Bartlett's decomposition of its inverse."""
        k = len(self.factor)
        bartlett = rng.standard_normal((k, k)) * np.tri(k)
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
        block = np.linalg.solve(self.factor.T, root)
        return Covariance(block, np.sqrt(dof / self.squares) * np.ones(len(self.scatter.rest)))

    def next_ratios(self, covariance: Covariance, rng: np.random.Generator | None) -> Array:
        """Draw r given Sigma, or without `rng` take the mode of log r."""
        shape = RATIO_SHAPE + 0.5 * (self.block_dof - self.scatter.n_rows)
        rate = RATIO_SHAPE + 0.5 * self.prior_scale * (covariance.block**2).sum(axis=1)
        return (shape if rng is None else rng.standard_gamma(shape, len(rate))) / rate


def log_ratio_prior(ratios: Array) -> float:
    """Return the log prior density of log r, up to a constant."""
    return float(RATIO_SHAPE * (np.log(ratios) - ratios).sum())
