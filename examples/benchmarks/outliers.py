"""Finding the rows of another class among those of a table's usual one."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from frames import encoder, rframe
from measure import Figures, compare
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from sklearn_pydt import PYDTOutlierDetector

MOST_USUAL, RATE = 600, 0.05
HAWK_RECORDS = "Month Day Year CaptureTime ReleaseTime BandNumber Sex"
HAWK_EXTRAS = "StandardTail Tarsus WingPitFat KeelFat Crop"

# The source, the columns to leave out, the column of classes, and the usual class. The labels are
# those of each table's authors. A star marks rows that were used in choosing the defaults.
TABLES = {
    "hawks": ("Stat2Data::Hawks", f"{HAWK_RECORDS} {HAWK_EXTRAS}", "Species", "RT"),
    "diabetes": ("heplots::Diabetes", "", "group", "Normal"),
    "colleges": ("ISLR::College", "", "Private", "Yes"),
    "mortgages": ("AER::HMDA", "", "deny", "no"),
    "churn": ("modeldata::mlc_churn", "state", "churn", "no"),
    "jobs": ("modeldata::hpc_data", "", "class", "VF"),
    "biopsy*": ("MASS::biopsy", "ID", "class", "benign"),
    "spam*": ("DAAG::spam7", "", "yesno", "n"),
}

# A detector takes training rows and new rows, or None. It returns the scores of the training rows,
# each as if it were new, and those of the new rows. Lower is more unusual.
Scores = tuple[np.ndarray, np.ndarray | None]


def pydt(train: pd.DataFrame, new: pd.DataFrame | None) -> Scores:
    model = PYDTOutlierDetector(novelty=new is not None, random_state=0).fit(train)
    return model.training_scores_, None if new is None else model.score_samples(new)


def neighbours(train: np.ndarray, new: np.ndarray | None) -> Scores:
    """The distance to the fifth nearest row."""
    model = NearestNeighbors(n_neighbors=5).fit(train)
    return -model.kneighbors()[0][:, -1], None if new is None else -model.kneighbors(new)[0][:, -1]


def lof(train: np.ndarray, new: np.ndarray | None) -> Scores:
    model = LocalOutlierFactor(novelty=True).fit(train)
    return model.negative_outlier_factor_, None if new is None else model.score_samples(new)


def isolation(train: np.ndarray, new: np.ndarray | None) -> Scores:
    model = IsolationForest(random_state=0).fit(train)
    return model.score_samples(train), None if new is None else model.score_samples(new)


def encoded(detect: Callable, train: pd.DataFrame, new: pd.DataFrame | None) -> Scores:
    encode = encoder(train).transform
    return detect(encode(train), None if new is None else encode(new))


def clean(detect: Callable, usual: pd.DataFrame, odd: pd.DataFrame) -> Figures:
    """Train on 60% of the usual rows, and judge the others with up to 200 odd ones."""
    n_train = int(0.6 * len(usual))
    new = pd.concat([usual[n_train:], odd[:200]])
    is_usual = np.arange(len(new)) < len(usual) - n_train
    training_scores, scores = detect(usual[:n_train], new)
    alarms = scores[is_usual] < np.quantile(training_scores, RATE)
    return {"AUC": roc_auc_score(is_usual, scores), "false alarms": alarms.mean()}


def contaminated(detect: Callable, usual: pd.DataFrame, odd: pd.DataFrame) -> Figures:
    """Rank the rows of one table, of which 5% are odd."""
    rows = pd.concat([usual, odd[: round(len(usual) * RATE / (1 - RATE))]])
    return {"AUC": roc_auc_score(np.arange(len(rows)) < len(usual), detect(rows, None)[0])}


def outliers() -> None:
    """Both settings, over two draws of the rows."""
    peers = {"neighbours": neighbours, "LOF": lof, "IsolationForest": isolation}
    detectors = {"PYDT": pydt} | {name: partial(encoded, peer) for name, peer in peers.items()}
    cases = []
    for name, (source, without, label, usual) in TABLES.items():
        for seed in range(2):
            table = rframe(source, without, most_rows=5000).sample(frac=1, random_state=seed)
            is_usual = table.pop(label) == usual
            cases.append((name, (table[is_usual][:MOST_USUAL], table[~is_usual])))
    for title, setting in {"Clean": clean, "Contaminated": contaminated}.items():
        compare(title, {name: partial(setting, f) for name, f in detectors.items()}, cases)
