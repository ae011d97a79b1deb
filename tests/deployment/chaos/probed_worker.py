"""The `wixlib` command, with the probe installed in its workers."""

import os
import sys

from wixlib_site import cli, startup
lazy from models_app.jobs import pool_process, runner
lazy from tests.deployment.chaos.probe import Probe

if sys.argv[1] == "worker":
    startup.setup_django()
    runner.run_step = Probe(os.environ["PROBE_DIRECTORY"]).wrap_step(runner.run_step)
    pool_process.MAX_IDLE_SECONDS = float(os.environ.get("PROBE_IDLE_SECONDS", pool_process.MAX_IDLE_SECONDS))
sys.exit(cli.main())
