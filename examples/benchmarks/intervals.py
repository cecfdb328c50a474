"""Quantiles of one column, given the others."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from frames import MIXED, encoder
from measure import Figures, compare
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import KFold

from sklearn_pydt import PYDTDensity

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
TARGETS = {
    "tips": "tip",
    "salaries": "salary",
    "carseats": "Sales",
    "baseball": "Salary",
    "births": "weight",
    "sacramento": "price",
    "saratoga": "price",
}


def pydt(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    model = PYDTDensity(random_state=0).fit(X.assign(target=y))
    return model.quantiles(new.assign(target=np.nan), LEVELS)[..., -1].astype(float)


def forest(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    """A quantile regression forest: weigh the training rows by the leaves that they share."""
    encode = encoder(X).transform
    model = RandomForestRegressor(min_samples_leaf=5, max_features=0.5, random_state=0)
    leaves, quantiles = model.fit(encode(X), y).apply(encode(X)), []
    for row in model.apply(encode(new)):
        is_shared = leaves == row
        weights = (is_shared / is_shared.sum(axis=0)).sum(axis=1)
        quantiles.append(np.quantile(y, LEVELS, weights=weights, method="inverted_cdf"))
    return np.transpose(quantiles)


def one_at_a_time(make: Callable, X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    """Fit a regressor for each level, and sort the answers so that they do not cross."""
    encode = encoder(X).transform
    fits = (make(quantile=level).fit(encode(X), y) for level in LEVELS)
    return np.sort([fit.predict(encode(new)) for fit in fits], axis=0)


def judge(predict: Callable, X: pd.DataFrame, y: np.ndarray) -> Figures:
    """Predict every row once, in three folds. The loss is in standard deviations of the target."""
    quantiles = np.empty((len(LEVELS), len(y)))
    for train, test in KFold(3).split(X):
        quantiles[:, test] = predict(X.iloc[train], y[train], X.iloc[test])
    error = (y - quantiles).T / y.std()
    return {
        "pinball loss": np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(),
        "coverage of 90%": np.mean((quantiles[0] <= y) & (y <= quantiles[-1])),
    }


def intervals() -> None:
    """The two measures of `judge`."""
    boosting = partial(HistGradientBoostingRegressor, loss="quantile", max_depth=3, random_state=0)
    predictors = {
        "PYDT": pydt,
        "forest": forest,
        "linear": partial(one_at_a_time, partial(QuantileRegressor, alpha=0.001)),
        "boosting": partial(one_at_a_time, boosting),
    }
    cases = []
    for name, target in TARGETS.items():
        table = MIXED[name]()
        cases.append((name, (table.drop(columns=target), table[target].to_numpy(float))))
    compare("Intervals", {name: partial(judge, f) for name, f in predictors.items()}, cases)
