"""Sets of columns that are linearly dependent, but for their rounding."""

from collections.abc import Iterator

import numpy as np

from .._jit import Array
from .._sizes import SINGLE_ERROR

SPARE_ROWS = 10  # beyond a block's columns; with fewer, chance would make them nearly dependent
N_TRIMS, TRIM = 5, 0.05  # of the rows each time; more than may break a rule, as long tails go first
LEAST_T = 4  # the standard errors by which a term's weight must differ from 0
MOST_UNEXPLAINED = 0.02  # of a column's variance; a coarser rounding hides the formula


def near_dependences(values: Array, steps: Array) -> Iterator[tuple[Array, Array]]:
    """Yield sets of columns, each with the rows in which it is dependent.

    The cells have NaN for missing values, and each has a step. The search is repeated without the
    rows of the highest leverage, as a row that alone breaks a dependence has a leverage of 1.
    """
    for rows, block in _blocks(~np.isnan(values)):
        for _ in range(N_TRIMS + 1):
            own = values[np.ix_(rows, block)]
            own = own - np.median(own, axis=0)
            own -= own.mean(axis=0)
            size = np.abs(own).max(axis=0)
            block, own, size = block[size > 0], own[:, size > 0], size[size > 0]
            own /= size
            with np.errstate(over="ignore"):
                rounding = ((steps[np.ix_(rows, block)] / size) ** 2).mean(axis=0).clip(max=1) / 12
            covariance = own.T @ own / len(own)
            for members in _swept(covariance, rounding, len(own)):
                yield block[members], rows
            covariance += np.diag(SINGLE_ERROR**2 * covariance.diagonal())
            leverage = (own.T * np.linalg.solve(covariance, own.T)).sum(axis=0)
            rows = rows[np.argsort(leverage)[: int((1 - TRIM) * len(rows))]]
            if len(rows) <= len(block) + SPARE_ROWS:
                break


def _blocks(is_seen: Array) -> Iterator[tuple[Array, Array]]:
    """Cover the columns with blocks, each of which has enough complete rows. Yields those too."""
    is_left = is_seen.sum(axis=0) > SPARE_ROWS
    while is_left.any():
        block = [int(is_left.argmax())]
        rows = is_seen[:, block[0]]
        for j in np.lexsort((-is_seen[rows].sum(axis=0), ~is_left)).tolist():
            both = rows & is_seen[:, j]
            if j != block[0] and np.count_nonzero(both) > len(block) + SPARE_ROWS:
                rows, block = both, [*block, j]
        is_left[block] = False
        yield np.flatnonzero(rows), np.sort(block)


def _swept(covariance: Array, rounding: Array, n_rows: int) -> Iterator[Array]:
    """Regress each column on the independent ones before it, by the sweep operator."""
    table, is_swept = covariance.copy(), np.zeros(len(covariance), bool)
    for j, variance in enumerate(covariance.diagonal()):
        least = SINGLE_ERROR**2 * variance  # the error of single floats, and of the sweeps
        weights, rest = table[:, j] * is_swept, max(table[j, j], 0) + least
        by_rounding = rounding[j] + weights**2 @ rounding + least
        if rest <= min(3 * by_rounding, MOST_UNEXPLAINED * variance):
            squared_errors = np.abs(table.diagonal()) * rest / (n_rows - is_swept.sum() - 1)
            if (is_term := weights**2 > LEAST_T**2 * squared_errors).any():
                yield np.r_[np.flatnonzero(is_term), j]
            continue
        column = table[:, j] / rest
        table -= np.outer(column, table[j])
        table[:, j] = table[j] = column
        table[j, j], is_swept[j] = -1 / rest, True
