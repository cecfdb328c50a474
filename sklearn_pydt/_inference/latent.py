"""Latent leaf values: each lies in its interval, and is redrawn given the nodes' locations."""

import math

import numpy as np
from scipy.sparse import csr_array

from .._columns.cells import Intervals
from .._jit import Array, kernel
from .._normal import interval_mass, interval_quantile
from .._posterior.covariance import Covariance
from .._tree.messages import distribute
from .chain import Chain

N_START_PASSES = 12  # each leaves about the missing proportion of the last one's error


def redraw_latent_values(chain: Chain, first: int = 0) -> None:
    """Draw the locations, and then the latent values of the leaves from one on, a few times.

    Spoils the messages. O(N D^2).
    """
    n = len(chain.rows)
    inner, parent = chain.order[chain.order >= n], chain.state.nodes["parent"][first:n]
    for _ in range(chain.model.n_latent_passes):
        chain.rebuild()
        state = chain.state
        shocks = chain.rng.standard_normal((len(inner), state.mean.shape[1]))
        distribute(state, inner, shocks, np.empty(state.messages.shape))
        residual = state.mean[first:n] - state.mean.take(parent, axis=0)
        variances = state.nodes["s"][parent], chain.noise
        values, intervals = chain.leaves[first:], chain.warped_intervals.take(slice(first, n))
        redraw_in_intervals(values, intervals, residual, variances, chain.covariance, chain.rng)


def start_latent_values(
    values: Array, intervals: Intervals, levels: Array, n_coupled: int, rng: np.random.Generator
) -> None:
    """Draw first latent values, in place, under one Gaussian that is fitted along with them.

    Its mean has an effect for each F81 level, found by backfitting. Missing cells that
    started far from their likes would form clades of their own, which dissolve slowly.
    """
    n, n_columns = values.shape
    covariance = Covariance(np.eye(n_coupled), np.ones(n_columns - n_coupled))
    centre, variances = np.zeros(values.shape), (np.zeros(n), np.ones(n_columns))
    coupled, mean = values[:, :n_coupled], centre[:, :n_coupled]
    has_missing = intervals.is_unbounded()[:, :n_coupled].any()
    indicators = [_indicators(own) for own in levels.T if has_missing]
    effects = [np.zeros((own.shape[1], n_coupled)) for own in indicators]
    for _ in range(N_START_PASSES if n_coupled else 1):
        whitened = covariance.whiten(values - centre)
        redraw_in_intervals(values, intervals, whitened, variances, covariance, rng)
        mean += (coupled - mean).mean(axis=0)
        for own, effect in zip(indicators, effects, strict=True):
            # The prior of an effect is worth one row.
            step = (own.T @ (coupled - mean) - effect) / (own.sum(axis=0)[:, None] + 1)
            effect += step
            mean += own @ step
        residual = coupled - mean
        sigma = residual.T @ residual / n
        # The ridge is slight with many rows, so that a near line stays one.
        # It leaves the variances as they are, or latent values would grow with every pass.
        ridge = max((n_coupled / n) ** 2, 1e-9)
        sigma = (sigma + np.diag(sigma.diagonal() * ridge + 1e-12)) / (1 + ridge)
        covariance = covariance._replace(block=np.linalg.inv(np.linalg.cholesky(sigma)).T.copy())


def _indicators(levels: Array) -> csr_array:
    rows = np.flatnonzero(levels >= 0)
    return csr_array((np.ones(len(rows)), (rows, levels[rows])), (len(levels), levels.max() + 2))


@kernel
def redraw_in_intervals(
    values: Array,
    intervals: Intervals,
    residual: Array,
    variances: tuple[Array, Array],
    covariance: Covariance,
    rng: np.random.Generator,
) -> None:
    """Make one Gibbs pass over Gaussian rows that are cut to their intervals. O(D) a latent value.

    Row i's whitened residual z has the variances ``v_d = s_i + noise_d``. Given the others, its
    value j has the precision ``P = sum_d W_jd^2 / v_d`` and the mean
    ``y_j - sum_d W_jd z_d / v_d / P``. Changes the values and spoils the residuals.
    """
    (lower, upper), (s, noise), (block, rest) = intervals, variances, covariance
    n_coupled = len(block)
    weight = np.empty(n_coupled)
    for i in range(len(values)):
        for d in range(n_coupled):
            weight[d] = 1.0 / (s[i] + noise[d])
        for j in range(values.shape[1]):
            if lower[i, j] == upper[i, j]:
                continue
            if j < n_coupled:
                force = precision = 0.0
                for d in range(n_coupled):
                    force += block[j, d] * weight[d] * residual[i, d]
                    precision += block[j, d] * weight[d] * block[j, d]
                mean, deviation = values[i, j] - force / precision, 1.0 / math.sqrt(precision)
            else:
                mean = values[i, j] - residual[i, j] / rest[j - n_coupled]
                deviation = math.sqrt(s[i] + noise[j]) / rest[j - n_coupled]
            low, high = (lower[i, j] - mean) / deviation, (upper[i, j] - mean) / deviation
            mass, beyond = interval_mass(low, high)
            value = mean + deviation * interval_quantile(low, high, mass, beyond, rng.random())
            for d in range(n_coupled if j < n_coupled else 0):
                residual[i, d] += block[j, d] * (value - values[i, j])
            values[i, j] = value
