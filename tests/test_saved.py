"""Saved models must keep opening. Run this file to add the fixtures of a new format."""

import copy
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick

from sklearn_pydt import PYDTClustering, PYDTDensity
from sklearn_pydt._posterior.saved import FORMAT_VERSION

FOLDER = Path(__file__).with_name("saved")
ESTIMATORS = (PYDTDensity, PYDTClustering)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def table():
    """Skewed, heaped, binary and constant columns, with gaps and a copied row."""
    rng = np.random.default_rng(0)
    skewed, heaped = np.exp(rng.normal(size=80)), rng.normal(size=80).round(3)
    X = np.c_[
        skewed, heaped * (rng.random(80) < 0.4), rng.normal(size=(80, 2)), skewed > 1, np.ones(80)
    ]
    X[::9, 0] = np.nan
    return np.vstack([X, X[1]])


def answers(model, X):
    trees = [model.tree_, *model.trees_]
    found = {
        "scores": model.score_samples(X),
        "imputed": model.impute(X),
        "covariance": model.covariance_,
        "scalars": [model.theta_, model.alpha_, model.c_, model.noise_, model.n_iter_],
        "trace": model.trace_["log_joint"],
        "trees": np.hstack([[t.parent, t.time, t.support, t.height] for t in trees]),
    }
    if isinstance(model, PYDTClustering):
        found |= {"chances": model.predict_proba(X), "cut": model.cut(5), "levels": model.levels_}
    return found


def path_of(estimator, version):
    return FOLDER / f"{estimator.__name__}-format-{version}.pickle"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_model_of_every_format_gives_its_old_answers(estimator, version):
    model, X, expected = pickle.loads(path_of(estimator, version).read_bytes())
    found = answers(model, X)
    for name, values in expected.items():
        assert_allclose(found[name], values, atol=5e-3, err_msg=name)
    assert np.isfinite(model.sample(5)).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_saved_model_names_only_public_classes(estimator, algorithm):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    model = quick(estimator, table(), binary_features=[4], algorithm=algorithm)
    Recorder(io.BytesIO(pickle.dumps(model))).load()
    ours = {(module, name) for module, name in named if not module.startswith("numpy")}
    assert ours == {("sklearn_pydt", estimator.__name__), ("sklearn_pydt", "Tree")}


def test_a_memory_mapped_model_answers_the_same(iris_model, iris, tmp_path):
    joblib.dump(iris_model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    for name, values in answers(iris_model, iris).items():
        assert_array_equal(answers(loaded, iris)[name], values)


def test_a_format_from_the_future_is_refused(iris_model):
    model = copy.copy(iris_model)
    model._fitted = model._fitted | {"format": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade"):
        pickle.loads(pickle.dumps(model))


if __name__ == "__main__":
    for estimator in ESTIMATORS:
        model = quick(estimator, table(), binary_features=[4], max_iter=20, n_trees=2)
        with path_of(estimator, FORMAT_VERSION).open("xb") as file:
            pickle.dump((model, table()[:20], answers(model, table()[:20])), file)
