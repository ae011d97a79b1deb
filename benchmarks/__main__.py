"""`python -m benchmarks [NAME…]` measures Wixlib beside its peers and prints a Markdown table."""

import argparse
import importlib
from pathlib import Path

from benchmarks.measure import Measurement


def format_row(measurement: Measurement) -> str:
    peer = (
        ""
        if measurement.peer_value is None
        else f"{measurement.peer_value:.4g} {measurement.unit} ({measurement.peer_name})"
    )
    ratio = "" if measurement.ratio is None else f"{measurement.ratio:.2f}×"
    status = {True: "met", False: "**missed**", None: ""}[measurement.met]
    cells = [
        measurement.name,
        f"{measurement.value:.4g} {measurement.unit}",
        peer,
        ratio,
        measurement.target,
        status,
    ]
    return "| " + " | ".join(" ".join(cell.split()) for cell in cells) + " |"


def main() -> None:
    names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(names)}")
    selected = parser.parse_args().names or names
    if unknown := set(selected) - set(names):
        parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
    for name in selected:
        print(
            f"\n### {name}\n\n| measurement | Wixlib | peer | ratio | target | |\n" + "| --- " * 6 + "|",
            flush=True,
        )
        for measurement in importlib.import_module(f"benchmarks.bench_{name}").run():
            print(format_row(measurement), flush=True)


if __name__ == "__main__":
    main()
