"""Hierarchies, and the number of clusters, against the labels of each table."""

from collections.abc import Callable
from functools import partial

import numpy as np
from genieclust import Genie
from measure import Figures, compare, purity
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from tables import DEVELOPMENT, HELD_ASIDE

from sklearn_pydt import PYDTClustering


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
