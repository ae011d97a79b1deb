import pytest

from tests.wixlib.comparison.factories import create_churn_table, create_split, run_comparison
from wixlib.boosting import simulated_crowd


@pytest.fixture(scope="package")
def split():
    return create_split(create_churn_table()[0])


@pytest.fixture(scope="package")
def drawings(split):
    return simulated_crowd(split, "guided", 16)


@pytest.fixture(scope="package")
def report(split, drawings):
    return run_comparison(split, drawings)
