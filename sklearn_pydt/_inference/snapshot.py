"""What a chain hands on when a tree is kept."""

import math
from typing import NamedTuple

import numpy as np

from .._columns.warp import Warp
from .._jit import Array
from .chain import Chain
from .covariance import Covariance
from .messages import distribute


class Snapshot(NamedTuple):
    """A tree in postorder, the origin last, with the posterior of every node's location."""

    parent: Array  # -1 at the origin
    g: Array
    size: Array
    row: Array  # of the table, at a leaf; -1 elsewhere
    mean: Array  # whitened
    variance: Array
    pull: Array  # the covariance with the parent's location is this times the parent's variance
    parameters: tuple[float, float, float]  # theta, alpha, c
    noise: float
    covariance: Covariance
    warp: Warp


def take_snapshot(chain: Chain) -> Snapshot:
    """Copy the present tree, with Sigma at its posterior's centre rather than at a draw."""
    scatter = chain.log_evidence(chain.scalars)[1]
    covariance = chain.posterior(chain.scalars, scatter).for_prediction()
    order, n = chain.order, len(chain.rows)
    location = chain.values.copy()
    variance = distribute(chain.state.nodes, order, location, np.empty((0, 0)))
    nodes = chain.state.nodes[order]
    chain.rebuild()

    position = np.empty(2 * n, dtype=np.int32)
    position[order] = np.arange(len(order))
    return Snapshot(
        parent=np.append(position[nodes["parent"][:-1]], np.int32(-1)),
        g=nodes["g"].copy(),
        size=nodes["size"].copy(),
        row=np.where(order < n, chain.rows[order % n], -1),
        mean=covariance.whiten(location[order]),
        variance=variance[order],
        pull=nodes["weight"] / nodes["precision"],
        parameters=chain.model.hyperprior.parameters(chain.scalars),
        noise=math.exp(chain.scalars.log_noise),
        covariance=covariance,
        warp=chain.warp,
    )
