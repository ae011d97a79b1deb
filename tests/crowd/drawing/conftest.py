from tests.support.drawing_fixtures import seed_tasks, session  # noqa: F401
