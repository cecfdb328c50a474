"""Two Bayesian nonparametric models that use no tree."""

from ._attributes import InfiniteLatentAttributes
from ._gprn import GPRNRegressor

__all__ = ["GPRNRegressor", "InfiniteLatentAttributes"]
