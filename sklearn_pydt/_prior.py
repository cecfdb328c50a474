"""The Pitman-Yor diffusion tree prior: its families, its rates and its closed form.

Throughout, ``g = log(1 - t)`` and ``H_n = sum_{i=1..n} Gamma(i - alpha) / Gamma(i + 1 + theta)``.
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ._jit import Array, inlined, kernel

MAX_THETA = 100.0  # 1 / Gamma(2 + theta) scales every rate, and underflows not far beyond
ROUNDING = 1e-9  # of theta + K alpha, which is 0 where a node is full

_FAMILIES = (
    "The families are: 0 <= alpha < 1 with theta > -2 * alpha (any number of children); "
    "alpha < 0 with theta = -k * alpha for a whole k >= 3 (at most k children); "
    "alpha < 1 with theta = -2 * alpha (binary); and alpha = 1 (one Gaussian)."
)


def check_parameters(
    theta: float | None, alpha: float | None, c: float | None, *, may_learn: bool = True
) -> None:
    """Refuse values outside every family. None stands for a value that will be learned."""
    for name, value in {"theta": theta, "alpha": alpha, "c": c}.items():
        if (value is not None or not may_learn) and not math.isfinite(
            check_scalar(value, name, Real)
        ):
            raise ValueError(f"{name} must be a finite number, got {value}.")
    if c is not None and c <= 0:
        raise ValueError(f"c must be positive, got {c}.")
    if (theta or 0) > MAX_THETA or (alpha or 0) < -MAX_THETA / 2:
        raise ValueError(
            f"theta must be at most {MAX_THETA:g} and alpha at least {-MAX_THETA / 2:g}, "
            f"got theta={theta} and alpha={alpha}."
        )
    if not _in_a_family(theta, alpha):
        raise ValueError(f"theta={theta} and alpha={alpha} lie outside every family. {_FAMILIES}")


def _in_a_family(theta: float | None, alpha: float | None) -> bool:
    if alpha is None:
        return theta is None or theta > -2
    if alpha > 1 or theta is None:
        return alpha <= 1
    if alpha >= 0:
        return theta + 2 * alpha > -ROUNDING
    most = round(-theta / alpha)
    return most >= 2 and abs(theta + most * alpha) < ROUNDING


@inlined
def log_first_rate(theta: float, alpha: float) -> float:
    """Return ``log H_1``: a second row leaves the first at the rate ``c H_1`` per unit of g."""
    return math.lgamma(1 - alpha) - math.lgamma(2 + theta)


def divergence_rates(n: int, theta: float, alpha: float, c: float) -> Array:
    """Return, for m = 0..n, the rate per unit of g of leaving an edge that m rows took.

    The rate is ``c Gamma(m - alpha) / Gamma(m + 1 + theta)``, and 0 at m = 0, so the cumulative
    sum is ``c H_m``.
    """
    m = np.arange(1.0, n)
    rates = np.zeros(n + 1)
    rates[1] = c * math.exp(log_first_rate(float(theta), float(alpha)))
    rates[2:] = rates[1] * np.cumprod((m - alpha) / (m + 1 + theta))
    return rates


def log_new_child(n_children: Array, theta: float, alpha: float) -> Array:
    """Return ``log(theta + K alpha)``, or -inf where a node with K children is full."""
    weight = theta + n_children * alpha
    return np.log(weight, out=np.full(weight.shape, -np.inf), where=weight > ROUNDING)


class TreeStatistics(NamedTuple):
    """The sufficient statistics of a tree of N leaves for its prior, each by a count of 0 to N."""

    n_nodes: Array  # how many internal nodes have so many rows below them
    span: Array  # the total g_parent - g_node of those nodes
    n_wider: Array  # how many nodes have more than so many children

    @classmethod
    def of(cls, size: Array, n_children: Array, span: Array) -> "TreeStatistics":
        """Count the internal nodes, given one entry for each."""
        n_nodes = np.bincount(size).astype(float)
        at_most = np.bincount(n_children, minlength=len(n_nodes)).cumsum()
        return cls(n_nodes, np.bincount(size, span), float(len(size)) - at_most)


@kernel
def log_tree_prior(statistics: TreeStatistics, theta: float, alpha: float, c: float) -> float:
    """Return the log density of a tree's shape and of every internal node's g. O(N).

    A node of m rows, with K children of n_k rows, adds ``log c - span c H_{m-1}
    + sum_{k=2..K-1} log(theta + k alpha) + sum_k lnGamma(n_k - alpha) - lnGamma(m + theta)
    - (K - 1) lnGamma(1 - alpha)``.
    """
    n_nodes, span, n_wider = statistics
    n = len(n_nodes) - 1
    if alpha == 1:
        return 0.0 if n_wider[n - 1] == 1 and span[n] == 0 else -math.inf
    total = math.lgamma(1 - alpha) - math.lgamma(n - alpha)  # the root is no one's child
    hazard, rate = 0.0, c * math.exp(log_first_rate(theta, alpha))
    for m in range(2, n + 1):
        hazard += rate
        rate *= (m - 1 - alpha) / (m + theta)
        if n_nodes[m] > 0:
            per_node = math.log(c) + math.lgamma(m - alpha) - math.lgamma(m + theta)
            total += n_nodes[m] * per_node - span[m] * hazard
        if n_wider[m] > 0:
            weight = theta + m * alpha
            total += n_wider[m] * math.log(weight) if weight > ROUNDING else -math.inf
    return total
