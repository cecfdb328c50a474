"""Score training rows as if they were new, by pruning them from the kept trees."""

import numpy as np
from scipy.special import softmax

from .._inference.covariance import within_bands
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .._posterior.posterior import Posterior
from .._tree.arrays import Layout, subtree_tops
from .building import located, member_of
from .locations import LocatedTree
from .member import Member
from .predictive import Predictive, particles_a_tree

N_FOLDS = 8  # more would leave more rows in each tree, and cost a mixture each


def predictive_without(posterior: Posterior, is_out: Array) -> Predictive:
    """Return the predictive without the marked leaves."""
    draws = range(posterior.n_draws)
    members = [_member_without(posterior, d, located(posterior, d), is_out) for d in draws]
    return Predictive(posterior.columns, members)


def held_out_scores(
    posterior: Posterior, largest_clade: float, is_unused: Array, n_jobs: int | None
) -> Array:
    """Return each row's `mean_log_density`, without its clade and without the unused leaves.

    A row's clade is the largest that holds it and has at most `largest_clade` leaves.
    """
    jobs = [(posterior, draw, largest_clade, is_unused) for draw in range(posterior.n_draws)]
    by_tree = np.array(run_jobs(_score_folds, jobs, n_jobs))
    # The trees were sampled with the row in place. Weights of one over its density undo that.
    chains = [by_tree[posterior.chain == chain] for chain in np.unique(posterior.chain)]
    return np.mean([(softmax(-each, axis=0) * each).sum(axis=0) for each in chains], axis=0)


def _score_folds(
    posterior: Posterior, draw: int, largest_clade: float, is_unused: Array, monitor: Monitor
) -> Array:
    cells, scores = np.asarray(posterior.cells), np.empty(len(posterior.cells))
    whole, fold_of_leaf = located(posterior, draw), _folds(posterior, draw, largest_clade)
    n_particles = particles_a_tree(posterior.n_draws, posterior.columns)
    for fold in np.unique(fold_of_leaf[posterior.leaf_of_row]):
        monitor.check_cancelled()
        member = _member_without(posterior, draw, whole, (fold_of_leaf == fold) | is_unused)
        predictive = Predictive(posterior.columns, [member], n_particles)
        rows = (fold_of_leaf == fold)[posterior.leaf_of_row]
        scores[rows] = predictive.mean_log_density(cells[rows], n_jobs=1)
    return scores


def _folds(posterior: Posterior, draw: int, largest_clade: float) -> Array:
    """Deal a tree's small clades out in their order, so that near ones fall in different folds."""
    parent, _ = posterior.shape_and_times(draw)
    layout = Layout.of(parent)
    top = subtree_tops(parent, layout.size > max(largest_clade, 1))[: len(layout.order)]
    return np.unique(layout.start[top], return_inverse=True)[1] % N_FOLDS


def _member_without(posterior: Posterior, draw: int, whole: LocatedTree, is_out: Array) -> Member:
    """Return a draw's density without some leaves, in its tree and in its Sigma."""
    if not is_out.any() or (~is_out).sum() < 2:  # a tree needs two leaves
        return member_of(posterior, draw, whole, posterior.leaf_weight)
    tree, weight = located(posterior, draw, ~is_out), posterior.leaf_weight * ~is_out
    covariance, dof = posterior.covariance(draw), posterior.scalars[draw, -1]
    k, dof_left = len(covariance.block), dof - is_out.sum()
    if not covariance.is_full():  # a few variances owe little to any one row
        return member_of(posterior, draw, tree, weight)
    # In whitened units the scatter and its prior sum to dof times the identity.
    old, new = (each.contrasts[:, :k] for each in (whole, tree))
    scatter = within_bands(dof * np.eye(k) - old.T @ old + new.T @ new, tree.bands)
    values, vectors = np.linalg.eigh(scatter / dof_left)
    # The symmetric root keeps each direction in its band.
    block = covariance.block @ (vectors / np.sqrt(values.clip(1e-9))) @ vectors.T
    return member_of(posterior, draw, tree, weight, (covariance._replace(block=block), dof_left))
