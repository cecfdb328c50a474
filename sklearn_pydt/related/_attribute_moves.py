"""The compiled moves of the Infinite Latent Attributes sampler.

A pair with the odds o has the likelihood ``o^link / (1 + o)``. The moves work on odds rather than
logits, so that a pair costs a multiplication rather than an exponential and a logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, inlined, kernel

ABSENT = -1
MAX_PRODUCT = 1e50  # leaves room below overflow for one more factor, with a logit of up to 590
STEP = 2.4  # the best random-walk step on a Gaussian, in standard deviations


class State(NamedTuple):
    """A network and its features. An empty feature or subcluster is a free slot."""

    known: Array  # (nodes, nodes) bool; False on the diagonal
    linked: Array  # (nodes, nodes) bool; False where unknown
    odds: Array  # (nodes, nodes); 0 where unknown, which drops the pair from the likelihood
    label: Array  # (features, nodes): the subcluster, or ABSENT
    size: Array  # (features, subclusters)
    weight: Array  # (features, subclusters, subclusters), symmetric
    factor: Array  # exp(weight)


@kernel
def fill_odds(state: State, intercept: float, odds: Array) -> None:
    """Set ``odds[i, j] = exp(intercept + sum_m w[m, c_im, c_jm])``, for unknown pairs too."""
    odds[:] = math.exp(intercept)
    for m in range(len(state.label)):
        label = state.label[m]
        members = np.flatnonzero(label != ABSENT)
        for i in members:
            for j in members:
                odds[i, j] *= state.factor[m, label[i], label[j]]


@inlined
def _add_log1p(total: float, product: float, x: float) -> tuple[float, float]:
    """Add log(1 + x) to a sum held as ``total + log(product)``, rarely taking a logarithm."""
    product *= 1.0 + x
    if product > MAX_PRODUCT:
        return total + math.log(product), 1.0
    return total, product


@inlined
def _sum_log1p(odds: Array, factor: float) -> float:
    """Return the sum of ``log(1 + factor * odds)``."""
    total, product = 0.0, 1.0
    for o in odds:
        total, product = _add_log1p(total, product, factor * o)
    return total + math.log(product)


@kernel
def log_likelihood(state: State) -> float:
    """Return the log probability of the known pairs."""
    total = 0.0
    for i in range(len(state.odds)):
        total -= _sum_log1p(state.odds[i, :i], 1.0)
        for j in range(i):
            if state.linked[i, j]:
                total += math.log(state.odds[i, j])
    return total


@inlined
def _set_weight(state: State, m: int, a: int, b: int, value: float) -> None:
    state.weight[m, a, b] = state.weight[m, b, a] = value
    state.factor[m, a, b] = state.factor[m, b, a] = math.exp(value)


@inlined
def _open_subcluster(state: State, m: int, scale: float, rng: np.random.Generator) -> int:
    """Return a free slot of feature m, with its weights drawn from their prior."""
    new = 0
    while state.size[m, new] > 0:
        new += 1
    for k in range(state.size.shape[1]):
        if k == new or state.size[m, k] > 0:
            _set_weight(state, m, new, k, scale * rng.standard_normal())
    return new


@inlined
def _choose(log_chance: Array, rng: np.random.Generator) -> int:
    """Draw an index in proportion to ``exp(log_chance)``, which is overwritten."""
    top, total = log_chance.max(), 0.0
    for k in range(len(log_chance)):
        total += math.exp(log_chance[k] - top)
        log_chance[k] = total
    mark, k = rng.random() * total, 0
    while k < len(log_chance) - 1 and log_chance[k] <= mark:
        k += 1
    return k


@inlined
def _log_gain(state: State, i: int, m: int, k: int, members: Array, n_links: Array) -> float:
    """Return the log likelihood of i's pairs with `members`, were i to join subcluster k.

    The odds of its links before joining are left out, as they are the same for every choice.
    """
    total, product = 0.0, 1.0
    for j in members:
        odds = state.odds[i, j] * state.factor[m, k, state.label[m, j]]
        total, product = _add_log1p(total, product, odds)
    gain = -total - math.log(product)
    for b in range(len(n_links)):
        gain += n_links[b] * state.weight[m, k, b]
    return gain


@inlined
def _has_room(state: State, n_births: int) -> bool:
    """Tell whether every feature has a free subcluster, and `n_births` features are free."""
    n_free = 0
    for size in state.size:
        if size.min() > 0:
            return False
        n_free += size.max() == 0
    return n_free >= n_births


@kernel
def update_nodes(
    state: State,
    start: int,
    n_births: Array,
    concentration: float,
    scale: float,
    rng: np.random.Generator,
) -> int:
    """Redraw each node's place in every feature, from the node `start` on.

    One Gibbs draw chooses among absence, the subclusters, and a new subcluster whose weights come
    from the prior (Neal's algorithm 8). A feature that one node alone has touches no pair, so
    those of node i are replaced by ``n_births[i]`` fresh ones, a draw from the prior.

    Returns the first node not updated, which is short of the end if the slots ran out. A node
    costs the sum over features of members times subclusters.
    """
    n_features, n_nodes = state.label.shape
    n_slots = state.size.shape[1]
    buffer, n_links = np.empty(n_nodes, np.uint32), np.empty(n_slots)
    choices, log_chance = np.empty(n_slots + 1, np.int64), np.empty(n_slots + 1)
    order: Array = np.arange(n_features)
    for i in range(start, n_nodes):
        if not _has_room(state, n_births[i]):
            return i
        # The slots' order depends on the features' ages, so a fixed scan would bias the chain.
        for place in range(n_features):
            other = int(rng.random() * (place + 1))
            order[place], order[other] = order[other], order[place]
        for m in order:
            old = state.label[m, i]
            if old != ABSENT:
                state.label[m, i] = ABSENT
                state.size[m, old] -= 1
            if state.size[m].max() == 0:
                continue
            n = 0
            for j in range(n_nodes):
                buffer[n] = j
                n += state.label[m, j] != ABSENT
            members = buffer[:n]

            n_links[:] = 0
            total, product = 0.0, 1.0
            for j in members:
                if old != ABSENT:
                    state.odds[i, j] /= state.factor[m, old, state.label[m, j]]
                if state.linked[i, j]:
                    n_links[state.label[m, j]] += 1
                total, product = _add_log1p(total, product, state.odds[i, j])
            # Absence has the prior (nodes - n) / nodes, and subcluster k has
            # n / nodes * size_k / (n + concentration). Both are scaled to leave size_k.
            absence = (n_nodes - n) * (n + concentration) / n
            choices[0], log_chance[0] = ABSENT, math.log(absence / product) - total

            was_alone = old != ABSENT and state.size[m, old] == 0
            new = old if was_alone else _open_subcluster(state, m, scale, rng)
            n_choices = 1
            for k in range(n_slots):
                if k == new or state.size[m, k] > 0:
                    log_prior = math.log(concentration if k == new else state.size[m, k])
                    choices[n_choices] = k
                    log_chance[n_choices] = log_prior + _log_gain(state, i, m, k, members, n_links)
                    n_choices += 1

            chosen = choices[_choose(log_chance[:n_choices], rng)]
            if chosen != ABSENT:
                for j in members:
                    state.odds[i, j] *= state.factor[m, chosen, state.label[m, j]]
                state.label[m, i] = chosen
                state.size[m, chosen] += 1

        m = 0
        for _ in range(n_births[i]):
            while state.size[m].max() > 0:
                m += 1
            state.label[m, i], state.size[m, 0] = 0, 1
            _set_weight(state, m, 0, 0, scale * rng.standard_normal())
        for j in range(n_nodes):
            state.odds[j, i] = state.odds[i, j]
    return n_nodes


@inlined
def _metropolis(
    value: float, scale: float, odds: Array, n_links: int, rng: np.random.Generator
) -> float:
    """Return a random-walk update of a term, N(0, scale^2) a priori, in some pairs' logits.

    `odds` are those of the known pairs at `value`. The step follows the posterior's width, judged
    from the counts alone, so that the proposal is symmetric.
    """
    information = n_links * (1 - n_links / max(len(odds), 1))
    step = STEP * rng.standard_normal() / math.sqrt(information + 1 / scale**2)
    log_ratio = n_links * step + _sum_log1p(odds, 1.0) - _sum_log1p(odds, math.exp(step))
    log_ratio -= step * (value + step / 2) / scale**2
    return value + step if -rng.standard_exponential() < log_ratio else value


@inlined
def _update_term(
    state: State,
    rows: Array,
    columns: Array,
    value: float,
    scale: float,
    buffer: Array,
    rng: np.random.Generator,
) -> float:
    """Update a term shared by the pairs between two sets of nodes, and those pairs' odds.

    The sets are sorted, and either equal or disjoint.
    """
    within = rows[0] == columns[0]
    n_pairs = n_links = 0
    for place, i in enumerate(rows):
        for j in columns[: place if within else len(columns)]:
            buffer[n_pairs] = state.odds[i, j]
            n_pairs += state.known[i, j]
            n_links += state.linked[i, j]
    new = _metropolis(value, scale, buffer[:n_pairs], n_links, rng)
    if new != value:
        factor = math.exp(new - value)
        for place, i in enumerate(rows):
            for j in columns[: place if within else len(columns)]:
                state.odds[j, i] = state.odds[i, j] = state.odds[i, j] * factor
    return new


@kernel
def update_weights(state: State, scale: float, rng: np.random.Generator) -> None:
    """Update every weight once. A feature costs the square of its members."""
    buffer = np.empty(state.odds.size // 2)
    for m in range(len(state.label)):
        used = np.flatnonzero(state.size[m])
        members = [np.flatnonzero(state.label[m] == k) for k in used]
        for a in range(len(used)):
            for b in range(a + 1):
                old = state.weight[m, used[a], used[b]]
                new = _update_term(state, members[a], members[b], old, scale, buffer, rng)
                _set_weight(state, m, used[a], used[b], new)


@kernel
def update_intercept(state: State, value: float, scale: float, rng: np.random.Generator) -> float:
    """Return the next intercept, and bring the odds into line with it."""
    nodes = np.arange(len(state.odds))
    return _update_term(state, nodes, nodes, value, scale, np.empty(state.odds.size // 2), rng)
