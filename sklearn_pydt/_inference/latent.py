"""Missing and binary cells: latent leaf values, redrawn given a draw of the nodes' locations."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from .._jit import Array
from .chain import Chain
from .messages import distribute


def has_latent_cells(chain: Chain) -> bool:
    """Return whether any column is binary or any cell is missing."""
    return chain.model.n_continuous < chain.observed.shape[1] or bool(
        np.isnan(chain.observed).any()
    )


def redraw_latent_cells(chain: Chain) -> None:
    """Draw every latent cell given the tree and Sigma. Spoils the messages. O(N D^2)."""
    n, first_binary = len(chain.rows), chain.model.n_continuous
    missing = np.isnan(chain.observed)
    nodes, location, _ = chain.state
    distribute(nodes, chain.order, location, chain.rng.standard_normal(location.shape))
    parent = nodes["parent"][:n]
    centre = chain.covariance.colour(location[parent])
    deviation = np.sqrt(nodes["s"][parent] + math.exp(chain.scalars.log_noise))[:, None]

    # A fresh leaf, moved so that it agrees with the seen cells, has their conditional distribution.
    fresh = centre + deviation * chain.covariance.colour(chain.rng.standard_normal(centre.shape))
    leaves = chain.leaves
    leaves[missing] = chain.covariance.condition(fresh[:, None], leaves, missing)[0][:, 0][missing]

    sign = chain.observed[:, first_binary:]
    spread = deviation / chain.covariance.rest[first_binary - len(chain.covariance.block) :]
    signed = sign * positive_normal(sign * centre[:, first_binary:], spread, chain.rng)
    np.copyto(leaves[:, first_binary:], signed, where=~np.isnan(sign))

    if chain.model.learns_warp and missing[:, :first_binary].any():
        chain.set_warp(chain.warp, chain.standard())  # the Jacobian covers the gaps too


def positive_normal(mean: Array, deviation: Array, rng: np.random.Generator) -> Array:
    """Draw from Gaussians cut to the positive half-line, by inversion in logs."""
    log_tail = log_ndtr(mean / deviation) - rng.standard_exponential(mean.shape)
    return mean - deviation * ndtri_exp(log_tail)
