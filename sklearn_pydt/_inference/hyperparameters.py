"""The model's scalars: the coordinates in which they move, and their priors."""

import math
from typing import NamedTuple

from .._jit import Array, inlined
from .._prior import MAX_THETA, log_first_rate

OFFSET_DEVIATION = 2.5  # of the log of a group's noise, around log psi


class Scalars(NamedTuple):
    """Unbounded coordinates, each with an independent normal prior."""

    logit_alpha: float  # alpha's place in the interval that a fixed theta leaves to it
    log_excess: float  # log(theta + 2 alpha)
    log_rate: float  # log(c H_1), which unlike c hardly depends on theta and alpha
    log_noise: float
    log_strength: float  # of the shrinkage of Sigma
    log_scale: float  # of the matrix that Sigma is shrunk to


LOGIT_ALPHA, LOG_EXCESS, LOG_RATE, LOG_NOISE, LOG_STRENGTH, LOG_SCALE, N_SCALARS = range(7)


class Hyperprior(NamedTuple):
    """The values that the user fixed, with NaN for one that is learned, and the priors."""

    theta: float
    alpha: float
    c: float
    mean: Scalars = Scalars(-1.5, 0.0, 0.0, -4.0, 2.0, 0.0)
    deviation: Scalars = Scalars(1.0, 1.0, 1.0, 3.0, 2.0, 4.0)

    @classmethod
    def of(cls, theta: float | None, alpha: float | None, c: float | None) -> "Hyperprior":
        """Take the values as the user gives them."""
        theta, alpha, c = (math.nan if x is None else float(x) for x in (theta, alpha, c))
        return cls(theta, alpha, c)

    def free_tree_coordinates(self) -> list[int]:
        """Return the positions of the coordinates on which the tree's prior depends."""
        given = {LOGIT_ALPHA: self.alpha, LOG_EXCESS: self.theta, LOG_RATE: self.c}
        return [i for i, value in given.items() if math.isnan(value) and self.alpha != 1]

    def parameters(self, scalars: Scalars) -> tuple[float, float, float]:
        """Return (theta, alpha, c)."""
        return tree_parameters(self, scalars)


@inlined
def tree_parameters(hyperprior: Hyperprior, scalars: Scalars | Array) -> tuple[float, float, float]:
    """Return (theta, alpha, c), always inside a family."""
    theta, alpha, c = hyperprior.theta, hyperprior.alpha, hyperprior.c
    if math.isnan(alpha):
        lowest = -theta / 2 if theta < 0 else 0.0
        alpha = lowest + (1 - lowest) / (1 + math.exp(-min(scalars[LOGIT_ALPHA], 15.0)))
    if math.isnan(theta):
        excess = min(math.exp(scalars[LOG_EXCESS]), MAX_THETA + 2 * alpha)
        if alpha < 0:  # only whole numbers of children are allowed
            excess = -alpha * math.floor(excess / -alpha)
        theta = excess - 2 * alpha
    if math.isnan(c):
        c = math.exp(scalars[LOG_RATE] - (log_first_rate(theta, alpha) if alpha < 1 else 0.0))
    return theta, alpha, c


@inlined
def node_width(n_columns: int, theta: float, alpha: float, c: float) -> float:
    """Return Laplace's width for the posterior of a node's g.

    It turns a new node's density into a mass that can be weighed against joining an old node.
    The data give the curvature D / 2 of a log variance. The prior's exponential has the width
    e / rate, which keeps the objective bounded in c.
    """
    rate = c * math.exp(log_first_rate(theta, alpha))
    return 1 / math.sqrt(n_columns / (4 * math.pi) + (rate / math.e) ** 2)
