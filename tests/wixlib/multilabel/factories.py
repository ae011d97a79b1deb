import numpy as np

LABELS = ["happy", "calm", "loud"]  # the label columns of the `songs` fixture


def make_dataset(row_count=200, seed=0):
    """Return five features, and three labels that are noisy thresholds of the first three."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, (X[:, :3] + 0.5 * rng.normal(size=(row_count, 3)) > 0.3).astype(int)
