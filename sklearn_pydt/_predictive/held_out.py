"""Treat training rows as new, by pruning them from the kept trees, one fold at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.special import softmax

from .._columns.cells import Cells
from .._groups import spaced
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .._posterior.covariance import within_groups
from .._posterior.posterior import Posterior
from .._sizes import ENOUGH_ROWS, SMALL_GROUP
from .._tree.arrays import Layout, subtree_tops
from .building import draw_predictive, located
from .draw_predictive import DrawPredictive
from .locations import LocatedTree
from .predictive import ROUGH_PARTICLES, Predictive, particles_a_tree

N_FOLDS = 8  # more would leave more rows in each tree, and cost a mixture each
# Left out together; more unmasks larger clumps, and flags small real groups.
CLUMP_PROPORTION = 0.06
ROUGH_TREES = 2  # six find no more wrong cells


def pruned_draws(
    posterior: Posterior, draws: Sequence[int], is_out: Array | bool = False
) -> list[DrawPredictive]:
    """Return some draws' densities on a fixed sample of the leaves, less the marked ones."""
    return _pruner(posterior, draws)(is_out)


def clump_size(posterior: Posterior) -> float:
    """Return the most leaves that may be outliers together."""
    return max(SMALL_GROUP, CLUMP_PROPORTION * posterior.n_leaves)


def are_common(posterior: Posterior) -> Array:
    """Mark the leaves that outweigh a clump. Such a row is ordinary, and its copies say so."""
    return posterior.leaf_weight > clump_size(posterior) * np.median(posterior.leaf_weight)


def held_out(
    posterior: Posterior,
    draws: Sequence[int],
    leaves: Array,
    largest_clade: float = 1,
    is_unused: Array | bool = False,
    stays: Array | bool = False,
) -> Iterator[tuple[Array, list[DrawPredictive]]]:
    """Yield each fold's mask of some rows, given their leaves, and the densities without that fold.

    A leaf goes out with the largest clade of the first draw that has at most `largest_clade`
    leaves. The folds do not depend on which rows are asked for. A new row has the leaf -1.
    The leaves that are marked `is_unused` are out of every fold, and those in `stays` of none.
    """
    fold_of_leaf = folds_of(posterior, draws[0], largest_clade)
    fold_of_row = np.append(fold_of_leaf, -1)[leaves]
    without = _pruner(posterior, draws)
    for fold in np.unique(fold_of_row):
        is_out = (fold_of_leaf == fold) | is_unused
        yield fold_of_row == fold, without(is_out & np.logical_not(stays))


def roughly_held_out(posterior: Posterior, leaves: Array) -> Iterator[tuple[Array, Predictive]]:
    """As `held_out`, on few trees and particles, for questions that take many passes."""
    for rows, per_draw in held_out(posterior, _rough_draws(posterior), leaves):
        yield rows, Predictive(posterior.columns, per_draw, ROUGH_PARTICLES)


def _rough_draws(posterior: Posterior) -> list[int]:
    return spaced(posterior.n_draws, ROUGH_TREES).tolist()


def leaves_of_rows(posterior: Posterior, cells: Cells) -> Array:
    """Return the leaf of the first training row that equals each row, or -1."""
    n_rows, same = len(posterior.cells), posterior.cells.followed_by(cells).equal_rows()
    return np.append(posterior.leaf_of_row, -1)[same.first[same.group[n_rows:]].clip(max=n_rows)]


def held_out_scores(
    posterior: Posterior, largest_clade: float, is_unused: Array | bool, n_jobs: int | None
) -> Array:
    """Return each training row's `mean_log_density`, as `held_out` leaves it out of each tree."""
    jobs = [(posterior, draw, largest_clade, is_unused) for draw in range(posterior.n_draws)]
    by_tree = np.array(run_jobs(_score_folds, jobs, n_jobs))
    # The trees were sampled with the row in place. Weights of one over its density undo that.
    chains = [by_tree[posterior.chain == chain] for chain in np.unique(posterior.chain)]
    return np.mean([(softmax(-each, axis=0) * each).sum(axis=0) for each in chains], axis=0)


def _score_folds(
    posterior: Posterior, draw: int, largest_clade: float, is_unused: Array | bool, monitor: Monitor
) -> Array:
    cells, scores = posterior.cells, np.empty(len(posterior.cells))
    n_particles = particles_a_tree(posterior.n_draws, posterior.columns)
    for rows, per_draw in held_out(
        posterior, [draw], posterior.leaf_of_row, largest_clade, is_unused, are_common(posterior)
    ):
        monitor.check_cancelled()
        predictive = Predictive(posterior.columns, per_draw, n_particles)
        scores[rows] = predictive.mean_log_density(cells[rows], n_jobs=1)
    return scores


def folds_of(posterior: Posterior, draw: int, largest_clade: float) -> Array:
    """Deal a tree's small clades out in their order, so that near ones fall in different folds."""
    parent, _ = posterior.shape_and_times(draw)
    layout = Layout.of(parent)
    top = subtree_tops(parent, layout.size > max(largest_clade, 1))[: len(layout.order)]
    return np.unique(layout.start[top], return_inverse=True)[1] % N_FOLDS


def _pruner(
    posterior: Posterior, draws: Sequence[int]
) -> Callable[[Array | bool], list[DrawPredictive]]:
    """Return `pruned_draws` as a function of the mask, which shares what it can among calls."""
    is_beyond = posterior.are_beyond(ENOUGH_ROWS) & ~are_common(posterior)
    scatter = cache(lambda draw: _scatter(posterior, located(posterior, draw)))
    return lambda is_out: [
        _pruned_draw(posterior, draw, is_beyond | is_out, scatter) for draw in draws
    ]


def _scatter(posterior: Posterior, tree: LocatedTree) -> Array:
    coupled = tree.contrasts[:, : posterior.block.shape[1]]
    return coupled.T @ coupled


def _pruned_draw(
    posterior: Posterior, draw: int, is_out: Array, whole_scatter: Callable[[int], Array]
) -> DrawPredictive:
    """Return a draw's density without some leaves, in its tree and in its Sigma."""
    if not is_out.any() or (~is_out).sum() < 2:  # a tree needs two leaves
        return draw_predictive(posterior, draw, located(posterior, draw), posterior.leaf_weight)
    tree, weight = located(posterior, draw, ~is_out), posterior.leaf_weight * ~is_out
    covariance, dof = posterior.covariance(draw), posterior.parameters["dof"][draw]
    k, dof_left = len(covariance.block), dof - is_out.sum()
    if not covariance.is_full():  # a few variances owe little to any one row
        return draw_predictive(posterior, draw, tree, weight)
    # In whitened units the scatter and its prior sum to dof times the identity.
    scatter = dof * np.eye(k) - whole_scatter(draw) + _scatter(posterior, tree)
    scatter = within_groups(scatter, tree.noise_groups)
    values, vectors = np.linalg.eigh(scatter / dof_left)
    # The symmetric root keeps each direction in its noise group.
    block = covariance.block @ (vectors / np.sqrt(values.clip(1e-9))) @ vectors.T
    return draw_predictive(
        posterior, draw, tree, weight, (covariance._replace(block=block), dof_left)
    )
