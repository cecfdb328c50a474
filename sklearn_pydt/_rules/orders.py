"""A column that never passes another, as a start does not pass its end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._columns.kind import Kind
from .._jit import Array
from .._sizes import FEWEST_ROWS, N_GLANCED
from .exceptions import is_tail, log_choices, most_exceptions
from .rule import Rule, Variables, complete, sentence

STEPS = np.arange(4)  # of the grid, from a bound; on one of days, enough to pass a weekend
# An order may be an accident, unless its columns are in like units or the rows press against it.
# If they form a point mass on it, it is a cap: a smooth model misses the kink, and has no say.
ACCIDENTAL, FIRM, CAP = 0.5, 0.99, 1.0
# The rows in the outer half of the lowest quartile of margins, over those in its inner half. It is
# 1 at a cliff, 1/3 at the foot of a ramp, and less in a normal tail. test_constraints holds it.
ABRUPT = 0.6
ALIKE = 0.4  # of shuffled rows break an order between numbers in like units; 0.5 for equal ones


@dataclass
class Order(Rule):
    """The first feature is below the second, or equal to it unless the order is strict."""

    is_strict: bool
    resistance: float = CAP  # the most mass against it with which it binds an answer

    def is_broken(self, cells: Array) -> Array:
        return (np.greater_equal if self.is_strict else np.greater)(*cells.T)

    def options(self, cells: Array, j: int, kind: Kind) -> Array:
        bound, side = (cells[:, 1:], -1) if j == self.features[0] else (cells[:, :1], 1)
        nearest = bound + side * kind.spacing * STEPS
        return np.c_[kind.allowed(nearest), kind.rounded(nearest)]

    def yields(self, trials: Array, k: int, variables: Variables) -> Array:
        return self.mass_against(trials) > self.resistance

    def sentences(self, variables: Variables) -> list[str]:
        low, high = map(variables.name, self.features)
        is_time = variables.kinds[self.features[0]].measure not in ("number", "duration")
        below, above = ("before", "after") if is_time else ("below", "above")
        relation = f"always {below}" if self.is_strict else f"never {above}"
        return [sentence(f"{low} is {relation} {high}", len(self.exceptions))]


def find_orders(
    cells: Array, candidates: list[int], variables: Variables, log_alarm: float
) -> Iterator[Order]:
    """Yield the orders among some columns whose log probability is below `log_alarm`."""
    numeric = [j for j in candidates if variables.kinds[j].measure]
    measures = np.array([variables.kinds[j].measure for j in numeric])
    values = cells[:, numeric]
    shuffled, least = np.random.default_rng(0).permutation(values), np.fmin.reduce(values, axis=0)
    for k, low in enumerate(numeric):
        others = np.flatnonzero((measures == measures[k]) & (least < np.fmax.reduce(values[:, k])))
        for n in (N_GLANCED, len(values)):  # far fewer rows must break it than after a shuffle
            own = shuffled[:n, [k]]
            n_broken, by_chance = ((own > x[:n, others]).sum(axis=0) for x in (shuffled, values))
            others = others[(others != k) & (n_broken <= 2 + by_chance / 4)]
        for other in others.tolist():
            own = complete(values[:, [k, other]])
            is_rule = len(own) and _log_probability(own) < log_alarm
            if is_rule and (rule := _judged([low, numeric[other]], own, variables)):
                yield rule


def _judged(features: list[int], cells: Array, variables: Variables) -> Order | None:
    """Return the order of two columns, unless its exceptions are the tail of their difference."""
    step = min(variables.kinds[j].spacing for j in features)
    is_time = variables.kinds[features[0]].measure != "number"
    is_strict = bool(step and not np.equal(*cells.T).any())  # off a grid, ties need no rule
    cells = cells[cells.any(axis=1)]  # two amounts that are both 0 do not press on each other
    differences = cells[:, 1] - cells[:, 0]
    n_ties = np.count_nonzero(differences == 0)
    # Spread over its step, a margin is negative only where the order is broken.
    margins = differences + step * (np.random.default_rng(0).random(len(cells)) - is_strict)
    margins /= np.abs(cells).sum(axis=1) + (step or np.finfo(float).tiny)
    n_beside = np.count_nonzero(np.abs(differences) < 2.5 * step) - n_ties  # within two steps
    if n_ties >= FEWEST_ROWS and n_ties > n_beside:
        return Order(features, is_strict, CAP)
    kept = margins[margins >= 0]
    is_strays = is_time and len(margins) - len(kept) < FEWEST_ROWS
    if is_tail(margins) and not (is_strays or _is_abrupt(kept - kept.min())):
        return None
    is_firm = is_time or _by_chance(cells) > ALIKE or _is_abrupt(kept)
    return Order(features, is_strict, FIRM if is_firm else ACCIDENTAL)


def _by_chance(cells: Array) -> float:
    """Return the proportion of shuffled rows that break an order."""
    low, high = np.sort(cells, axis=0).T
    return float(np.searchsorted(high, low).mean() / len(cells))


def _is_abrupt(margins: Array) -> bool:
    """Return whether some margins are about as dense at 0 as further in."""
    n_outer = np.count_nonzero(margins <= np.quantile(margins, 0.25) / 2)
    return bool(n_outer >= ABRUPT * (len(margins) / 4 - n_outer))


def _log_probability(cells: Array) -> float:
    """Bound the log proportion of the shuffles of one column that keep the order as often.

    It is exact without exceptions, and 0 with too many.
    """
    n, n_broken = len(cells), np.count_nonzero(np.greater(*cells.T))
    if n_broken > most_exceptions(n, _by_chance(cells)):
        return 0.0
    low, high = np.sort(cells, axis=0).T
    low, high = low[: n - n_broken], high[n_broken:]
    n_left = 1 + np.arange(len(low))  # as the low cells take partners, from the greatest down
    return log_choices(n, n_broken) + float(np.log1p(-np.searchsorted(high, low) / n_left).sum())
