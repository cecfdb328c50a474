"""Measure the two related models against simple rivals, on one thread.

    python examples/benchmarks/related.py links [FOLDER]
    python examples/benchmarks/related.py jura FOLDER

`links` takes two networks from networkx, and each edge list FOLDER/networks/*.csv: a header, then
two node numbers from 0 a line. `jura` reads FOLDER/jura.csv, the table of R's gstat with a column
`split` that is "test" at the 100 validation sites.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from sklearn_pydt.related import GPRNRegressor, InfiniteLatentAttributes

SEEDS = range(3)


def networks(folder: Path | None) -> Iterator[tuple[str, nx.Graph]]:
    yield "karate", nx.karate_club_graph()
    yield "les_miserables", nx.les_miserables_graph()
    for path in sorted(folder.glob("networks/*.csv")) if folder else []:
        edges = pd.read_csv(path).to_numpy()
        graph = nx.empty_graph(edges.max() + 1)
        graph.add_edges_from(edges.tolist())
        yield path.stem, graph


def held_out(A: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark a fifth of the pairs, leaving every linked node a link, as in Zhou (2015)."""
    hidden = np.triu(rng.random(A.shape) < 0.2, 1)
    hidden |= hidden.T
    for node, row in enumerate(A):
        neighbours = np.flatnonzero(row)
        if len(neighbours) and hidden[node, neighbours].all():
            kept = rng.choice(neighbours)
            hidden[node, kept] = hidden[kept, node] = False
    return hidden


def links(folder: Path | None) -> Iterator[dict]:
    InfiniteLatentAttributes(max_iter=1).fit(np.eye(3))  # compile before timing
    for name, graph in networks(folder):
        A = nx.to_numpy_array(graph, weight=None)
        for seed in SEEDS:
            hidden, start = held_out(A, np.random.default_rng(seed)), time.process_time()
            model = InfiniteLatentAttributes(random_state=seed).fit(np.where(hidden, np.nan, A))
            row = {"data": name, "seconds": time.process_time() - start}
            seen, test = A * ~hidden, np.triu(hidden)
            adamic_adar = seen / np.log(seen.sum(axis=0).clip(2)) @ seen
            for method, scores in {"ILA": model.probabilities_, "Adamic-Adar": adamic_adar}.items():
                row[f"{method} AUC"] = roc_auc_score(A[test], scores[test])
                row[f"{method} AP"] = average_precision_score(A[test], scores[test])
            yield row


def jura(folder: Path) -> Iterator[dict]:
    table = pd.read_csv(folder / "jura.csv")
    X, test = table[["Xloc", "Yloc"]].to_numpy(), table["split"].eq("test").to_numpy()
    for metals in (["Cd", "Ni", "Zn"], ["Cu", "Pb", "Ni", "Zn"]):
        Y, truth = np.log(table[metals].to_numpy()), table[metals[0]].to_numpy()[test]
        Y[test, 0] = np.nan
        kernel = 1.0 * Matern([1.0, 1.0], nu=1.5) + WhiteKernel()
        alone = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[~test], Y[~test, 0])
        for seed in SEEDS:
            start = time.process_time()
            filled = GPRNRegressor(random_state=seed).fit(X, Y).imputed_[test, 0]
            yield {
                "data": f"{metals[0]} from {', '.join(metals[1:])}",
                "seconds": time.process_time() - start,
                "GPRN MAE": np.abs(np.exp(filled) - truth).mean(),
                "one GP MAE": np.abs(np.exp(alone.predict(X[test])) - truth).mean(),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["links", "jura"])
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.benchmark == "jura" and arguments.folder is None:
        parser.error("jura needs a folder that holds jura.csv")
    if arguments.folder and not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    with threadpool_limits(1):
        rows = list({"links": links, "jura": jura}[arguments.benchmark](arguments.folder))
    print(pd.DataFrame(rows).groupby("data", sort=False).mean().round(3).to_string())
