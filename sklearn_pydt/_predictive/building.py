"""Build a predictive from a posterior, on all its leaves or on some."""

from dataclasses import replace

import numpy as np

from .._jit import Array
from .._posterior.covariance import Covariance
from .._posterior.posterior import Posterior
from .._sizes import MAX_COUPLED
from .._tree.arrays import prune
from .draw_predictive import DrawPredictive
from .locations import Evolution, LocatedTree, locate
from .mixture import LeafRows, mixture_of
from .predictive import Predictive


def predictive_of(posterior: Posterior, n_particles: int = 0) -> Predictive:
    """Return the predictive of all the kept draws."""
    weight = np.asarray(posterior.leaf_weight)
    per_draw = [
        draw_predictive(posterior, draw, located(posterior, draw), weight)
        for draw in range(posterior.n_draws)
    ]
    return Predictive(posterior.columns, per_draw, n_particles)


def bootstrap_predictive(posterior: Posterior, draw: int, rng: np.random.Generator) -> Predictive:
    """Return a draw of the rows' distribution itself, of which a tree's predictive is the mean.

    The nodes' locations are drawn, and so are the clades' weights, by the Bayesian bootstrap.
    """
    weight = rng.standard_exponential(posterior.n_leaves) * posterior.leaf_weight
    one_draw = draw_predictive(posterior, draw, located(posterior, draw, rng=rng), weight)
    return Predictive(posterior.columns, [one_draw])


def with_hosts(posterior: Posterior, n_jobs: int | None) -> Posterior:
    """Assign each row without a leaf to its median attachment leaf in the last tree."""
    leaf_of_row, draw = posterior.leaf_of_row.copy(), posterior.n_draws - 1
    if not (is_guest := leaf_of_row < 0).any():
        return posterior
    one_draw = draw_predictive(posterior, draw, located(posterior, draw), posterior.leaf_weight)
    predictive = Predictive(posterior.columns, [one_draw])
    leaf_of_row[is_guest] = leaf_of_row[predictive.hosts(posterior.cells[is_guest], n_jobs)]
    return replace(posterior, leaf_of_row=leaf_of_row)


def located(
    posterior: Posterior,
    draw: int,
    is_kept: Array | None = None,
    rng: np.random.Generator | None = None,
) -> LocatedTree:
    """Return a draw's tree over all or the marked leaves, with its nodes' locations."""
    (parent, g), values = posterior.shape_and_times(draw), posterior.leaf_values(draw)
    levels, weights = posterior.leaf_levels, np.asarray(posterior.leaf_weight)
    if is_kept is not None and not is_kept.all():
        parent, old = prune(parent, is_kept)
        g, values, levels, weights = g[old], values[is_kept], levels[is_kept], weights[is_kept]
    prior = posterior.parameters[["theta", "alpha", "c"]][draw].tolist()
    substitution = posterior.log_rates[draw], posterior.columns.frequencies
    law = Evolution(prior, posterior.covariance(draw), posterior.noise(draw), *substitution)
    return locate(parent, g, values, levels, law, rng, weights)


def draw_predictive(
    posterior: Posterior,
    draw: int,
    tree: LocatedTree,
    weight: Array,
    sigma: tuple[Covariance, float] | None = None,
) -> DrawPredictive:
    """Return the density of a tree over the leaves of positive weight.

    `sigma` replaces the draw's Sigma and its degrees of freedom.
    """
    covariance, dof = sigma or (posterior.covariance(draw), posterior.parameters["dof"][draw])
    leaves = LeafRows(posterior.row_of_leaf[weight > 0], weight[weight > 0] / weight.max())
    numbers, n_coordinates = posterior.columns.numbers, posterior.columns.n_coordinates
    # Particles take a diagonal Sigma's intervals far quicker than weighing every component does.
    if len(covariance.block) < n_coordinates <= MAX_COUPLED:
        covariance = covariance.widened(n_coordinates)
    mixture = mixture_of(tree, covariance, dof, leaves)
    return DrawPredictive(
        mixture, posterior.warps[posterior.chain[draw]], numbers, tree.lineages.rarity
    )
