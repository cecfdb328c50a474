"""Go on from a posterior: bring new rows into its trees, or take further draws.

The prior is exchangeable. So a tree over the old rows is a draw for a part of the larger tree, and
only the new rows need to move.
"""

import math

import numpy as np

from .._parallel import Monitor, run_jobs
from .._posterior.posterior import Draw, Posterior
from .chain import Chain
from .draw import SPACING, draws_on_one_tree, take_draw
from .latent import redraw_latent_values
from .model import Model
from .pooling import ChainResult, posterior_of
from .problem import Problem
from .resuming import Kept, resume_chain
from .sweep import prune_and_regraft, sweep, update_globals
from .times import update_times

N_SETTLING = 4  # moves in which a new row forgets its first place


def with_new_rows(
    posterior: Posterior,
    problem: Problem,
    model: Model,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Posterior:
    """Return the posterior of a problem whose leaves begin with those of an earlier one."""
    jobs = [
        (posterior, np.flatnonzero(posterior.chain == chain).tolist(), problem, model, own_rng)
        for chain, own_rng in enumerate(rng.spawn(len(posterior.warps)))
    ]
    return posterior_of(problem, run_jobs(_grown_draws, jobs, n_jobs), posterior.greedy)


def further_draws(
    posterior: Posterior,
    problem: Problem,
    model: Model,
    n_draws: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Posterior:
    """Return new draws, which go on from kept ones at even steps. Each has a drawn Sigma."""
    draws, counts = np.unique(posterior.draws_in_turn(n_draws), return_counts=True)
    parts = zip(draws.tolist(), counts.tolist(), rng.spawn(len(draws)), strict=True)
    jobs = [(Kept(posterior, draw), n, problem, model, own_rng) for draw, n, own_rng in parts]
    return posterior_of(problem, run_jobs(_further_draws, jobs, n_jobs), greedy=False)


def _grown_draws(
    posterior: Posterior,
    draws: list[int],
    problem: Problem,
    model: Model,
    rng: np.random.Generator,
    monitor: Monitor,
) -> ChainResult:
    """Bring the new rows into each of one chain's trees."""
    first = Kept(posterior, draws[0])
    table, grown, frequencies = problem.observations(), list[Draw](), []
    chain, model = None, model._replace(n_latent_passes=1)  # each passes over the whole tree
    for draw in draws[:1] if posterior.greedy else draws:
        kept = Kept(posterior, draw)
        chain = resume_chain(model, table, kept, rng, monitor.check_cancelled, chain)
        if not model.is_star:
            prune_and_regraft(chain, first=posterior.n_leaves, inserting=True)
        _settle(chain, posterior.n_leaves)
        if posterior.greedy:
            chain.greedy = True
            _settle(chain, posterior.n_leaves)
        grown += draws_on_one_tree(chain) if posterior.greedy else [take_draw(chain)]
        frequencies.append(chain.frequencies)
    means = tuple(np.mean(own, axis=0) for own in zip(*frequencies, strict=True))
    return ChainResult(grown, first.warp, means)


def _settle(chain: Chain, first: int) -> None:
    """Sweep the leaves from one on. Update the global parameters with probability 4 n_new / n."""
    n, tree_prior = len(chain.rows), None if chain.model.is_star else chain.tree_prior()
    for _ in range(N_SETTLING):  # with none, the trees fail the test against the prior
        if chain.is_partly_latent and not chain.greedy:
            redraw_latent_values(chain, first)
            chain.rebuild()
        if tree_prior:
            prune_and_regraft(chain, tree_prior, first=first)
    if tree_prior:
        update_times(chain.state, chain.lineages, tree_prior, chain.rng)
    if chain.rng.random() < N_SETTLING * (n - first) / n:
        update_globals(chain)
        if chain.frequencies:
            chain.adapt_frequencies()


def _further_draws(
    kept: Kept,
    n_draws: int,
    problem: Problem,
    model: Model,
    rng: np.random.Generator,
    monitor: Monitor,
) -> ChainResult:
    table, draws = problem.observations(), []
    chain = resume_chain(model, table, kept, rng, monitor.check_cancelled)
    for _ in range(n_draws):
        for _ in range(SPACING):
            sweep(chain)
        sigma, offsets = chain.covariance, chain.noise_offsets
        draw = take_draw(chain)
        draws.append(draw._replace(covariance=sigma, noise_offsets=offsets, dof=math.inf))
    return ChainResult(draws, chain.warp, chain.frequencies)
