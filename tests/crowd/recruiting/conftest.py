import pytest

from tests.support.factories import make_churn_frame, make_dataset
from tests.support.recruiting import RecruitmentScenario, fake_platforms, mturk, prolific, study  # noqa: F401


@pytest.fixture
def dataset(researcher):
    """Only three column pairs, so that ranking them is fast."""
    return make_dataset(researcher, make_churn_frame(400)[["age", "rating", "visits", "churn"]])


@pytest.fixture
def open_link(study):  # noqa: F811
    return RecruitmentScenario(study)


@pytest.fixture(params=["mturk", "prolific"])
def platform(request, study):  # noqa: F811
    return request.getfixturevalue(request.param)


@pytest.fixture
def zero_doubt_seconds(settings):
    """Treat every request without a response as no longer in flight."""
    settings.WIXLIB_DOUBT_SECONDS = 0
