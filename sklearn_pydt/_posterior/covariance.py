"""A value of the Brownian covariance Sigma."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._columns.warp import Warp
from .._jit import Array


class Covariance(NamedTuple):
    """Sigma, as the matrix that whitens rows: ``z = y @ whitener``.

    The first coordinates may be coupled by a full block. Each of the rest is on its own.
    """

    block: Array  # (n_coupled, n_coupled)
    rest: Array  # one over the standard deviation of each other coordinate

    def whiten(self, values: Array) -> Array:
        """Map rows to the coordinates in which Sigma is the identity."""
        return _transform(values, self.block, self.rest)

    def colour(self, points: Array) -> Array:
        """Undo `whiten`."""
        return self.inverse().whiten(points)

    def inverse(self) -> "Covariance":
        """Return the inverse matrix, whose `whiten` is this one's `colour`."""
        return Covariance(np.linalg.inv(self.block), 1 / self.rest)

    def deviations(self, spreads: Array) -> Array:
        """Return each coordinate's deviation, if the whitened directions have the given ones."""
        k, (block, rest) = len(self.block), self.inverse()
        return np.r_[np.linalg.norm(spreads[:k, None] * block, axis=0), spreads[k:] * rest]

    def widened(self, n_coupled: int) -> "Covariance":
        """Return the same Sigma, written with a block of at least its present size."""
        extra = n_coupled - len(self.block)
        return Covariance(block_diag(self.block, np.diag(self.rest[:extra])), self.rest[extra:])

    def is_full(self) -> bool:
        """Return whether any two coordinates are correlated."""
        return bool(np.triu(self.block @ self.block.T, 1).any())

    def marginal(self, coordinates: Array) -> "Covariance":
        """Return the covariance of some coordinates, given in ascending order."""
        k = len(self.block)
        if len(coordinates) == k + len(self.rest):
            return self
        coupled = coordinates[coordinates < k]
        root = np.linalg.qr(np.linalg.inv(self.block)[:, coupled], mode="r")
        return Covariance(np.linalg.inv(root), self.rest[coordinates[len(coupled) :] - k])


def within_groups(matrix: Array, noise_groups: Array) -> Array:
    """Set the entries between two noise groups to 0, in place, and return the matrix."""
    for stop in noise_groups[1:-1]:
        matrix[:stop, stop:] = matrix[stop:, :stop] = 0.0
    return matrix


def _transform(rows: Array, block: Array, rest: Array) -> Array:
    if not len(rest):
        return rows @ block
    return np.hstack([rows[:, : len(block)] @ block, rows[:, len(block) :] * rest])


def mean_covariance(draws: list[tuple[Covariance, Warp]], numbers: Array) -> Array:
    """Return the mean of some draws' Sigma, taken back through their warps at the centre."""
    blocks, rests = [], []
    for (block, rest), warp in draws:
        slope = np.ones(len(block) + len(rest))
        slope[numbers] = warp.bend(np.zeros(len(numbers)))[1]
        factor = np.linalg.inv(block) / slope[: len(block)]
        blocks.append(factor.T @ factor)
        rests.append((rest * slope[len(block) :]) ** -2)
    return block_diag(np.mean(blocks, axis=0), np.diag(np.mean(rests, axis=0)))
