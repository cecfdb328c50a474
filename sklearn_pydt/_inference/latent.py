"""Latent leaf values: each lies in its box, and is redrawn given the nodes' locations."""

import math

import numpy as np

from .._columns.kind import Boxes
from .._jit import Array, kernel
from .._normal import interval_mass, interval_quantile
from .._posterior.covariance import Covariance
from .chain import Chain
from .messages import collect, distribute

N_START_PASSES = 12  # each leaves about the missing share of the last one's error


def redraw_latent_values(chain: Chain) -> None:
    """Draw the locations and then the latent values, a few times. Spoils the messages. O(N D^2)."""
    n, noise = len(chain.rows), math.exp(chain.scalars.log_noise)
    nodes, _, scratch = chain.state
    inner, parent = chain.order[chain.order >= n], nodes["parent"][:n]
    variance, unused = nodes["s"][parent] + noise, np.empty(len(nodes))
    colouring = chain.covariance.inverse()
    for _ in range(chain.model.n_latent_passes):
        collect(nodes, chain.order, chain.values, noise, scratch)
        scratch[inner] = colouring.whiten(chain.rng.standard_normal((len(inner), scratch.shape[1])))
        distribute(nodes, inner, chain.values, scratch, unused)
        centre = chain.values.take(parent, axis=0)
        _gibbs(chain.leaves, chain.warped_boxes, centre, variance, chain.covariance, chain.rng)


def start_latent_values(
    values: Array, boxes: Boxes, n_coupled: int, rng: np.random.Generator
) -> None:
    """Draw first latent values, in place, under one Gaussian that is fitted along with them.

    Missing cells that started at their column's centre would form clades of their own, and stay.
    """
    n, n_columns = values.shape
    covariance = Covariance(np.eye(n_coupled), np.ones(n_columns - n_coupled))
    centre, ones = np.zeros(values.shape), np.ones(n)
    for _ in range(N_START_PASSES if n_coupled else 1):
        _gibbs(values, boxes, centre, ones, covariance, rng)
        coupled = values[:, :n_coupled]
        centre[:, :n_coupled] = coupled.mean(axis=0)
        residual = coupled - centre[:, :n_coupled]
        sigma = residual.T @ residual / n
        # The ridge is slight with many rows, so that a near line stays one.
        sigma += np.diag(sigma.diagonal() * max((n_coupled / n) ** 2, 1e-9) + 1e-12)
        covariance = covariance._replace(block=np.linalg.inv(np.linalg.cholesky(sigma)).T)


def _gibbs(
    values: Array,
    boxes: Boxes,
    centre: Array,
    variance: Array,
    covariance: Covariance,
    rng: np.random.Generator,
) -> None:
    block, rest = covariance
    redraw_in_boxes(values, *boxes, centre, variance, block @ block.T, rest, rng)


@kernel
def redraw_in_boxes(
    values: Array,
    lower: Array,
    upper: Array,
    centre: Array,
    variance: Array,
    precision: Array,
    rest: Array,
    rng: np.random.Generator,
) -> None:
    """Make one Gibbs pass over rows that are N(centre, variance Sigma), cut to their boxes.

    Given the others, the value j has the mean ``y_j - P_j (y - centre) / P_jj`` and the variance
    ``variance / P_jj``, where P is the inverse of Sigma. O(D) a latent value.
    """
    n_coupled = len(precision)
    for i in range(len(values)):
        for j in range(values.shape[1]):
            if lower[i, j] == upper[i, j]:
                continue
            if j < n_coupled:
                force = 0.0
                for k in range(n_coupled):
                    force += precision[j, k] * (values[i, k] - centre[i, k])
                mean = values[i, j] - force / precision[j, j]
                deviation = math.sqrt(variance[i] / precision[j, j])
            else:
                mean, deviation = centre[i, j], math.sqrt(variance[i]) / rest[j - n_coupled]
            low, high = (lower[i, j] - mean) / deviation, (upper[i, j] - mean) / deviation
            mass, beyond = interval_mass(low, high)
            z = interval_quantile(low, high, mass, beyond, rng.random())
            values[i, j] = mean + deviation * z
