"""The slice sampler (Neal, 2003): shrink an interval until a point in it lies above a level.

A greedy step is the same, with the level at the present height. Cached kernels cannot take a
function, so the caller loops: it tries `next_point`, and goes on with `shrunk` if that is too low.
"""

from typing import NamedTuple

import numpy as np

from .._jit import inlined

# Sampling shrinks down to rounding errors. A MAP search gives up sooner, as it may be at the top.
MAX_SHRINKS, GREEDY_SHRINKS = 60, 10


class Slice(NamedTuple):
    """A step under way."""

    start: float
    level: float  # the log density to reach
    low: float
    high: float
    n_tries: int  # that are left


@inlined
def slice_at(
    start: float,
    level: float,
    width: float,
    place: float,
    limits: tuple[float, float],
    greedy: bool,
) -> Slice:
    """Lay an interval of some width around a point, which lies a uniform `place` along it."""
    low, n_tries = start - width * place, GREEDY_SHRINKS if greedy else MAX_SHRINKS
    return Slice(start, level, max(low, limits[0]), min(low + width, limits[1]), n_tries)


@inlined
def next_point(step: Slice, rng: np.random.Generator) -> float:
    """Return a point to try, or the start if the step has failed."""
    if step.n_tries > 0 and step.low < step.high:
        return step.low + rng.random() * (step.high - step.low)
    return step.start


@inlined
def shrunk(step: Slice, refused: float) -> Slice:
    """Cut the interval at a point that was too low."""
    low, high = (refused, step.high) if refused < step.start else (step.low, refused)
    return Slice(step.start, step.level, low, high, step.n_tries - 1)
