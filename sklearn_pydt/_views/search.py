"""Choose the views, by simulated annealing on the information that they keep."""

import math
import random
from itertools import combinations

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.kind import Inert, Kind
from .._groups import spaced
from .._sizes import ENOUGH_ROWS
from .information import Information

# These trade the dependence that views cut against what their trees must explain, and the time.
# ``run.py networks`` measures both.
MOST_NEW, MOST_GIVEN = 4, 6
VIEW_COST, GIVEN_COST = 0.01, 0.01  # in nats a row, that a view and a given column must be worth
STEPS_A_COLUMN, MOST_STEPS = 1000, 40_000
CROWDING = 0.02  # the proportion of a view's information that its tree misses, for each column
HOTTEST, COLDEST = 0.15, 0.003  # in nats a row

Sets = list[tuple[frozenset[int], frozenset[int]]]  # each view's new and given kinds
Layout = list[tuple[list[int], list[int]]]  # each view's new and given columns


def layout_of(columns: Columns, cells: Cells) -> Layout:
    """Return views of some rows. Every column is new in one, and may be given in later ones.

    Times that have covariates come first and are given in all, as their own density ignores those.
    """
    is_time = columns.gives_covariates()
    times = np.flatnonzero(is_time).tolist()
    inert = _features([kind for kind in columns.kinds if isinstance(kind, Inert)])
    kinds = [kind for kind in columns.kinds if np.min(kind.feature) not in {*times, *inert}]
    if len(kinds) <= MOST_NEW:
        return [(list(range(len(columns.labels))), [])]
    information = Information(kinds, cells[spaced(len(cells), ENOUGH_ROWS)].known())
    layout = [(times, list[int]())] * bool(times)
    for sets in annealed(information):
        new, given = (_features([kinds[j] for j in own]) for own in sets)
        layout.append((new, sorted(given + times)))
    return [(sorted(layout[0][0] + inert), []), *layout[1:]]


def _features(kinds: list[Kind]) -> list[int]:
    return sorted(j for kind in kinds for j in np.atleast_1d(kind.feature).tolist())


def worth(information: Information, sets: Sets) -> float:
    """Return the information that some views keep, less their costs."""
    of = information.of
    return sum(
        (of(a | b) - of(b)) * (1 - CROWDING * len(a | b)) - GIVEN_COST * len(b) - VIEW_COST
        for a, b in sets
    )


def annealed(information: Information) -> Sets:
    """Return the best views that are found. Each move is about a column and one related to it."""
    n, rng = len(information.sizes), random.Random(0)
    related = np.zeros((n, n))
    for pair in combinations(range(n), 2):
        related[pair] = related[pair[::-1]] = max(information.of(frozenset(pair)), 0) + 0.1 / n
    reached = np.sqrt(related).cumsum(axis=1).tolist()

    sets = [
        (frozenset(range(n)[j : j + MOST_NEW]), frozenset[int]()) for j in range(0, n, MOST_NEW)
    ]
    best, most = sets, (now := worth(information, sets))
    for temperature in np.geomspace(HOTTEST, COLDEST, min(STEPS_A_COLUMN * n, MOST_STEPS)).tolist():
        [other] = rng.choices(range(n), cum_weights=reached[j := rng.randrange(n)])
        moved = _moved(sets, j, other, rng)
        gone, come = (list({*a} - {*b}) for a, b in ((sets, moved), (moved, sets)))
        gain = worth(information, come) - worth(information, gone)
        if gain > temperature * math.log(1 - rng.random()):
            sets, now = moved, now + gain
            if now > most:
                best, most = sets, now
    return best


def _moved(sets: Sets, j: int, other: int, rng: random.Random) -> Sets:
    """Return the views after one random move, about the kind j and the view of another.

    The later of their views is given the earlier kind, or no longer. Or j's view moves there. Or j
    becomes new there, or in a view of its own beside it.
    """
    home, there = (next(i for i, (new, _) in enumerate(sets) if k in new) for k in (j, other))
    sets, move = list(sets), rng.random()

    def one_of(kinds: frozenset[int], most: int) -> frozenset[int]:
        is_due = len(kinds) >= most or (kinds and rng.random() < 0.25)
        return frozenset([rng.choice(sorted(kinds))] if is_due else [])

    if move < 0.5:
        if home != there:
            (new, given), j = sets[max(home, there)], j if home < there else other
            given = given - {j} if j in given else given - one_of(given, MOST_GIVEN) | {j}
            sets[max(home, there)] = new, given
        return sets
    if move < 0.6:
        sets.insert(there, sets.pop(home))
    else:
        if move < 0.65 or home == there:
            sets.insert(there := there + rng.randrange(2), (frozenset(), sets[there - 1][1]))
            home += home >= there
        (ours, given), (theirs, their_given) = sets[home], sets[there]
        swapped = one_of(theirs, MOST_NEW)
        stays = {j} if len(given) < MOST_GIVEN and rng.random() < 0.5 else set()
        sets[home] = ours - {j} | swapped, given | stays
        sets[there] = theirs - swapped | {j}, their_given
    earlier, valid = set[int](), []
    for new, given in sets:
        valid += [(new, given & earlier)] * bool(new)
        earlier |= new
    return valid
