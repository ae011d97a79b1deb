"""Fit FIGS, RuleFit and EBM on a saved split, and print their scores as JSON. Imports nothing of Wixlib."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from imodels import FIGSClassifier, RuleFitClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import OneHotEncoder


def iterate_leaf_depths(node: Any, depth: int = 0) -> Iterator[int]:
    if node.left is None:
        yield depth
    else:
        yield from iterate_leaf_depths(node.left, depth + 1)
        yield from iterate_leaf_depths(node.right, depth + 1)


def main(path: str, max_rules: int) -> None:
    data = np.load(path)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (one_hot, data["nominal_mask"]), remainder=SimpleImputer(strategy="median")
    )
    train, heldout = encoder.fit_transform(data["train"]), encoder.transform(data["heldout"])
    peers = {
        "FIGS": FIGSClassifier(max_rules=max_rules),
        "RuleFit": RuleFitClassifier(max_rules=max_rules, random_state=0),
        "EBM": ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, random_state=0),
    }
    for peer in peers.values():
        peer.fit(train, data["train_labels"].astype(int))
    condition_counts = {
        "FIGS": [depth for tree in peers["FIGS"].trees_ for depth in iterate_leaf_depths(tree)],
        "RuleFit": [len(rule.terms) for rule in peers["RuleFit"].rules_],
        "EBM": [0],
    }
    scores = {
        name: [
            balanced_accuracy_score(data["heldout_labels"], peer.predict_proba(heldout).argmax(axis=1)),
            np.mean(condition_counts[name] or [0]),
        ]
        for name, peer in peers.items()
    }
    print(json.dumps(scores))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
