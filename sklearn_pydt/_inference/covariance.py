"""The Brownian covariance Sigma: its shapes, its shrinkage prior and its conjugate posterior.

The first `n_coupled` columns share a full block, with the prior
``InverseWishart(n_coupled - 1 + k, k tau diag(r))``. Each other column has its own variance, or all
have the same one, with the prior ``InverseGamma(k / 2, k tau / 2)``. The strength k (in rows), the
scale tau and the ratios r are all learned.

The block is held as a whitener W, whose columns are the directions. Given the space that each noise
group of directions spans, the rest of W is conjugate. With one noise group, that is all of Sigma.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel
from .._posterior.covariance import Covariance, within_groups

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
        shape = np.ascontiguousarray((block.T * ratios) @ block)
        return cls(covariance, inverse, log_det, shape, ratios, pooled)


class Scatter(NamedTuple):
    """The sums of squares and products of a tree's contrasts."""

    block: Array  # in the basis, and 0 between noise groups
    rest: Array  # in the columns' own units
    n_rows: int
    noise_groups: Array  # of the block
    basis: Basis

    @classmethod
    def empty(cls, n_rows: int, noise_groups: Array, basis: Basis) -> "Scatter":
        """Make room for `add_up`."""
        block, rest = map(np.empty_like, basis.covariance)
        return cls(block, rest, n_rows, np.minimum(noise_groups, len(block)), basis)


@kernel
def add_up(scatter: Scatter, contrasts: Array) -> None:
    """Fill in a scatter from the first N rows of whitened contrasts. O(N D^2)."""
    block, rest, n, noise_groups, basis = scatter
    (whitener, scales), k = basis.covariance, len(block)
    for j in range(len(rest)):
        rest[j] = 0.0
    for i in range(n):
        for j in range(len(rest)):
            rest[j] += (contrasts[i, k + j] / scales[j]) ** 2
    if k == 0:
        return
    coupled = np.ascontiguousarray(contrasts[:n, :k])
    products = np.dot(coupled.T, coupled)
    for group in range(len(noise_groups) - 1):
        for i in range(noise_groups[group], noise_groups[group + 1]):
            for j in range(k):
                block[i, j] = products[i, j] * (noise_groups[group] <= j < noise_groups[group + 1])
    coloured, root = np.dot(block.T, basis.colouring), products
    for j in range(k):
        squares = 0.0
        for i in range(k):
            squares += coloured[i, j] * basis.colouring[i, j]
        for i in range(k):
            root[j, i] = math.sqrt(RIDGE * max(squares, 0.0)) * whitener[j, i]
    ridge = np.dot(root.T, root)
    for i in range(k):
        for j in range(k):
            block[i, j] += ridge[i, j]


@kernel
def log_marginal(scatter: Scatter, strength: float, scale: float) -> float:
    """Return the log density of the contrasts, with what is conjugate integrated out. O(D^3).

    For the block, that is the Wishart normaliser of each noise group's scatter over that of the
    prior.
    """
    block, rest, n, noise_groups, basis = scatter
    k, prior = len(block), strength * scale
    dof = k - 1 + strength + n
    total = dof * basis.log_det - 0.5 * n * (k + len(rest)) * math.log(math.pi)
    factor = np.empty((k, k))  # Cholesky's
    for group in range(len(noise_groups) - 1):
        first = np.int64(noise_groups[group])
        for i in range(first, np.int64(noise_groups[group + 1])):
            for j in range(first, i + 1):
                remainder = block[i, j] + prior * basis.shape[i, j]
                for earlier in range(first, j):
                    remainder -= factor[i, earlier] * factor[j, earlier]
                factor[i, j] = math.sqrt(remainder) if i == j else remainder / factor[j, j]
            total += math.lgamma(0.5 * (dof - i + first)) - math.lgamma(0.5 * (dof - i - n))
            total += 0.5 * (dof - n) * math.log(prior * basis.ratios[i])
            total -= dof * math.log(factor[i, i])

    n_sharing, squares = len(rest) if basis.pooled else 1, 0.0
    dof = strength + n * n_sharing
    each = math.lgamma(dof / 2) - math.lgamma(strength / 2) + strength / 2 * math.log(prior)
    for j in range(len(rest)):
        squares += rest[j]
        if (j + 1) % n_sharing == 0:
            total += each - dof / 2 * math.log(prior + squares)
            squares = 0.0
    return total


class CovariancePosterior:
    """The distribution of Sigma given a scatter, and the space that each noise group spans."""

    def __init__(self, scatter: Scatter, strength: float, scale: float) -> None:
        self.scatter, self.strength, self.prior_scale = scatter, strength, strength * scale
        self.block = scatter.block + self.prior_scale * scatter.basis.shape
        self.factor = np.linalg.cholesky(within_groups(self.block, scatter.noise_groups))
        self.block_dof = len(self.block) - 1 + strength + scatter.n_rows
        pooled = scatter.basis.pooled
        squares = scatter.rest.sum(keepdims=True) if pooled else scatter.rest
        self.squares = self.prior_scale + squares
        self.rest_dof = strength + scatter.n_rows * (len(scatter.rest) if pooled else 1)

    def draw(self, rng: np.random.Generator) -> Covariance:
        """Sample each noise group's whitener: Bartlett's root of a Wishart, turned at random."""
        root = np.zeros(self.factor.shape)
        for start, stop in pairwise(self.scatter.noise_groups.tolist()):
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
