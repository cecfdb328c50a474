"""Values of two columns that never meet in a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._jit import Array
from .._sizes import FEWEST_ROWS
from .exceptions import MOST_BROKEN, is_subgroup, log_choices
from .rule import Rule, Variables, complete, position, sentence

STATE_PROPORTION = 0.05  # of a numeric column's cells; a value with so many counts as a level
MAX_STATES = 1000  # the commonest; the search costs their square for each row
N_NAMED = 5  # values in a sentence


@dataclass
class StructuralZeros(Rule):
    """Each feature's state is one of some values, or last of all any other."""

    values: tuple[Array, Array]  # sorted
    is_forbidden: Array  # by the two states

    def states(self, cells: Array) -> tuple[Array, ...]:
        """Return each feature's states."""
        return tuple(map(position, self.values, cells.T))

    def is_broken(self, cells: Array) -> Array:
        return self.is_forbidden[self.states(cells)] & ~np.isnan(cells).any(axis=1)

    def yields(self, trials: Array, k: int, variables: Variables) -> Array:
        # The model does not see where cells are missing, so it cannot speak against such a rule.
        return super().yields(trials, k, variables) & (max(self.features) < variables.n_columns)

    def counts(self, cells: Array) -> Array:
        """Return the number of complete rows in each pair of states."""
        counts = np.zeros(self.is_forbidden.shape, np.intp)
        np.add.at(counts, self.states(complete(cells)), 1)
        return counts

    def sentences(self, variables: Variables) -> list[str]:
        (a, b), (of_a, of_b), table = self.features, self.values, self.is_forbidden
        counts = self.counts(self.exceptions)
        if table.any(axis=1).sum() > table.any(axis=0).sum():
            a, b, of_a, of_b, table, counts = b, a, of_b, of_a, table.T, counts.T
        sentences = []
        for state in np.flatnonzero(table.any(axis=1)):
            where = _listed(variables, a, of_a[state : state + 1] if state < len(of_a) else of_a)
            is_never, is_always = table[state, :-1], table[state, -1]
            named = of_b[is_never != is_always]
            if b >= variables.n_columns and not is_always:  # clearer than "never given"
                named, is_always = 1 - named, True
            then = _listed(variables, b, named)
            claim = (
                f"Where {variables.name(a)} is {'' if state < len(of_a) else 'not '}{where}, "
                f"{variables.name(b)} is {'always' if is_always else 'never'} {then}"
            )
            sentences.append(sentence(claim, counts[state].sum()))
        return sentences


def _listed(variables: Variables, j: int, cells: Array) -> str:
    words = [variables.value(j, cell) for cell in cells[:N_NAMED].tolist()]
    words += [f"{len(cells) - N_NAMED} more"] * (len(cells) > N_NAMED)
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def states_of(cells: Array, candidates: list[int], variables: Variables) -> dict[int, Array]:
    """Return the values that are states of each variable that has any: its levels, or its ties."""
    found = {}
    for j in candidates:
        values, counts = np.unique(cells[~np.isnan(cells[:, j]), j], return_counts=True)
        is_state = counts >= max(
            2, STATE_PROPORTION * counts.sum() * bool(variables.kinds[j].measure)
        )
        found[j] = values[is_state], counts[is_state]
    sizes = np.sort(np.concatenate([np.zeros(MAX_STATES + 1), *(n for _, n in found.values())]))
    least = sizes[-MAX_STATES - 1]
    return {j: values[n > least] for j, (values, n) in found.items() if (n > least).any()}


def find_zeros(
    cells: Array, states: dict[int, Array], variables: Variables, log_alarm: float
) -> Iterator[StructuralZeros]:
    """Yield the pairs that hardly occur, and whose log probability of that is below `log_alarm`."""
    if len(features := list(states)) < 2:
        return
    starts = np.cumsum([0, *(len(values) + 1 for values in states.values())])
    owner = np.repeat(np.arange(len(features)), np.diff(starts))
    flags = np.zeros((len(cells), starts[-1]), np.float32)
    for start, (j, values) in zip(starts, states.items(), strict=False):
        flags[np.arange(len(cells)), start + position(values, cells[:, j])] = ~np.isnan(cells[:, j])
    together = (flags.T @ flags).astype(float)
    beside = np.add.reduceat(together, starts[:-1], axis=1)  # rows where another variable is known
    both = np.add.reduceat(beside, starts[:-1], axis=0)

    # The rest of a number is a state. That of a category may be a level that is new.
    is_tested = np.ones(len(owner), bool)
    is_tested[starts[1:] - 1] = [bool(variables.kinds[j].measure) for j in features]
    is_rare = (together < FEWEST_ROWS) & (owner[:, None] < owner)
    s, t = np.nonzero(is_rare & np.outer(is_tested, is_tested))
    n, n_s, n_t = both[owner[s], owner[t]], beside[s, owner[t]], beside[t, owner[s]]
    n_met = together[s, t]
    # Fisher's exact test. So far below the mean, the last term of its sum is nearly all of it.
    log_probability = (
        log_choices(n_s, n_met) + log_choices(n - n_s, n_t - n_met) - log_choices(n, n_t)
    )
    # A pair that occurs is just rare, unless one state otherwise fixes the other variable's.
    commonest = np.maximum.reduceat(together, starts[:-1], axis=1)
    is_fixed = (commonest[s, owner[t]] + n_met == n_s) | (commonest[t, owner[s]] + n_met == n_t)
    is_rule = (n * n_met <= is_fixed * 2 * MOST_BROKEN * n_s * n_t) & (log_probability < log_alarm)
    is_forbidden = np.zeros(together.shape, bool)
    is_forbidden[s[is_rule], t[is_rule]] = True
    for k, m in sorted(set(zip(owner[s[is_rule]], owner[t[is_rule]], strict=True))):
        a, b = features[k], features[m]
        if variables.is_free(a) or variables.kinds[a] is not variables.kinds[b]:
            table = is_forbidden[starts[k] : starts[k + 1], starts[m] : starts[m + 1]].copy()
            yield StructuralZeros([a, b], (states[a], states[b]), table)


def without_real_zeros(rule: StructuralZeros, cells: Array) -> StructuralZeros:
    """Return the rule without the pairs that are more than strays in all the rows."""
    own = cells[:, rule.features]
    counts, states = rule.counts(own), rule.states(own)
    is_forbidden = rule.is_forbidden & (counts < FEWEST_ROWS)
    for s, t in np.argwhere(is_forbidden & (counts > 1)):
        is_met = (states[0] == s) & (states[1] == t) & ~np.isnan(own).any(axis=1)
        is_forbidden[s, t] = not is_subgroup(rule, cells, is_met)
    return replace(rule, is_forbidden=is_forbidden)
