import pytest

from tests.support.dashboard_fixtures import sample_objects, signed_in, stored_files
from tests.support.http import make_api_client

__all__ = ["sample_objects", "signed_in", "stored_files"]


@pytest.fixture
def api(researcher):
    return make_api_client(researcher)
