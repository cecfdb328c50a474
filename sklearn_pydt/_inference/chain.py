"""One chain's variables, and their joint density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._columns.kind import Boxes
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.covariance import Covariance
from .._prior import Census, log_first_rate
from .covariance import CovariancePosterior, Scatter, Structure
from .hyperparameters import Hyperprior, Scalars
from .messages import collect
from .offers import Rules, tabulate
from .state import State, postorder


class Model(NamedTuple):
    """What every chain of a fit has in common."""

    hyperprior: Hyperprior
    structure: Structure
    warped: Array  # the coordinates that the warp applies to
    learns_warp: bool
    tail_limit: float = math.inf
    power_warps_only: bool = False  # the other terms can close the valley between two clusters
    n_latent_passes: int = 1  # in each sweep
    grouping: tuple[int, ...] = ()  # coordinates whose equal boxes the first tree keeps together

    @property
    def is_star(self) -> bool:
        """Whether alpha = 1, where all rows leave the root at once and the tree cannot move."""
        return self.hyperprior.alpha == 1


class Anchors(NamedTuple):
    """The leaves' warped coordinates, as ``warp(standard) + excess``.

    A censored value keeps its distance from its edge, so it adds nothing to the Jacobian.
    """

    standard: Array  # an exact value, an unwarped missing one, or a censored one's edge
    is_censored: Array
    excess: Array | float


@dataclass
class Chain:
    """A tree over some of the rows, with everything that is learned along with it."""

    model: Model
    rng: np.random.Generator
    check_cancelled: Callable[[], None]  # called often; raises when the fit has been abandoned
    rows: Array  # the table's row at each leaf
    values: Array  # (2N, D) the leaves' warped or latent values, then working space
    state: State
    scalars: Scalars
    ratios: Array
    warp: Warp
    log_jacobian: float = 0.0
    greedy: bool = False
    boxes: Boxes = field(init=False)  # of the rows, before the warp
    warped_boxes: Boxes = field(init=False)
    is_partly_latent: bool = field(init=False)
    covariance: Covariance = field(init=False)
    neighbours: Array = field(init=False)
    order: Array = field(init=False)

    @property
    def leaves(self) -> Array:
        """The rows of `values` that belong to the leaves."""
        return self.values[: len(self.rows)]

    def set_boxes(self, boxes: Boxes) -> None:
        """Adopt the rows' boxes. The leaves must already lie in them, under the present warp."""
        self.boxes, self.warped_boxes = boxes, self.warp.boxes(boxes, self.model.warped)
        self.is_partly_latent = bool(boxes.is_latent().any())
        self.set_warp(self.warp, self.anchors())

    def anchors(self) -> Anchors:
        """Return what holds still while the warp changes."""
        warped = self.model.warped
        lower, upper = (bound[:, warped] for bound in self.boxes)
        if not self.is_partly_latent:
            return Anchors(lower, np.zeros(lower.shape, dtype=bool), 0.0)
        leaves = self.leaves[:, warped]
        standard = np.where(lower > -np.inf, lower, upper)
        is_missing = standard == np.inf
        if is_missing.any():
            unwarped = self.warp.inverse(np.where(is_missing, leaves, np.nan))
            standard[is_missing] = unwarped[is_missing]
        is_censored = (lower < upper) & ~is_missing
        edges = np.where(lower > -np.inf, *(bound[:, warped] for bound in self.warped_boxes))
        return Anchors(standard, is_censored, np.where(is_censored, leaves - edges, 0.0))

    def set_warp(self, warp: Warp, anchors: Anchors) -> None:
        """Recompute the leaves and the Jacobian. The messages are stale until `rebuild`."""
        warped, slope = warp.forward(anchors.standard)
        self.warp, self.leaves[:, self.model.warped] = warp, warped + anchors.excess
        self.log_jacobian = float(np.log(slope).sum(where=~anchors.is_censored))
        if anchors.is_censored.any():
            self.warped_boxes = warp.boxes(self.boxes, self.model.warped)

    def reorder(self) -> None:
        """List the nodes afresh, after the tree's shape has changed."""
        self.order = postorder(self.state.nodes)

    def contrasts(self, values: Array, log_noise: float) -> tuple[Array, float]:
        """Run `collect` on (2N, any) values. This spoils the state's messages until `rebuild`."""
        contrasts = self.state.scratch[: len(self.rows)]
        if values.shape != self.values.shape:
            contrasts = np.empty((len(self.rows), values.shape[1]))
        self.check_cancelled()
        return contrasts, collect(
            self.state.nodes, self.order, values, math.exp(log_noise), contrasts
        )

    def rebuild(self) -> None:
        """Whiten the leaves by the present Sigma and pass their messages up."""
        self.state.mean[: len(self.rows)] = self.covariance.whiten(self.leaves)
        self.contrasts(self.state.mean, self.scalars.log_noise)

    def posterior(self, scalars: Scalars, scatter: Scatter) -> CovariancePosterior:
        """Return the distribution of Sigma."""
        strength, scale = math.exp(scalars.log_strength), math.exp(scalars.log_scale)
        return CovariancePosterior(scatter, strength, scale, self.ratios)

    def log_evidence(self, scalars: Scalars) -> tuple[float, Scatter]:
        """Return the log density of the leaves given the tree, with Sigma integrated out."""
        contrasts, log_det = self.contrasts(self.values, scalars.log_noise)
        scatter = Scatter.of(contrasts, self.model.structure)
        return self.log_marginal(scalars, scatter) - 0.5 * contrasts.shape[1] * log_det, scatter

    def log_marginal(self, scalars: Scalars, scatter: Scatter) -> float:
        """Return the part of `log_evidence` that depends on the prior of Sigma."""
        strength, scale = math.exp(scalars.log_strength), math.exp(scalars.log_scale)
        return scatter.log_evidence(strength, scale, self.ratios)

    def internal(self) -> Array:
        """Return the slots of the internal nodes in use, children first."""
        return self.order[self.order >= len(self.rows)][:-1]

    def census(self) -> Census:
        """Count the tree for its prior."""
        nodes, inner = self.state.nodes, self.internal()
        span = nodes["g"][nodes["parent"][inner]] - nodes["g"][inner]
        return Census.of(nodes["size"][inner], nodes["n_children"][inner], span)

    def log_prior(self, scalars: Scalars, census: Census) -> float:
        """Return the log prior of the tree and the scalars; if greedy, with the nodes' widths."""
        hyperprior = self.model.hyperprior
        parameters = hyperprior.parameters(scalars)
        total = hyperprior.log_density(scalars) + census.log_prior(*parameters)
        if self.greedy and not self.model.is_star:
            total += census.n_nodes.sum() * math.log(self.node_width(*parameters))
        return total

    def log_latent_units(self) -> float:
        """Return the Jacobian that frees the log joint of the unwarped coordinates' scale.

        One cut does not fix that scale, so it drifts, and would make equal chains look unequal.
        """
        if not self.is_partly_latent:
            return 0.0
        squares = np.einsum("ij,ij->j", self.leaves, self.leaves) / len(self.rows)
        return 0.5 * len(self.rows) * float(np.log(np.delete(squares, self.model.warped)).sum())

    def node_width(self, theta: float, alpha: float, c: float) -> float:
        """Return Laplace's width for the posterior of a node's g.

        It turns a new node's density into a mass that can be weighed against joining an old node.
        The data give the curvature D / 2 of a log variance. The prior's exponential has the width
        e / rate, which keeps the objective bounded in c.
        """
        rate = c * math.exp(log_first_rate(theta, alpha))
        return 1 / math.hypot(math.sqrt(self.values.shape[1] / (4 * math.pi)), rate / math.e)

    def rules(self) -> Rules:
        """Tabulate the present hyperparameters for the kernels."""
        theta, alpha, c = self.model.hyperprior.parameters(self.scalars)
        table = tabulate(len(self.rows), theta, alpha, c)
        return Rules(table, math.log(c), self.greedy, self.node_width(theta, alpha, c))
