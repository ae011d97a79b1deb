"""The saved predictor beside an XGBClassifier that is trained on the same rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from benchmarks.binary_datasets import DATASETS, load_tables
from benchmarks.measure import Measurement
from wixlib.boosting import ComparisonPlan, Predictor, simulated_crowd
from wixlib.experiments import run_locally
from wixlib.tables import Kind, as_numbers, split_table

SEED = 7
MAX_AUC_DEFICIT = 0.002
MIN_MADELON_AUC = 0.92


def run() -> Iterator[Measurement]:
    aucs = []
    for name in DATASETS:
        auc, peer_auc = measure_aucs(name)
        aucs.append((auc, peer_auc))
        minimum = max(peer_auc - MAX_AUC_DEFICIT, MIN_MADELON_AUC if name == "Madelon" else 0)
        yield Measurement(
            f"{name}, AUC", auc, "", peer_auc, "XGBClassifier", f"≥ {minimum:.3f}", auc >= minimum
        )
    auc, peer_auc = np.mean(aucs, axis=0).tolist()
    yield Measurement("Mean AUC", auc, "", peer_auc, "XGBClassifier", "ahead", auc > peer_auc)


def measure_aucs(name: str) -> tuple[float, float]:
    """Train both on the same columns of 70% of the table, and score them on the rest."""
    table, _ = load_tables(name)
    frame, target = table.frame, table.find_column(DATASETS[name][1])
    train, test = train_test_split(frame.index, test_size=0.3, random_state=SEED, stratify=frame[target])
    split = split_table(replace(table, frame=frame.loc[train].reset_index(drop=True)), target, seed=SEED)
    drawings = simulated_crowd(split, "adaptive", seed=SEED)
    report = run_locally(
        ComparisonPlan(split, drawings, protocol="adaptive", arms=["soft_plus_raw"], seed=SEED)
    )
    probabilities = Predictor.load(report.files["predictor.zip"]()).predict(frame.loc[test]).probability

    labels = frame[target].astype("str") == split.classes[1]
    columns = [
        frame[column].astype("category") if kind == Kind.NOMINAL else as_numbers(frame[column], kind)
        for column, kind in split.kinds.items()
    ]
    features = pd.DataFrame(dict(enumerate(columns)), index=frame.index)
    peer = XGBClassifier(n_estimators=200, learning_rate=0.08, max_depth=5, enable_categorical=True)
    peer_probabilities = peer.fit(features.loc[train], labels[train]).predict_proba(features.loc[test])[:, 1]
    return roc_auc_score(labels[test], probabilities), roc_auc_score(labels[test], peer_probabilities)
