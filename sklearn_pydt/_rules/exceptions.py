"""Tell the errors that a rule may have from rows that show it to be no rule."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from .._jit import Array
from .._sizes import FEWEST_ROWS, SIGNIFICANCE
from .rule import Rule

MOST_BROKEN = 0.02  # of the rows; more exceptions are likelier to be meant


def most_exceptions(n_rows: float, by_chance: float = 1.0) -> int:
    """Return how many rows may break a rule, given the proportion of shuffled rows that do.

    A rule that most shuffled rows keep says little, and so is allowed fewer.
    """
    return math.ceil(MOST_BROKEN * n_rows * min(1.0, 2 * by_chance))


def log_choices(n_rows: Any, n_chosen: Any) -> Any:
    """Return the log binomial coefficient, which a probability pays for its exceptions."""
    return gammaln(n_rows + 1) - gammaln(n_chosen + 1) - gammaln(n_rows - n_chosen + 1)


def is_tail(margins: Array) -> bool:
    """Return whether most of the negative margins of a rule only continue the others."""
    kept, broken = margins[margins >= 0], margins[margins < 0]
    reach = (np.quantile(kept, 0.25) - kept.min()) / 2
    return bool(len(broken) and np.median(broken) > kept.min() - reach)


def is_subgroup(rule: Rule, cells: Array, is_broken: Array) -> bool:
    """Return whether many rows that break a rule lie in a narrower range than chance would give.

    That may be in any variable. But an error makes one of the rule's own cells extreme, so it
    takes two of those. Fewer than `FEWEST_ROWS` rows must share one value of another variable.
    """
    n_broken, narrow = int(is_broken.sum()), set()
    sizes = {n for k in (1, 2, 4) if (n := math.ceil(n_broken / k)) > 1}
    for j, column in enumerate(cells.T if sizes else ()):
        own, column = (np.sort(x[~np.isnan(x)]) for x in (column[is_broken], column))
        is_own = j in (rule.outputs or rule.features)
        for n in sizes:
            low, high = own[: 1 - n], own[n - 1 :]
            between = np.searchsorted(column, high, "right") - np.searchsorted(column, low)
            log_probability = log_choices(between - 1, n - 1) - log_choices(
                max(n, len(column)), n - 1
            )
            log_probability += log_choices(max(n, len(own)), n) + np.log(np.where(low < high, n, 1))
            is_alike = log_probability < math.log(SIGNIFICANCE / cells.shape[1])
            if (is_alike & (low == high)).any() and (n >= FEWEST_ROWS or not is_own):
                return True
            if is_alike.any() and n >= FEWEST_ROWS:
                narrow |= {j} if is_own else {j, -1}
    return len(narrow) > 1
