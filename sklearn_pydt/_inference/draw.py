"""What a chain hands on when a tree is kept."""

import math

import numpy as np

from .._posterior.posterior import Draw
from .chain import Chain


def take_draw(chain: Chain) -> Draw:
    """Copy the present tree, with Sigma at its posterior's centre rather than at a draw."""
    posterior = chain.posterior(chain.scalars, chain.log_evidence(chain.scalars)[1])
    chain.rebuild()
    nodes, inner, n = chain.state.nodes, chain.internal(), len(chain.rows)
    by_row = np.argsort(chain.rows)
    slots = np.concatenate([by_row, inner])
    number = np.full(2 * n, -1, dtype=np.int32)
    number[slots] = np.arange(len(slots))
    latent = chain.leaves[by_row][chain.boxes.is_latent()[by_row]] if chain.is_partly_latent else []
    return Draw(
        parent=number[nodes["parent"][slots]],
        g=nodes["g"][inner],
        parameters=chain.model.hyperprior.parameters(chain.scalars),
        noise=math.exp(chain.scalars.log_noise),
        covariance=posterior.for_prediction(),
        dof=posterior.rest_dof,
        latent=np.asarray(latent, dtype=np.float32),
    )
