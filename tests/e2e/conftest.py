from tests.support.dashboard_fixtures import sample_objects, signed_in  # noqa: F401
