"""Generated tables with and without dependence between rows. The target is `y`."""

import numpy as np
import pandas as pd

from wixlib.tables import Table, split_table


def split_frame(frame, **options):
    return split_table(Table.from_frame(frame), "y", **options)


def make_noise(seed=0, row_count=400, column_count=4):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return frame.assign(y=rng.integers(2, size=row_count))


def make_patients(seed=0, name="patient_id", patient_count=100, visit_count=12, spread=0.2):
    """Each patient has a coin-flip label and similar rows. The integer part of `x0` is the patient."""
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(patient_count), visit_count)
    frame = make_noise(seed, patient_count).iloc[patients].reset_index(drop=True)
    frame[["x1", "x2", "x3"]] += rng.normal(0, spread, (len(frame), 3))
    return frame.assign(x0=patients + rng.random(len(frame)) / 2, **{name: patients + 1000})


def make_random_walks(seed=0, row_count=1200, switch_probability=0.03):
    """`x0` is the row's position in time. The rows are shuffled."""
    rng = np.random.default_rng(seed)
    frame = make_noise(seed, row_count).cumsum()
    return frame.assign(
        x0=np.arange(row_count) + 0.5,
        date=pd.date_range("2020-01-01", periods=row_count),
        y=np.cumsum(rng.random(row_count) < switch_probability) % 2,
    ).sample(frac=1, random_state=seed)


def make_panel(seed=0, series_count=10, row_count=120):
    """Independent random walks over the same dates."""
    walks = [make_random_walks(100 * seed + index, row_count) for index in range(series_count)]
    return pd.concat([walk.assign(ticker=f"T{index}") for index, walk in enumerate(walks)], ignore_index=True)


def make_categories(seed=0, row_count=600):
    """Ordinary categories with real effects, a sign-up date, and a file sorted by its target."""
    rng = np.random.default_rng(seed)
    frame = make_noise(seed, row_count)
    cities, postcodes = rng.integers(40, size=row_count), rng.integers(150, size=row_count)
    ages, stores = rng.integers(18, 80, row_count), rng.integers(30, size=row_count)
    log_odds = rng.normal(size=40)[cities] + rng.normal(size=150)[postcodes] + rng.normal(size=30)[stores]
    return frame.assign(
        city=[f"city {city}" for city in cities],
        latitude=rng.normal(size=40)[cities],
        postcode=10_000 + 37 * postcodes,
        store_id=stores,
        age=ages,
        signup=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=row_count), "D"),
        y=(log_odds + (ages - 50) / 10 + rng.logistic(size=row_count) > 0).astype(int),
    ).sort_values(["y", "city"])


def make_discrete(seed=0, one_hot=False):
    """A small discrete table, in which rows coincide by chance."""
    rng = np.random.default_rng(seed)
    row_count, shape = rng.integers(100, 1500), (rng.integers(2, 7), rng.integers(2, 7))
    codes = rng.integers(shape[1], size=(row_count, shape[0]))
    frame = pd.DataFrame(codes).add_prefix("x")
    frame = pd.get_dummies(frame.astype("category"), dtype=int) if one_hot else frame
    return frame.assign(y=(codes[:, 0] - codes[:, 1] + rng.logistic(size=row_count) > 0).astype(int))


def make_rare_class(seed=0):
    frame = make_categories(seed, 1500)
    return frame.assign(y=np.random.default_rng(seed).permutation(1500) < 15)


def make_threshold_label(seed=0):
    frame = make_categories(seed)
    return frame.assign(y=frame["age"] > 50)


def make_independent_panel(seed=0):
    """Each store has its own rate, but no day depends on another. `time` is a duration that predicts `y`."""
    rng, stores = np.random.default_rng(seed), np.arange(1000) % 10
    durations = rng.integers(300, size=1000)
    log_odds = rng.normal(0, 2, 10)[stores] + (durations - 150) / 20
    return make_noise(seed, 1000).assign(
        store=[f"store {store}" for store in stores],
        date=pd.date_range("2020-01-01", periods=100).repeat(10),
        time=durations,
        y=(log_odds + rng.logistic(size=1000) > 0).astype(int),
    )


NULL_GENERATORS = {
    "noise": make_noise,
    "categories": make_categories,
    "discrete": make_discrete,
    "one-hot": lambda seed: make_discrete(seed, one_hot=True),
    "rare class": make_rare_class,
    "threshold label": make_threshold_label,
    "independent panel": make_independent_panel,
}
