"""Turn a `random_state` into a generator."""

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | np.random.Generator | None


def generator(random_state: Seed) -> np.random.Generator:
    """Return a generator that can spawn others; None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(2**32, size=4))
    return np.random.default_rng(
        check_random_state(random_state).randint(2**32, size=4, dtype=np.int64)
    )
