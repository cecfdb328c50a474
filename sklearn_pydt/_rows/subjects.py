"""Combinations of cells that identify one real row, or one subject of several rows.

A combination is private if few rows hold it, and chance would not give it to another. Chance is
judged by the combinations that differ from it in one cell, which allows for dependent columns.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._jit import Array
from .._sizes import FEWEST_ROWS, LEAST_EXPECTED
from .coincidence import PLAUSIBLE, PUBLIC_ROWS, is_round, occupancy

RARE_MATCH = 0.01  # the probability of matching a cell by chance, below which it singles a row out
AGREEMENT = 0.9  # of the pairs of a subject's rows, in a column of its own; the rest may be edits
N_PROBES = 200  # rows whose best match is sought; fewer would miss rare kinds of subject
FEWEST_REPEATS, REPEAT_RATIO = 3, 4  # and times those expected; dependent columns reach less
MEMORISED = 0.2  # with so many of the rows repeated, the trees learn to land on any old row
SPARSE = 0.75  # of a subject's combinations that chance would not give; a catalogue has fewer
SHORT = 4  # digits; by itself a number of no more, such as a price or a dose, singles no one out
MOST_LINKS = 4  # kinds of subject in one table, such as customers and their suppliers


class Key(NamedTuple):
    """Some columns, and the combinations that real rows have in them."""

    features: Array
    hashes: Array  # of the combinations, sorted
    is_private: Array
    repeated: float  # the proportion of the rows that repeat private ones; 0 if chance explains it
    surprisals: Array  # of a usual cell in each column, in nats

    def find(self, cells: Array) -> tuple[Array, Array]:
        """Return the index of each row's real combination or else -1, and if that is private."""
        hashes = _hashes(cells, self.features).sum(axis=1)
        index = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        is_real = self.hashes[index] == hashes
        return np.where(is_real, index, -1), is_real & self.is_private[index]


@dataclass
class Records:
    """Real rows, as numbers and codes of levels. A column that takes no part is NaN."""

    cells: Array
    is_number: Array  # of each column
    counts: Array  # how many real rows each row counts for; above 0

    def keys(self, marked: Sequence[Sequence[int]], *, is_thorough: bool = True) -> list[Key]:
        """Return every key, given the columns that each identifier has shown to be a subject's.

        Unless `is_thorough`, whole rows are no key beside a column without ties, which a density
        would not draw again.
        """
        varying = np.flatnonzero(np.fmin.reduce(self.cells) < np.fmax.reduce(self.cells))
        tied = self._tied()
        owned = [own for each in marked if len(own := np.intersect1d(each, varying))]
        keys, shared = {}, set[int]()
        for features in map(self._without_labels, [*owned, *self._linked(tied)]):
            while len(features) > 1:  # columns that a subject's rows share by chance drop out
                key, is_loose = self._key(features, owned)
                if key.repeated:
                    keys[tuple(features)] = key
                shared |= {*features} if key.repeated > MEMORISED else set()
                features = features[~is_loose & is_loose.any()]
        for j in tied[self.is_number[tied]]:
            lone = self._key(j[None], owned)[0] if j in shared else self._lone_key(j, owned)
            if lone and lone.repeated:
                keys[j,] = lone
        if len(varying) > 1 and (is_thorough or len(tied) == len(varying)):
            keys[tuple(varying)] = self._key(varying, owned)[0]
        return [key for key in keys.values() if key.is_private.any()]

    def subject_features(self, subjects: Array) -> Array:
        """Return the columns that each subject's rows share, if those tell the subjects apart."""
        order = np.argsort(subjects, kind="stable")
        pairs = np.flatnonzero(subjects[order[1:]] == subjects[order[:-1]])
        first = _first_rows(subjects)
        if len(first) < FEWEST_ROWS:
            return np.empty(0, np.intp)
        if not len(pairs):
            return self._panel_features(~np.isnan(subjects))
        features = np.flatnonzero(_agree(self.cells[order[pairs]], self.cells[order[pairs + 1]]))
        n_combinations = len(np.unique(_hashes(self.cells[first], features).sum(axis=1)))
        return features if 2 * n_combinations > len(first) else features[:0]

    def n_identifying(self, subjects: Array) -> int:
        """Return the size of the private combination that goes with most of a column's values."""
        first = _first_rows(subjects)
        features = self._without_labels(self.subject_features(subjects))
        once = Records(self.cells[first], self.is_number, np.ones(len(first)))
        keys = [once._lone_key(j, []) for j in features[self.is_number[features]]]
        keys += [once._key(features, [])[0]] if len(features) > 1 else []
        found = (key for key in keys if key and 2 * key.is_private.sum() > len(first))
        return max((len(key.features) for key in found), default=0)

    def _panel_features(self, is_later: Array) -> Array:
        """Return columns whose earlier combinations recur in some later rows, each just once.

        That is how a panel's subjects show when each batch has one row of each.
        """
        n = int(is_later.sum())
        for features in self._linked(self._tied()) if n < len(is_later) else ():
            hashes = _hashes(self.cells, features).sum(axis=1)
            later, earlier = np.unique(hashes[is_later]), np.unique(hashes[~is_later])
            n_chance_ties = n * (n - 1) / 2 / len(np.union1d(later, earlier))
            recur = np.isin(later, earlier).mean() > 0.5
            if recur and n_chance_ties >= LEAST_EXPECTED * max(1, n - len(later)):
                return features
        return np.empty(0, np.intp)

    def _tied(self) -> Array:
        """Return the columns that vary, and repeat a value."""
        steps = np.diff(np.sort(self.cells, axis=0), axis=0)
        return np.flatnonzero((steps == 0).any(axis=0) & (steps > 0).any(axis=0))

    def _lone_key(self, j: int, owned: list[Array]) -> Key | None:
        """Return the key of a number that goes with no others. It must be long, and very sparse."""
        if is_round(self.cells[_first_rows(self.cells[:, j]), j], SHORT).mean() > 0.5:
            return None
        return self._key(np.array([j]), owned, RARE_MATCH)[0]

    def _without_labels(self, features: Array) -> Array:
        """Drop the levels that only name the combinations, as an item's name does its price."""
        n_combinations = len(np.unique(_hashes(self.cells, features).sum(axis=1)))
        n_values = np.array([len(_first_rows(self.cells[:, j])) for j in features], np.intp)
        return features[self.is_number[features] | (2 * n_values < n_combinations)]

    def _key(
        self, features: Array, owned: list[Array], most: float = PLAUSIBLE
    ) -> tuple[Key, Array]:
        """Call a rare combination private if chance would give it less often than `most`.

        Also marks the columns in which a combination often has a likely neighbour.
        """
        terms = _hashes(self.cells, features)
        hashes, first, combination, n_rows = np.unique(terms.sum(axis=1), True, True, True)
        is_rare = np.bincount(combination, self.counts) < PUBLIC_ROWS
        owners = [own for own in owned if np.isin(features, own).all()]
        for own in owners:
            subjects = np.unique(_hashes(self.cells, own).sum(axis=1), return_index=True)[1]
            is_rare |= np.bincount(combination[subjects]) < FEWEST_ROWS

        expected, surprisals = np.zeros((len(features), len(first))), np.zeros(len(features))
        for k, j in enumerate(features):
            rows = np.flatnonzero(~np.isnan(cells := self.cells[first, j]))
            values, value, counts = np.unique(cells[rows], False, True, True)
            filled = occupancy(values) if self.is_number[j] else 1.0
            probability = ((counts - 1 + filled) / len(rows))[value]
            _, rest, sizes = np.unique(hashes[rows] - terms[first[rows], k], False, True, True)
            expected[k, rows] = (sizes[rest] - (len(features) > 1)) * probability
            surprisals[k] = -np.log(probability.clip(1e-9)).mean()
        is_unlikely = expected.max(axis=0) < most
        is_rare &= ~np.isnan(self.cells[first[:, None], features]).all(axis=1)
        is_private = is_rare & is_unlikely
        by_chance = FEWEST_REPEATS + REPEAT_RATIO * expected[:, is_private].sum()
        is_repeated = is_private & (n_rows > 1) & ((n_rows - 1)[is_private].sum() >= by_chance)
        repeated = float(n_rows[is_repeated].sum() / len(self.cells))
        if len(features) > 1 and is_unlikely.mean() < SPARSE and not owners:
            repeated = 0.0
        elif len(features) > 1 and repeated > MEMORISED and is_unlikely.mean() >= SPARSE:
            is_private = is_rare  # among such subjects, a near twin is a fluke and no cover
        key = Key(features, hashes, is_private, repeated, surprisals)
        return key, expected.mean(axis=1) > RARE_MATCH

    def _linked(self, tied: Array) -> Iterator[Array]:
        """Yield sets of columns that some rows share with their best matches, beyond chance.

        A match is scored as in record linkage, by the surprisal of the cells that agree.
        """
        if len(tied) < 2:
            return
        columns, n = np.ascontiguousarray(self.cells[:, tied].T), len(self.cells)
        probes, matches = np.random.RandomState(0).permutation(n)[:N_PROBES], []
        surprisals = np.empty((len(probes), len(tied)), np.float32)
        for own, probe in zip(surprisals, probes, strict=True):
            is_equal = (columns == columns[:, probe, None]).astype(np.float32)
            own[:] = np.log(n / is_equal.sum(axis=1).clip(1))
            is_equal[:, probe] = 0
            matches.append(np.argmax(own @ is_equal))
        ours, theirs = columns.T[probes], columns.T[matches]
        surprisals *= ours == theirs
        is_linked = surprisals.sum(axis=1) > math.log(n)
        for _ in range(MOST_LINKS):
            pairs = is_linked & (surprisals[:, surprisals[is_linked].sum(axis=0).argmax()] > 0)
            if pairs.any():
                yield tied[_agree(ours[pairs], theirs[pairs])]
            is_linked &= ~pairs


def _first_rows(cells: Array) -> Array:
    values, first = np.unique(cells, return_index=True)
    return first[~np.isnan(values)]


def _agree(ours: Array, theirs: Array) -> Array:
    """Mark the columns in which nearly all of some pairs of rows agree, where both are seen."""
    return (ours == theirs).sum(axis=0) > AGREEMENT * (~np.isnan(ours + theirs)).sum(axis=0)


def _hashes(cells: Array, features: Array) -> Array:
    """Return 64 mixed bits for each cell of some columns. A combination's hash is their sum."""
    own = cells[:, features]
    bits = np.where(np.isnan(own), np.inf, own + 0.0).view(np.uint64)  # -0.0 becomes 0.0
    for multiplier in np.random.PCG64(0).random_raw(3) | np.uint64(1):
        bits = (bits ^ bits >> np.uint64(32)) * multiplier + features.astype(np.uint64)
    return bits
