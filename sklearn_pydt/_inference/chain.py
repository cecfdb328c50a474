"""One chain's variables, and their joint density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._columns.cells import Intervals
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.covariance import Covariance
from .._posterior.metric import Metric
from .._tree.f81 import Lineages
from .._tree.messages import collect
from .._tree.state import State, noise_groups_of, postorder
from .attachments import COUNT, TreePrior, tabulate
from .covariance import Basis, CovariancePosterior, Scatter, add_up, log_marginal
from .hyperparameters import Scalars, node_width
from .model import Model
from .rates import RATE_MEAN, redraw_counts, redraw_levels


@dataclass
class Chain:
    """A tree over some of the rows, with everything that is learned along with it."""

    model: Model
    rng: np.random.Generator
    check_cancelled: Callable[[], None]  # called often; raises when the fit has been abandoned
    rows: Array  # the table's row at each leaf
    leaves: Array  # (N, D) their warped or latent values
    state: State
    lineages: Lineages
    scalars: Scalars
    warp: Warp
    log_jacobian: float = 0.0
    greedy: bool = False
    intervals: Intervals = field(init=False)  # of the rows, before the warp
    _warped: tuple[Warp, Intervals] | None = field(init=False)
    is_partly_latent: bool = field(init=False)
    basis: Basis = field(init=False)  # in which the state's leaves were last whitened
    neighbours: Array = field(init=False)

    def __post_init__(self) -> None:
        n_columns, k = self.leaves.shape[1], self.model.structure.n_coupled
        self.covariance, self.ratios = Covariance(np.eye(k), np.ones(n_columns - k)), np.ones(k)
        self.basis = Basis.of(self.covariance, self.ratios, self.model.structure.pooled)
        self.noise_offsets = np.zeros(n_columns)  # log(noise / psi) of each direction, by group
        self.log_rates = np.tile(RATE_MEAN, (len(self.model.frequencies), 1))
        self.frequencies = self.model.frequencies  # that a level is redrawn from
        self.reorder()

    @property
    def has_free_noise(self) -> bool:
        """Whether the directions may differ in their noise, which needs a tree and a full Sigma."""
        is_full = self.model.structure.n_coupled == self.leaves.shape[1] > 1
        return is_full and self.model.frees_noise and not self.model.is_star

    @property
    def noise(self) -> Array:
        """The noise of each direction."""
        return np.exp(self.scalars.log_noise + self.noise_offsets)

    def set_intervals(self, intervals: Intervals) -> None:
        """Adopt the rows' intervals. The leaves must already lie in them, once warped."""
        self.intervals, self.is_partly_latent = intervals, bool(intervals.is_latent().any())
        self._warped = None
        self.set_warp(self.warp, self.unwarped())

    def unwarped(self) -> Array:
        """Return the leaves' numbers before the warp, which hold still while it changes."""
        lower, upper = (end[:, self.model.warped] for end in self.intervals)
        if not self.is_partly_latent:
            return lower
        latent = np.where(lower < upper, self.leaves[:, self.model.warped], np.nan)
        return np.where(lower < upper, self.warp.inverse(latent).clip(lower, upper), lower)

    def set_warp(self, warp: Warp, unwarped: Array) -> None:
        """Recompute the leaves and the Jacobian. The messages are stale until `rebuild`."""
        self.leaves[:, self.model.warped], slope = warp.forward(unwarped)
        self.warp, self.log_jacobian = warp, float(np.log(slope).sum())

    @property
    def warped_intervals(self) -> Intervals:
        """The rows' intervals under the present warp."""
        if self._warped is None or self._warped[0] is not self.warp:
            self._warped = self.warp, self.warp.intervals(self.intervals, self.model.warped)
        return self._warped[1]

    def reorder(self) -> None:
        """List the nodes afresh, after the tree's shape has changed."""
        self.order = postorder(self.state.nodes)

    def whiten(self) -> None:
        """Give the state the leaves, whitened by the present Sigma."""
        if self.basis.covariance is not self.covariance or self.basis.ratios is not self.ratios:
            self.basis = Basis.of(self.covariance, self.ratios, self.model.structure.pooled)
        self.state.mean[: len(self.rows)] = self.covariance.whiten(self.leaves)

    def collect(self, state: State, offsets: Array) -> tuple[Array, float]:
        """Run `collect` with each noise group's offset; return the contrasts and its result."""
        self.check_cancelled()
        log_det = collect(state, self.order, np.exp(self.scalars.log_noise + offsets))
        return state.scratch[: len(self.rows)], log_det

    def scatter(self, offsets: Array) -> tuple[Scatter, float]:
        """Pass the whitened leaves up, with a noise offset for each direction."""
        self.state = state = self.state.grouped(noise_groups_of(offsets))
        contrasts, log_det = self.collect(state, offsets[state.noise_groups[:-1]])
        add_up(scatter := Scatter.empty(len(contrasts), state.noise_groups, self.basis), contrasts)
        return scatter, log_det

    def rebuild(self) -> None:
        """Whiten the leaves and pass their messages up."""
        self.whiten()
        self.state = state = self.state.grouped(noise_groups_of(self.noise_offsets))
        self.collect(state, self.noise_offsets[state.noise_groups[:-1]])

    def redraw_levels(self, probability: float = 0.0) -> float:
        """Run `redraw_levels` on the present tree; return the log probability of the levels."""
        tree, levels = (self.state.nodes, self.order), self.lineages.level[: len(self.rows)]
        gain = redraw_levels(*tree, self.lineages, self.log_rates, self.rng, probability)
        return gain - float(np.log(self.lineages.rarity)[levels].sum())

    def adapt_frequencies(self) -> None:
        """Take a step of EM on the stationary frequencies."""
        counts = redraw_counts(self.state.nodes, self.order, self.lineages)
        parts = np.split(counts, np.cumsum([len(own) for own in self.frequencies]))[:-1]
        self.set_frequencies(tuple(part / part.sum() for part in parts))

    def set_frequencies(self, frequencies: tuple[Array, ...]) -> None:
        """Adopt stationary frequencies."""
        self.frequencies, fresh = frequencies, Lineages.of(self.lineages.level[:0], frequencies)
        self.lineages = self.lineages._replace(rarity=fresh.rarity, reached=fresh.reached)

    def posterior(self, scatter: Scatter | None = None) -> CovariancePosterior:
        """Return the distribution of Sigma, by default given the present leaves and tree."""
        if scatter is None:
            self.whiten()
            scatter = self.scatter(self.noise_offsets)[0]
        return CovariancePosterior(scatter, *self._shrinkage())

    def log_evidence(self) -> float:
        """Return the log density of the leaves last whitened, given the tree and noise groups."""
        scatter, log_det = self.scatter(self.noise_offsets)
        return log_marginal(scatter, *self._shrinkage()) - 0.5 * log_det

    def _shrinkage(self) -> tuple[float, float]:
        return math.exp(self.scalars.log_strength), math.exp(self.scalars.log_scale)

    def internal(self) -> Array:
        """Return the slots of the internal nodes in use, children first."""
        return self.order[self.order >= len(self.rows)][:-1]

    def metric(self) -> Metric:
        """Return the present metric among rows."""
        g = float(np.median(self.state.nodes["g"][self.internal()]))
        return Metric(self.covariance, self.noise, g, self.log_rates, self.frequencies)

    def log_latent_units(self) -> float:
        """Return the Jacobian that frees the log joint of the unwarped coordinates' scale.

        One cut does not fix that scale, so it drifts, and would make equal chains look unequal.
        """
        if not self.is_partly_latent:
            return 0.0
        squares = np.einsum("ij,ij->j", self.leaves, self.leaves) / len(self.rows)
        return 0.5 * len(self.rows) * float(np.log(np.delete(squares, self.model.warped)).sum())

    def tree_prior(self) -> TreePrior:
        """Tabulate the present hyperparameters for the kernels."""
        theta, alpha, c = self.model.hyperprior.parameters(self.scalars)
        tabulate(table := np.zeros(len(self.rows) + 1, dtype=COUNT), theta, alpha, c)
        width = node_width(self.leaves.shape[1], theta, alpha, c)
        return TreePrior(table, math.log(c), self.greedy, width)
