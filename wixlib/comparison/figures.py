"""The comparison's figures, drawn from its summary."""

from textwrap import fill
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from wixlib.comparison.arms import CONTROL_ARM

MAX_MODELS = 15
MAX_NAME_LENGTH = 22


def plot_verdict(summary: dict[str, Any], title: str, figure: Figure) -> None:
    verdict = summary["verdict"]
    gains, bounds = verdict["gain"], verdict["position_ci95"]
    xlabel = "Decrease in held-out log loss per drawing" + ", with the position's 95% interval" * bool(bounds)
    axes = _add_axes(figure, title, xlabel=xlabel)
    if bounds:
        axes.plot(
            gains["random"] + np.array(bounds) * (gains["machine"] - gains["random"]), [1, 1], color="C0"
        )
    for row, (name, colour) in enumerate([("random", "0.45"), ("crowd", "C0"), ("machine", "C1")]):
        axes.plot(gains[name], row, "o", color=colour, markersize=9)
        if name != "crowd":
            axes.axvline(gains[name], color=colour, linestyle=":")
    position = "" if verdict["position"] is None else f"{verdict['position']:z.0%} of the way, "
    label = f"{position}p = {verdict['p_value']:.3f}"
    axes.annotate(label, (gains["crowd"], 1.2), ha="center", backgroundcolor="white")
    axes.set_yticks(range(3), ["random boxes", "the drawings", "machine drawer"])
    axes.set_ylim(-0.5, 2.5)
    axes.margins(x=0.3)  # room for the label of a point at either end
    axes.locator_params("x", nbins=5)


def plot_arms(summary: dict[str, Any], title: str, figure: Figure) -> None:
    axes = _add_axes(figure, title, xlabel=f"{get_metric_label(summary)}, with its 95% interval")
    for row, (name, arm) in enumerate(summary["arms"].items()):
        colour = "C1" if name.startswith("raw") else "0.45" if name == CONTROL_ARM else "C0"
        axes.plot(arm["ci95"], [row, row], color=colour)
        axes.plot(arm["accuracy"], row, "o", color=colour)
        axes.annotate(
            f"{arm['accuracy']:.3f}", (arm["accuracy"], row), (0, 6), textcoords="offset points", ha="center"
        )
    axes.set_yticks(range(len(summary["arms"])), list(summary["arms"]))
    axes.set_ylim(len(summary["arms"]) - 0.5, -0.7)


def plot_curve(summary: dict[str, Any], title: str, figure: Figure) -> None:
    axes = _add_axes(figure, title, xlabel="Models", ylabel=get_metric_label(summary), xscale="log")
    points = summary["curve"]
    counts = [point["models"] for point in points]
    axes.plot(counts, [point["accuracy"] for point in points], "o-", label=summary["encoding"])
    axes.fill_between(counts, *np.transpose([point["ci95"] for point in points]), alpha=0.15)
    for name, colour, style in [
        ("raw_all", "C1", "--"),
        ("raw_used", "C1", ":"),
        (CONTROL_ARM, "0.45", "-."),
    ]:
        if name in summary["arms"]:
            axes.axhline(summary["arms"][name]["accuracy"], color=colour, linestyle=style, label=name)
    axes.set_xticks(counts, list(map(str, counts)))
    axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=4)


def plot_contributions(summary: dict[str, Any], title: str, figure: Figure) -> None:
    models = sorted(summary["contributions"], key=lambda model: -model["share"])[:MAX_MODELS]
    axes = _add_axes(figure, title, xlabel=f"Share, for the {len(models)} largest of {summary['models']:,}")
    axes.barh(range(len(models)), [model["share"] for model in models])
    names = [
        f"{model['model']}: {_truncate_name(model['x'])} × {_truncate_name(model['y'])}" for model in models
    ]
    axes.set_yticks(range(len(models)), names, fontsize="small")
    axes.invert_yaxis()


def get_metric_label(summary: dict[str, Any]) -> str:
    return str(summary["metric"]).replace("_", " ").capitalize()


def _add_axes(figure: Figure, title: str, **properties: str) -> Axes:
    figure.suptitle(fill(title, 70), x=0.01, ha="left", fontsize="medium", fontweight="bold")
    return figure.add_subplot(**properties)


def _truncate_name(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 1] + "…"
