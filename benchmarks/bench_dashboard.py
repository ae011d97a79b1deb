"""Every page, endpoint and download, and the study's jobs, at the usual size and at ten times.

Pages are also timed with 10,000 models in the study and 100,000 in all. The study is adaptive and has
conditions, questionnaires and flags. Requests are in-process on SQLite, so CPU time includes the database's.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Measurement
lazy from benchmarks.dashboard_timing import measure_site

MODEL_COUNTS, STUDY_COUNT = [200, 2000, 10_000], 10
REPORTED_COUNT = 12
MAX_PAGE_MS = 300
MAX_GROWTH = 13  # of a download or job, for ten times the models


def run() -> Iterator[Measurement]:
    for category, timings in _measure_in_subprocess().items():
        if category != "actions":
            names = [name for name, sizes in timings.items() if sizes[-1]["queries"] > sizes[0]["queries"]]
            description = f"Of {len(timings)} {category}, those whose query count grows: {' '.join(names)}"
            yield Measurement(description, len(names), target="0", met=not names)
        for name in sorted(timings, key=lambda name: -timings[name][-1]["ms"])[:REPORTED_COUNT]:
            sizes = list(zip(MODEL_COUNTS, timings[name], strict=False))
            details = "; ".join(f"{n:,}: {size['ms']:.0f} ms, {size['queries']} queries" for n, size in sizes)
            usual, largest = timings[name][0]["ms"], timings[name][-1]["ms"]
            limit = MAX_PAGE_MS if category == "pages" else MAX_GROWTH * usual
            description = f"{name.replace('%(pk)s', 'ID')} ({details})"
            yield Measurement(description, largest, "ms", target=f"≤ {limit:.0f} ms", met=largest <= limit)


def _measure_in_subprocess() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WIXLIB_")}
        environment |= {"WIXLIB_HOME": home, "DJANGO_SETTINGS_MODULE": "wixlib_site.settings"}
        output = Path(home, "times.json")
        subprocess.check_call(
            [sys.executable, "-m", __spec__.name, output], env=environment, cwd=Path(__file__).parents[1]
        )
        return json.loads(output.read_text())


if __name__ == "__main__":
    import django

    django.setup()
    Path(sys.argv[1]).write_text(json.dumps(measure_site(MODEL_COUNTS, STUDY_COUNT)))
