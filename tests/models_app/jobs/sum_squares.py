"""A small job with a plan, for testing the engine: square some numbers, then add the squares."""

import numpy as np

from models_app.jobs.kinds import JobKind, register_handler
from models_app.models import Queue
from wixlib.experiments import Report, Step

executed_keys = []
hooks = {}  # by step key; each is called once, when that step runs


class SumPlan:
    def __init__(self, count):
        self.count = count

    def stages(self):
        return [
            [Step(str(n), f"Square {n}", weight=n) for n in range(1, self.count + 1)],
            [Step("sum", "Add")],
        ]

    def run(self, key, earlier):
        executed_keys.append(key)
        hooks.pop(key, lambda: None)()
        if key == "sum":
            return {"total": int(sum(output["square"][0] for output in earlier.values()))}
        return {"square": np.array([int(key) ** 2])}

    def report(self, outputs):
        return Report({"total": outputs["sum"]["total"]})


SUM_SQUARES = JobKind("sum_squares", Queue.TRAINING, has_plan=True)
register_handler(SUM_SQUARES, lambda job, report: report.summary, lambda job: SumPlan(job.arguments["count"]))
