"""Rows that come in batches, beside one fit of them all."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
from business import FRAMES
from costs import mixed_frame
from frames import rframe
from measure import Figures, compare, timed

from sklearn_pydt import PYDTClustering, PYDTDensity

N_BATCHES, BATCH = 100, 100


def batches() -> None:
    """A hundred batches of a hundred rows. The score is that of 1,000 other rows."""

    def scores(n_batches: int, table: pd.DataFrame) -> Figures:
        model, test, train = PYDTDensity(random_state=0), table[:1000], table[1000:]
        size = len(train) // n_batches
        seconds = [
            timed(model.partial_fit, train[size * i : size * (i + 1)])[1] for i in range(n_batches)
        ]
        return {
            "score": model.score(test),
            "seconds": sum(seconds),
            "median seconds a batch": np.median(seconds),
            "trees": len(model.trees_),
            "saved MiB": len(pickle.dumps(model)) / 2**20,
        }

    n_rows = 1000 + N_BATCHES * BATCH
    cases = [
        ("wages", (rframe("AER::CPS1988", "", n_rows),)),
        ("pizzas", (rframe("gt::pizzaplace", "id", n_rows),)),
        ("diamonds", (rframe("ggplot2::diamonds", "", n_rows),)),
    ]
    compare(
        "Batches", {"one fit": partial(scores, 1), "batches": partial(scores, N_BATCHES)}, cases
    )


def batch_costs() -> None:
    """The time of one batch, by its rows and those seen, on a frame of eight columns."""

    def seconds(size: int, model: PYDTDensity, rows: pd.DataFrame) -> Figures:
        return {"seconds": timed(model.partial_fit, rows[:size])[1]}

    cases = []
    for n in (2000, 8000, 32_000):
        table = mixed_frame(n + 1000, 6, (2, 10))
        model, fit_seconds = timed(PYDTDensity(random_state=0).fit, table[:n])
        cases.append((f"{n:,} rows, fitted in {fit_seconds:.1f} s", (model, table[n:])))
    compare(
        "One batch", {f"{size:,} more": partial(seconds, size) for size in (10, 100, 1000)}, cases
    )


def lasting() -> None:
    """The share of the rows that keep their cluster's number when a tenth more come."""

    def kept(goes_on: bool, table: pd.DataFrame) -> Figures:
        n = len(table) * 10 // 11
        model = PYDTClustering(random_state=0).fit(table[:n])
        before, count = model.labels_, model.n_clusters_
        seconds = timed(*((model.partial_fit, table[n:]) if goes_on else (model.fit, table)))[1]
        return {
            "share kept": np.mean(model.labels_[:n] == before),
            "clusters gained": model.n_clusters_ - count,
            "seconds": seconds,
        }

    methods = {"partial_fit": partial(kept, True), "fit": partial(kept, False)}
    compare("Lasting labels", methods, [(name, (load(),)) for name, load in FRAMES.items()])
