"""One iteration of a chain. A greedy chain makes the same moves, but only uphill."""

import numpy as np

from .._sizes import CELLS_A_CALL
from .attachments import BELIEF, VISIT, TreePrior
from .chain import Chain
from .covariance import CovariancePosterior, log_ratio_prior
from .latent import redraw_latent_values
from .missing import Missing
from .noise import update_directions
from .scalars import update_scalars
from .spr import spr_moves
from .times import update_times

# On few rows, moving the rates and the directions in every sweep would cost more than the tree.
ROWS_FOR_EVERY_MOVE = 2000
LEAST_PROBABILITY = 0.3
RATE_PROBABILITY = 0.5  # beside the directions'; each F81 column has three rates


def sweep(chain: Chain) -> float:
    """Update everything once, and return the log joint."""
    if not chain.model.is_star:
        tree_prior = chain.tree_prior()
        prune_and_regraft(chain, tree_prior)
        update_times(chain.state, chain.lineages, tree_prior, chain.rng)
    if not chain.greedy and chain.is_partly_latent:
        redraw_latent_values(chain)
    return update_globals(chain)


def prune_and_regraft(
    chain: Chain, tree_prior: TreePrior | None = None, *, first: int = 0, inserting: bool = False
) -> None:
    """Move each leaf from one on and some subtrees, or only bring in those outside the tree."""
    n, n_columns = chain.leaves.shape
    tree_prior, region = tree_prior or chain.tree_prior(), np.empty(2 * n, dtype=VISIT)
    beliefs = np.empty(chain.state.messages.shape, dtype=BELIEF)
    missing = None
    if chain.is_partly_latent and not chain.greedy:
        missing = Missing.of(chain.intervals, chain.leaves, chain.covariance, beliefs.shape[1])
    arguments = chain.state, chain.lineages, tree_prior, region, beliefs, chain.neighbours, missing
    stride = max(1, CELLS_A_CALL // (n_columns + len(chain.log_rates) + 24))
    for start in range(first, n, stride):
        chain.check_cancelled()
        spr_moves(*arguments, (start, min(start + stride, n)), inserting, chain.rng)
    chain.reorder()


def update_globals(chain: Chain) -> float:
    """Update the scalars with Sigma integrated out, then Sigma and the levels.

    Returns the log joint.
    """
    probability = (
        1.0 if chain.greedy else max(LEAST_PROBABILITY, len(chain.rows) / ROWS_FOR_EVERY_MOVE)
    )
    log_joint, scatter = update_scalars(chain)
    log_joint += log_ratio_prior(chain.ratios)
    log_joint += chain.log_jacobian + chain.log_latent_units()
    # Fitted to one best tree, the rates would leave no room for a new row to differ.
    log_joint += chain.redraw_levels(0.0 if chain.greedy else probability * RATE_PROBABILITY)
    turns = chain.has_free_noise and not chain.greedy and chain.rng.random() < probability
    update_covariance(chain, chain.posterior(scatter), turns=turns)
    return log_joint


def update_covariance(chain: Chain, posterior: CovariancePosterior, *, turns: bool = False) -> None:
    """Update Sigma and the diagonal that it is shrunk to, and rebuild the messages.

    With `turns`, the noise groups may also exchange directions.
    """
    chain.covariance = posterior.expected_precision() if chain.greedy else posterior.draw(chain.rng)
    if turns:
        update_directions(chain)
    chain.ratios = posterior.next_ratios(chain.covariance, None if chain.greedy else chain.rng)
    chain.rebuild()
