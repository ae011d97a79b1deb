import doctest
import sys

import pytest

from wixlib import multilabel

MODULES = sorted({getattr(getattr(multilabel, name), "__module__", "") for name in multilabel.__all__} - {""})


@pytest.mark.usefixtures("small_forests")
@pytest.mark.parametrize("module", [name for name in MODULES if name != "wixlib.multilabel.labels"])
def test_docstring_examples_pass(module):
    results = doctest.testmod(sys.modules[module])
    assert results.attempted > 0
    assert results.failed == 0
