"""The mutable tree of a chain: flat arrays, and the edits that keep them a tree.

With N rows there are 2N slots. Leaves come first, then the internal nodes, and last the origin,
whose only child is the root. Unused slots form a list that starts at the origin's `next_sibling`.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array, index, inlined, kernel, record

NONE = -1
ORIGIN_VARIANCE = 1.0  # of the prior on the starting point, in units of Sigma
SHORTEST_EDGE = 1e-10  # in g; keeps times distinct where greedy search squeezes an edge

NODE = record(
    [
        ("parent", "i4"),
        ("first_child", "i4"),
        ("next_sibling", "i4"),
        ("previous_sibling", "i4"),
        ("n_children", "i4"),
        ("n_leaves", "i4"),
        ("visit", "i4"),  # place in the region of the current move, or NONE
        ("g", "f8"),  # log(1 - t); -inf at a leaf
        ("s", "f8"),  # 1 - t
    ]
)

# The directions of one noise group have the same noise, and so share a message's variance.
MESSAGE = record(
    [
        ("precision", "f8"),  # of the message from the rows below, at this node
        ("weight", "f8"),  # the same message's precision once it reaches the parent
    ]
)


class State(NamedTuple):
    """A tree with its upward messages, along the directions in which Sigma is the identity."""

    nodes: Array  # (2N,) NODE
    noise_groups: Array  # (B + 1,) the first direction of each noise group, and then D
    messages: Array  # (2N, B) MESSAGE
    mean: Array  # (2N, D) message means; a leaf's is its row
    scratch: Array  # (2N, D) working space; `collect` leaves its contrasts there

    @classmethod
    def of(cls, nodes: Array, n_columns: int) -> "State":
        """Build a state of one noise group, whose messages are yet to be collected."""
        shape = len(nodes), n_columns
        state = cls(nodes, np.empty(0), np.empty(0), np.zeros(shape), np.zeros(shape))
        return state.grouped(noise_groups_of(np.zeros(n_columns)))

    def grouped(self, noise_groups: Array) -> "State":
        """Return a state with other noise groups, which shares the tree and the means."""
        if np.array_equal(noise_groups, self.noise_groups):
            return self
        messages = np.zeros((len(self.nodes), len(noise_groups) - 1), dtype=MESSAGE)
        return self._replace(noise_groups=noise_groups, messages=messages)


def noise_groups_of(noise: Array) -> Array:
    """Return `State.noise groups`: the runs of directions that have equal noise."""
    padded = np.concatenate([[np.inf], noise, [-np.inf]])
    return (padded[1:] != padded[:-1]).nonzero()[0].astype(np.uint32)


def new_nodes(parent: Array, g: Array) -> Array:
    """Link the nodes, given each slot's parent (NONE if unused) and g."""
    nodes = np.zeros(len(parent), dtype=NODE)
    for link in ("first_child", "next_sibling", "previous_sibling", "visit"):
        nodes[link] = NONE
    nodes["parent"], nodes["g"], nodes["s"] = parent, g, np.exp(g)
    nodes["n_leaves"][: len(parent) // 2] = 1
    _link_all(nodes)
    return nodes


@kernel
def _link_all(nodes: Array) -> None:
    origin = len(nodes) - 1
    for b in range(origin - 1, -1, -1):
        if nodes[b].parent != NONE:
            link(nodes, b, index(nodes[b].parent))
        elif b >= len(nodes) // 2:
            release(nodes, b)
    nodes[origin].parent = origin


@inlined
def link(nodes: Array, b: int, a: int) -> None:
    """Make b a child of a."""
    node, parent = nodes[b], nodes[a]
    node.parent, node.previous_sibling, node.next_sibling = a, NONE, parent.first_child
    if parent.first_child != NONE:
        nodes[parent.first_child].previous_sibling = b
    parent.first_child = b
    parent.n_children += 1


@inlined
def unlink(nodes: Array, b: int) -> None:
    """Take b away from its parent."""
    node = nodes[b]
    parent = nodes[node.parent]
    if node.previous_sibling == NONE:
        parent.first_child = node.next_sibling
    else:
        nodes[node.previous_sibling].next_sibling = node.next_sibling
    if node.next_sibling != NONE:
        nodes[node.next_sibling].previous_sibling = node.previous_sibling
    parent.n_children -= 1
    node.parent = NONE


@inlined
def release(nodes: Array, b: int) -> None:
    """Put an empty internal slot on the list of unused ones."""
    origin = nodes[len(nodes) - 1]
    nodes[b].next_sibling = origin.next_sibling
    origin.next_sibling = b


@inlined
def claim(nodes: Array) -> int:
    """Take a slot off the list of unused ones."""
    origin = nodes[len(nodes) - 1]
    b = origin.next_sibling
    origin.next_sibling = nodes[b].next_sibling
    return index(b)


def postorder(nodes: Array) -> Array:
    """List the attached nodes, each after its subtree, ending with the origin. O(N)."""
    order = np.empty(len(nodes), dtype=np.int32)
    return order[: _write_postorder(nodes, order)]


@kernel
def _write_postorder(nodes: Array, order: Array) -> int:
    origin = len(nodes) - 1
    count, b, descending = 0, origin, True
    while descending or b != origin:
        if descending and nodes[b].first_child != NONE:
            b = nodes[b].first_child
            continue
        order[count] = b
        count += 1
        descending = nodes[b].next_sibling != NONE
        b = nodes[b].next_sibling if descending else nodes[b].parent
    order[count] = origin
    return count + 1
