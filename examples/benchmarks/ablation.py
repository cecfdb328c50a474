"""Measure what each part of the summary is worth, by leaving it out.

    python ablation.py

Each table is fitted once, and its posterior is then summarised in every way. All these tables
had a part in the summary's design.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice, product
from unittest.mock import patch

import numpy as np
import pandas as pd
from labelled import HARDER
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from tables import Table

from sklearn_pydt import PYDTClustering
from sklearn_pydt._posterior.metric import squared_distances
from sklearn_pydt._summary import (
    consensus,
    counts,
    distances,
    evidence,
    overlaps,
    splitting,
    valleys,
)


def real_tables() -> Iterator[Table]:
    """Yield the half of the labelled tables whose classes overlap more."""
    return (load() for load in HARDER.values())


def shapes() -> Iterator[Table]:
    """Yield groups that are curved, long, unequal, skewed, many or in many columns."""
    rng = np.random.default_rng(2024)

    def blob(n: int, centre: list[float], spread: float | list[float]) -> np.ndarray:
        return rng.normal(centre, spread, (n, len(centre)))

    def curve(n: int, point: Callable, noise: float) -> np.ndarray:
        return rng.normal(np.column_stack(point(rng.random(n))), noise)

    def ring(n: int, radius: float, x: float = 0.0) -> np.ndarray:
        return curve(n, lambda t: (x + radius * np.cos(6.28 * t), radius * np.sin(6.28 * t)), 0.1)

    cases = [
        [curve(200, lambda t, y=y: (9 * t, y + np.sin(9 * t)), 0.12) for y in (0, 2, 4)],
        [ring(300, 2), blob(100, [0, 0], 0.3), blob(100, [4, 0], 0.3)],
        [ring(250, 1.5, x) for x in (0, 4)],
        [curve(200, lambda t, x=x: (x + 6 * t, 6 * t), 0.15) for x in (0, 1.5, 3)],
        [curve(300, lambda t: (4 * t - 2, (4 * t - 2) ** 2), 0.12), blob(80, [0, 2.5], 0.3)],
        [blob(500, [0, 0, 0], 1), blob(40, [6, 0, 0], 0.7), blob(20, [0, 8, 0], 0.7)],
        [blob(200, [0, 0], 2), blob(200, [6, 0], 0.4), blob(200, [0, 7], [2, 0.3])],
        [rng.random((250, 2)) + corner for corner in ([0, 0], [1.2, 0], [0.6, 1.2])],
        [np.exp(blob(150, centre.tolist(), 0.4)) for centre in 1.6 * np.eye(4)],
        [rng.standard_t(4, (150, 5)) + centre for centre in 6 * np.eye(3, 5)],
        [blob(40, centre.tolist(), 1) for centre in rng.uniform(-8, 8, (15, 6))],
        [blob(70, centre.tolist(), 1) for centre in rng.normal(0, 0.7, (4, 40))],
    ]
    for groups in cases:
        yield np.vstack(groups), np.repeat(np.arange(len(groups)), [len(g) for g in groups])


def mixtures() -> Iterator[Table]:
    """Yield Gaussian groups of unequal sizes and shapes, three to five deviations apart."""
    rng = np.random.default_rng(2026)
    for n_groups, n_columns in product((2, 3, 4, 6), (3, 6, 10, 20)):
        centres = rng.standard_normal((n_groups, n_columns))
        centres *= rng.uniform(3, 5) / pdist(centres).min()
        y = np.repeat(np.arange(n_groups), rng.integers(25, 150, n_groups))
        spread = rng.uniform(0.7, 1.3, centres.shape)
        yield rng.normal(centres[y], spread[y]), y


def small_groups() -> Iterator[Table]:
    """Yield far groups of a dozen rows or so, beside a large one or beside each other."""
    corners = 12 * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    for sizes, seed in product(([400, 12, 12], [1000, 15, 20, 15], [15] * 4), range(4)):
        yield datasets.make_blobs(sizes, centers=corners[: len(sizes)], random_state=seed)


def clouds() -> Iterator[Table]:
    """Yield tables with no groups."""
    rng = np.random.default_rng(2025)
    draws = [
        rng.standard_normal,
        rng.random,
        lambda shape: rng.gamma(2, size=shape),
        lambda shape: rng.standard_t(4, shape),
        lambda shape: rng.poisson(4, shape),
        lambda shape: rng.standard_normal(shape) @ rng.standard_normal((shape[1], shape[1])),
    ]
    for draw in draws:
        for shape in (60, 3), (200, 2), (500, 2), (300, 4), (300, 12), (80, 40):
            yield draw(shape), np.zeros(shape[0])


def variants() -> dict[str, AbstractContextManager]:
    """Return, by name, a way to leave out each part."""

    def without_diagonal(*arguments: object) -> Iterator[np.ndarray]:
        return islice(squared_distances(*arguments), 0, None, 2)

    no_cut = evidence.Cut(-np.inf, np.empty(0))
    return {
        "nothing": nullcontext(),
        "clade sizes": patch.object(distances, "mean_clade_sizes", lambda *_: 1.0),
        "the diagonal": patch.object(splitting, "squared_distances", without_diagonal),
        "the bound": patch.object(distances, "bounded", lambda squared: squared / squared.mean()),
        "the trees' splits": patch.object(consensus, "recurring", lambda *_: []),
        "valleys": patch.object(valleys, "FEWEST_ROWS", np.inf),
        "their tolerance": patch.object(valleys, "tolerance", lambda _: 1.0),
        "overlaps": patch.object(evidence, "overlap", lambda _, guess, **__: (-np.inf, guess)),
        "their thinness": patch.object(overlaps, "THINNEST", np.inf),
        "single features": patch.object(evidence.Node, "marginal", lambda _: no_cut),
        "the surcharge": patch.object(evidence, "SURCHARGE", 0),
    }


def scores(X: np.ndarray, y: np.ndarray) -> dict[str, tuple[float, float]]:
    """Return each variant's ARI at the count that it chooses, and at the true one."""
    posterior, found = PYDTClustering(random_state=0).fit(X)._state().posterior, {}
    for name, variant in variants().items():
        with variant:
            shape, tests, _ = consensus.consensus(splitting.Splitter(posterior))
        chosen, true = (shape.cut(k) for k in (counts.best_count(tests), len(set(y))))
        found[name] = adjusted_rand_score(y, chosen), adjusted_rand_score(y, true)
    return found


def calibration() -> pd.Series:
    """Return the mean error of `predict_proba` against Bayes's rule, on Gaussian groups."""
    errors = {}
    cases = ([400, 400], 3, 3), ([150, 150], 3, 5), ([400, 80], 2, 4), ([120] * 3, 10, 4.5)
    for sizes, n_columns, distance in (*cases, ([200, 200], 25, 5)):
        centres = np.eye(len(sizes), n_columns) * distance / np.sqrt(2)
        X, new = (datasets.make_blobs(sizes, centers=centres, random_state=s)[0] for s in (1, 2))
        model = PYDTClustering(len(sizes), random_state=0).fit(X)
        bayes = softmax(np.log(sizes) - ((new[:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
        found = model.predict_proba(new)[:, model.predict(centres)]
        name = f"{sizes} rows, {n_columns} columns, {distance} apart"
        errors[name] = np.abs(found - bayes).mean()
    return pd.Series(errors)


if __name__ == "__main__":
    results = {}
    for suite in real_tables, mixtures, shapes, small_groups, clouds:
        found = np.mean([list(scores(*table).values()) for table in suite()], axis=0)
        if suite is clouds:  # where the ARI is 1 for one cluster, and 0 for any more
            results["clouds left whole"] = found[:, 0]
        else:
            results[f"{suite.__name__}: chosen"], results[f"{suite.__name__}: true"] = found.T
    print(pd.DataFrame(results, index=list(variants())).round(3).to_string())
    print(calibration().round(3).to_string())
