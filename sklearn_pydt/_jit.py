"""The decorators that compile kernels, and the array types that kernels take."""

import hashlib
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # one element of a structured array; kernels read its fields as attributes

# Widens a 32-bit field or a literal, so that the kernel it is passed to is compiled only once.
index = cast(Callable[[Any], int], np.int64)
# An index that is known not to be negative, which spares a kernel the test for one that wraps.
unsigned = cast(Callable[[Any], int], np.uint32)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "forceinline": True,  # a call would pass every field of every array, and count references
    "error_model": "numpy",  # a path that can raise keeps reference counts in hot loops
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # the rest would break inf and NaN
}


def record(fields: list[tuple]) -> np.dtype:
    """Return a structured dtype whose elements have their fields as attributes in Python too.

    No field may share a name with an attribute of NumPy's scalars, such as `size`.
    """
    return np.dtype((np.record, np.dtype(fields, align=True)))


def _fingerprint(package: Path) -> str:
    """Hash every source file that mentions a decorator."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    compiled = (text for text in sources if b"@kernel" in text or b"@inlined" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_FINGERPRINT = _fingerprint(Path(__file__).parent)


@cache
def _discard_truncated(folder: str) -> None:
    """Delete cache files that were cut short, as by a full disk. Numba would keep failing."""
    for path in Path(folder).glob(f"*_{_FINGERPRINT}-*.nb[ic]"):
        if not path.read_bytes().endswith(pickle.STOP):
            path.unlink(missing_ok=True)


def kernel(function: _Function) -> _Function:
    """Compile on the first call, and cache on disk where a folder is writable.

    Numba checks only a function's own file, so its callers would keep a stale copy of an edited
    helper. It names cache files after ``__qualname__``, which therefore carries a hash of all the
    kernels. Whatever a kernel reads must be defined in a file that holds either decorator.

    A kernel that Python calls writes its arrays into arguments. Returning one runs Python code
    inside numba, which turns a pending Ctrl-C into a SystemError.
    """
    function.__qualname__ += f"_{_FINGERPRINT}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return cast(_Function, numba.njit(**_OPTIONS)(function))
    if compiled is function:  # under NUMBA_DISABLE_JIT
        return cast(_Function, np.errstate(all="ignore")(function))
    _discard_truncated(compiled.stats.cache_path)
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """Compile a function only into the kernels that call it. From Python it runs as Python.

    That spares it the wrappers and the cache files of a kernel, which are slow to compile.
    """
    return cast(_Function, register_jitable(**_OPTIONS)(function))
