"""Checks of the parameters that both models have."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar


def check_effort(model: Any) -> None:
    """Refuse a bad `max_iter`, `n_init`, `n_jobs` or `verbose`."""
    check_scalar(model.max_iter, "max_iter", Integral, min_val=1)
    check_scalar(model.n_init, "n_init", Integral, min_val=1)
    check_scalar(model.verbose, "verbose", Integral, min_val=0)
    if model.n_jobs is not None and check_scalar(model.n_jobs, "n_jobs", Integral) == 0:
        raise ValueError("n_jobs must be None or a non-zero integer, got 0.")
