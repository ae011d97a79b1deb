import numpy as np
import pandas as pd

from wixlib.tables import Table


def make_correlated_data(row_count=300, column_count=6, seed=0):
    """Return columns generated from two latent factors, one of which also enters quadratically."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(row_count, 2))
    mixed = factors @ rng.normal(size=(2, column_count)) + factors[:, :1] ** 2 * rng.normal(
        0, 0.3, column_count
    )
    return mixed + rng.normal(0, 0.3, (row_count, column_count)) + rng.uniform(-20, 20, column_count)


def hide_cells(values, fraction, seed=1):
    return np.where(np.random.default_rng(seed).random(values.shape) < fraction, np.nan, values)


def compute_rmse(filled, truth, incomplete):
    return np.sqrt(np.mean((filled - truth)[np.isnan(incomplete)] ** 2))


def make_people_table(row_count=200):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, row_count).astype(float)
    frame = pd.DataFrame(
        {
            "age": age,
            "income": 100 * age + rng.normal(0, 50, row_count),
            "rent": 30 * age + rng.normal(0, 100, row_count),
            "city": rng.choice(["Lyon", "Oslo"], row_count),
            "churn": np.where(age + rng.normal(0, 5, row_count) > 45, "yes", "no"),
        }
    )
    for step, name in ((11, "age"), (13, "income"), (17, "city")):
        frame.loc[step::step, name] = np.nan
    return Table.from_frame(frame)
