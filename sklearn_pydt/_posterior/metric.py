"""Place rows so that a squared distance is about the log probability that it costs two siblings."""

import math
from collections.abc import Sequence

import numpy as np

from .._jit import Array

SIBLING_DEVIATION = 0.5  # of each from their parent; it makes the two lie d^2 = -log density apart
LEVEL_COORDINATES = 24  # more levels than this share them, and their distances become rough


def sibling_points(whitened: Array, noise: Array, g: float) -> Array:
    """Scale values that Sigma has whitened, for siblings that part at the time g."""
    return whitened * (SIBLING_DEVIATION / np.sqrt(math.exp(g) + noise))


def level_lengths(log_rates: Array, shares: Sequence[Array], g: float) -> Array:
    """Return for each level the root of half the log odds that sharing it gives such siblings."""
    mu, gamma, epsilon = np.exp(log_rates).T
    odds = 1 / np.expm1(2 * (mu * np.exp(gamma * g) + epsilon).clip(1e-9, 50))
    gains = [np.log1p(each / own) for each, own in zip(odds, shares, strict=True)]
    return np.sqrt(np.concatenate([[], *gains]) / 2)


def level_points(levels: Array, lengths: Array, rng: np.random.Generator) -> Array:
    """Give each level a vector at right angles to the others, and each row the sum of its own."""
    width = min(len(lengths), LEVEL_COORDINATES)
    vectors = np.linalg.qr(rng.standard_normal((len(lengths), width)))[0]
    vectors *= (lengths / np.linalg.norm(vectors, axis=1))[:, None]
    vectors = np.vstack([vectors, np.zeros(width)])  # the last is a missing cell's
    return sum((vectors[column] for column in levels.T), np.zeros((len(levels), width)))
