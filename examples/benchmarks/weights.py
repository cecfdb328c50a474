"""What weights do to a density, and what they cost."""

from functools import partial

import numpy as np
import pandas as pd
from costs import mixed_frame
from measure import Figures, compare, timed
from tables import DEVELOPMENT, UNLABELLED, train_and_test

from sklearn_pydt import PYDTDensity

TILTS = {
    "step": lambda X: np.where(X[:, 0] > 0, 9.0, 1.0),
    "exponential": lambda X: np.exp(X[:, 0].clip(-2, 2)),
    "noise": lambda X: np.random.default_rng(0).lognormal(0, 0.7, len(X)),
}


def weights() -> None:
    """Weights that follow the first column, or nothing, beside a fit that ignores them."""

    def effect(name: str, train: np.ndarray, test: np.ndarray) -> Figures:
        own, later = TILTS[name](train), None if name == "noise" else TILTS[name](test)
        plain, model = (PYDTDensity(random_state=0).fit(train, None, w) for w in (None, own))
        wanted = np.average(train[:, 0], weights=own)
        return {
            "nats gained": model.score(test, None, later) - plain.score(test, None, later),
            "error of the mean": abs(model.sample(20_000, 0)[:, 0].mean() - wanted),
            "rows' shift": abs(train[:, 0].mean() - wanted),
        }

    tables = (UNLABELLED | DEVELOPMENT).items()
    cases = [(name, train_and_test(load()[0], 0)) for name, load in tables]
    compare("Weights", {name: partial(effect, name) for name in TILTS}, cases)


def weight_costs() -> None:
    """The time of a fit, and of its first and later samples, on a frame of eight columns."""

    def seconds(name: str, table: pd.DataFrame) -> Figures:
        first = table.iloc[:, :1].to_numpy()
        own = TILTS[name]((first - first.mean()) / first.std()) if name in TILTS else None
        if name == "five rows a subject":
            subjects = table.iloc[np.arange(len(table)) // 5].reset_index(drop=True)
            table = pd.concat([table.iloc[:, :2], subjects.iloc[:, 2:]], axis=1)
        model, fitting = timed(PYDTDensity(random_state=0).fit, table, None, own)
        samples = [timed(model.sample, len(table), seed)[1] for seed in range(4)]
        return {"seconds": fitting, "first sample": samples[0], "later": np.mean(samples[1:])}

    methods = {name: partial(seconds, name) for name in ("plain", *TILTS, "five rows a subject")}
    compare("Costs", methods, [(f"{n:,}", (mixed_frame(n, 6, (2, 10)),)) for n in (2000, 20_000)])
