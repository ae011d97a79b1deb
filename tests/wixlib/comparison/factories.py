"""Synthetic tables with a known generating model, and small comparisons on them."""

import numpy as np
import pandas as pd

from wixlib.boosting import ComparisonPlan, simulated_crowd
from wixlib.experiments import run_locally
from wixlib.tables import Table, split_table

SMALL_GRID = {"learning_rate": [0.1, 0.3], "max_depth": [2, 4], "n_estimators": [10, 30]}
PLAN_OPTIONS = {"protocol": "guided", "grid": SMALL_GRID}


def create_churn_table(row_count=2500, seed=0):
    """Return a table with about 20% positives, and each row's true probability."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "income": rng.lognormal(8, 0.5, row_count).round(2),
            "city": rng.choice(["Oslo", "Lima", "NA", "Pune"], row_count),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, row_count), unit="D"),
            "noise": rng.normal(size=row_count),
        }
    )
    probability = 1 / (1 + np.exp(3.8 - 3.5 * (frame.age < 35) - 3 * (frame.city == "NA")))
    frame["churn"] = np.where(rng.random(row_count) < probability, "yes", "no")
    frame.loc[rng.random(row_count) < 0.1, "income"] = np.nan
    return frame, probability.to_numpy()


def create_split(frame, target="churn", **options):
    schema = {"city": ["Lima", "NA", "Oslo", "Pune"]} if "city" in frame else None
    return split_table(Table.from_frame(frame, schema), target, **options)


def run_comparison(split, drawings=None, *, models=16, **options):
    if drawings is None:
        drawings = simulated_crowd(split, options.get("protocol", "guided"), models)
    return run_locally(ComparisonPlan(split, drawings, **PLAN_OPTIONS | options), cores=1)
