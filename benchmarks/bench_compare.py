"""`wixlib compare` with its defaults, from start to exit, beside 0.1.0. Every drawing is simulated."""

import io
import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np

from benchmarks.baseline import BASELINE_NAME, list_wixlib_programs
from benchmarks.binary_datasets import DATASETS, load_split
from benchmarks.measure import DATA_DIRECTORY, Measurement, compare_times

MIN_RATIOS = {"phoneme": 4, "Madelon": 4, "Telco": 1}
MAX_FINDINGS_SECONDS = 10
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class CommandRun:
    seconds: float
    findings_seconds: float  # until both the verdict and the scorecard were printed; 0 if neither was
    accuracy: float  # balanced, of soft_plus_raw


def run() -> Iterator[Measurement]:
    compile_kernels()
    for name in MIN_RATIOS:
        yield from measure_times(name)
    yield from map(measure_accuracy, ("phoneme", "Madelon"))


def compile_kernels() -> None:
    for program in list_wixlib_programs():
        run_compare(program, *list_table_arguments("Telco"), "--models", "2", "--train-rows", "200")


def measure_times(name: str) -> Iterator[Measurement]:
    own, peer = (run_compare(program, *list_table_arguments(name)) for program in list_wixlib_programs())
    yield compare_times(
        f"`wixlib compare`, {name}", own.seconds, peer.seconds, BASELINE_NAME, MIN_RATIOS[name]
    )
    target, met = f"≤ {MAX_FINDINGS_SECONDS} s", 0 < own.findings_seconds <= MAX_FINDINGS_SECONDS
    yield Measurement(f"Verdict and scorecard, {name}", own.findings_seconds, "s", target=target, met=met)


def measure_accuracy(name: str) -> Measurement:
    """The versions hold out different rows by default, so both get the two parts of one split as files."""
    scores = []
    for seed in SEEDS:
        split = load_split(name, seed)
        with TemporaryDirectory() as directory:
            train, test = Path(directory, "train.csv"), Path(directory, "test.csv")
            split.train.assign(y=split.train_labels).to_csv(train, index=False)
            split.heldout.assign(y=split.heldout_labels).to_csv(test, index=False)
            arguments = [str(train), f"--test={test}", "--target=y", "--arms=soft_plus_raw", f"--seed={seed}"]
            scores.append([run_compare(program, *arguments).accuracy for program in list_wixlib_programs()])
    score, peer_score = np.mean(scores, axis=0).tolist()
    met = score >= peer_score
    return Measurement(f"soft_plus_raw, {name}", score, "", peer_score, BASELINE_NAME, "no lower", met)


def list_table_arguments(name: str) -> list[str | Path]:
    (file, target, test_file), directory = DATASETS[name], DATA_DIRECTORY / "binary"
    return [directory / file, "--target", target, *([f"--test={directory / test_file}"] if test_file else [])]


def run_compare(program: str, *options: str | Path) -> CommandRun:
    arguments = [program, "compare", *options, "--json", "--save-predictor", "predictor.zip"]
    with TemporaryDirectory() as directory, TemporaryFile() as stdout:
        start, findings_seconds = time.perf_counter(), 0.0
        with subprocess.Popen(arguments, cwd=directory, stdout=stdout, stderr=subprocess.PIPE) as process:
            for line in process.stderr or io.BytesIO():
                if b"randomisation test" in line or line.startswith(b"The scorecard"):
                    findings_seconds = time.perf_counter() - start
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        stdout.seek(0)
        arm = json.load(stdout)["arms"]["soft_plus_raw"]
    return CommandRun(seconds, findings_seconds, arm["balanced_accuracy"])
