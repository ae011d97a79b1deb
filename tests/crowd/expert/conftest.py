import pytest

from tests.support.dashboard_fixtures import signed_in  # noqa: F401
from tests.support.expert import make_draft_study
from tests.support.http import make_api_client


@pytest.fixture
def api(researcher):
    return make_api_client(researcher)


@pytest.fixture
def draft(dataset):
    return make_draft_study(dataset)
