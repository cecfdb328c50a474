"""Start a chain on a few rows, and grow it to more.

Large clades hardly move in a large tree. So they are found on a sample, where moves are cheap, and
the other rows are brought in by the SPR move.
"""

from collections.abc import Callable
from enum import Enum

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.stats import iqr

from .._columns.cells import Intervals
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.metric import level_points
from .._tree.arrays import min_down, parents_of_linkage, totals_below
from .._tree.f81 import Lineages
from .._tree.state import NONE, State, new_nodes
from .chain import Chain
from .latent import start_latent_values
from .model import Model
from .neighbours import nearest_neighbours, spatial_order
from .problem import Observations
from .sweep import prune_and_regraft, update_covariance

COLUMN_SHAKE = 0.3  # standard deviation of the log weights that make chains differ
# Ward's tree fits its rows too closely. Noise at this quantile of its times shakes that loose.
NOISE_QUANTILE = 0.75


class Start(Enum):
    """How a chain begins. It remembers that, and neither way is best, so chains take turns."""

    SHARP = "from columns that are warped to fit one Gaussian, and weighed by `focus_weights`"
    PLAIN = "from the columns as they are"


def start_chain(
    model: Model,
    table: Observations,
    rows: Array,
    start: Start,
    warp: Warp,
    rng: np.random.Generator,
    check_cancelled: Callable[[], None],
) -> Chain:
    """Start from Ward's tree over the given rows, on randomly weighted columns. O(N^2 D)."""
    intervals, levels = table.take(rows)
    values = first_values(model, intervals, levels, warp, rng)
    n, n_columns = values.shape
    # The steps of a nearly constant column can be far wider than its standard unit.
    spread = iqr(values, axis=0, scale="normal").clip(1.0)
    points = values / spread * np.exp(COLUMN_SHAKE * rng.standard_normal(n_columns))
    if start is Start.SHARP and (k := model.structure.n_coupled) > 1:
        points[:, :k] *= focus_weights(values[:, :k])
    lineages = Lineages.of(levels, model.frequencies)
    points = np.c_[points, level_points(levels, np.ones(len(lineages.reached)), rng)]
    if model.is_star:
        parent, g, log_scale = *_star(n), 0.0
    else:
        parent, g, log_scale = _ward(points, n_columns + len(model.frequencies))
    log_noise = float(np.quantile(g[n:-1], NOISE_QUANTILE))
    scalars = model.hyperprior.mean._replace(log_noise=log_noise, log_scale=log_scale)
    state = State.of(new_nodes(parent, g), n_columns)
    chain = Chain(model, rng, check_cancelled, rows, values, state, lineages, scalars, warp)
    chain.set_intervals(intervals)
    update_covariance(chain, chain.posterior())
    chain.redraw_levels(1.0)
    chain.neighbours = nearest_neighbours(points, rng, check_cancelled)
    return chain


def focus_weights(values: Array) -> Array:
    """Weigh each column by one over the deviation that is left in its closest tie to another.

    With the rows sorted by one column, another's successive differences measure that, whatever the
    shape of the tie (von Neumann, 1941). The weights' mean square is 1. O(N D^2).
    """
    left = np.array([np.square(np.diff(values[x.argsort()], axis=0)).mean(0) for x in values.T])
    left = (left + 1e-12) / (2 * values.var(axis=0) + 1e-12)
    np.fill_diagonal(left, 1.0)
    squares = 1 / np.minimum(left, left.T).min(axis=0).clip(1e-3)
    return np.sqrt(squares / squares.mean())


def find_neighbours(chain: Chain) -> None:
    """List each row's neighbours under the present model."""
    points = chain.metric().points(chain.leaves, chain.lineages.level[: len(chain.rows)], chain.rng)
    chain.neighbours = nearest_neighbours(points, chain.rng, chain.check_cancelled)


def grow(chain: Chain, table: Observations, new_rows: Array) -> None:
    """Bring more rows into the tree, and renumber so that near rows are near in memory."""
    n_old, inner, old_nodes = len(chain.rows), chain.internal(), chain.state.nodes
    rows = np.concatenate([chain.rows, new_rows])
    n = len(rows)
    chain.check_cancelled()
    intervals, levels = table.intervals.take(new_rows), table.levels[rows]
    values = first_values(chain.model, intervals, levels, chain.warp, chain.rng, chain.leaves)
    points = chain.metric().points(values, levels, chain.rng)
    order = spatial_order(points, chain.rng, chain.check_cancelled)
    chain.rows, chain.leaves = rows[order], values[order]
    chain.set_intervals(table.intervals.take(chain.rows))
    chain.lineages = Lineages.of(table.levels[chain.rows], chain.frequencies)
    chain.neighbours = nearest_neighbours(points[order], chain.rng, chain.check_cancelled)
    del values, points, intervals

    slot = np.full(2 * n_old, 2 * n - 1)
    slot[:n_old], slot[inner] = np.argsort(order)[:n_old], n + np.arange(len(inner))
    parent, g = unattached(n)
    used = chain.order[:-1]
    parent[slot[used]], g[slot[used]] = slot[old_nodes["parent"][used]], old_nodes["g"][used]
    if chain.model.is_star:
        parent, g = _star(n)
    chain.state = State.of(new_nodes(parent, g), chain.leaves.shape[1])
    chain.reorder()
    chain.rebuild()
    chain.redraw_levels()
    if not chain.model.is_star:
        prune_and_regraft(chain, inserting=True)
    chain.rebuild()


def first_values(
    model: Model,
    intervals: Intervals,
    levels: Array,
    warp: Warp,
    rng: np.random.Generator,
    known: Array | None = None,
) -> Array:
    """Return a chain's `leaves`: the known ones, and then first draws within the intervals.

    The levels are those of all the rows.
    """
    lower, upper = warp.intervals(intervals, model.warped)
    if known is not None:
        lower, upper = np.vstack([known, lower]), np.vstack([known, upper])
    values = np.clip(0.0, lower, upper)
    if (lower < upper).any():
        start_latent_values(values, Intervals(lower, upper), levels, model.structure.n_coupled, rng)
    return values


def unattached(n: int) -> tuple[Array, Array]:
    """Return `new_nodes`'s parents and times for n leaves and no tree."""
    return np.full(2 * n, NONE), np.repeat([-np.inf, 0.0], n)


def _star(n: int) -> tuple[Array, Array]:
    parent, g = unattached(n)
    parent[:n], parent[n] = n, 2 * n - 1
    return parent, g


def _ward(points: Array, n_columns: int) -> tuple[Array, Array, float]:
    """Return Ward's tree, with each clade's variance as its time left, and that unit's log."""
    n = len(points)
    merges = linkage(np.c_[points, np.zeros(n)], "ward")
    parent = parents_of_linkage(merges)
    squares = totals_below(parent, np.r_[np.zeros(n), merges[:, 2] ** 2 / 2])[n:]
    log_variance = np.log(squares / (merges[:, 3] - 1) / max(n_columns, 1) + 1e-8)
    g = np.r_[np.full(n, -np.inf), log_variance - log_variance[-1] - 0.5]
    min_down(parent, g)
    g -= np.linspace(1e-3, 0, len(g))  # children come first, so this parts any equal times
    parent[-1] = 2 * n - 1
    return np.append(parent, NONE), np.append(g, 0.0), float(log_variance[-1])
