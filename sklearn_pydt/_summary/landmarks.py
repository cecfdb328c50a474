"""Landmarks: the leaves that are compared pair by pair, and that stand for the others."""

from collections.abc import Sequence

import numpy as np

from .._jit import Array
from .coordinates import spaced
from .distances import Line

N_TREES = 8  # that place the other leaves, at a cost of its square for each


def spread_leaves(line: Line, most: int, weights: Array | None = None) -> Array:
    """Return up to `most` leaves, evenly spaced along a tree, so that each clade gets its share.

    With weights, the spacing is by weight, and a heavy leaf comes only once.
    """
    order, n = np.argsort(line.place), min(most, len(line.place))
    reached = (np.ones(len(order)) if weights is None else weights[order]).cumsum()
    return order[
        np.unique(np.searchsorted(reached, (np.arange(n) + 0.5) * reached[-1] / n, "right"))
    ]


def nearest_landmarks(lines: Sequence[Line], landmarks: Array, dissimilarity: Array) -> Array:
    """Return the index of each leaf's landmark.

    Each tree names one. The leaf takes the one that is least dissimilar to the others named.
    """
    named = np.array([_closest_kin(lines[i], landmarks) for i in spaced(len(lines), N_TREES)])
    totals = [dissimilarity[candidate, named].sum(axis=0) for candidate in named]
    return named[np.argmin(totals, axis=0), np.arange(named.shape[1])]


def _closest_kin(line: Line, landmarks: Array) -> Array:
    """Return the index of a landmark in the smallest clade that holds each leaf and a landmark.

    That is the next one along the line, on the side without the largest junction between the two.
    """
    order = np.argsort(line.place[landmarks])
    marks = line.place[landmarks[order]]
    between = np.arange(marks[0], marks[-1])
    largest = np.repeat(line.clade_sizes(landmarks[order]), np.diff(marks))
    candidates = between[line.junctions[between] == largest]
    borders = candidates[np.searchsorted(candidates, marks[:-1])]
    return order[np.searchsorted(borders, line.place)]
