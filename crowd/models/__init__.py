from crowd.models.dry_runs import *  # noqa: F403
from crowd.models.participants import *  # noqa: F403
from crowd.models.payments import *  # noqa: F403
from crowd.models.recruitment import *  # noqa: F403
from crowd.models.studies import *  # noqa: F403
from crowd.models.visits import *  # noqa: F403
