"""Build a predictive from a posterior: on all its leaves, on some, or from a format 1 model."""

from typing import Any

import numpy as np

from .._columns.columns import Columns
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.covariance import Covariance
from .._posterior.posterior import Posterior
from .._tree.arrays import prune
from .locations import LocatedTree, locate
from .member import Member
from .mixture import COMPONENT, Leaves, Mixture, mixture_of
from .predictive import Predictive

# Up to this many, a diagonal Sigma's boxes go to the particles too, which is far quicker than
# weighing every component. Beyond, particles would be too few.
MAX_PARTICLE_COORDINATES = 200


def predictive_of(posterior: Posterior, row_weights: Array | None = None) -> Predictive:
    """Return the predictive, with the trees pruned to the rows of positive weight if given."""
    weight = np.bincount(posterior.leaf_of_row, row_weights)
    members = [
        member_of(posterior, draw, located(posterior, draw, weight > 0), weight)
        for draw in range(posterior.n_draws)
    ]
    return Predictive(posterior.columns, members)


def located(posterior: Posterior, draw: int, is_kept: Array) -> LocatedTree:
    """Return a draw's tree over the marked leaves, with its nodes' locations."""
    (parent, g), values = posterior.shape_and_times(draw), posterior.leaf_values(draw)
    if not is_kept.all():
        parent, old = prune(parent, is_kept)
        g, values = g[old], values[is_kept]
    theta, alpha, c, noise, _ = posterior.scalars[draw].tolist()
    return locate(parent, g, values, (theta, alpha, c), noise)


def member_of(
    posterior: Posterior,
    draw: int,
    tree: LocatedTree,
    weight: Array,
    sigma: tuple[Covariance, float] | None = None,
) -> Member:
    """Return the density of a tree over the leaves of positive weight.

    `sigma` replaces the draw's Sigma and its degrees of freedom.
    """
    covariance, dof = sigma or (posterior.covariance(draw), posterior.scalars[draw, -1])
    leaves = Leaves(posterior.leaves.first[weight > 0], weight[weight > 0])
    numbers, n_coordinates = posterior.columns.numbers, posterior.columns.n_coordinates
    if len(covariance.block) < n_coordinates <= MAX_PARTICLE_COORDINATES:
        covariance = covariance.widened(n_coordinates)
    mixture = mixture_of(tree, covariance, dof, numbers, leaves)
    return Member(mixture, posterior.warps[posterior.chain[draw]], numbers)


def predictive_of_frozen(columns: Columns, frozen: list[dict[str, Any]]) -> Predictive:
    """Return the predictive of a format 1 model, which holds mixtures and no posterior."""
    members = []
    for saved in frozen:
        covariance = Covariance(np.array(saved["block"]), np.array(saved["rest"]))
        mixture = Mixture.assemble(
            np.array(saved["parent"]),
            np.array(saved["components"], dtype=COMPONENT),
            covariance.colour(np.array(saved["mean"])),
            np.array(saved["leaf_rows"]),
            covariance,
            columns.numbers,
        )
        members.append(Member(mixture, Warp(*saved["warp"]), columns.numbers))
    return Predictive(columns, members)
