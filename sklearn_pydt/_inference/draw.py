"""What a chain hands on when a tree is kept."""

import math
from collections.abc import Iterator

import numpy as np

from .._posterior.posterior import Draw
from .chain import Chain
from .latent import redraw_latent_values
from .noise import centre_directions

N_LATENT_DRAWS = 7  # further ones on EM's tree
SPACING = 4  # updates in which a chain forgets its last draw


def take_draw(chain: Chain) -> Draw:
    """Copy the present tree, with Sigma at its posterior's centre rather than at a draw."""
    drawn = chain.covariance, chain.noise_offsets
    centre_directions(chain)
    covariance, dof = chain.posterior().for_prediction(chain.model.learns_warp)
    noise_offsets = chain.noise_offsets
    chain.covariance, chain.noise_offsets = drawn
    chain.rebuild()
    nodes, inner, n = chain.state.nodes, chain.internal(), len(chain.rows)
    by_row = np.argsort(chain.rows)
    slots = np.concatenate([by_row, inner])
    number = np.full(2 * n, -1, dtype=np.int32)
    number[slots] = np.arange(len(slots))
    latent = np.empty(0)
    if chain.is_partly_latent:
        latent = chain.leaves[by_row][chain.intervals.is_latent()[by_row]]
    return Draw(
        parent=number[nodes["parent"][slots]],
        g=nodes["g"][inner],
        parameters=chain.model.hyperprior.parameters(chain.scalars),
        noise=math.exp(chain.scalars.log_noise),
        covariance=covariance,
        dof=dof,
        latent=latent.astype(np.float32),
        noise_offsets=noise_offsets,
        log_rates=chain.log_rates.copy(),
        scalars=np.array(chain.scalars),
        ratios=np.r_[chain.ratios, np.ones(len(covariance.rest))],
    )


def draws_on_one_tree(chain: Chain) -> Iterator[Draw]:
    """Yield EM's best tree, and then again with other latent values if it has any."""
    yield take_draw(chain)
    for _ in range(N_LATENT_DRAWS * chain.is_partly_latent):
        for _ in range(SPACING):
            redraw_latent_values(chain)
        yield take_draw(chain)
