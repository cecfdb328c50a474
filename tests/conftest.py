import numpy as np
import pytest
from sklearn.datasets import load_iris

from sklearn_pydt import PYDTClustering


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def iris():
    X = load_iris().data
    X.flags.writeable = False
    return X


@pytest.fixture(scope="session", params=["mcmc", "em"])
def algorithm(request):
    return request.param


@pytest.fixture(scope="session")
def iris_model(iris, algorithm):
    return PYDTClustering(3, levels=(2, 3, 7), algorithm=algorithm, random_state=0).fit(iris)
