"""Questions to one model: a column given the others, the wrong cells, and what depends on what."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from business import FRAMES
from costs import mixed_frame
from frames import MIXED, encoder, rframe, text_columns
from intervals import TARGETS as SMALL_TARGETS
from measure import Figures, compare, timed
from scipy.stats import t
from sklearn import ensemble
from sklearn.metrics import average_precision_score, log_loss, root_mean_squared_error

from sklearn_pydt import PYDTClassifier, PYDTDensity, PYDTOutlierDetector, PYDTRegressor

LARGE = {
    "churn": (partial(rframe, "modeldata::mlc_churn", "", 5000), "churn"),
    "credit": (partial(rframe, "modeldata::credit_data", "", 5000), "Status"),
    "jobs": (partial(rframe, "modeldata::hpc_data", "", 5000), "class"),
    "wages": (partial(rframe, "AER::CPS1988", "", 8000), "wage"),
    "visits": (partial(rframe, "AER::NMES1988", "", 5000), "visits"),
    "sales": (partial(rframe, "ggplot2::txhousing", "volume date", 8000), "median"),
}
TREES = {
    "boosting": (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
}
SETTINGS = {
    "boosting": {"max_iter": 500, "early_stopping": True, "random_state": 0},
    "forest": {"n_estimators": 300, "min_samples_leaf": 2, "random_state": 0},
}


def _loss(method: str, table: pd.DataFrame, target: str) -> Figures:
    """Fit on half of the rows. The loss is a class's log loss, or a number's RMSE in deviations."""
    X, y, n = table.drop(columns=target), table[target], len(table) // 2
    is_number = target not in text_columns(table)
    if method == "PYDT":
        model = (PYDTClassifier, PYDTRegressor)[is_number](random_state=0)
    else:
        model, X = TREES[method][is_number](**SETTINGS[method]), encoder(X[:n]).transform(X)
    seconds = timed(model.fit, X[:n], y[:n])[1]
    if is_number:
        loss = root_mean_squared_error(y[n:], model.predict(X[n:])) / y.std()
    else:
        loss = log_loss(y[n:], model.predict_proba(X[n:]))
    return {"loss": loss, "fit, seconds": seconds}


def predictions() -> None:
    """One column from the others, beside gradient boosting and a random forest."""
    methods = {name: partial(_loss, name) for name in ("PYDT", *TREES)}
    small = [(name, (MIXED[name](), target)) for name, target in SMALL_TARGETS.items()]
    compare("Small frames", methods, small)
    compare("Large frames", methods, [(name, (load(), y)) for name, (load, y) in LARGE.items()])


def _pydt_scores(table: pd.DataFrame) -> tuple[np.ndarray, Figures]:
    model, seconds = timed(PYDTOutlierDetector(random_state=0).fit, table)
    found, scores = model.suspect_cells(n_cells=table.size), np.full(table.shape, -1e9)
    scores[found["row"], table.columns.get_indexer(found["feature"])] = found["score"]
    return scores, {"fit, seconds": seconds}


def _forest_scores(table: pd.DataFrame) -> tuple[np.ndarray, Figures]:
    """Score each cell by a forest on the other columns, out of bag. Numbers count by rank."""
    scores, settings = [], {"min_samples_leaf": 2, "oob_score": True, "max_features": 0.5}
    for name, y in table.items():
        X = encoder(others := table.drop(columns=name)).transform(others)
        if name in text_columns(table):
            codes = pd.factorize(y)[0]
            forest = ensemble.RandomForestClassifier(**settings, random_state=0).fit(X, codes)
            chances = forest.oob_decision_function_[np.arange(len(y)), codes]
            scores.append(-np.log(chances / np.bincount(codes)[codes] * len(y) + 1e-3))
        else:
            ranks = y.rank(pct=True).to_numpy()
            forest = ensemble.RandomForestRegressor(**settings, random_state=0).fit(X, ranks)
            errors = ranks - forest.oob_prediction_
            scores.append(-t.logpdf(errors, 4, scale=np.abs(errors).mean() + 1e-3))
    return np.transpose(scores), {}


def cells() -> None:
    """In 50 of up to 2,000 rows, one cell is replaced by another row's."""

    def judge(score: Callable, table: pd.DataFrame) -> Figures:
        rng, table, is_wrong = np.random.default_rng(0), table.copy(), np.zeros(table.shape, bool)
        for row in rng.choice(len(table), 50, replace=False):
            j = rng.integers(table.shape[1])
            column = table.iloc[:, j]
            table.iloc[row, j], is_wrong[row, j] = rng.choice(column[column != column[row]]), True
        scores, figures = score(table)
        return {"precision": average_precision_score(is_wrong.ravel(), scores.ravel())} | figures

    methods = {"PYDT": partial(judge, _pydt_scores), "forests": partial(judge, _forest_scores)}
    compare("Cells", methods, [(name, (load()[:2000],)) for name, load in FRAMES.items()])


def dependence() -> None:
    """The time of `dependence` beside that of the fit, for 50 columns."""

    def times(n_rows: int) -> Figures:
        table = mixed_frame(n_rows, 40, (2, 2, 2, 2, 3, 3, 5, 10, 20, 50))
        model, seconds = timed(PYDTDensity(random_state=0).fit, table)
        return {"fit, seconds": seconds, "seconds": timed(model.dependence)[1]}

    compare("Dependence", {"PYDT": times}, [(f"{n:,} rows", (n,)) for n in (200, 2000)])
