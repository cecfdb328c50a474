"""Normalised densities of numbers and levels. Each is tuned on the training rows.

The tuning also chooses between standardised numbers and their normal scores, which gives every
peer a way to follow skew and piles.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from frames import numeric_columns, text_columns
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, ParameterGrid


class Rows(NamedTuple):
    """Encoded rows."""

    numbers: np.ndarray
    levels: list[np.ndarray]  # a block of indicators for each text column
    log_jacobian: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        levels = [block[rows] for block in self.levels]
        return Rows(self.numbers[rows], levels, self.log_jacobian[rows])


def tuned_mixture(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """A mixture whose components each have a full Gaussian and independent levels."""
    return _tuned(_mixture, {"k": [1, 2, 4, 8, 16], "shrinkage": [2, 20]}, train, test)


def tuned_regressions(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Each text column by logistic regression on those before it, then the numbers given them all.

    The numbers are linear in the levels, and their residuals follow a Gaussian mixture.
    """
    return _tuned(_regressions, {"k": [1, 2, 4], "C": [0.1, 1]}, train, test)


def tuned_kde(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """A kernel that is Gaussian in the whitened numbers, and redraws each level by some chance."""
    grid = {"bandwidth": np.geomspace(0.15, 0.9, 7), "redraw": [0.1, 0.3, 0.6]}
    return _tuned(_kde, grid, train, test)


def _tuned(log_density: Callable, grid: dict, train: pd.DataFrame, test: pd.DataFrame) -> float:
    def score(rows: Rows, options: dict, fitted: np.ndarray, scored: np.ndarray) -> float:
        new = rows.take(scored)
        return float(np.mean(log_density(rows.take(fitted), new, **options) + new.log_jacobian))

    table, folds = pd.concat([train, test]), list(KFold(3).split(train))
    encodings = [_encode(table, len(train), most_components) for most_components in (1, 5)]
    candidates = [(rows, options) for rows in encodings for options in ParameterGrid(grid)]
    best = max(candidates, key=lambda candidate: sum(score(*candidate, *fold) for fold in folds))
    return score(*best, *np.split(np.arange(len(table)), [len(train)]))


def _encode(table: pd.DataFrame, n_train: int, most_components: int) -> Rows:
    """Take each number to its normal score under a mixture; one component just standardises."""
    numbers, log_jacobian = [], np.zeros(len(table))
    for x in table[numeric_columns(table)].to_numpy().T:
        scale = x[:n_train].std()
        x = (x[:, None] - x[:n_train].mean()) / scale
        fits = [GaussianMixture(k + 1, random_state=0) for k in range(most_components)]
        fit = min(fits, key=lambda fit: fit.fit(x[:n_train]).bic(x[:n_train]))
        standard = (x - fit.means_.ravel()) / np.sqrt(fit.covariances_.ravel())
        below, above = norm.cdf(standard) @ fit.weights_, norm.sf(standard) @ fit.weights_
        z = np.sign(above - below) * norm.ppf(np.minimum(below, above).clip(1e-300))
        numbers.append(z)
        log_jacobian += fit.score_samples(x) - norm.logpdf(z) - np.log(scale)
    levels = [pd.get_dummies(table[name]).to_numpy(float) for name in text_columns(table)]
    return Rows(np.column_stack(numbers), levels, log_jacobian)


def _proportions(block: np.ndarray) -> np.ndarray:
    return (block.sum(axis=0) + 0.5) / (len(block) + 0.5 * block.shape[1])


def _covariance(rows: Rows) -> np.ndarray:
    return np.atleast_2d(np.cov(rows.numbers.T))


def _mixture(train: Rows, test: Rows, k: int, shrinkage: float) -> np.ndarray:
    """Run EM, with each component shrunk towards the whole table by that many rows' worth."""
    spread, shares = _covariance(train), [_proportions(block) for block in train.levels]

    def log_joint(weight: np.ndarray, rows: Rows) -> np.ndarray:
        size, mean = weight.sum(), np.average(train.numbers, axis=0, weights=weight)
        scatter = (weight * (train.numbers - mean).T) @ (train.numbers - mean)
        covariance = (scatter + shrinkage * spread) / (size + shrinkage)
        total = np.log(size / len(weight)) + multivariate_normal.logpdf(
            rows.numbers, mean, covariance
        )
        for block, share, new in zip(train.levels, shares, rows.levels, strict=True):
            total += new @ np.log((weight @ block + shrinkage * share) / (size + shrinkage))
        return total

    start = KMeans(k, random_state=0).fit_predict(np.hstack([train.numbers, *train.levels]))
    weights = np.eye(k)[:, start]
    for _ in range(20):
        weights = softmax([log_joint(weight, train) for weight in weights], axis=0) + 1e-12
    return logsumexp([log_joint(weight, test) for weight in weights], axis=0)


def _regressions(train: Rows, test: Rows, k: int, C: float) -> np.ndarray:
    total = test.levels[0] @ np.log(_proportions(train.levels[0]))
    for j, block in enumerate(train.levels[1:], start=1):
        # A made-up average row for each level keeps the unseen ones possible.
        X, n_levels = np.hstack(train.levels[:j]), block.shape[1]
        X = np.vstack([X, np.tile(X.mean(axis=0), (n_levels, 1))])
        fit = LogisticRegression(C=C).fit(X, np.r_[block.argmax(axis=1), range(n_levels)])
        total += (fit.predict_log_proba(np.hstack(test.levels[:j])) * test.levels[j]).sum(axis=1)
    line = RidgeCV(np.geomspace(0.1, 1000, 5)).fit(np.hstack(train.levels), train.numbers)
    seen, new = (
        rows.numbers - line.predict(np.hstack(rows.levels)).reshape(rows.numbers.shape)
        for rows in (train, test)
    )
    return total + GaussianMixture(k, reg_covar=1e-3, random_state=0).fit(seen).score_samples(new)


def _kde(train: Rows, test: Rows, bandwidth: float, redraw: float) -> np.ndarray:
    root = bandwidth * np.linalg.cholesky(_covariance(train))
    new, seen = (np.linalg.solve(root, rows.numbers.T).T for rows in (test, train))
    kernel = (
        -cdist(new, seen, "sqeuclidean") / 2 - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
    )
    for block, asked in zip(train.levels, test.levels, strict=True):
        kernel += asked @ np.log((1 - redraw) * block + redraw * _proportions(block)).T
    return logsumexp(kernel, axis=1) - np.log(len(seen))
