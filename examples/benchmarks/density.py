"""Held-out log density, on tables of numbers and on mixed frames."""

import frames
import mixed_rivals
import rivals
from business import FRAMES
from measure import Method, compare
from tables import DEVELOPMENT, HELD_ASIDE, UNLABELLED, train_and_test

from sklearn_pydt import PYDTDensity


def _methods(peers: dict) -> dict[str, Method]:
    scorers = {"PYDT": lambda train, test: PYDTDensity(random_state=0).fit(train).score(test)}
    return {name: lambda *split, f=f: {"nats": f(*split)} for name, f in (scorers | peers).items()}


def density() -> None:
    """Held-out nats a row on tables of numbers, over three splits."""
    peers = {
        "mixture": rivals.tuned_mixture,
        "DP mixture": rivals.dp_mixture,
        "KDE": rivals.tuned_kde,
    }
    unseen = {name: HELD_ASIDE[name] for name in ("hawks", "oils", "diabetes", "cars", "prestige")}
    tables = (UNLABELLED | DEVELOPMENT | unseen).items()
    cases = [(name, train_and_test(load()[0], seed)) for name, load in tables for seed in range(3)]
    compare("Density", _methods(peers), cases)


def _compare_frames(title: str, loaders: dict, n_splits: int) -> None:
    peers = {
        "mixture": mixed_rivals.tuned_mixture,
        "regressions": mixed_rivals.tuned_regressions,
        "KDE": mixed_rivals.tuned_kde,
    }
    cases = [
        (name, frames.train_and_test(load(), seed))
        for name, load in loaders.items()
        for seed in range(n_splits)
    ]
    compare(title, _methods(peers), cases)


def mixed() -> None:
    """Held-out nats a row on frames of numbers and text, over two splits."""
    _compare_frames("Mixed", frames.MIXED, 2)


def large_density() -> None:
    """The same on frames of thousands of rows, over one split."""
    _compare_frames("Large frames", FRAMES, 1)
