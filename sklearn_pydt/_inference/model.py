"""What every chain of a fit has in common: the priors, and the form of Sigma and the warps."""

import math
from typing import NamedTuple

from .._columns.columns import Columns
from .._columns.warp import TAIL_LIMIT
from .._jit import Array
from .._sizes import MAX_COUPLED, MAX_WARPED
from .covariance import Structure
from .hyperparameters import Hyperprior
from .problem import Problem

MAX_FULL = 2000  # coordinates; a full Sigma costs their square a row
ROWS_A_DIRECTION = 4  # with fewer, noise groups fit chance and lower the held-out score
LATENT_PASSES = 3  # a sweep; they are cheap, and levels and censored tails move slowly


class Model(NamedTuple):
    """The choices that a chain does not learn."""

    hyperprior: Hyperprior
    structure: Structure
    warped: Array  # the coordinates that the warp applies to
    learns_warp: bool
    tail_limit: float = math.inf
    power_warps_only: bool = False  # the other terms can close the valley between two clusters
    n_latent_passes: int = 1  # in each sweep
    frequencies: tuple[Array, ...] = ()  # of each F81 column's levels among the rows
    frees_noise: bool = True  # whether there are rows enough for the directions' noise to differ

    @classmethod
    def of(
        cls,
        problem: Problem,
        hyperprior: Hyperprior,
        covariance_type: str,
        is_warped: bool,
        power_warps_only: bool = False,
    ) -> "Model":
        """Return the model of a table, under an estimator's parameters."""
        columns, is_censored = problem.columns, problem.cells.sides.any()
        return cls(
            hyperprior,
            Structure(_n_coupled(columns, covariance_type), pooled=covariance_type == "spherical"),
            warped=columns.numbers,
            learns_warp=is_warped and 0 < len(columns.numbers) <= MAX_WARPED,
            tail_limit=TAIL_LIMIT,
            power_warps_only=power_warps_only,
            n_latent_passes=LATENT_PASSES if columns.has_levels or is_censored else 1,
            frequencies=problem.frequencies(),
            frees_noise=len(problem.leaves.row) > ROWS_A_DIRECTION * columns.n_coordinates,
        )

    @property
    def is_star(self) -> bool:
        """Whether alpha = 1, where all rows leave the root at once and the tree cannot move."""
        return self.hyperprior.alpha == 1


def _n_coupled(columns: Columns, covariance_type: str) -> int:
    """Couple all the coordinates if they are few enough, or else the numbers alone."""
    if covariance_type in ("diag", "spherical"):
        return 0
    limit = MAX_FULL if covariance_type == "full" else MAX_COUPLED
    if covariance_type == "full" and len(columns.numbers) > limit:
        raise ValueError(
            f"covariance_type='full' takes at most {MAX_FULL} numeric columns, and X has "
            f"{len(columns.numbers)}. Use 'diag' or 'auto'."
        )
    return next(n for n in (columns.n_coordinates, len(columns.numbers), 0) if n <= limit)
