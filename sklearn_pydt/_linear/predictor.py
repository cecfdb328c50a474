"""A linear predictor: a sum of terms, each a function of one input or of two."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._jit import Array
from .._sizes import CELLS_IN_MEMORY
from .factors import Factor

PROBES = np.linspace(0, 1, 7)  # at which the slope over half of a range is measured
SLOPE = (PROBES - 0.5) / (PROBES @ (PROBES - 0.5))  # their least-squares weights
MOST_LACKING = 0.25  # of the errors' variance; more would make an interval a tenth too narrow


class Term(NamedTuple):
    """One or two factors, and a coefficient for each product of their functions."""

    factors: list[Factor]
    coefficients: Array  # (products, outputs)
    variances: Array  # (outputs,) of its values, over that of the errors


def products(values: list[Array]) -> Array:
    """Return the (rows, any) products of one or two factors' functions."""
    first, *others = values
    return (first[:, :, None] * others[0][:, None]).reshape(len(first), -1) if others else first


def lacks(factors: list[Factor], inputs: Array) -> Array:
    """Mark the rows that lack an input of a term, which then adds nothing."""
    return np.any([factor.is_unknown(inputs) for factor in factors], axis=0)


class LinearPredictor(NamedTuple):
    """Takes (rows, inputs) arrays, and gives (rows, outputs) ones."""

    terms: list[Term]
    intercepts: Array
    errors: Array  # the usual standard error of each output

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "LinearPredictor":
        """Undo `saved`."""
        terms = [Term(list(map(Factor._make, own)), *rest) for own, *rest in saved["terms"]]
        return cls(terms, saved["intercepts"], saved["errors"])

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        terms = [(list(map(tuple, own)), *rest) for own, *rest in self.terms]
        return self._asdict() | {"terms": terms}

    def values(self, inputs: Array) -> Array:
        """Return its values, with each input held within its training range."""
        found = np.tile(self.intercepts, (len(inputs), 1))
        for factors, coefficients, _ in self.terms:
            for rows in gen_batches(len(inputs), CELLS_IN_MEMORY // len(coefficients)):
                found[rows] += products([x.values(inputs[rows]) for x in factors]) @ coefficients
        return found

    def is_lacking(self, inputs: Array) -> Array:
        """Mark the values that lack terms that matter."""
        parts = (np.outer(lacks(own, inputs), variances) for own, _, variances in self.terms)
        return sum(parts, np.zeros((len(inputs), len(self.intercepts)))) > MOST_LACKING

    def with_missingness_apart(self) -> "LinearPredictor":
        """Move the effects of being missing to a second output, which no row lacks."""
        terms = []
        for factors, coefficients, variances in self.terms:
            to = np.eye(2)[int(factors[0].basis == "missing")]
            terms.append(Term(factors, coefficients * to, variances * to))
        return LinearPredictor(terms, np.r_[self.intercepts, 0.0], self.errors.repeat(2))

    def ranges(self) -> dict[int, Array]:
        """Return the training range of each input that has a spline."""
        factors = (factor for term in self.terms for factor in term.factors)
        return {x.input: x.knots[[0, -1]] for x in factors if x.basis == "spline"}

    def extrapolations(self, inputs: Array) -> tuple[Array, Array]:
        """Return what inputs beyond their training ranges add to `values`, and its deviation.

        Each goes on at its least-squares slope over the nearer half of its range. That is as
        uncertain as a value is, and as its difference from the slope over the other half.
        """
        added, variances = np.zeros((2, len(inputs), len(self.intercepts)))
        for j, (low, high) in self.ranges().items():
            if len(rows := np.flatnonzero((inputs[:, j] < low) | (inputs[:, j] > high))):
                terms = [own for own in self.terms if j in (x.input for x in own.factors)]
                x, moved = inputs[rows, j, None], inputs[rows].repeat(2 * len(PROBES), axis=0)
                places = low + (high - low) * np.r_[PROBES, 1 + PROBES] / 2
                moved[:, j] = np.tile(places, len(rows))
                values = self._replace(terms=terms).values(moved)
                halves = values.reshape(len(rows), 2, len(PROBES), -1)
                below, above = np.einsum("ihpk,p->hik", halves, SLOPE)
                n_halves = 2 * (x - x.clip(low, high)) / (high - low)
                added[rows] += n_halves * np.where(x > high, above, below)
                variances[rows] += n_halves**2 * (self.errors**2 + (above - below) ** 2)
        return added, np.sqrt(variances)
