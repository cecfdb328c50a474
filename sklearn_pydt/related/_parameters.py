"""Checks of the parameters that both models have."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar

from .._checks import check_jobs


def check_effort(model: Any) -> None:
    """Refuse a bad `max_iter`, `n_init`, `n_jobs` or `verbose`."""
    check_scalar(model.max_iter, "max_iter", Integral, min_val=1)
    check_scalar(model.n_init, "n_init", Integral, min_val=1)
    check_jobs(model)
