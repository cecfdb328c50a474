"""Kernels in fresh processes: their cache, on a package of two small ones, and their bounds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reference import quick, shop

from sklearn_pydt import PYDTClustering, _jit

HELPER = "from ._jit import kernel\n@kernel\ndef helper(x):\n    return x + {}\n"
CALLER = """
from ._jit import kernel
from .helper import helper
@kernel
def caller(x):
    return helper(x)
"""
REPORT = "from toy.caller import caller; print(caller(0), len(caller.stats.cache_hits))"


def python(code, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(
        command, cwd=folder, env=environment | variables, text=True, timeout=120
    ).split()


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    shutil.copy(_jit.__file__, package)
    (package / "helper.py").write_text(HELPER.format(1))
    (package / "caller.py").write_text(CALLER)
    return package


def test_a_second_process_loads_the_cache_and_an_upgrade_does_not(toy):
    assert python(REPORT, toy.parent) == ["1", "0"]
    assert python(REPORT, toy.parent) == ["1", "1"]
    (toy / "helper.py").write_text(HELPER.format(2))
    assert python(REPORT, toy.parent) == ["2", "0"]


@pytest.mark.parametrize(("pattern", "share"), [("*.nbi", 0), ("*.nbc", 0.5)])
def test_a_truncated_cache_is_rebuilt(toy, pattern, share):
    python(REPORT, toy.parent)
    for path in toy.rglob(pattern):
        os.truncate(path, int(share * path.stat().st_size))
    assert python(REPORT, toy.parent) == ["1", "0"]


def test_kernels_run_with_no_writable_cache(toy):
    blocked = toy / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    assert python(REPORT, toy.parent, **homeless) == ["1", "0"]
    assert python(REPORT, toy.parent, **homeless) == ["1", "0"]


def test_importing_compiles_nothing_and_needs_no_matplotlib(tmp_path):
    code = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    import sklearn_pydt
print(len(recorder.buffer), "matplotlib" in sys.modules)
"""
    assert python(code, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) == ["0", "False"]


def answers():
    X = shop(missing=0.1)[:30]
    model = quick(PYDTClustering, X, max_iter=4, n_init=1, n_trees=1)
    return [model.score(X[:2]), *model.impute(X[:4])[:, 2], *model.predict_proba(X[:1], 2)[0]]


def test_kernels_also_run_as_plain_python():
    code = "from test_jit import answers; print(*answers())"
    plain = python(code, Path(__file__).parent, NUMBA_DISABLE_JIT="1")
    assert list(map(float, plain)) == pytest.approx(answers(), abs=1e-3)


def test_no_extreme_cell_takes_a_kernel_out_of_bounds(tmp_path):
    # A warm cache would hold kernels without the checks.
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("extremes.py")
    subprocess.run([sys.executable, script], env=os.environ | variables, check=True, timeout=1200)
