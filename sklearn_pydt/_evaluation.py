"""Judge synthetic rows, whatever made them."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import ks_2samp, rankdata
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from ._groups import spaced
from ._jit import Array
from ._rows.subjects import Records
from ._sizes import ENOUGH_ROWS
from ._table.complaints import Complaints
from ._table.reading import Column, read_columns
from ._table.roles import Use, uses_of
from ._table.selection import Declared
from ._table.text import is_row_number

N_FOLDS = 5
NEAR = 0.05  # the proportion of the unseen rows that count as near copies
USUAL_LEAF = 20  # rows of the booster's leaves; a few rows need smaller ones to be split at all
RESTATED = 0.999  # the rank correlation of a number with itself in other units, after rounding
MAX_LEVELS = 100  # of a column; rarer ones are pooled


@config_context(transform_output="default", enable_metadata_routing=False)
def evaluate_samples(
    samples: Any, train: Any, test: Any, *, ignored_features: Any = "auto"
) -> dict[str, Any]:
    """Measure how like real rows some synthetic ones are, and whether they copy any.

    The figures are evidence, and no guarantee of privacy. They rest on at most 10,000 rows of
    `samples` and of `test`, taken at random.

    Parameters
    ----------
    samples : frame or array-like of shape (n_samples, n_features)
        The output of any synthesiser. If the real rows have missing cells, so should these.
    train : frame or array-like of shape (n_train, n_features)
        The rows that it was fitted on.
    test : frame or array-like of shape (n_test, n_features)
        Real rows that it never saw. Each table needs five rows, and far more for steady figures.
    ignored_features : "auto", None, list of str or int, mask or callable, default="auto"
        The columns to leave out, as in `PYDTDensity`. Here "auto" also leaves out row numbers.

    Returns
    -------
    figures : dict
        detection_auc : float
            The cross-validated AUC with which gradient boosting tells the samples from `test`.
            0.5 is ideal.
        near_copies : float
            The proportion of the samples that lie nearer to a row of `train` than 95% of `test` do,
            with numbers standardised and levels one-hot. Fresh real rows give 0.05. Copies give 1,
            or less where unseen rows often equal a training row too.
        copied_subjects : float
            The proportion of the samples that hold a :ref:`private combination <copying>` of cells
            from `train`, such as one customer's income, age and postcode. New subjects give about
            0, or more where strangers share odd values, as of a pay scale. Pass `test` as the
            samples to see how much.
        margin_distances : dict of float
            By column, how far its samples lie from `test`, from 0 to 1: Kolmogorov's distance for
            numbers and times, and the total variation for levels. Missing counts as a value.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pydt import evaluate_samples
    >>> train, test = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> evaluate_samples(train, train, test)["near_copies"]
    1.0
    """
    tables = {"train": train, "samples": samples, "test": test}
    read = {name: read_columns(X, N_FOLDS) for name, X in tables.items()}
    labels = [column.label for column in read["train"]]
    declared = Declared.of(train, labels, None, "from_dtype", None, ignored_features)
    complaints, weights = Complaints(), np.ones(len(read["train"][0].values))
    with warnings.catch_warnings(action="ignore"):  # they advise on the parameters of a fit
        uses = uses_of(read["train"], weights, declared, complaints)
    complaints.check()
    if declared.finds_identifiers:
        uses = {j: use for j, use in uses.items() if not _is_row_number(use)} or uses
    real, fake, unseen = (_cells(name, table, labels, uses) for name, table in read.items())
    fake, unseen = (np.random.default_rng(0).permutation(X)[:ENOUGH_ROWS] for X in (fake, unseen))
    is_level = np.array([use.role in ("category", "ordinal") for use in uses.values()])
    unused = [column for j, column in enumerate(read["train"]) if j not in uses]
    distances = map(_margin_distance, fake.T, unseen.T, is_level)
    return {
        "detection_auc": _detection_auc(fake, unseen, is_level),
        "near_copies": _near_copies(fake, unseen, real, is_level),
        "copied_subjects": _copied_subjects(fake, real, is_level, unused),
        "margin_distances": dict(zip((labels[j] for j in uses), distances, strict=True)),
    }


def _is_row_number(use: Use) -> bool:
    return use.role == "number" and is_row_number(use.column.as_bounds()[0])


def _cells(name: str, table: list[Column], labels: list[Any], uses: dict[int, Use]) -> Array:
    """Return the columns that the training table uses, matched by name, or by place in an array."""
    by_label = {column.label: column for column in table}
    if list(range(len(table))) in (labels, list(by_label)) and len(table) == len(labels):
        by_label = dict(zip(labels, table, strict=True))
    if lacking := [labels[j] for j in uses if labels[j] not in by_label]:
        raise ValueError(f"{name} lacks the columns {lacking}, which train has.")
    complaints, cells = Complaints(), []
    for j, use in uses.items():
        with complaints.noted():
            column = by_label[labels[j]].checked()
            if use.role in ("category", "ordinal"):
                cells.append(column.as_levels().codes_among(use.column.levels or []))
            else:
                cells.append((column.as_seconds(use.clock) if use.clock else column).as_bounds()[0])
    complaints.check()
    return np.column_stack(cells)


def _detection_auc(fake: Array, unseen: Array, is_level: Array) -> float:
    X, is_fake = np.vstack([fake, unseen]), np.arange(len(fake) + len(unseen)) < len(fake)
    if is_level.any():
        X[:, is_level] = OrdinalEncoder(max_categories=MAX_LEVELS).fit_transform(X[:, is_level])
    # The booster cannot bin a column that a fold leaves empty, so a missing number is the least.
    X[:, ~is_level] = np.nan_to_num(rankdata(X[:, ~is_level], "dense", axis=0, nan_policy="omit"))
    leaf_size = int(np.clip(min(len(fake), len(unseen)) // N_FOLDS, 1, USUAL_LEAF))
    booster = HistGradientBoostingClassifier(
        min_samples_leaf=leaf_size, categorical_features=is_level, random_state=0
    )
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
    return float(cross_val_score(booster, X, is_fake, cv=folds, scoring="roc_auc").mean())


def _near_copies(fake: Array, unseen: Array, real: Array, is_level: Array) -> float:
    numbers = make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True))
    levels = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=MAX_LEVELS)
    encoder = make_column_transformer((numbers, ~is_level), (levels, is_level), sparse_threshold=0)
    nearest = NearestNeighbors(n_neighbors=1).fit(encoder.fit_transform(real))
    ours, usual = (nearest.kneighbors(encoder.transform(X))[0].round(5) for X in (fake, unseen))
    limit = np.quantile(usual, NEAR, method="inverted_cdf")
    # Rows at the limit count in part, so that fresh rows get NEAR in a table of levels too.
    part = (NEAR - np.mean(usual < limit)) / np.mean(usual == limit)
    return float(np.mean(ours < limit) + part * np.mean(ours == limit))


def _copied_subjects(fake: Array, real: Array, is_level: Array, unused: list[Column]) -> float:
    fake = np.column_stack(list(map(_restored, fake.T, real.T)))
    real = np.where(_are_restated(real[spaced(len(real), ENOUGH_ROWS)], is_level), np.nan, real)
    records = Records(real, ~is_level, np.ones(len(real)))
    fake[:, np.isnan(real).all(axis=0)] = np.nan
    keys = records.keys([records.subject_features(each.values).tolist() for each in unused])
    return float(np.any([key.find(fake)[1] for key in keys], axis=0).mean())


def _are_restated(real: Array, is_level: Array) -> Array:
    """Mark the numbers that only restate a finer one, as a charge does its minutes.

    Such a pair is no more private than the one number is.
    """
    ranks, n_seen = rankdata(real, axis=0, nan_policy="omit"), (~np.isnan(real)).sum(axis=0)
    unit = np.nan_to_num(ranks - (n_seen + 1) / 2) * ~is_level
    unit /= np.linalg.norm(unit, axis=0).clip(1e-12)
    order = np.argsort(np.argsort([-len(np.unique(cells)) for cells in real.T], kind="stable"))
    return ((np.abs(unit.T @ unit) > RESTATED) & (order[:, None] < order)).any(axis=0)


def _restored(fake: Array, real: Array) -> Array:
    """Return a column with the real value in place of each single-precision copy of one."""
    values = np.unique(real)
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32).astype(float)
    index = np.searchsorted(singles, fake).clip(max=len(values) - 1)
    return np.where((singles[index] == fake) & ~np.isin(fake, values), values[index], fake)


def _margin_distance(fake: Array, unseen: Array, is_level: bool) -> float:
    fake, unseen = (np.where(np.isnan(cells), -np.inf, cells) for cells in (fake, unseen))
    if not is_level:
        return float(ks_2samp(fake, unseen, method="asymp").statistic)
    level = np.unique(np.r_[fake, unseen], return_inverse=True)[1]
    weights = np.repeat([1 / len(fake), -1 / len(unseen)], [len(fake), len(unseen)])
    return float(np.abs(np.bincount(level, weights)).sum() / 2)
