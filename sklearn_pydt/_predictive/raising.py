"""Draw from higher in the tree, where a clade holds so few subjects that it would copy one.

Such a clade's places take the centre and the levels of the first large clade above it. Sigma is
learned mostly within subjects, so their covariance comes from the leaves around those centres.
"""

import numpy as np

from .._jit import Array
from .._posterior.covariance import Covariance
from .._posterior.posterior import Posterior
from .._tree.arrays import count_children, subtree_tops, totals_below
from .mixture import BLOCK, Mixture
from .predictive import Predictive

TINY = 1e-11  # keeps a variance positive
FEWEST_SUBJECTS = 3  # in a clade that is drawn from; fewer come too near one, and more blur it


def raised(posterior: Posterior, predictive: Predictive, parts: Array) -> Predictive:
    """Return a predictive for drawing alone, whose draws come from clades of several subjects.

    `parts` has the part of a subject that each leaf holds, or infinity if it is public.
    """
    leaf_of_row, per_draw = np.empty(len(posterior.cells), np.intp), []
    leaf_of_row[posterior.row_of_leaf] = np.arange(posterior.n_leaves)
    for draw, one_draw in enumerate(predictive.per_draw):
        leaves = leaf_of_row[one_draw.mixture.leaf_rows]
        values, weights = posterior.leaf_values(draw)[leaves], posterior.leaf_weight[leaves]
        mixture = _raised(one_draw.mixture, values, weights / weights.mean(), parts[leaves])
        per_draw.append(one_draw.drawing_from(mixture))
    return Predictive(predictive.columns, per_draw, predictive.n_particles)


def _raised(mixture: Mixture, values: Array, weights: Array, parts: Array) -> Mixture:
    """Return a mixture with the same places, given its leaves in postorder."""
    parent, places = mixture.parent, mixture.places
    leaves = np.flatnonzero(count_children(parent) == 0)

    def totals(at_leaves: Array) -> Array:
        return totals_below(parent, np.bincount(leaves, at_leaves, len(parent)))

    is_large = totals(parts) > FEWEST_SUBJECTS - 0.5
    is_large[-2:] = True  # the root and the origin
    above = parent[subtree_tops(parent, is_large)]  # of each small node
    centres = np.array([totals(weights * own) / totals(weights) for own in values.T]).T
    centres = centres.reshape(mixture.location.shape)[above]

    # A node's narrowest place is the nearest to it in time.
    by_width = np.argsort(places.log_variance)
    nodes, narrowest = np.unique(places.node[by_width], return_index=True)
    higher = np.full(len(parent), by_width[-1])
    higher[nodes] = by_width[narrowest]
    higher, is_moved = higher[above], ~is_large[places.node]
    source = np.where(is_moved, higher[places.node], np.arange(len(is_moved)))

    small, covariance = ~is_large[leaves], mixture.covariance
    residuals, own = (values - centres[leaves])[small], weights[small]
    shape, clade = _shape(residuals, own, parts[small].sum(), covariance), above[leaves[small]]
    squares = (shape.whiten(residuals) ** 2).sum(axis=1) / max(residuals.shape[1], 1)
    variances = np.bincount(clade, own * squares, len(parent)) + TINY
    variances /= np.bincount(clade, own, len(parent)) + TINY
    log_variance = np.log(variances[above[places.node]])

    def moved(by_block: Array) -> Array:
        by_place = by_block[source // BLOCK, ..., source % BLOCK]
        return np.moveaxis(by_place.reshape(len(by_block), BLOCK, *by_block.shape[1:3]), 1, 3)

    return mixture._replace(
        location=np.where(is_large[:, None], mixture.location, centres),
        shapes=[*mixture.shapes, shape],
        places=places._replace(
            fraction=places.fraction * ~is_moved,
            log_variance=np.where(is_moved, log_variance, places.log_variance),
            shape=np.where(is_moved, np.int16(len(mixture.shapes)), places.shape),
        ),
        sources=moved(mixture.sources),
        keeps=moved(mixture.keeps),
    )


def _shape(residuals: Array, weights: Array, n_subjects: float, sigma: Covariance) -> Covariance:
    """Return the residuals' covariance, on the scale at which its uncoupled part is Sigma's."""
    coupled, rest = np.hsplit(residuals, [len(sigma.block)])
    scatter = (coupled.T * weights) @ coupled / weights.sum()
    # A little of its diagonal keeps a few subjects from spanning too few directions.
    scatter += np.diag(scatter.diagonal() / (1 + n_subjects) + TINY)
    if rest.size:
        scatter /= np.average(((rest * sigma.rest) ** 2).mean(axis=1), weights=weights) + TINY
    return Covariance(np.linalg.inv(np.linalg.cholesky(scatter)).T, sigma.rest)
