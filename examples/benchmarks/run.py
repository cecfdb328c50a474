"""Measure quality, time and peak memory beside the peers, at the defaults and on one thread."""

import argparse
import os
import timeit
from collections.abc import Callable
from functools import partial

# One thread for fast_hdbscan, of a kind that survives a fork. Numba reads these at import.
os.environ.update(NUMBA_NUM_THREADS="1", NUMBA_THREADING_LAYER="workqueue")

import numpy as np
import pandas as pd
import rivals
from fast_hdbscan import HDBSCAN as FastHDBSCAN
from genieclust import Genie
from measure import Figures, measured, purity
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from tables import DEVELOPMENT, HELD_ASIDE, UNLABELLED, train_and_test
from threadpoolctl import threadpool_limits

from sklearn_pydt import PYDTClustering, PYDTDensity

Method = Callable[..., Figures]


def compare(title: str, methods: dict[str, Method], cases: list[tuple[str, tuple]]) -> None:
    """Print a table for each figure: cases down, methods across. Cases of one name are averaged."""
    records = pd.DataFrame(
        {"case": case, "method": method} | measured(call, *arguments)
        for case, arguments in cases
        for method, call in methods.items()
    )
    for figure in records.columns[2:]:
        table = records.pivot_table(figure, "case", "method", sort=False)
        table.loc["mean"] = table.mean()
        print(f"\n{title}: {figure}\n{table.round(3).to_string()}", flush=True)


def density() -> None:
    """Held-out nats a row, over three splits."""
    scorers = {
        "PYDT": lambda train, test: PYDTDensity(random_state=0).fit(train).score(test),
        "mixture": rivals.tuned_mixture,
        "DP mixture": rivals.dp_mixture,
        "KDE": rivals.tuned_kde,
    }
    methods = {name: lambda *split, f=f: {"nats": f(*split)} for name, f in scorers.items()}
    unseen = {name: HELD_ASIDE[name] for name in ("hawks", "oils", "diabetes", "cars", "prestige")}
    tables = (UNLABELLED | DEVELOPMENT | unseen).items()
    cases = [(name, train_and_test(load()[0], seed)) for name, load in tables for seed in range(3)]
    compare("Density", methods, cases)


def clustering() -> None:
    """Purity, and ARI at the true number of clusters. The peers get standardised columns."""

    def scores(merges: np.ndarray, found: np.ndarray, y: np.ndarray) -> Figures:
        return {"purity": purity(merges, y), "ARI": adjusted_rand_score(y, found)}

    def pydt(X: np.ndarray, y: np.ndarray) -> Figures:
        model = PYDTClustering(y.max() + 1, random_state=0).fit(X)
        return scores(model.linkage_, model.labels_, y)

    def agglomerative(method: str, X: np.ndarray, y: np.ndarray) -> Figures:
        merges = linkage(scale(X), method)
        return scores(merges, fcluster(merges, y.max() + 1, "maxclust"), y)

    def genie(X: np.ndarray, y: np.ndarray) -> Figures:
        model = Genie(n_clusters=int(y.max()) + 1).fit(scale(X))
        return scores(model.children_, model.labels_, y)

    def mixture(X: np.ndarray, y: np.ndarray) -> Figures:
        found = _mixture(y.max() + 1, X, n_init=5).fit_predict(scale(X))
        return {"ARI": adjusted_rand_score(y, found)}

    methods = {"PYDT": pydt, "Ward": partial(agglomerative, "ward")}
    methods |= {"average": partial(agglomerative, "average"), "Genie": genie, "mixture": mixture}
    for title, tables in {"Held aside": HELD_ASIDE, "Development": DEVELOPMENT}.items():
        compare(title, methods, [(name, load()) for name, load in tables.items()])


def _mixture(k: int, X: np.ndarray, n_init: int = 1) -> GaussianMixture:
    shape = "full" if X.shape[1] < len(X) else "diag"
    return GaussianMixture(k, covariance_type=shape, n_init=n_init, random_state=0)


def count() -> None:
    """The number of clusters that each method chooses, and the ARI with it."""

    def by_bic(X: np.ndarray) -> np.ndarray:
        counts = [k for k in (*range(1, 11), 15, 20, 30, 40) if 4 * k <= len(X)]
        fits = (_mixture(k, X).fit(X) for k in counts)
        return min(fits, key=lambda fit: fit.bic(X)).predict(X)

    def scores(label: Callable, X: np.ndarray, y: np.ndarray) -> Figures:
        found = label(X)
        return {"clusters": found.max() + 1, "ARI": adjusted_rand_score(y, found)}

    methods = {
        "PYDT": partial(scores, PYDTClustering(random_state=0).fit_predict),
        "HDBSCAN": partial(scores, lambda X: HDBSCAN(copy=True).fit_predict(scale(X))),
        "BIC mixture": partial(scores, lambda X: by_bic(scale(X))),
    }
    tables = {name: load() for name, load in (HELD_ASIDE | DEVELOPMENT).items()}
    compare(
        "Count", methods, [(f"{name} ({y.max() + 1})", (X, y)) for name, (X, y) in tables.items()]
    )


def missing() -> None:
    """The error of filling in 15% of the cells, in standard deviations."""

    def error(fill: Callable, X: np.ndarray) -> Figures:
        hidden = np.random.default_rng(1).random(X.shape) < 0.15
        return {"RMSE": np.sqrt(np.mean((fill(np.where(hidden, np.nan, X)) - X)[hidden] ** 2))}

    methods = {
        "PYDT": partial(error, lambda X: PYDTDensity(random_state=0).fit(X).impute(X)),
        "KNN": partial(error, KNNImputer().fit_transform),
        "iterative": partial(error, IterativeImputer(random_state=0).fit_transform),
    }
    compare("Gaps", methods, [(name, (scale(load()[0]),)) for name, load in DEVELOPMENT.items()])


def scaling() -> None:
    """Twenty blobs in eight columns."""

    def scores(model: object, X: np.ndarray, y: np.ndarray) -> Figures:
        return {"ARI": adjusted_rand_score(y, model.fit_predict(X))}

    def blobs(*sizes: int) -> list[tuple[str, tuple]]:
        return [(f"{n:,} rows", make_blobs(n, 8, centers=20, random_state=0)) for n in sizes]

    pydt = {"PYDT": partial(scores, PYDTClustering(20, random_state=0))}
    peers = {"fast_hdbscan": FastHDBSCAN(min_cluster_size=50), "genieclust": Genie(n_clusters=20)}
    with threadpool_limits(1):
        peers["fast_hdbscan"].fit(make_blobs(500, 8)[0])  # compile
    compare("Scale", pydt | {n: partial(scores, m) for n, m in peers.items()}, blobs(10**4, 10**5))
    compare("Scale", pydt, blobs(10**6))


def cores() -> None:
    """The time of two restarts with two jobs, over that with one, once the workers are up."""

    def seconds(X: np.ndarray, n_jobs: int) -> float:
        model = PYDTDensity(n_init=2, n_jobs=n_jobs, random_state=0)
        return min(timeit.repeat(lambda: model.fit(X), number=1, repeat=2))

    for n_rows in (1000, 5000, 20000):
        X = make_blobs(n_rows, 8, centers=20, random_state=0)[0]
        print(f"Cores: {n_rows:,} rows, {seconds(X, 2) / seconds(X, 1):.2f}")


def main() -> None:
    suites = {
        suite.__name__: suite for suite in (density, clustering, count, missing, scaling, cores)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["all", *suites], nargs="?", default="all")
    chosen = parser.parse_args().suite

    X = make_blobs(1500, 3, random_state=0)[0]
    X[0, 0] = np.nan
    PYDTClustering(random_state=0).fit(X).impute(X)  # compile, before anything is timed
    for suite in suites.values() if chosen == "all" else [suites[chosen]]:
        suite()


if __name__ == "__main__":
    main()
