"""Slow, obvious twins of the kernels, and the means to put a chain in a chosen state."""

import itertools
import math
import warnings

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from sklearn_pydt import Tree, priors
from sklearn_pydt._columns.cells import Intervals
from sklearn_pydt._columns.warp import Warp
from sklearn_pydt._inference.chain import Chain
from sklearn_pydt._inference.covariance import Structure
from sklearn_pydt._inference.hyperparameters import Hyperprior
from sklearn_pydt._inference.model import Model
from sklearn_pydt._tree.f81 import Lineages
from sklearn_pydt._tree.state import NONE, ORIGIN_VARIANCE, State, new_nodes

# (theta, alpha): any number of children twice, at most three, binary twice.
FAMILIES = [(1.0, 0.0), (-0.3, 0.4), (1.5, -0.5), (0.0, 0.0), (-0.6, 0.3)]
NOISES = np.array([0.002, 0.002, 0.05, 0.9])  # of four directions in three bands
FREQUENCIES = (np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.2, 0.6, 0.05, 0.05]))
RATES = np.array([[1.0, 0.6, 0.05], [0.5, 1.3, 0.2]])  # mu, gamma and epsilon of those columns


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
    """Of whitened points, with one noise or with one for each direction."""
    directions = zip(points.T, np.broadcast_to(noise, points.shape[1]), strict=True)
    return sum(multivariate_normal(cov=row_covariance(tree, v)).logpdf(x) for x, v in directions)


def transitions(tree, frequencies, rates):
    """For each node, the matrix of the chances of its level given its parent's."""
    mu, gamma, epsilon = rates
    remaining = np.exp(tree.log_remaining)
    hazard = mu * (remaining[tree.parent] ** gamma - remaining**gamma)
    hazard[: tree.n_leaves] += epsilon
    hazard[-1] = np.inf
    keep = np.exp(-hazard)[:, None, None]
    return keep * np.eye(len(frequencies)) + (1 - keep) * frequencies


def dense_log_probability(tree, levels, frequencies, rates):
    """The log probability of one column's levels, where -1 is missing, by dense pruning."""
    steps, total = transitions(tree, frequencies, rates), 0.0
    below = np.ones((len(tree.parent), len(frequencies)))
    below[: len(levels)] = np.where(levels[:, None] < 0, 1, np.eye(len(frequencies))[levels])
    for node, parent in enumerate(tree.parent[:-1]):
        below[parent] *= steps[node] @ below[node]
        total += math.log(below[parent].max())
        below[parent] /= below[parent].max()
    return total + math.log(frequencies @ below[-1])


def f81_levels(tree, frequencies, rates, rng):
    """Pass one column's level down a tree, and return the leaves'."""
    steps, level = transitions(tree, frequencies, rates), np.zeros(len(tree.parent), int)
    for node in reversed(range(len(level))):
        level[node] = steps[node, level[tree.parent[node]]].cumsum().searchsorted(rng.random())
    return level[: tree.n_leaves]


def numbered(levels, frequencies):
    """Number (rows, J) levels through all the columns, as the kernels do."""
    return np.where(levels < 0, -1, levels + np.cumsum([0, *map(len, frequencies)])[:-1])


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


def chain_at(
    tree, values, hyperprior, rng, *, structure=None, n_unwarped=0, frequencies=(), noise=0.05
):
    """A chain on the given tree, with Sigma the identity, and random levels and neighbour lists.

    `noise` is one number, or one for each direction.
    """
    n, n_columns = values.shape
    structure = structure or Structure(n_columns, False)
    parent, g = np.full(2 * n, NONE), np.zeros(2 * n)
    parent[: len(tree.parent)] = np.append(tree.parent[:-1], 2 * n - 1)
    g[: len(tree.parent)] = tree.log_remaining
    levels = rng.integers(
        -1, np.array([len(each) for each in frequencies], int), (n, len(frequencies))
    )
    chain = Chain(
        Model(
            hyperprior, structure, np.arange(n_columns - n_unwarped), False, frequencies=frequencies
        ),
        rng,
        lambda: None,
        np.arange(n),
        values.copy(),
        State.of(new_nodes(parent, g), n_columns),
        Lineages.of(numbered(levels, frequencies), frequencies),
        hyperprior.mean._replace(log_noise=np.log(noise).max()),
        Warp.straight(n_columns - n_unwarped),
    )
    chain.noise_offsets += np.log(noise) - np.log(noise).max()
    chain.set_intervals(Intervals(values.copy(), values.copy()))
    chain.neighbours = rng.integers(n, size=(n, 3), dtype=np.int32)
    chain.rebuild()
    chain.redraw_levels()
    return chain


def random_chain(n, n_columns, theta, alpha, seed, c=1.5, **options):
    rng = np.random.default_rng(seed)
    tree = priors.pydt(n, theta=theta, alpha=alpha, c=c, random_state=rng)
    return chain_at(
        tree, rng.normal(size=(n, n_columns)), Hyperprior.of(theta, alpha, c), rng, **options
    )


def slots_of(chain):
    """The chain's slot of each node of `tree_of`."""
    nodes = chain.state.nodes
    used = np.flatnonzero(nodes["parent"][:-1] != NONE)
    return used[np.argsort(nodes["g"][used], kind="stable")]


def levels_of(chain):
    """The level at each node of `tree_of`, numbered within its column."""
    levels = chain.lineages.level[slots_of(chain)]
    return np.maximum(levels - numbered(0 * levels, chain.model.frequencies), -1)


def tree_of(chain):
    """The chain's present tree, read from the parent links alone."""
    nodes, used = chain.state.nodes, slots_of(chain)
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


def as_arrow(frame):
    return nw.from_native(frame).to_arrow()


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


def ledger(n=400):
    """A frame with a rule of each kind."""
    rng = np.random.default_rng(0)
    town, has_car, is_joint = rng.integers(9, size=n), *(rng.random((2, n)) < 0.5)
    ordered = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(200, size=n), "D")
    frame = pd.DataFrame(
        {
            "price": rng.lognormal(3, 0.5, n).round(2),
            "count": rng.integers(1, 30, n),
            "postage": rng.uniform(1, 90, n).round(2),
            "town": [f"town {k}" for k in town],
            "region": [f"region {k % 3}" for k in town],
            "ordered": ordered,
            "shipped": ordered + pd.to_timedelta(rng.geometric(0.2, n) - 1, "D"),
            "has_car": has_car,
            "miles": has_car * (rng.random(n) < 0.8) * rng.integers(2000, 9000, n),
            "applicant": np.where(is_joint, "joint", "single"),
            "partner_pay": np.where(
                is_joint & (rng.random(n) < 0.8), rng.normal(3e4, 99, n), np.nan
            ),
        }
    )
    frame["amount"] = (frame["price"] * frame["count"]).round(2)
    return frame.assign(total=(frame["amount"] + frame["postage"]).round(2))


def is_valid(rows):
    """Mark the rows that keep the rules of `ledger`."""
    return (
        (abs(rows["price"] * rows["count"] - rows["amount"]) < 0.0051)
        & (abs(rows["amount"] + rows["postage"] - rows["total"]) < 0.0051)
        & (rows["town"].str[-1].astype(int) % 3 == rows["region"].str[-1].astype(int))
        & (rows["ordered"] <= rows["shipped"])
        & (rows["has_car"].astype(bool) | (rows["miles"] == 0))
    )
