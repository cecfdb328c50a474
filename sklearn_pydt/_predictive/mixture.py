"""One tree's predictive distribution, as a mixture of Gaussians with probabilities for the levels.

Each place where a new row can leave the tree gives a mean. The covariance there is a multiple of
one of a few shapes. Places are stored in blocks of one shape, so that kernels can take a block at
a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaincinv, ndtr

from .._jit import Array, index, kernel
from .._posterior.covariance import Covariance
from .._tree.arrays import totals_below
from .._tree.f81 import Lineages, junction, survival_at
from .divergences import divergences
from .locations import LocatedTree

BLOCK = 64  # places; fewer would waste vector registers, and more would loosen a block's bound
SHAPE_ERROR = 0.02  # nats a row that rounding to a few shapes may cost, if MAX_SHAPES allows
MAX_SHAPES = 16  # each is factorised anew for every pattern of missing cells

# Student's t gets two more scales for each such step in sqrt(D / dof). Short of one step, a
# Gaussian is within 0.004 nats of it.
T_STEP = 0.35
MAX_T_SCALES = 7


class LeafRows(NamedTuple):
    """What each leaf of a tree stands for."""

    row: Array  # of the training table
    weight: Array  # the number of rows


class Places(NamedTuple):
    """Where a new row can leave a tree."""

    node: Array
    fraction: Array  # the mean lies this far from the node's towards the parent's
    log_weight: Array
    log_variance: Array  # as a multiple of the shape
    shape: Array

    def in_blocks(self) -> tuple["Places", Array]:
        """Sort into blocks of like places, the widest first; also return where each came from.

        Each shape's last block is filled up with places of no weight.
        """
        # Stable, so that places of about one variance stay in the order of the tree.
        order = np.lexsort((-np.floor(self.log_variance).astype(np.int16), self.shape))
        counts = np.bincount(self.shape)
        last = np.repeat(counts.cumsum() - 1, -counts % BLOCK)
        order = np.insert(order, last + 1, order[last])
        places = Places(*(field[order] for field in self))
        places.log_weight[1:][np.diff(order) == 0] = -np.inf
        return places, order


class Mixture(NamedTuple):
    """The components of one tree, whose nodes are in postorder with the origin last.

    A component is a scale of the t at a place, and has the number ``scale * n_places + place``.
    """

    parent: Array
    location: Array  # (nodes, D) posterior mean of each node's location
    leaf_rows: Array  # the training row at each leaf, in postorder
    covariance: Covariance  # Sigma
    shapes: list[Covariance]
    places: Places  # in blocks
    scales: Array  # (2, scales) their log variances and log weights
    # For each F81 column, a place passes on two levels by some probabilities, and else redraws.
    sources: Array  # (blocks, J, 2, BLOCK) those levels, numbered as in Lineages
    keeps: Array  # (blocks, J, 2, BLOCK) and those probabilities

    def centres(self, places: Array) -> Array:
        """Return the means at some places."""
        node = self.places.node[places]
        towards = self.location[self.parent[node]] - self.location[node]
        return self.location[node] + self.places.fraction[places, None] * towards

    def categorical_parameters(self, places: Array, j: int) -> Array:
        """Return the two levels that each place passes on in a column, and their probabilities."""
        block, lane = np.divmod(places, BLOCK)
        parts = self.sources[block, j, :, lane], self.keeps[block, j, :, lane]
        return np.concatenate(parts, axis=-1)

    def widest(self) -> "Mixture":
        """Keep the widest places of one block, with the weights that they have in the whole."""
        block = int(self.places.log_variance.argmax()) // BLOCK
        places = Places(*(field[block * BLOCK :][:BLOCK].copy() for field in self.places))
        places.log_weight[places.log_variance < places.log_variance.max() - 1] = -np.inf
        sources, keeps = self.sources[[block]], self.keeps[[block]]
        return self._replace(places=places, sources=sources, keeps=keeps)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw warped rows, each followed by the `categorical_parameters` of every F81 column."""
        places, (log_scales, log_scale_weights) = self.places, self.scales
        chosen = rng.choice(len(places.node), n_samples, p=np.exp(places.log_weight))
        log_variance = places.log_variance[chosen]
        log_variance += rng.choice(log_scales, n_samples, p=np.exp(log_scale_weights))
        rows = self.centres(chosen)
        shocks = rng.standard_normal(rows.shape) * np.exp(log_variance / 2)[:, None]
        for shape, covariance in enumerate(self.shapes):
            is_own = places.shape[chosen] == shape
            rows[is_own] += covariance.colour(shocks[is_own])
        return np.hstack(
            [rows, *(self.categorical_parameters(chosen, j) for j in range(self.keeps.shape[1]))]
        )


def mixture_of(tree: LocatedTree, covariance: Covariance, dof: float, leaves: LeafRows) -> Mixture:
    """Build a tree's mixture. A leaf that stands for several rows gets their weight."""
    node, g, log_weight = divergences(tree)
    is_leaf = tree.leaf >= 0
    copies = totals_below(tree.parent, np.where(is_leaf, leaves.weight[tree.leaf], 0)) / tree.size
    log_weight += np.log(copies)[node]
    log_weight -= np.log(np.exp(log_weight).sum())

    fraction, variances = np.empty(len(node)), np.empty((len(node), len(tree.noise)))
    _bridge(tree, node, g, fraction, variances)
    log_variance, shape, log_shapes = _shapes(np.log(variances), tree.group_sizes, log_weight)
    places, order = Places(node, fraction, log_weight, log_variance, shape).in_blocks()
    k, multipliers = len(covariance.block), np.repeat(np.exp(-log_shapes / 2), tree.group_sizes, 1)
    shapes = [Covariance(covariance.block * x[:k], covariance.rest * x[k:]) for x in multipliers]

    size = len(order) // BLOCK, len(tree.lineages.rates), 2, BLOCK
    sources, keeps = np.empty(size, np.int32), np.empty(size, np.float32)
    if sources.size:
        _write_categorical_parameters(
            tree.lineages, tree.parent, places.node, g[order], sources, keeps
        )
    # Variances that are estimated one by one, or all as one, share no uncertain scale to speak of.
    scales = np.array(t_scales(k * covariance.is_full(), dof))
    rows = leaves.row[tree.leaf[is_leaf]].astype(np.int32)
    location = np.ascontiguousarray(tree.location)
    return Mixture(tree.parent, location, rows, covariance, shapes, places, scales, sources, keeps)


@kernel
def _bridge(tree: LocatedTree, nodes: Array, g: Array, fraction: Array, variances: Array) -> None:
    """Write how far up its edge each place lies, and a new row's variances there by group.

    The location at that time is a Brownian bridge between two correlated, uncertain ends.
    """
    for k, b in enumerate(nodes):
        a, s, bottom = tree.parent[b], math.exp(g[k]), math.exp(tree.g[b])
        length = math.exp(tree.g[a]) - bottom
        fraction[k] = f = min(max((s - bottom) / length, 0.0), 1.0) if length > 0 else 0.0
        for group in range(len(tree.noise)):
            variances[k, group] = (
                f * (f + 2 * (1 - f) * tree.pull[b, group]) * tree.variance[a, group]
                + (1 - f) ** 2 * tree.variance[b, group]
                + f * (1 - f) * length
                + s
                + tree.noise[group]
            )


def _shapes(log_variances: Array, sizes: Array, log_weight: Array) -> tuple[Array, Array, Array]:
    """Round (places, noise groups) log variances to a number a place plus one of few shapes.

    Returns that number, each place's shape, and the (shapes, B) logs, with the widest first. A log
    variance that is off by e costs e^2 / 4 nats in each direction.
    """
    mean = log_variances @ sizes / max(sizes.sum(), 1)
    if len(sizes) < 2:
        return mean, np.zeros(len(mean), np.int16), np.zeros((1, len(sizes)))
    shapes, weight = log_variances - mean[:, None], np.exp(log_weight)
    points = (shapes - weight @ shapes) * np.sqrt(sizes / 4)
    axis = np.linalg.eigh((points.T * weight) @ points)[1][:, -1]
    line = points @ axis
    line *= -1.0 if weight @ (line * mean) > 0 else 1.0
    step = max(math.sqrt(12 * SHAPE_ERROR), np.ptp(line) / (MAX_SHAPES - 1))
    cell = ((line - line.min()) / step).astype(np.intp)
    shape = ((np.bincount(cell) > 0).cumsum() - 1).astype(np.int16)[cell]
    totals = np.column_stack([np.bincount(shape, weight * group) for group in shapes.T])
    return mean, shape, totals / np.bincount(shape, weight)[:, None]


@kernel
def _write_categorical_parameters(
    lineages: Lineages, parent: Array, nodes: Array, g: Array, sources: Array, keeps: Array
) -> None:
    """Write the levels at the ends of each place's edge, and a new row's probabilities of them."""
    for k in range(len(nodes)):
        b, block, lane = index(nodes[k]), k // BLOCK, k % BLOCK
        a = index(parent[b])
        for j in range(len(lineages.rates)):
            here = survival_at(lineages, j, g[k])
            ways = junction(lineages, j, a, b, here, index(-1), 0.0)
            keep = here * math.exp(-lineages.rates[j, 2]) / (ways[0] + ways[1] + ways[3])
            top, bottom = lineages.level[a, j], lineages.level[b, j]
            # A missing level has no probability, so any other can stand in.
            sources[block, j, 0, lane] = top if top >= 0 else bottom
            sources[block, j, 1, lane] = bottom if bottom >= 0 else top
            keeps[block, j, 0, lane], keeps[block, j, 1, lane] = keep * ways[0], keep * ways[1]


def t_scales(n_coupled: int, dof: float) -> tuple[Array, Array]:
    """Return the log variances and log weights of Gaussians that stand for Student's t.

    As Sigma is uncertain, a new contrast follows a t: a Gaussian over chi-squared / dof.
    """
    n_scales = min(1 + 2 * int(math.sqrt(n_coupled / dof) / T_STEP), MAX_T_SCALES)
    if n_scales == 1:
        return np.zeros(1), np.zeros(1)
    z, weights = hermegauss(n_scales)
    return -np.log(gammaincinv(dof / 2, ndtr(z)) / (dof / 2)), np.log(weights / weights.sum())
