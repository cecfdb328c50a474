"""One iteration of a chain. A greedy chain makes the same moves, but only uphill."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._jit import Array
from .._sizes import CELLS_A_CALL
from .chain import Chain
from .covariance import CovariancePosterior, log_ratio_prior
from .hyperparameters import Scalars
from .latent import redraw_latent_values
from .noise import update_directions
from .offers import BELIEF, VISIT, Rules
from .rates import retimed
from .regraft import regraft_rows
from .slicing import slice_step
from .times import update_times

# On few rows, updating every scalar in every sweep would cost more than moving the tree.
ROWS_FOR_EVERY_MOVE = 2000
LEAST_CHANCE = 0.3
RATE_CHANCE = 0.5  # beside a scalar's; each inherited column has three rates


def sweep(chain: Chain) -> float:
    """Update everything once, and return the log joint."""
    if not chain.model.is_star:
        rules = chain.rules()
        regraft(chain, rules)
        update_times(chain.state, chain.lineages, rules, chain.rng)
    if not chain.greedy and chain.is_partly_latent:
        redraw_latent_values(chain)
    return update_globals(chain)


def regraft(
    chain: Chain, rules: Rules | None = None, *, first: int = 0, inserting: bool = False
) -> None:
    """Move each leaf from one on and some subtrees, or only bring in those outside the tree."""
    n, n_columns = chain.leaves.shape
    rules, region = rules or chain.rules(), np.empty(2 * n, dtype=VISIT)
    beliefs = np.empty(chain.state.messages.shape, dtype=BELIEF)
    arguments = chain.state, chain.lineages, rules, region, beliefs, chain.neighbours
    stride = max(1, CELLS_A_CALL // (n_columns + len(chain.log_rates) + 24))
    for start in range(first, n, stride):
        chain.check_cancelled()
        regraft_rows(*arguments, (start, min(start + stride, n)), inserting, chain.rng)
    chain.reorder()


def update_globals(chain: Chain) -> float:
    """Update the scalars with Sigma integrated out, then Sigma and the levels.

    Returns the log joint.
    """
    moves = _ScalarMoves(chain)
    narrow = 8 / math.sqrt(len(chain.rows))
    menu: list[Callable[[], None]] = [
        partial(moves.move_noise, chain.noise_offsets == offset, 4 * narrow)
        for offset in np.unique(chain.noise_offsets)
    ]
    if not chain.model.is_star:
        menu += [moves.shift_times, partial(moves.stretch_times, 0.5 * narrow)]
    for name in chain.model.hyperprior.free_tree_coordinates():
        # Fitted to one best tree, theta and alpha run to a comb, the least uncertain shape.
        if name == "log_rate" or not chain.greedy:
            menu.append(partial(moves.move_tree_coordinate, name, 2 * narrow))
    for name in ("log_strength", "log_scale"):
        menu.append(partial(moves.move_shrinkage_coordinate, name))
    chance = 1.0 if chain.greedy else max(LEAST_CHANCE, len(chain.rows) / ROWS_FOR_EVERY_MOVE)
    for move in menu:
        if chain.rng.random() < chance:
            move()
    log_joint = moves.evidence + moves.prior + log_ratio_prior(chain.ratios)
    log_joint += chain.log_jacobian + chain.log_latent_units()
    # Fitted to one best tree, the rates would leave no room for a new row to differ.
    log_joint += chain.redraw_levels(0.0 if chain.greedy else chance * RATE_CHANCE)
    turns = chain.has_free_noise and not chain.greedy and chain.rng.random() < chance
    update_covariance(chain, chain.posterior(moves.scatter), turns=turns)
    return log_joint


def update_covariance(chain: Chain, posterior: CovariancePosterior, *, turns: bool = False) -> None:
    """Update Sigma and the diagonal that it is shrunk to, and rebuild the messages.

    With `turns`, the bands may also exchange directions.
    """
    chain.covariance = posterior.expected_precision() if chain.greedy else posterior.draw(chain.rng)
    if turns:
        update_directions(chain)
    chain.ratios = posterior.next_ratios(chain.covariance, None if chain.greedy else chain.rng)
    chain.rebuild()


def _nudged(scalars: Scalars, **steps: float) -> Scalars:
    return scalars._replace(**{name: getattr(scalars, name) + x for name, x in steps.items()})


class _ScalarMoves:
    """Slice moves along lines through the scalars and times, reusing what a line leaves alone."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        chain.whiten()
        self.evidence, self.scatter = chain.log_evidence()
        self.census = chain.census()
        self.prior = chain.log_prior(self.census)
        self.inner = chain.internal()

    def _slide(self, move_to: Callable[[float], float], width: float) -> None:
        """Take a slice step; `move_to(step)` sets the variables and returns a log Jacobian."""
        chain = self.chain

        def log_density(step: float) -> float:
            log_jacobian = move_to(step)
            return self.evidence + self.prior + (0.0 if chain.greedy else log_jacobian)

        slice_step(log_density, self.evidence + self.prior, width, chain.greedy, chain.rng)

    def _set(self, scalars: Scalars) -> None:
        self.chain.scalars = scalars
        self.prior = self.chain.log_prior(self.census)

    def move_tree_coordinate(self, name: str, width: float) -> None:
        """Move theta, alpha or c."""
        start = self.chain.scalars

        def move_to(step: float) -> float:
            self._set(_nudged(start, **{name: step}))
            return 0.0

        self._slide(move_to, width)

    def move_shrinkage_coordinate(self, name: str) -> None:
        """Move the strength or the scale of the prior on Sigma."""
        chain, start = self.chain, self.chain.scalars
        rest = self.evidence - chain.log_marginal(self.scatter)

        def move_to(step: float) -> float:
            self._set(_nudged(start, **{name: step}))
            self.evidence = rest + chain.log_marginal(self.scatter)
            return 0.0

        self._slide(move_to, 2.0)

    def move_noise(self, is_in_band: Array, width: float) -> None:
        """Move the noise of one band. If that is psi, the others' offsets make up for it."""
        chain, start, offsets = self.chain, self.chain.scalars, self.chain.noise_offsets
        is_psi = not offsets[is_in_band].any()

        def move_to(step: float) -> float:
            chain.noise_offsets = offsets + step * (is_in_band - float(is_psi))
            self._set(_nudged(start, log_noise=step * is_psi))
            self.evidence, self.scatter = chain.log_evidence()
            return 0.0

        self._slide(move_to, width)

    def shift_times(self) -> None:
        """Add a constant to every g. Only the root's edge notices, as the variances follow."""
        self._slide(self._retimer(shift=1.0, stretch=0.0), 2.0)

    def stretch_times(self, width: float) -> None:
        """Multiply every g by a constant, and divide a learned c by it."""
        self._slide(self._retimer(shift=0.0, stretch=1.0), width)

    def _retimer(self, shift: float, stretch: float) -> Callable[[float], float]:
        chain, start, census = self.chain, self.chain.scalars, self.census
        nodes, log_rates = chain.state.nodes, chain.log_rates
        g = nodes["g"][self.inner]
        mean_g = float(g.mean())
        learns_c = chain.model.hyperprior.c is None

        def move_to(step: float) -> float:
            factor, offset = math.exp(stretch * step), shift * step
            drift = (factor - 1) * mean_g + offset
            scalars = _nudged(
                start, log_noise=drift, log_scale=-drift, log_rate=-stretch * step * learns_c
            )
            if g[-1] * factor + offset >= 0 or abs(drift) > 20:
                self.prior = -math.inf
                return 0.0
            moved = g * factor + offset
            nodes["g"][self.inner], nodes["s"][self.inner] = moved, np.exp(moved)
            span = census.span * factor
            span[-1] -= offset
            self.census = census._replace(span=span)
            chain.log_rates = retimed(log_rates, factor, offset)
            self._set(scalars)
            self.evidence, self.scatter = chain.log_evidence()
            return stretch * step * len(g)

        return move_to
