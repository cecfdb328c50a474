"""A linear predictor: a sum of terms, each a function of one input or of two."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._jit import Array
from .._sizes import CELLS_IN_MEMORY
from .factors import Factor

MOST_LACKING = 0.25  # of the errors' variance; more would make an interval a tenth too narrow


class Term(NamedTuple):
    """One or two factors, and a coefficient for each product of their functions."""

    factors: list[Factor]
    coefficients: Array  # (products, outputs)
    variances: Array  # (outputs,) of its values, over that of the errors

    def is_within(self, inputs: set[int]) -> bool:
        """Return whether it is a function of some inputs alone."""
        return {factor.input for factor in self.factors} <= inputs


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

    def lacking(self, inputs: Array) -> Array:
        """Return the variance of the terms that each value lacks, over that of the errors."""
        parts = (np.outer(lacks(own, inputs), variances) for own, _, variances in self.terms)
        return sum(parts, np.zeros((len(inputs), len(self.intercepts))))

    def is_lacking(self, inputs: Array) -> Array:
        """Mark the values that lack terms that matter."""
        return self.lacking(inputs) > MOST_LACKING

    def within(self, inputs: set[int]) -> "LinearPredictor":
        """Keep the terms that are functions of some inputs alone."""
        return self._replace(terms=[term for term in self.terms if term.is_within(inputs)])

    def with_second_output(self, cycles: set[int]) -> "LinearPredictor":
        """Give a second output what a row has when it lacks the first.

        The effects of being missing move there, and those of some cycles are copied.
        """
        terms = []
        for term in self.terms:
            is_missing = term.factors[0].basis == "missing"
            to = np.array([not is_missing, is_missing or term.is_within(cycles)])
            terms.append(Term(term.factors, term.coefficients * to, term.variances * to))
        return LinearPredictor(terms, np.r_[self.intercepts, 0.0], self.errors.repeat(2))

    def ranges(self) -> dict[int, Array]:
        """Return the training range of each input that has a spline."""
        factors = (factor for term in self.terms for factor in term.factors)
        return {x.input: x.knots[[0, -1]] for x in factors if x.basis == "spline"}


class Regression(NamedTuple):
    """What a classifier or a regressor learned beside its trees."""

    predictor: LinearPredictor
    unit: float = 0.0  # of a regressor's link, as `link_of` gives it and the next
    scale: float = 0.0
    pooling: Array | None = None  # a classifier's weights of the predictor, against the trees

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Regression":
        """Undo `saved`."""
        return cls(**saved)._replace(predictor=LinearPredictor.load(saved["predictor"]))

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        return self._asdict() | {"predictor": self.predictor.saved()}
