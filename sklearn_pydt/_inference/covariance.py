"""The Brownian covariance Sigma: its shapes, its shrinkage prior and its conjugate posterior.

The first `n_coupled` columns share a full block, with the prior
``InverseWishart(n_coupled - 1 + k, k tau diag(r))``. Each other column has its own variance, or all
have the same one, with the prior ``InverseGamma(k / 2, k tau / 2)``. The strength k (in rows), the
scale tau and the ratios r are all learned.

The block is held as a whitener W, whose columns are the directions. Given the space that each band
of directions spans, the rest of W is conjugate. With one band, that is all of Sigma.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel
from .._posterior.covariance import Covariance, within_bands

RIDGE = 1e-10  # of its diagonal, added to the scatter so that collinear columns leave it definite
# In rows. Without these, a fifth of new rows fall outside the 95% region of 30 rows by 20 columns.
SPENT_ON_SCALING, SPENT_ON_WARPS = 2, 5
RATIO_SHAPE = 2.0  # r ~ Gamma(shape, rate=shape)


class Structure(NamedTuple):
    """Which entries of Sigma are free."""

    n_coupled: int
    pooled: bool  # the other columns share one variance


class Basis(NamedTuple):
    """A whitener in which contrasts are taken, and the forms of it that every scatter needs."""

    covariance: Covariance
    colouring: Array  # the inverse of its block
    log_det: float  # of its block
    shape: Array  # W' diag(r) W
    ratios: Array
    pooled: bool

    @classmethod
    def of(cls, covariance: Covariance, ratios: Array, pooled: bool) -> "Basis":
        """Derive the forms. O(D^3)."""
        block = covariance.block
        inverse, log_det = np.linalg.inv(block), float(np.linalg.slogdet(block)[1])
        return cls(covariance, inverse, log_det, (block.T * ratios) @ block, ratios, pooled)


class Scatter(NamedTuple):
    """The sums of squares and products of a tree's contrasts."""

    block: Array  # in the basis, and 0 between bands
    rest: Array  # in the columns' own units
    n_rows: int
    bands: Array  # of the block
    basis: Basis

    @classmethod
    def of(cls, contrasts: Array, bands: Array, basis: Basis) -> "Scatter":
        """Sum up (N, D) whitened contrasts. O(N D^2)."""
        whitener, scales = basis.covariance
        coupled, rest = contrasts[:, : len(whitener)], contrasts[:, len(whitener) :]
        bands = np.minimum(bands, len(whitener))
        block = within_bands(coupled.T @ coupled, bands)
        diagonal = ((block @ basis.colouring) * basis.colouring).sum(axis=0)
        block += (whitener.T * (RIDGE * diagonal)) @ whitener
        squares = np.einsum("ij,ij->j", rest, rest) / scales**2 if rest.size else np.empty(0)
        return cls(block, squares, len(contrasts), bands, basis)

    def log_evidence(self, strength: float, scale: float) -> float:
        """Return the log density of the contrasts, with what is conjugate integrated out."""
        basis, n, prior = self.basis, self.n_rows, strength * scale
        total = _log_block_evidence(
            self.block + prior * basis.shape, self.bands, n, strength, prior * basis.ratios
        )
        total += (len(self.block) - 1 + strength + n) * basis.log_det
        total -= 0.5 * n * (len(self.block) + len(self.rest)) * math.log(math.pi)
        if not len(self.rest):
            return total
        squares = self.rest.sum(keepdims=True) if basis.pooled else self.rest
        dof = strength + n * len(self.rest) / len(squares)
        each = math.lgamma(dof / 2) - math.lgamma(strength / 2) + strength / 2 * math.log(prior)
        return total + len(squares) * each - dof / 2 * float(np.log(prior + squares).sum())


@kernel
def _log_block_evidence(
    scatter: Array, bands: Array, n: int, strength: float, prior: Array
) -> float:
    """Return the Wishart normalisers of each band's scatter, over that of the prior. O(D^3)."""
    k = len(scatter)
    total, dof = 0.0, k - 1 + strength + n
    factor = np.empty((k, k))  # Cholesky's
    for band in range(len(bands) - 1):
        first = np.int64(bands[band])
        for i in range(first, np.int64(bands[band + 1])):
            for j in range(first, i + 1):
                remainder = scatter[i, j]
                for earlier in range(first, j):
                    remainder -= factor[i, earlier] * factor[j, earlier]
                factor[i, j] = math.sqrt(remainder) if i == j else remainder / factor[j, j]
            total += math.lgamma(0.5 * (dof - i + first)) - math.lgamma(0.5 * (dof - i - n))
            total += 0.5 * (dof - n) * math.log(prior[i]) - dof * math.log(factor[i, i])
    return total


class CovariancePosterior:
    """The distribution of Sigma given a scatter, and the space that each band spans."""

    def __init__(self, scatter: Scatter, strength: float, scale: float) -> None:
        self.scatter, self.strength, self.prior_scale = scatter, strength, strength * scale
        self.block = scatter.block + self.prior_scale * scatter.basis.shape
        self.factor = np.linalg.cholesky(within_bands(self.block, scatter.bands))
        self.block_dof = len(self.block) - 1 + strength + scatter.n_rows
        pooled = scatter.basis.pooled
        squares = scatter.rest.sum(keepdims=True) if pooled else scatter.rest
        self.squares = self.prior_scale + squares
        self.rest_dof = strength + scatter.n_rows * (len(scatter.rest) if pooled else 1)

    def draw(self, rng: np.random.Generator) -> Covariance:
        """Sample each band's whitener: Bartlett's root of a Wishart, turned at random."""
        root = np.zeros(self.factor.shape)
        for start, stop in pairwise(self.scatter.bands.tolist()):
            k = stop - start
            bartlett = rng.standard_normal((k, k)) * np.tri(k)
            bartlett.flat[:: k + 1] = np.sqrt(rng.chisquare(self.block_dof - np.arange(k)))
            rotation, upper = np.linalg.qr(rng.standard_normal((k, k)))
            root[start:stop, start:stop] = bartlett @ (rotation * np.sign(upper.diagonal()))
        return self._with(root, rng.chisquare(self.rest_dof, len(self.squares)))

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
        block = self.scatter.basis.covariance.block @ np.linalg.solve(self.factor.T, root)
        return Covariance(block, np.sqrt(dof / self.squares) * np.ones(len(self.scatter.rest)))

    def next_ratios(self, covariance: Covariance, rng: np.random.Generator | None) -> Array:
        """Draw r given Sigma, or without `rng` take the mode of log r."""
        shape = RATIO_SHAPE + 0.5 * (self.block_dof - self.scatter.n_rows)
        rate = RATIO_SHAPE + 0.5 * self.prior_scale * (covariance.block**2).sum(axis=1)
        return (shape if rng is None else rng.standard_gamma(shape, len(rate))) / rate


def log_ratio_prior(ratios: Array) -> float:
    """Return the log prior density of log r, up to a constant."""
    return float(RATIO_SHAPE * (np.log(ratios) - ratios).sum())
