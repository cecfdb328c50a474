"""The posterior similarity matrix: how often two rows share a cluster."""

import numpy as np

from .._columns.cells import Cells
from .._jit import Array
from .assignment import Assignment
from .consensus import linkage_of
from .counts import n_groups
from .splitting import Splitter

N_PARTS = 8  # sets of draws, each of which costs a summary


def rules_by_chain(landmarks: Splitter) -> list[Assignment]:
    """Return the rule that each set of draws gives by itself."""
    rules = []
    for draws in landmarks.parts(N_PARTS) if np.ptp(landmarks.equal) else ():
        splits = landmarks.by_trees(dissimilarity := landmarks.dissimilarity(draws))
        merges = linkage_of(splits, dissimilarity, landmarks.equal)
        rules.append(Assignment(landmarks.posterior, merges, landmarks.rows, n_groups(splits)))
    return rules


def similarities(rules: list[Assignment], cells: Cells, n_clusters: int) -> Array:
    """Return the mean probability that the rules put each two rows in one of so many clusters."""
    total, equal = np.zeros((len(cells), len(cells))), cells.equal_rows().group
    for rule in rules:
        probabilities = rule.probabilities(cells, min(n_clusters, len(rule.rows)))
        total += probabilities @ probabilities.T / len(rules)
    total[(equal == equal[:, None]) | (n_clusters == 1)] = 1
    return total.clip(max=1, out=total)
