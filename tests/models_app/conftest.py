import pytest

from tests.support.dashboard_fixtures import sample_objects, signed_in, stored_files  # noqa: F401
from tests.support.http import make_api_client


@pytest.fixture
def api(researcher):
    return make_api_client(researcher)
