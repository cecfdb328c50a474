"""Ridge regression, linear or logistic, with a penalty for each group of coefficients.

The penalties maximise the marginal likelihood, by the fixed point of MacKay (1992). Each is shrunk
towards that of the groups of its sort, so that a wide table does not fit chance.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit, logit

from .._jit import Array

MOST_ROUNDS = 15
TOLERANCE = 0.002  # of the errors' deviation; a round that moves the fit less is the last
WILD = 5.0  # deviations; a larger error counts as this one, so that a typing error bends nothing
FLAT = 25.0  # the prior variance of the intercept
LEAST_NOISE = 1e-7  # of the target's variance; keeps an exact fit's equations well conditioned


class Design(NamedTuple):
    """Centred regressors, and last a column of ones."""

    matrix: Array  # (rows, coefficients)
    group: Array  # of each coefficient but the last
    sort: Array  # of each group
    is_doubted: Array  # whether a group's sort is to vanish, unless the rows clearly show it
    lacks: Array  # (rows, groups) whether a row's cells for a group are unknown


class Ridge(NamedTuple):
    """A fit, on the scale of the target or of its log odds."""

    coefficients: Array
    held_out: Array  # each row's value, as the other rows give it
    scores: Array  # the derivative of each row's log likelihood by its value
    information: Array  # the variance of that
    noise: float  # the variance of the errors, or 1
    error: float  # the usual standard error of a value


def fit_ridge(design: Design, y: Array, weights: Array, is_logistic: bool) -> Ridge:
    """Regress standardised numbers, or zeros and ones. The weights count rows."""
    X, group, sort, _, lacks = design
    variances, noise = np.full(len(sort), 1 / max(len(sort), 1)), 1.0
    beta, squares = np.zeros(X.shape[1]), np.average(X[:, :-1] ** 2, 0, weights)
    beta[-1] = logit((weights @ y + 0.5) / (weights.sum() + 1)) if is_logistic else 0.0
    fitted, own = X @ beta, weights
    for turn in range(MOST_ROUNDS):
        prior, working = np.r_[variances[group], FLAT], y
        if is_logistic:
            spread = (expit(fitted) * expit(-fitted)).clip(1e-9)
            own, working = weights * spread, fitted + (y - expit(fitted)) / spread
        root = np.sqrt(own / noise)
        scaled = X * root[:, None] * np.sqrt(prior)
        solution, freedom, inverse = _solve(scaled, root * working)
        step = solution * np.sqrt(prior) - beta
        beta = beta + step * (_length(X, y, weights, prior, beta, step) if is_logistic else 1.0)
        moved, fitted = X @ beta - fitted, X @ beta
        if turn == MOST_ROUNDS - 1 or (turn > 2 and np.mean((root * moved) ** 2) < TOLERANCE**2):
            break
        variances = _variances(beta[:-1], freedom[:-1], design)
        if not is_logistic:
            left = weights.sum() * max(1 - freedom.sum() / len(y), 1e-9)
            noise = own @ (y - fitted) ** 2 / left + LEAST_NOISE
            # What a row lacks is part of its error.
            lacking = lacks @ np.bincount(group, squares * beta[:-1] ** 2, len(sort))
            own = weights * noise / np.maximum(noise + lacking, ((y - fitted) / WILD) ** 2)

    is_wide = X.shape[1] > len(X)
    leverage = 1 - inverse.diagonal() if is_wide else ((scaled @ inverse) * scaled).sum(axis=1)
    held_out = fitted - (working - fitted) * leverage / (1 - leverage).clip(1e-12)
    residuals = y - expit(fitted) if is_logistic else y - fitted
    scores = (weights if is_logistic else own / noise) * residuals
    # A row of leverage h moves its own fit by h e, and a fit has the variance h var(e).
    error = np.sqrt(np.average((fitted - held_out) * (working - held_out), weights=root**2))
    return Ridge(beta, held_out, scores, root**2, float(noise), float(error) + 1e-12)


def _solve(A: Array, b: Array) -> tuple[Array, Array, Array]:
    """Minimise |A u - b|^2 + |u|^2, through the smaller of A'A and AA'.

    Returns u, each entry's degrees of freedom, and the inverse of that matrix plus the identity.
    """
    is_wide = A.shape[1] > len(A)
    gram = A @ A.T if is_wide else A.T @ A
    factor = cho_factor(gram + np.eye(len(gram)))
    inverse = cho_solve(factor, np.eye(len(gram)))
    if is_wide:
        return A.T @ cho_solve(factor, b), ((inverse @ A) * A).sum(axis=0), inverse
    return cho_solve(factor, A.T @ b), (1 - inverse.diagonal()).clip(0), inverse


def _length(X: Array, y: Array, weights: Array, prior: Array, beta: Array, step: Array) -> float:
    """Return the best part of a Newton step, which overshoots where classes are nearly apart."""
    lengths = 0.5 ** np.arange(6)
    tries = beta[:, None] + step[:, None] * lengths
    gains = weights @ log_expit((2 * y - 1)[:, None] * (X @ tries)) - 0.5 / prior @ tries**2
    return float(lengths[gains.argmax()])


def _variances(beta: Array, freedom: Array, design: Design) -> Array:
    """Return each group's squares over its degrees of freedom, with one more of its sort's."""
    _, group, sort, is_doubted, _ = design
    squares, freedom = (np.bincount(group, each, len(sort)) + 1e-12 for each in (beta**2, freedom))
    pooled = np.bincount(sort, squares)[sort] / (np.bincount(sort, freedom)[sort] + is_doubted)
    return (squares + pooled) / (freedom + 1)
