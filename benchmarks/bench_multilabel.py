"""Multi-label quality on the official splits, and speed beside the peers, in CPU time on one core."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
lazy from skmultilearn.adapt import MLkNN as PeerMLkNN

from benchmarks.measure import DATA_DIRECTORY, Measurement, compare_times, time_cpu
from wixlib.multilabel import AutoBlend, MLkNN, MultiLabelSVM, RAkEL, example_f1, find_labels, hamming_loss
from wixlib.multilabel.experiment.families import FAMILIES
from wixlib.multilabel.labels import parse_labels
from wixlib.multilabel.subsets import Powerset
from wixlib.tables import load_table

MULTILABEL_DIRECTORY = DATA_DIRECTORY / "multilabel"
WEKA = Path("/usr/share/java/weka.jar")
TARGETS = {"emotions": (0.184, 0.70), "yeast": (0.187, 0.675), "mediamill": (0.029, 0.56)}

TIME_J48 = """
public class TimeJ48 {
    public static void main(String[] files) throws Exception {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long nanoseconds = 0, nodes = 0;
        for (int index = -2; index < files.length; index++) {  // two fits warm up the compiler
            var rows = new weka.core.Instances(new java.io.FileReader(files[Math.max(index, 0)]));
            rows.setClassIndex(rows.numAttributes() - 1);
            var tree = new weka.classifiers.trees.J48();
            long start = clock.getCurrentThreadCpuTime();
            tree.buildClassifier(rows);
            if (index < 0) continue;
            nanoseconds += clock.getCurrentThreadCpuTime() - start;
            nodes += tree.measureTreeSize();
        }
        System.out.println(nanoseconds / 1e9 + " " + nodes);
    }
}
"""


def run() -> Iterator[Measurement]:
    for name in TARGETS:
        yield from measure_quality(name)
    (X, Y), (X_test, _) = load_dataset("yeast", "train"), load_dataset("yeast", "test")
    with threadpool_limits(1):
        yield from measure_mlknn(X, Y, X_test)
        yield from measure_svm(X, Y, X_test)
        yield from measure_rakel(X, Y)


def load_dataset(name: str, part: str) -> tuple[np.ndarray, np.ndarray]:
    table = load_table(MULTILABEL_DIRECTORY / f"{name}-{part}.arff")
    labels = find_labels(table, (MULTILABEL_DIRECTORY / f"{name}.xml").read_bytes())
    return table.frame.drop(columns=labels).to_numpy(float), parse_labels(table.frame, labels).astype(int)


def fit_and_predict(model: Any, X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    return model.fit(X, Y).predict(X_test)


def measure_quality(name: str) -> Iterator[Measurement]:
    (X, Y), (X_test, Y_test), (max_loss, min_f1) = (
        load_dataset(name, "train"),
        load_dataset(name, "test"),
        TARGETS[name],
    )
    model = AutoBlend().fit(X, Y)
    loss = hamming_loss(Y_test, model.predict(X_test))
    yield Measurement(
        f"AutoBlend on {name}: Hamming loss", loss, target=f"≤ {max_loss}", met=loss <= max_loss
    )
    f1 = example_f1(Y_test, model.set_params(optimize="f1").predict(X_test))
    yield Measurement(f"AutoBlend on {name}: F1", f1, target=f"≥ {min_f1}", met=f1 >= min_f1)


def measure_mlknn(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> Iterator[Measurement]:
    seconds, _ = time_cpu(partial(fit_and_predict, MLkNN(), X, Y, X_test), 5)
    peer, _ = time_cpu(partial(fit_and_predict, PeerMLkNN(), X, Y, X_test), 2)
    yield compare_times("MLkNN on yeast, fit and predict", seconds, peer, "scikit-multilearn-ng", 5)
    family = FAMILIES["mlknn"]
    grid_seconds, _ = time_cpu(partial(family.predict_grid, X, Y == 1, X_test, family.grid, 0), 5)
    single_fit_seconds, _ = time_cpu(partial(fit_and_predict, MLkNN(k=34), X, Y, X_test), 5)
    description = f"MLkNN on yeast, all {len(family.grid)} settings"
    yield Measurement(
        description,
        grid_seconds,
        "s",
        single_fit_seconds,
        "our one fit at k 34",
        "at most 1.5 fits",
        grid_seconds <= 1.5 * single_fit_seconds,
    )


def measure_svm(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> Iterator[Measurement]:
    model = MultiLabelSVM(C=1, gamma=1 / (X.shape[1] * X.var()), scale=False, n_jobs=1)
    seconds, predictions = time_cpu(partial(fit_and_predict, model, X, Y, X_test), 3)
    peer, peer_predictions = time_cpu(partial(fit_and_predict, MultiOutputClassifier(SVC()), X, Y, X_test), 2)
    yield compare_times(
        "Binary-relevance SVM on yeast, fit and predict", seconds, peer, "MultiOutputClassifier(SVC)", 3
    )
    mismatch_count = int((predictions != peer_predictions).sum())
    yield Measurement(
        "Label cells where the two SVMs differ", mismatch_count, target="0", met=not mismatch_count
    )


def measure_rakel(X: np.ndarray, Y: np.ndarray) -> Iterator[Measurement]:
    seconds, model = time_cpu(partial(RAkEL().fit, X, Y), 2)
    description = f"RAkEL with C4.5 on yeast, {len(model.estimators_)} trees"
    if not (WEKA.exists() and shutil.which("javac")):
        yield Measurement(f"{description} (for the peer, install weka and a JDK)", seconds, "s")
        return
    head = "@relation yeast\n" + "".join(f"@attribute x{column} numeric\n" for column in range(X.shape[1]))
    lines = [",".join(map(repr, row)) for row in X.tolist()]
    with TemporaryDirectory() as temp_directory:
        Path(temp_directory, "TimeJ48.java").write_text(TIME_J48)
        files = [f"{index}.arff" for index in range(len(model.powersets_))]
        for file, powerset in zip(files, model.powersets_, strict=True):
            classes = ",".join(map(str, range(len(powerset.label_sets))))
            target = Powerset.encode(Y == 1, powerset.columns.tolist())[1]
            rows = "".join(f"{line},{kind}\n" for line, kind in zip(lines, target, strict=True))
            Path(temp_directory, file).write_text(f"{head}@attribute class {{{classes}}}\n@data\n{rows}")
        command = ["java", "-XX:+UseSerialGC", "-cp", str(WEKA), "TimeJ48.java", *files]
        peer, peer_node_count = map(float, subprocess.check_output(command, cwd=temp_directory).split())
    yield compare_times(description, seconds, peer, "Weka's J48, warmed up", 2)
    node_count = sum(len(trees[0].fractions) for trees in model.estimators_)
    yield Measurement("Nodes in those trees", node_count, "", peer_node_count, "Weka's J48")
