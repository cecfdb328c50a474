"""Data flows one way, and so do the imports."""

import ast
from pathlib import Path

import pytest

import sklearn_pydt

PACKAGE = Path(sklearn_pydt.__file__).parent
MAY_IMPORT = {
    "_rows": set(),
    "_table": {"_rows"},
    "_tree": set(),
    "related": set(),
    "_columns": {"_rows", "_table"},
    "_linear": {"_rows", "_columns"},
    "_rules": {"_table", "_columns"},
    "_posterior": {"_rows", "_columns", "_tree"},
    "_inference": {"_rows", "_columns", "_tree", "_posterior"},
    "_predictive": {"_table", "_columns", "_tree", "_posterior"},
    "_views": {"_columns", "_posterior", "_predictive"},
    "_summary": {"_rows", "_columns", "_tree", "_posterior"},
    "_fitting": {"_columns", "_posterior", "_inference", "_predictive", "_views"},
    "_outliers": {"_rows", "_table", "_columns", "_rules", "_posterior", "_predictive", "_views"},
    "_synthesis": {"_rows", "_columns", "_rules", "_posterior", "_predictive", "_views"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_before_it(package):
    imported = {
        node.module.split(".")[0]
        for path in (PACKAGE / package).glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.level == 2
    }
    assert "_jit" in imported
    assert {name for name in imported if (PACKAGE / name).is_dir()} <= MAY_IMPORT[package]
