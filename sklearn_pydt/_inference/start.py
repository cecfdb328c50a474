"""Start a chain on a few rows, and grow it to more.

Large clades hardly move in a large tree. So they are found on a sample, where moves are cheap, and
the other rows are brought in by the regraft move.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.special import ndtr

from .._columns.kind import Boxes
from .._columns.warp import Warp
from .._jit import Array
from .._tree.arrays import min_down, parents_of_linkage, totals_below
from .chain import Chain, Model
from .latent import start_latent_values
from .neighbours import nearest_neighbours, spatial_order
from .state import NONE, new_state
from .sweep import regraft, update_covariance

COLUMN_SHAKE = 0.3  # standard deviation of the log weights that make restarts differ
LEVEL_SHAKE = 0.2  # and of the noise that keeps rows of equal levels from starting at one point


def start_chain(
    model: Model,
    table: Boxes,
    rows: Array,
    warp: Warp,
    rng: np.random.Generator,
    check_cancelled: Callable[[], None],
) -> Chain:
    """Start from Ward's tree over the given rows, on randomly weighted columns. O(N^2 D)."""
    n, n_columns = len(rows), table.lower.shape[1]
    values = _first_values(model, table.take(rows), warp, rng)
    points = values[:n].copy()
    if grouping := list(model.grouping):
        means = _box_means(*(bound[:, grouping] for bound in table.take(rows)))
        points[:, grouping] = means + LEVEL_SHAKE * rng.standard_normal(means.shape)
    points *= np.exp(COLUMN_SHAKE * rng.standard_normal(n_columns))
    if model.is_star:
        parent, g, log_scale = *_star(n), 0.0
    else:
        parent, g, log_scale = _ward(points)
    # Ward's tree fits its rows too closely. Ample noise lets the first sweeps shake that loose.
    log_noise = float(np.quantile(g[n:-1], 0.75))
    scalars = model.hyperprior.mean._replace(log_noise=log_noise, log_scale=log_scale)
    state, ratios = new_state(parent, g, n_columns), np.ones(model.structure.n_coupled)
    chain = Chain(model, rng, check_cancelled, rows, values, state, scalars, ratios, warp)
    chain.set_boxes(table.take(rows))
    chain.reorder()
    update_covariance(chain, chain.log_evidence(scalars)[1])
    chain.neighbours = nearest_neighbours(points, rng, check_cancelled)
    return chain


def find_neighbours(chain: Chain) -> None:
    """List each row's neighbours under the present Sigma."""
    chain.neighbours = nearest_neighbours(
        chain.state.mean[: len(chain.rows)], chain.rng, chain.check_cancelled
    )


def grow(chain: Chain, table: Boxes, new_rows: Array) -> None:
    """Bring more rows into the tree, and renumber so that near rows are near in memory."""
    n_old, inner, old_nodes = len(chain.rows), chain.internal(), chain.state.nodes
    rows = np.concatenate([chain.rows, new_rows])
    n = len(rows)
    chain.check_cancelled()
    chain.values = _first_values(chain.model, table.take(rows), chain.warp, chain.rng, chain.leaves)
    order = spatial_order(
        chain.covariance.whiten(chain.values[:n]), chain.rng, chain.check_cancelled
    )
    chain.rows, chain.values[:n] = rows[order], chain.values[order]
    chain.set_boxes(table.take(chain.rows))

    chain.check_cancelled()
    slot = np.full(2 * n_old, 2 * n - 1)
    slot[:n_old], slot[inner] = np.argsort(order)[:n_old], n + np.arange(len(inner))
    parent, g = _unattached(n)
    used = chain.order[:-1]
    parent[slot[used]], g[slot[used]] = slot[old_nodes["parent"][used]], old_nodes["g"][used]
    if chain.model.is_star:
        parent, g = _star(n)
    chain.state = new_state(parent, g, chain.values.shape[1])
    chain.state.nodes["size"][:n] = 1
    chain.state.nodes["precision"][:n] = math.exp(-chain.scalars.log_noise)
    chain.reorder()
    chain.rebuild()
    if not chain.model.is_star:
        find_neighbours(chain)
        regraft(chain, inserting=True)
    chain.rebuild()


def _first_values(
    model: Model, boxes: Boxes, warp: Warp, rng: np.random.Generator, known: Array | None = None
) -> Array:
    """Return a chain's `values`, with first draws of the latent ones beyond the known rows."""
    n = len(boxes.lower)
    lower, upper = warp.boxes(boxes, model.warped)
    if known is not None:
        lower[: len(known)] = upper[: len(known)] = known
    values = np.zeros((2 * n, lower.shape[1]))
    np.clip(0.0, lower, upper, out=values[:n])
    if (lower < upper).any():
        start_latent_values(values[:n], Boxes(lower, upper), model.structure.n_coupled, rng)
    return values


def _box_means(lower: Array, upper: Array) -> Array:
    """Return the mean of a standard normal within each interval."""
    heights = np.exp(-0.5 * lower**2) - np.exp(-0.5 * upper**2)
    return heights / math.sqrt(2 * math.pi) / (ndtr(upper) - ndtr(lower))


def _unattached(n: int) -> tuple[Array, Array]:
    """Return `new_state`'s parents and times for n leaves and no tree."""
    return np.full(2 * n, NONE), np.repeat([-np.inf, 0.0], n)


def _star(n: int) -> tuple[Array, Array]:
    parent, g = _unattached(n)
    parent[:n], parent[n] = n, 2 * n - 1
    return parent, g


def _ward(points: Array) -> tuple[Array, Array, float]:
    """Return Ward's tree, with each clade's variance as its time left, and that unit's log."""
    n = len(points)
    merges = linkage(np.c_[points, np.zeros(n)], "ward")
    parent = parents_of_linkage(merges)
    squares = totals_below(parent, np.r_[np.zeros(n), merges[:, 2] ** 2 / 2])[n:]
    log_variance = np.log(squares / (merges[:, 3] - 1) / max(points.shape[1], 1) + 1e-8)
    g = np.r_[np.full(n, -np.inf), log_variance - log_variance[-1] - 0.5]
    min_down(parent, g)
    g -= np.linspace(1e-3, 0, len(g))  # children come first, so this parts any equal times
    parent[-1] = 2 * n - 1
    return np.append(parent, NONE), np.append(g, 0.0), float(log_variance[-1])
