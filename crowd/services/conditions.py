"""Random assignment of participants to a study's conditions."""

import random

from django.db.models import Count

from crowd.models import Study, Visit


def choose_condition(study: Study) -> str:
    """Return a random one of the smallest conditions. The caller holds the study's lock.

    Without drop-outs this is permuted-block randomisation, with one block per number of conditions. An
    expired visit no longer counts, so its condition is refilled first.
    """
    sizes = dict.fromkeys(study.condition_names, 0)
    if not sizes:
        return ""
    visits = study.visits.filter(
        preview=False, state__in=[Visit.State.WORKING, Visit.State.FINISHED], condition__in=sizes
    )
    sizes |= dict(visits.values_list("condition").annotate(Count("pk")))
    smallest = min(sizes.values())
    return random.SystemRandom().choice([name for name, size in sizes.items() if size == smallest])
