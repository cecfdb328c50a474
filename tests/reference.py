"""Slow, obvious twins of the kernels, and the means to put a chain in a chosen state."""

import itertools
import math
import warnings

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from sklearn_pydt import Tree, priors
from sklearn_pydt._columns.kind import Boxes
from sklearn_pydt._columns.warp import Warp
from sklearn_pydt._inference.chain import Chain, Model
from sklearn_pydt._inference.covariance import Structure
from sklearn_pydt._inference.hyperparameters import Hyperprior
from sklearn_pydt._inference.state import NONE, ORIGIN_VARIANCE, new_state
from sklearn_pydt._posterior.covariance import Covariance

# (theta, alpha): any number of children twice, at most three, binary twice.
FAMILIES = [(1.0, 0.0), (-0.3, 0.4), (1.5, -0.5), (0.0, 0.0), (-0.6, 0.3)]


def ancestors(tree, node):
    path = [node]
    while tree.parent[path[-1]] >= 0:
        path.append(int(tree.parent[path[-1]]))
    return path


def clades(tree):
    """The set of leaves below each node."""
    below = [set() for _ in tree.parent]
    for leaf in range(tree.n_leaves):
        for node in ancestors(tree, leaf):
            below[node].add(leaf)
    return [frozenset(leaves) for leaves in below]


def common_ancestors(tree):
    paths = [set(ancestors(tree, leaf)) for leaf in range(tree.n_leaves)]
    return np.array([[min(one & other) for other in paths] for one in paths])


def row_covariance(tree, noise):
    """Two rows covary by the time for which they shared a path."""
    return ORIGIN_VARIANCE + tree.time[common_ancestors(tree)] + noise * np.eye(tree.n_leaves)


def dense_log_likelihood(tree, points, noise):
    return multivariate_normal(cov=row_covariance(tree, noise)).logpdf(points.T).sum()


def sequential_log_prior(tree, order, theta, alpha, c):
    """Multiply the probabilities of each row's path, given the rows before it."""
    below, g = clades(tree), tree.log_remaining
    total, placed = 0.0, {order[0]}
    for row in order[1:]:
        path, entered = ancestors(tree, row)[::-1], 0.0
        for node, onward in itertools.pairwise(path):
            m = len(below[node] & placed)
            counts = [len(below[k] & placed) for k in np.flatnonzero(tree.parent == node)]
            n_taken, n_onward = np.count_nonzero(counts), len(below[onward] & placed)
            rate = c * math.gamma(m - alpha) / math.gamma(m + 1 + theta)
            total += rate * (g[node] - entered)
            entered = g[node]
            if n_onward == 0:
                total += math.log(rate if n_taken == 1 else (theta + alpha * n_taken) / (m + theta))
                break
            if n_taken > 1:
                total += math.log((n_onward - alpha) / (m + theta))
        placed.add(row)
    return total


def chain_at(tree, values, hyperprior, rng, *, noise=0.05, structure=None, n_levels=0):
    """A chain on the given tree, with Sigma the identity and random neighbour lists.

    The last `n_levels` coordinates are not warped.
    """
    n, n_columns = values.shape
    structure = structure or Structure(n_columns, False)
    parent, g = np.full(2 * n, NONE), np.zeros(2 * n)
    parent[: len(tree.parent)] = np.append(tree.parent[:-1], 2 * n - 1)
    g[: len(tree.parent)] = tree.log_remaining
    chain = Chain(
        Model(hyperprior, structure, np.arange(n_columns - n_levels), False),
        rng,
        lambda: None,
        np.arange(n),
        np.vstack([values, np.zeros_like(values)]),
        new_state(parent, g, n_columns),
        hyperprior.mean._replace(log_noise=math.log(noise)),
        np.ones(structure.n_coupled),
        Warp.straight(n_columns - n_levels),
    )
    chain.set_boxes(Boxes(values.copy(), values.copy()))
    k = structure.n_coupled
    chain.covariance = Covariance(np.eye(k), np.ones(n_columns - k))
    chain.neighbours = rng.integers(n, size=(n, 3), dtype=np.int32)
    chain.reorder()
    chain.rebuild()
    return chain


def random_chain(n, n_columns, theta, alpha, seed, c=1.5, **options):
    rng = np.random.default_rng(seed)
    tree = priors.pydt(n, theta=theta, alpha=alpha, c=c, random_state=rng)
    return chain_at(
        tree, rng.normal(size=(n, n_columns)), Hyperprior(theta, alpha, c), rng, **options
    )


def tree_of(chain):
    """The chain's present tree, read from the parent links alone."""
    nodes = chain.state.nodes
    used = np.flatnonzero(nodes["parent"][:-1] != NONE)
    used = used[np.argsort(nodes["g"][used], kind="stable")]
    number = np.full(len(nodes), -1)
    number[used] = np.arange(len(used))
    return Tree(number[nodes["parent"][used]], log_remaining=nodes["g"][used])


def z_scores(chain_draws, independent_draws, n_batches=40):
    """Differences of the columns' means, in standard errors; the chain's come from batch means."""
    chain_draws, independent_draws = np.array(chain_draws), np.array(independent_draws)
    batches = np.array([part.mean(axis=0) for part in np.array_split(chain_draws, n_batches)])
    variance = batches.var(axis=0, ddof=1) / n_batches
    variance += independent_draws.var(axis=0) / len(independent_draws)
    return (chain_draws.mean(axis=0) - independent_draws.mean(axis=0)) / np.sqrt(variance + 1e-18)


def quick(estimator, X, **parameters):
    """Fit with little effort, where the test is not about quality."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator(**{"max_iter": 8, "n_init": 2, "random_state": 0} | parameters).fit(X)


def shop(missing=0.0):
    """A frame with a column of each kind, all of which depend on one hidden trait."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=200)

    def noisy():
        return trait + 0.5 * rng.normal(size=200)

    sizes = ["small", "medium", "large"]
    frame = pd.DataFrame(
        {
            "town": np.array(["York", "Bath", "Leeds"])[np.digitize(noisy(), [-0.5, 0.6])],
            "size": pd.cut(noisy(), [-9, -0.3, 1, 9], labels=sizes),
            "spent": (20 * np.exp(noisy()) - 10).clip(0).round(2),
            "visits": pd.array(rng.poisson(np.exp(1 + 0.4 * trait)), dtype="Int16"),
            "member": pd.array(noisy() > 0.3, dtype="boolean"),
        }
    )
    return frame.mask(rng.random(frame.shape) < missing)
