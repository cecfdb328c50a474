"""How often 95% intervals that are pooled by Rubin's rules hold the true value."""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from sklearn_pydt import PYDTDensity

N_ROWS, N_IMPUTATIONS = 300, 10
TRUTH = {"mean": 0.0, "slope": 0.5, "interaction": 0.3}


def study(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return x, z and y = 0.5 x + 0.5 z + 0.3 x z + noise, and the same with gaps.

    About 20% of x is missing, more where y is high, and 20% of y among the rest, where z is.
    """
    rng = np.random.default_rng(seed)
    x, z = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], N_ROWS).T
    y = TRUTH["slope"] * x + 0.5 * z + TRUTH["interaction"] * x * z + rng.standard_normal(N_ROWS)
    may_lack_x, uniform = rng.random((2, N_ROWS))
    lacks_x = (may_lack_x < 0.5) & (uniform < special.expit(y - 0.6))
    lacks_y = (may_lack_x >= 0.5) & (uniform < special.expit(z - 0.5))
    whole = np.c_[x, z, y]
    return whole, np.where(np.c_[lacks_x, np.zeros(N_ROWS, bool), lacks_y], np.nan, whole)


def analyse(table: np.ndarray) -> np.ndarray:
    """Return the three estimates, and their variances. A fourth column is the product."""
    x, z, y, product = np.c_[table, table[:, 0] * table[:, 1]].T[:4]
    design = np.c_[np.ones(len(x)), z, x, product]
    slopes, squares = np.linalg.lstsq(design, y)[:2]
    variances = np.linalg.inv(design.T @ design).diagonal() * squares / (len(x) - 4)
    return np.array([[x.mean(), *slopes[2:]], [x.var(ddof=1) / len(x), *variances[2:]]])


def pooled(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates, and the half widths of their intervals."""
    estimates, variances = np.stack([analyse(table) for table in tables], axis=1)
    m = len(tables)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1) + 1e-12
    total = variances.mean(axis=0) + between
    return estimates.mean(axis=0), stats.t.ppf(0.975, (m - 1) * (total / between) ** 2) * total**0.5


def trial(seed: int) -> list[dict]:
    whole, X = study(seed)
    seeds = range(N_IMPUTATIONS * seed, N_IMPUTATIONS * (seed + 1))
    with warnings.catch_warnings(action="ignore"):
        model = PYDTDensity(random_state=seed).fit(X)
        wider = np.c_[X, X[:, 0] * X[:, 1]]
        with_product = PYDTDensity(rules=None, random_state=seed).fit(wider)
        methods = {
            "no gaps": [whole, whole],
            "imputations": model.imputations(X, N_IMPUTATIONS, random_state=seed),
            "with the product": with_product.imputations(wider, N_IMPUTATIONS, random_state=seed),
            "impute(method='draw')": [
                model.impute(X, method="draw", random_state=i) for i in seeds
            ],
            "IterativeImputer": [
                IterativeImputer(sample_posterior=True, random_state=i).fit_transform(X)
                for i in seeds
            ],
        }
    return [
        {"method": method, "of": name, "error": estimate - truth, "width": 2 * half_width}
        for method, tables in methods.items()
        for (name, truth), estimate, half_width in zip(TRUTH.items(), *pooled(tables), strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    trials = Parallel(options.jobs)(delayed(trial)(seed) for seed in range(options.studies))
    records = pd.DataFrame([record for each in trials for record in each])
    records["coverage"] = records.error.abs() < records.width / 2
    means = records.rename(columns={"error": "bias"}).groupby(["of", "method"], sort=False).mean()
    print(means.sort_index(level=0, sort_remaining=False).round(3).to_string())


if __name__ == "__main__":
    main()
