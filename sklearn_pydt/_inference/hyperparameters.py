"""The model's scalars: the coordinates in which they move, and their priors."""

import math
from typing import NamedTuple

from .._prior import MAX_THETA, log_first_rate

OFFSET_DEVIATION = 2.5  # of the log of a band's noise, around log psi


class Scalars(NamedTuple):
    """Unbounded coordinates, each with an independent normal prior."""

    logit_alpha: float  # alpha's place in the interval that a fixed theta leaves to it
    log_excess: float  # log(theta + 2 alpha)
    log_rate: float  # log(c H_1), which unlike c hardly depends on theta and alpha
    log_noise: float
    log_strength: float  # of the shrinkage of Sigma
    log_scale: float  # of the matrix that Sigma is shrunk to


class Hyperprior(NamedTuple):
    """The values that the user fixed, and the priors of the rest."""

    theta: float | None
    alpha: float | None
    c: float | None
    mean: Scalars = Scalars(-1.5, 0.0, 0.0, -4.0, 2.0, 0.0)
    deviation: Scalars = Scalars(1.0, 1.0, 1.0, 3.0, 2.0, 4.0)

    def free_tree_coordinates(self) -> list[str]:
        """Name the coordinates on which the tree's prior depends."""
        given = {"logit_alpha": self.alpha, "log_excess": self.theta, "log_rate": self.c}
        return [name for name, value in given.items() if value is None and self.alpha != 1]

    def log_density(self, scalars: Scalars) -> float:
        """Return the log prior, up to a constant."""
        terms = zip(scalars, self.mean, self.deviation, strict=True)
        return -0.5 * sum(((x - mean) / deviation) ** 2 for x, mean, deviation in terms)

    def parameters(self, scalars: Scalars) -> tuple[float, float, float]:
        """Return (theta, alpha, c), always inside a family."""
        theta, alpha, c = self.theta, self.alpha, self.c
        if alpha is None:
            lowest = max(0.0, -(theta or 0.0) / 2)
            alpha = lowest + (1 - lowest) / (1 + math.exp(-min(scalars.logit_alpha, 15)))
        if theta is None:
            excess = min(math.exp(scalars.log_excess), MAX_THETA + 2 * alpha)
            if alpha < 0:  # only whole numbers of children are allowed
                excess = -alpha * math.floor(excess / -alpha)
            theta = excess - 2 * alpha
        if c is None:
            c = math.exp(scalars.log_rate - (log_first_rate(theta, alpha) if alpha < 1 else 0))
        return theta, alpha, c
