"""Checks of arguments that several estimators and pictures share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Refuse a value that is not one of some words."""
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {tuple(choices)}, got {value!r}.")


def check_jobs(estimator: Any) -> None:
    """Refuse a bad `n_jobs` or `verbose`."""
    if estimator.n_jobs is not None and check_scalar(estimator.n_jobs, "n_jobs", Integral) == 0:
        raise ValueError("n_jobs must be None or a non-zero integer, got 0.")
    check_scalar(estimator.verbose, "verbose", Integral, min_val=0)


def check_format(version: int, latest: int) -> None:
    """Refuse a model that a later release saved."""
    if version > latest:
        raise ValueError(
            f"This model was saved in format {version}, and this sklearn_pydt reads "
            f"formats up to {latest}. Upgrade sklearn_pydt."
        )
