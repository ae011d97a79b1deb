"""A reconciler that is killed at random, just before or just after a money transfer, and restarted.

Prints "before" or "after" for each crash. Runs until its standard input closes.
"""

import json
import os
import random
import select
import signal
import sys
import time
import traceback

import django
from django.conf import settings

CRASH_PROBABILITY = 0.005  # per payment in a request
MAX_CRASH_PROBABILITY = 0.2


def is_stdin_closed():
    return bool(select.select([sys.stdin], [], [], 0)[0])


def reconcile_until_crash(rng):
    from crowd.services import bonuses, payments
    from crowd.services.reconciliation import reconcile_recruitments

    def crash_at_random(phase, payment_count):
        if rng.random() < min(MAX_CRASH_PROBABILITY, CRASH_PROBABILITY * payment_count):
            print(phase, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def attempt_with_crashes(run, batch, transfer_money, **options):
        def transfer_with_crashes():
            crash_at_random("before", len(batch))
            transfer_money()
            crash_at_random("after", len(batch))

        return attempt_payments(run, batch, transfer_with_crashes, **options)

    attempt_payments = payments.attempt_payments
    payments.attempt_payments = bonuses.attempt_payments = attempt_with_crashes
    while not is_stdin_closed():
        reconcile_recruitments()
        time.sleep(1)


def main(seed, database_name, accounts_json):
    settings.DATABASES["default"]["NAME"] = database_name
    settings.WIXLIB_RECRUITERS = json.loads(accounts_json)
    settings.WIXLIB_DOUBT_SECONDS = 0  # so that a request in flight is often treated as lost
    django.setup()
    from crowd.recruiters import base
    from crowd.recruiters.mturk.client import MTurkClient
    from crowd.services import reconciliation, reconciliation_runs  # noqa: F401 - load before forking

    MTurkClient(settings.WIXLIB_RECRUITERS["mturk"], 1).close()
    base.THROTTLE_DELAYS = (0, 0)
    # Disable the lease, so that both reconcilers process the same rows.
    reconciliation_runs.ReconciliationRun.acquire_lease = lambda run, condition: None
    seed_rng = random.Random(seed)
    while not is_stdin_closed():
        rng = random.Random(seed_rng.random())
        if os.fork() == 0:
            try:
                reconcile_until_crash(rng)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
