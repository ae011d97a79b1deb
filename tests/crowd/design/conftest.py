from tests.crowd.studies.conftest import api, signed_in
from tests.support.drawing_fixtures import seed_tasks

__all__ = ["api", "seed_tasks", "signed_in"]
