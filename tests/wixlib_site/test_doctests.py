"""Runs the examples in the docstrings of the `wixlib` package."""

import doctest
import importlib

import pytest

from tests.support.paths import PROJECT_ROOT

MODULE_NAMES = sorted(
    ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (PROJECT_ROOT / "wixlib").rglob("*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.slow
@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_pass(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(importlib.import_module(module_name), optionflags=flags, verbose=False)
    assert results.attempted > 0
    assert results.failed == 0
