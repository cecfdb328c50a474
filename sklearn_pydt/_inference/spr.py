"""Subtree prune and regraft (SPR): detach a subtree, and choose among candidate attachments.

Each edge of a region gets one candidate time. Two Gibbs steps then choose among the same ones:

1. Along the path to a leaf drawn from below the present place. Any place can be reached so.
2. Among the paths to a few of the subtree's neighbours, if the place now lies on them.
"""

import math

import numpy as np

from .._jit import Array, Record, index, inlined, kernel
from .._tree.f81 import Lineages, draw_junction
from .._tree.messages import attach, detach
from .._tree.state import NONE, State
from .attachments import TreePrior, weigh_attachments
from .missing import Missing, integrate_attachments, redraw_cells, release_cells

N_ANCHORS = 4  # neighbours whose paths make up the region
FEW_CHILDREN = 4  # a node on those paths with no more children makes them all candidates,
NEAR = 16  # if it has at most this many times the moved subtree's rows,
LOOK_WIDE = 0.2  # or else with this probability
CROWD = 32  # the most children that a descent looks through, on average, at one node
MOVE_ANCESTOR = 0.6  # the probability that a leaf's move is followed by an ancestor's
STEP_UP = 0.55  # at 0.5, every internal node of a binary tree would be moved equally often
NEGLIGIBLE = -40.0  # a log weight this far below the best is lost in rounding


@kernel
def spr_moves(
    state: State,
    lineages: Lineages,
    tree_prior: TreePrior,
    region: Array,
    beliefs: Array,
    neighbours: Array,
    missing: Missing | None,
    rows: tuple[int, int],
    inserting: bool,
    rng: np.random.Generator,
) -> None:
    """Move each leaf in a range, and often an ancestor of it. O(depth D) a move.

    The ancestor is a geometric number of steps up. Moving it does not change that number, so the
    choice is fair, and its path is still in the cache. With `inserting`, only leaves that are
    outside the tree are moved. A leaf's `missing` cells, if given, move with it.
    """
    nodes = state.nodes
    origin = len(nodes) - 1
    for leaf in range(rows[0], rows[1]):
        if inserting and nodes[leaf].parent != NONE:
            continue
        moved = leaf
        for turn in range(2 if not inserting and rng.random() < MOVE_ANCESTOR else 1):
            while turn == 1 and moved != origin and (moved == leaf or rng.random() < STEP_UP):
                moved = index(nodes[moved].parent)
            if nodes[moved].parent == origin:
                break

            b, g = origin, math.nan
            if not inserting:
                b, g = detach(state, moved)
            n_near = _mark_neighbourhood(nodes, region, neighbours, leaf, moved, inserting, rng)
            end = NONE if inserting else _descend(nodes, b, nodes[moved].g, rng)
            n_visits = _mark_path(nodes, region, n_near, index(b if end == NONE else end))
            n_cells = 0
            if missing is not None and turn == 0:
                donor = index(neighbours[leaf, int(rng.random() * neighbours.shape[1])])
                n_cells = release_cells(state, missing, leaf, donor, rng)
            weigh_attachments(
                state, lineages, tree_prior, region[:n_visits], beliefs, moved, (b, g), rng
            )
            if missing is not None and n_cells > 0:
                integrate_attachments(state, missing, region[:n_visits], beliefs, leaf, n_cells)

            if end != NONE:
                b, g = _choose_on_path(nodes, region, end, tree_prior.greedy, rng)
            if nodes[b].visit < n_near:
                b, g = _choose_nearby(region, n_near, tree_prior.greedy, rng)
            if missing is not None and n_cells > 0:
                redraw_cells(state, missing, region, beliefs, (b, g), leaf, n_cells, rng)
            for k in range(n_visits):
                nodes[region[k].node].visit = NONE
            attach(state, moved, b, g)
            if not math.isnan(g):
                a = index(nodes[b].parent)
                draw_junction(lineages, index(nodes[a].parent), a, (b, moved), g, rng)


@inlined
def _descend(nodes: Array, b: int, g_moved: float, rng: np.random.Generator) -> int:
    """Walk from b towards a uniformly drawn leaf, as far as there are candidates.

    Gives up, returning NONE, with the probability 1 - CROWD / K at a node of K > CROWD children.
    That bounds the expected cost, and `_choose_on_path` allows for it.
    """
    rank = int(rng.random() * nodes[b].n_leaves)
    while nodes[b].g > g_moved:
        if nodes[b].n_children > CROWD and rng.random() * nodes[b].n_children > CROWD:
            return NONE
        b = nodes[b].first_child
        while rank >= nodes[b].n_leaves:
            rank -= nodes[b].n_leaves
            b = nodes[b].next_sibling
    return b


@inlined
def _mark_path(nodes: Array, region: Array, n_visits: int, b: int) -> int:
    """Append b and its unmarked ancestors to the region, from the top down; return its length."""
    length, a = 0, b
    while nodes[a].visit == NONE:
        length += 1
        a = nodes[a].parent
    for k in range(n_visits + length - 1, n_visits - 1, -1):
        region[k].node, region[k].above = b, k - 1 if k > n_visits else nodes[a].visit
        nodes[b].visit = k
        b = nodes[b].parent
    return n_visits + length


@inlined
def _mark_neighbourhood(
    nodes: Array,
    region: Array,
    neighbours: Array,
    leaf: int,
    moved: int,
    inserting: bool,
    rng: np.random.Generator,
) -> int:
    """Start a region with the paths to some neighbours of a leaf, and those paths' children."""
    origin = len(nodes) - 1
    region[0].node, nodes[origin].visit = origin, 0
    n_visits = _mark_path(nodes, region, index(1), index(nodes[origin].first_child))

    g_moved = nodes[moved].g
    n_found = 0
    for attempt in range(neighbours.shape[1] if inserting else N_ANCHORS):
        column = attempt if inserting else int(rng.random() * neighbours.shape[1])
        b = _oldest_below(nodes, index(neighbours[leaf, column]), g_moved)
        if b == moved:  # a large clade holds its rows' neighbours, so look anywhere
            b = _oldest_below(nodes, int(rng.random() * len(neighbours)), g_moved)
        if nodes[b].parent != NONE and n_found < N_ANCHORS:
            n_visits = _mark_path(nodes, region, n_visits, b)
            n_found += 1

    # Far above the neighbours, other children seldom win, so they are not always candidates.
    largest = len(nodes) if rng.random() < LOOK_WIDE else NEAR * nodes[moved].n_leaves
    for k in range(1, n_visits):
        node = nodes[region[k].node]
        if node.g > g_moved and node.n_children <= FEW_CHILDREN and node.n_leaves <= largest:
            child = node.first_child
            while child != NONE:
                if nodes[child].visit == NONE:
                    region[n_visits].node, region[n_visits].above = child, k
                    nodes[child].visit = n_visits
                    n_visits += 1
                child = nodes[child].next_sibling
    return n_visits


@inlined
def _oldest_below(nodes: Array, b: int, g: float) -> int:
    """Climb from b to the edge that spans the time g, or to the top of a detached subtree."""
    while nodes[b].parent != NONE and nodes[nodes[b].parent].g <= g and nodes[b].parent != b:
        b = nodes[b].parent
    return b


@inlined
def _choose_on_path(
    nodes: Array, region: Array, end: int, greedy: bool, rng: np.random.Generator
) -> tuple[int, float]:
    """Choose a place above `end`, by the probability that `_descend` leads from it there."""
    best, k = -math.inf, nodes[end].visit
    while k > 0:
        best = max(best, region[k].log_edge, region[k].log_node)
        k = region[k].above
    total, place, survival, k = 0.0, (end, math.nan), 1.0, nodes[end].visit
    while k > 0:
        node = nodes[region[k].node]
        if node.n_children > CROWD and region[k].node != end:
            survival *= CROWD / node.n_children
        factor = 1.0 if greedy else survival / node.n_leaves
        total, place = _consider(region[k], best, factor, total, place, greedy, rng)
        k = region[k].above
    return place


@inlined
def _choose_nearby(
    region: Array, n_near: int, greedy: bool, rng: np.random.Generator
) -> tuple[int, float]:
    """Choose a place in the neighbourhood."""
    best = -math.inf
    for k in range(1, n_near):
        best = max(best, region[k].log_edge, region[k].log_node)
    total, place = 0.0, (index(region[1].node), region[1].g)
    for k in range(1, n_near):
        total, place = _consider(region[k], best, 1.0, total, place, greedy, rng)
    return place


@inlined
def _consider(
    visit: Record,
    best: float,
    factor: float,
    total: float,
    place: tuple[int, float],
    greedy: bool,
    rng: np.random.Generator,
) -> tuple[float, tuple[int, float]]:
    """Let a node's two attachments displace the place chosen so far.

    `total` is the weight seen so far: its sum when sampling, its maximum when greedy.
    """
    for on_edge in (True, False):
        log_weight = (visit.log_edge if on_edge else visit.log_node) - best
        if log_weight > NEGLIGIBLE:
            weight = factor * math.exp(log_weight) * (visit.width if on_edge else 1.0)
            total = max(total, weight) if greedy else total + weight
            if weight == total or (not greedy and rng.random() * total < weight):
                place = (index(visit.node), visit.g if on_edge else math.nan)
    return total, place
