"""Felsenstein's pruning: sum a column's levels out of the tree, and draw them again.

A node's message is the likelihood of the leaves below, as a function of its level, scaled to have
the mean 1 under the stationary frequencies. All the levels that no such leaf has give one value,
the floor. So a message lists only the others, and a pass costs about N log(levels).
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel, record
from .f81 import Lineages, draw_stationary, folded, kept, set_rates
from .state import NONE

LOG_CARRY = 200.0  # a product over a wide node's children sheds this much at a time

SPAN = record([("start", "i8"), ("stop", "i8"), ("floor", "f8")])
ENTRY = record([("level", "i4"), ("n_carries", "i4"), ("excess", "f8")])


class Pruning(NamedTuple):
    """A tree, with room for the messages of any one of its columns."""

    nodes: Array
    order: Array
    spans: Array  # (2N,) SPAN: each node's entries
    entries: Array  # ENTRY: a level, and its likelihood less the floor
    slot: Array  # each level's latest entry

    @classmethod
    def of(cls, nodes: Array, order: Array, lineages: Lineages) -> "Pruning":
        """Make room. The nodes' sizes must be current."""
        n_levels = len(lineages.reached)
        entries = np.empty(np.minimum(nodes["n_leaves"][order], n_levels).sum(), dtype=ENTRY)
        return cls(nodes, order, np.empty(len(nodes), SPAN), entries, np.empty(n_levels, np.int64))


def draw_all_levels(
    nodes: Array, order: Array, lineages: Lineages, rates: Array, rng: np.random.Generator
) -> None:
    """Draw every column's levels at the internal nodes, given its (J, 3) rates."""
    pruning = Pruning.of(nodes, order, lineages)
    for j, own in enumerate(rates):
        set_rates(lineages, j, tuple(own.tolist()), nodes)
        sum_levels(pruning, lineages, j)
        draw_levels(pruning, lineages, j, rng)


@kernel
def sum_levels(pruning: Pruning, lineages: Lineages, j: int) -> float:
    """Pass a column's messages up; return its leaves' log probability, less the stationary one."""
    nodes, order, spans, entries, slot = pruning
    survival, rarity = lineages.survival, lineages.rarity
    for level in range(len(slot)):
        slot[level] = -1
    log_total, product, top = 0.0, 1.0, 0
    for i in range(len(order) - 1):
        b = order[i]
        span, child = spans[b], nodes[b].first_child
        span.start = top
        if child == NONE:
            level = lineages.level[b, j]
            entries[top].level, entries[top].excess = level, rarity[level]
            top += level >= 0
            span.stop, span.floor = top, level < 0
            continue

        # Until the node is done, `excess` holds a level's likelihood over the floor's.
        most_carries = 0
        while child != NONE:
            keep, below = kept(survival[b, j], survival[child, j]), spans[child]
            floor = 1.0 - keep + keep * below.floor
            log_total, product = folded(log_total, product * floor)
            gain = keep / floor
            for k in range(below.start, below.stop):
                level = entries[k].level
                if slot[level] < span.start:
                    slot[level], top = top, top + 1
                    new = entries[slot[level]]
                    new.level, new.n_carries, new.excess = level, 0, 1.0
                entry = entries[slot[level]]
                entry.excess *= 1.0 + gain * entries[k].excess
                if entry.excess > math.exp(LOG_CARRY):
                    entry.excess *= math.exp(-LOG_CARRY)
                    entry.n_carries += 1
                    most_carries = max(most_carries, entry.n_carries)
            child = nodes[child].next_sibling

        floor = 1.0
        if most_carries > 0:
            floor = math.exp(-LOG_CARRY * most_carries)
            log_total += LOG_CARRY * most_carries
            for k in range(span.start, top):
                entries[k].excess *= math.exp(LOG_CARRY * (entries[k].n_carries - most_carries))
        mean = floor
        for k in range(span.start, top):
            entries[k].excess -= floor
            mean += entries[k].excess / rarity[entries[k].level]
        for k in range(span.start, top):
            entries[k].excess /= mean
        span.stop, span.floor = top, floor / mean
        log_total, product = folded(log_total, product * mean)
    return log_total + math.log(product)


@kernel
def draw_levels(pruning: Pruning, lineages: Lineages, j: int, rng: np.random.Generator) -> None:
    """Draw a column's levels at the internal nodes, from the messages of `sum_levels`."""
    nodes, order, spans, entries, _ = pruning
    level, survival = lineages.level, lineages.survival
    for i in range(len(order) - 2, -1, -1):
        b = order[i]
        a, span = nodes[b].parent, spans[b]
        if nodes[b].first_child == NONE:
            continue
        keep, likelihood = kept(survival[a, j], survival[b, j]), span.floor
        for k in range(span.start, span.stop):
            likelihood += entries[k].excess * (entries[k].level == level[a, j])
        if rng.random() * (1.0 - keep + keep * likelihood) < keep * likelihood:
            level[b, j] = level[a, j]
            continue
        place, k = rng.random() - span.floor, span.start
        if place < 0:
            level[b, j] = draw_stationary(lineages, j, rng.random())
        while place >= 0 and k < span.stop:
            level[b, j] = entries[k].level
            place, k = place - entries[k].excess / lineages.rarity[entries[k].level], k + 1
