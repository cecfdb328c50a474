"""Measure quality, CPU time and peak memory beside the peers, at the defaults and on one thread."""

import argparse
import os

# One thread for fast_hdbscan, of a kind that survives a fork. Numba reads these at import.
os.environ.update(NUMBA_NUM_THREADS="1", NUMBA_THREADING_LAYER="workqueue")

import numpy as np
import pandas as pd
from business import imitation, rules
from costs import cores, effort, frame, levels, scaling, tall_frames
from density import density, large_density, mixed
from hierarchies import clustering, steadiness
from imputation import imputation, large_imputation
from intervals import intervals
from networks import networks
from outliers import outliers
from questions import cells, dependence, predictions
from sklearn.datasets import make_blobs
from synthetic import synthetic
from updates import batch_costs, batches, lasting
from weights import weight_costs, weights

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTOutlierDetector

QUALITY = (density, mixed, synthetic, imputation, intervals, outliers, clustering, steadiness)
LARGE = (large_density, large_imputation, rules)
QUESTIONS = (predictions, cells, dependence, weights, weight_costs)
COSTS = (effort, frame, levels, tall_frames, scaling, cores, batches, batch_costs, lasting)
SUITES = {suite.__name__: suite for suite in (*QUALITY, *LARGE, *QUESTIONS, *COSTS)}
APART = {"imitation": imitation, "networks": networks}  # need extras, and are no part of "all"


def compile_kernels() -> None:
    """Use every kernel once, so that no timing includes its compilation."""
    X, blob = make_blobs(1500, 3, random_state=0)
    X[0, 0] = np.nan
    PYDTClustering(random_state=0).fit(X).impute(X)
    table = pd.DataFrame(X).assign(blob=pd.Categorical(blob)).rename(columns=str)[:100]
    model = PYDTDensity(random_state=0).fit(table)
    model.score(model.sample(5, as_frame=True))
    model.quantiles(table, 0.5)
    PYDTOutlierDetector(novelty=True, random_state=0).fit(table).predict(table)
    PYDTOutlierDetector(random_state=0).fit(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", choices=["all", *SUITES, *APART], nargs="*", default="all")
    chosen = parser.parse_args().suites
    compile_kernels()
    for name in SUITES if "all" in chosen else chosen:
        (SUITES | APART)[name]()


if __name__ == "__main__":
    main()
