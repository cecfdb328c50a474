"""Saved models must keep opening. Run this file to add the fixtures of a new format."""

import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_pydt.related import GPRNRegressor, InfiniteLatentAttributes
from sklearn_pydt.related._gprn import FORMAT_VERSION

FOLDER = Path(__file__).with_name("saved")
ESTIMATORS = (GPRNRegressor, InfiniteLatentAttributes)
NETWORK = np.kron(np.eye(2), np.ones((5, 5)))
X = np.c_[np.linspace(0, 3, 12), np.arange(12) % 3]

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)


def fitted(estimator):
    model = estimator(max_iter=20, n_init=1, random_state=0)
    if estimator is InfiniteLatentAttributes:
        return model.fit(NETWORK)
    Y = np.c_[np.sin(2 * X[:, 0]), X.prod(axis=1)]
    Y[4, 0] = np.nan
    return model.fit(X, Y)


def answers(model):
    if isinstance(model, InfiniteLatentAttributes):
        weights = np.concatenate(model.weights_, axis=None)
        return [model.score(NETWORK), model.probabilities_, model.features_, weights]
    covariances = [model.predict_covariance(X + 0.1, kind=kind) for kind in ("predictive", "total")]
    return [model.imputed_, *model.predict(X + 0.1, return_std=True), *covariances]


def assert_answers(model, expected):
    for found, values in zip(answers(model), expected, strict=True):
        assert_allclose(found, values, rtol=1e-6, atol=1e-9)


def path_of(estimator, version):
    return FOLDER / f"{estimator.__name__}-format-{version}.pickle"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_model_of_every_format_gives_its_old_answers(estimator, version):
    assert_answers(*pickle.loads(path_of(estimator, version).read_bytes()))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_saved_model_names_only_its_public_class(estimator):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(fitted(estimator)))).load()
    ours = {(module, name) for module, name in named if not module.startswith("numpy")}
    assert ours == {("sklearn_pydt.related", estimator.__name__)}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_memory_mapped_model_answers_the_same(estimator, tmp_path):
    joblib.dump(model := fitted(estimator), tmp_path / "model")
    assert_answers(joblib.load(tmp_path / "model", mmap_mode="r"), answers(model))


def test_a_format_from_the_future_is_refused():
    model = fitted(GPRNRegressor)
    model._fitted["format"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        pickle.loads(pickle.dumps(model))


if __name__ == "__main__":
    for estimator in ESTIMATORS:
        with path_of(estimator, FORMAT_VERSION).open("xb") as file:
            pickle.dump((model := fitted(estimator), answers(model)), file)
