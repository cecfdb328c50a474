"""Landmarks: the leaves that are compared pair by pair, and that stand for the others."""

from collections.abc import Sequence

import numpy as np

from .._groups import spaced
from .._jit import Array
from .distances import Line

N_LANDMARKS = 1500  # costs its square, or more; a group needs about ten of them to be found
N_TREES = 8  # that place the other leaves, at a cost of its square for each


def landmarks_of(weights: Array, most: int) -> Array:
    """Return up to `most` leaves, at even steps of weight. A heavy leaf comes only once.

    The steps go along a shuffle that is always alike, so other seeds split the same rows.
    """
    order = np.random.RandomState(0).permutation(len(weights))
    reached = weights[order].cumsum()
    steps = (np.arange(most) + 0.5) * reached[-1] / most
    return np.sort(order[np.unique(np.searchsorted(reached, steps, "right"))])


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
