import numpy as np
import pytest
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

from sklearn_pydt import PYDTClustering

# The files that hold the kernels against their slow twins, and the moves against known laws.
OF_KERNELS = (
    "conditionals em levels messages neighbours predictive prior sampler summary tree warps"
)
OF_KERNELS += " related_attribute_sampler"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="test the kernels alone, on fewer draws")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        files = {f"test_{name}.py" for name in OF_KERNELS.split()}
        items[:] = [x for x in items if x.path.name in files and "catch" not in x.name]


@pytest.fixture
def draws(request):
    """Return a function that gives the draws to take, of those that a thorough test needs."""
    return lambda n_draws: n_draws // 2 if request.config.getoption("--quick") else n_draws


@pytest.fixture(scope="session", autouse=True)
def one_openmp_thread():
    """The workers of xdist would otherwise wait on each other's threads."""
    threadpool_limits(1, "openmp")  # in a `with`, this thread would keep control of BLAS too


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
