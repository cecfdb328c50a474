"""Continue a linear predictor beyond the training ranges of its inputs."""

import numpy as np
from scipy.special import chdtri

from .._jit import Array
from .._sizes import SIGNIFICANCE
from .predictor import LinearPredictor

PROBES = np.linspace(0, 1, 7)  # at which the slope over half of a range is measured
SLOPE = (PROBES - 0.5) / (PROBES @ (PROBES - 0.5))  # their least-squares weights
SURROGATE_ROWS = 1000  # that measure the correlations among inputs


def offsets(predictor: LinearPredictor, inputs: Array, known: Array) -> tuple[Array, Array]:
    """Return what inputs beyond their ranges add to the predictor's `values`, and its deviation.

    Each goes on at its least-squares slope over the nearer half of its range. That is as uncertain
    as a value is, and as its difference from the slope over the other half. `known` holds the
    inputs of some training rows.
    """
    added, variances = np.zeros((2, len(inputs), len(predictor.intercepts)))
    if not (ranges := predictor.ranges()):
        return added, variances
    splines, (low, high) = list(ranges), np.transpose(list(ranges.values()))
    seen = inputs[:, splines] - inputs[:, splines].clip(low, high)
    excess, unexplained = _with_surrogates(seen, known[:, splines])
    for k in np.flatnonzero(excess.any(axis=0)):
        rows = np.flatnonzero(excess[:, k])
        below, above = _rises(predictor, inputs[rows], splines[k], low[k], high[k])
        n_halves = 2 * excess[rows, k, None] / (high[k] - low[k])
        rise = np.where(n_halves > 0, above, below)
        # A rise that may be noise is shrunk to 0, or a far code would multiply it.
        lost = rise * (chdtri(1, SIGNIFICANCE) * predictor.errors**2 / (rise**2 + 1e-100)).clip(
            0, 1
        )
        added[rows] += n_halves * (rise - lost)
        variance = predictor.errors**2 + (above - below) ** 2 + lost**2
        variances[rows] += n_halves**2 * (variance + unexplained[rows, k, None] * rise**2)
    return added, np.sqrt(variances)


def _rises(predictor: LinearPredictor, inputs: Array, j: int, low: float, high: float) -> Array:
    """Return the (2, rows, outputs) rises over the lower and upper halves of one input's range."""
    terms = [own for own in predictor.terms if j in (x.input for x in own.factors)]
    moved = inputs.repeat(2 * len(PROBES), axis=0)
    moved[:, j] = np.tile(low + (high - low) * np.r_[PROBES, 1 + PROBES] / 2, len(inputs))
    values = predictor._replace(terms=terms).values(moved)
    return np.einsum("ihpk,p->hik", values.reshape(len(inputs), 2, len(PROBES), -1), SLOPE)


def _with_surrogates(excess: Array, known: Array) -> tuple[Array, Array]:
    """Regress each missing input's excess on that of the row's seen input that is most like it.

    Also returns the proportion of each input's variance that this leaves.
    """
    is_missing, filled = np.isnan(excess), np.nan_to_num(excess)
    unexplained, is_beyond = np.zeros(excess.shape), filled.any(axis=1)
    is_known = ~np.isnan(known)
    centres = np.nansum(known, axis=0) / is_known.sum(axis=0).clip(1)
    centred = np.nan_to_num(known - centres)
    for j in np.flatnonzero(is_missing[is_beyond].any(axis=0)):
        rows = np.flatnonzero(is_beyond & is_missing[:, j])
        # Each pair's sums are over the rows that have both.
        own, others = centred[:, j] ** 2 @ is_known + 1e-100, is_known[:, j] @ centred**2 + 1e-100
        slopes = centred[:, j] @ centred / others
        explained = slopes**2 * others / own
        best = np.where(is_missing[rows], -1, explained).argmax(axis=1)
        filled[rows, j] = slopes[best] * excess[rows, best]
        unexplained[rows, j] = (1 - explained[best]).clip(0)
    return filled, unexplained
