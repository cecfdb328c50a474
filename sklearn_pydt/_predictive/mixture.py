"""One tree's predictive distribution, as a mixture of Gaussians that are multiples of Sigma."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaincinv, ndtr

from .._jit import Array, kernel
from .._posterior.covariance import Covariance
from .._tree.arrays import totals_below
from .divergences import divergences
from .locations import LocatedTree

# Student's t gets two more scales for each such step in sqrt(D / dof). Short of one step, a
# Gaussian is within 0.004 nats of it.
T_STEP = 0.35
MAX_T_SCALES = 7

# A node and the edge above it. The bounds cover the components of its whole subtree.
BRANCH = np.dtype(
    [
        ("parent", "i4"),
        ("n_nodes", "i4"),  # the subtree is this many nodes, ending with this one
        ("first_component", "i4"),
        ("n_components", "i4"),
        ("first_leaf", "i4"),  # in postorder
        ("n_leaves", "i4"),
        ("length", "f8"),  # squared distance between this node's mean and its parent's
        ("radius", "f8"),  # no component's mean is farther from this node's
        ("narrowest", "f8"),  # variance
        ("widest", "f8"),
        ("log_mass", "f8"),  # of the sum of weights
        ("log_peak", "f8"),  # of the sum of weight / variance^(D/2)
    ]
)

COMPONENT = np.dtype(
    [
        ("log_weight", "f8"),
        ("log_variance", "f8"),
        ("precision", "f8"),
        ("fraction", "f8"),  # the mean lies this far from the node's towards the parent's
        ("node", "i4"),
    ],
    align=True,
)


class Leaves(NamedTuple):
    """What each leaf of a tree stands for."""

    row: Array  # of the training table
    weight: Array  # the number of rows


class Mixture(NamedTuple):
    """The components of one tree, whose nodes are in postorder with the origin last."""

    branches: Array  # BRANCH
    components: Array  # COMPONENT, node by node
    location: Array  # (nodes, D) posterior mean of each node's location
    points: Array  # (nodes, numbers) its numeric coordinates, whitened by `metric`
    leaf_rows: Array  # the training row at each leaf, in postorder
    covariance: Covariance
    metric: Covariance  # of the numeric coordinates alone

    @classmethod
    def assemble(
        cls,
        parent: Array,
        components: Array,
        location: Array,
        leaf_rows: Array,
        covariance: Covariance,
        numbers: Array,
    ) -> "Mixture":
        """Index and bound given components."""
        metric = covariance.marginal(numbers)
        points = np.ascontiguousarray(metric.whiten(location[:, numbers]))
        is_leaf = np.bincount(parent[:-1], minlength=len(parent)) == 0
        branches = np.zeros(len(parent), dtype=BRANCH)
        branches["parent"], branches["n_leaves"] = parent, totals_below(parent, is_leaf)
        branches["first_leaf"] = is_leaf.cumsum() - branches["n_leaves"]
        branches["n_components"] = np.bincount(components["node"], minlength=len(parent))
        branches["first_component"] = branches["n_components"].cumsum() - branches["n_components"]
        _bound(branches, components, points)
        return cls(branches, components, location, points, leaf_rows, covariance, metric)

    def centres(self, chosen: Array) -> Array:
        """Return the means of the chosen components."""
        node = self.components["node"][chosen]
        towards = self.location[self.branches["parent"][node]] - self.location[node]
        return self.location[node] + self.components["fraction"][chosen, None] * towards

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw warped rows."""
        chosen = rng.choice(
            len(self.components), n_samples, p=np.exp(self.components["log_weight"])
        )
        shocks = self.covariance.colour(rng.standard_normal((n_samples, self.location.shape[1])))
        return self.centres(chosen) + shocks / np.sqrt(self.components["precision"][chosen, None])


def mixture_of(
    tree: LocatedTree, covariance: Covariance, dof: float, numbers: Array, leaves: Leaves
) -> Mixture:
    """Build a tree's mixture. A leaf that stands for several rows gets their weight."""
    node, s, log_weight = divergences(tree)
    is_leaf = tree.leaf >= 0
    copies = totals_below(tree.parent, np.where(is_leaf, leaves.weight[tree.leaf], 0)) / tree.size
    log_weight += np.log(copies[node])
    log_weight -= np.log(np.exp(log_weight).sum())

    # The location at time s is a Brownian bridge between two correlated, uncertain ends.
    above, left = tree.parent[node], np.exp(tree.g)
    length = left[above] - left[node]
    f = np.divide(s - left[node], length, out=np.zeros_like(s), where=length > 0).clip(0, 1)
    variance = (
        f * (f + 2 * (1 - f) * tree.pull[node]) * tree.variance[above]
        + (1 - f) ** 2 * tree.variance[node]
        + f * (1 - f) * length
        + s
        + tree.noise
    )
    # Variances that are estimated one by one, or all as one, share no uncertain scale to speak of.
    log_scales, log_shares = t_scales(len(covariance.block) * covariance.is_full(), dof)
    components = np.zeros((len(node), len(log_scales)), dtype=COMPONENT)
    components["node"], components["fraction"] = node[:, None], f[:, None]
    components["log_weight"] = log_weight[:, None] + log_shares
    components["log_variance"] = np.log(variance)[:, None] + log_scales
    components["precision"] = np.outer(1 / variance, np.exp(-log_scales))
    rows = leaves.row[tree.leaf[is_leaf]].astype(np.int32)
    return Mixture.assemble(
        tree.parent, components.ravel(), tree.location, rows, covariance, numbers
    )


def t_scales(n_coupled: int, dof: float) -> tuple[Array, Array]:
    """Return the log variances and log weights of Gaussians that stand for Student's t.

    As Sigma is uncertain, a new contrast follows a t: a Gaussian over chi-squared / dof.
    """
    n_scales = min(1 + 2 * int(math.sqrt(n_coupled / dof) / T_STEP), MAX_T_SCALES)
    if n_scales == 1:
        return np.zeros(1), np.zeros(1)
    z, weights = hermegauss(n_scales)
    return -np.log(gammaincinv(dof / 2, ndtr(z)) / (dof / 2)), np.log(weights / weights.sum())


@kernel
def _bound(branches: Array, components: Array, mean: Array) -> None:
    """Fill in each edge's length, and each subtree's size and bounds. O(N depth D)."""
    n_columns = mean.shape[1]
    for b in range(len(branches)):
        branch = branches[b]
        branch.narrowest, branch.log_mass, branch.log_peak = math.inf, -math.inf, -math.inf
    for b in range(len(branches) - 1):
        branch = branches[b]
        branch.n_nodes += 1
        for j in range(n_columns):
            branch.length += (mean[branch.parent, j] - mean[b, j]) ** 2
        highest, mass, peak = 0.0, 0.0, 0.0
        for k in range(branch.first_component, branch.first_component + branch.n_components):
            component = components[k]
            log_peak = component.log_weight - 0.5 * n_columns * component.log_variance
            mass += math.exp(component.log_weight)
            peak = log_peak if k == branch.first_component else max(peak, log_peak)
            branch.narrowest = min(branch.narrowest, 1 / component.precision)
            branch.widest = max(branch.widest, 1 / component.precision)
            highest = max(highest, component.fraction)
        if branch.n_components > 0:
            total = 0.0
            for k in range(branch.first_component, branch.first_component + branch.n_components):
                component = components[k]
                log_peak = component.log_weight - 0.5 * n_columns * component.log_variance
                total += math.exp(log_peak - peak)
            branch.log_mass = np.logaddexp(branch.log_mass, math.log(mass))
            branch.log_peak = np.logaddexp(branch.log_peak, peak + math.log(total))

        # The edge's means lie between b's and the highest, which is nearer to b's parent's.
        a = b
        while a != len(branches) - 1:
            squared = 0.0
            for j in range(n_columns):
                end = mean[b, j] + (
                    highest * (mean[branch.parent, j] - mean[b, j]) if a == b else 0
                )
                squared += (end - mean[a, j]) ** 2
            branches[a].radius = max(branches[a].radius, math.sqrt(squared))
            a = branches[a].parent

        parent = branches[branch.parent]
        parent.n_nodes += branch.n_nodes
        parent.log_mass = np.logaddexp(parent.log_mass, branch.log_mass)
        parent.log_peak = np.logaddexp(parent.log_peak, branch.log_peak)
        parent.narrowest = min(parent.narrowest, branch.narrowest)
        parent.widest = max(parent.widest, branch.widest)
