"""The experiment's figures and their data: L1 errors, correlations, and a column's best curve and surface."""

from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from wixlib.experiments import Output, ReportFigure
from wixlib.impute.polynomials import Ranking, compute_correlation_matrix
from wixlib.impute.surface import SurfaceImputer

HEAT_MAP_COLUMNS = 200
_MAX_POINTS = 1000
_GRID_SIZE = 30
_MAX_TICK_LABELS = 24


def find_best_fits(values: np.ndarray, column: int | None) -> Output:
    """Find each column's best fits, and plot data for `column` (default: where a surface gains most)."""
    imputer = SurfaceImputer().fit(values)
    fits = {"curve": imputer.curves_, "surface": imputer.surfaces_}
    best = {
        shape: [_get_best_fit(imputer, fits[shape], index) for index in range(values.shape[1])]
        for shape in fits
    }
    if column is None:
        gains = [
            (curve["rmse"] - surface["rmse"]) / scale if curve and surface else -1 if curve else -2
            for curve, surface, scale in zip(best["curve"], best["surface"], imputer.scale_, strict=True)
        ]
        column = int(np.argmax(gains))
    correlations = compute_correlation_matrix(imputer.scale_values(values)[:, :HEAT_MAP_COLUMNS])
    output: Output = {"column": column, "correlations": correlations, **best}
    for shape, ranking in fits.items():
        if best[shape][column]:
            output[f"{shape}_points"], output[f"{shape}_grid"] = _compute_plot_data(
                imputer, ranking, values, column
            )
    return output


def _get_best_fit(imputer: SurfaceImputer, ranking: Ranking, column: int) -> dict | None:
    if not ranking.count_fits(column):
        return None
    rmse = float(ranking.rmse[column, 0] * imputer.scale_[column])
    return {"predictors": ranking.predictors[column, 0].tolist(), "rmse": rmse}


def _compute_plot_data(
    imputer: SurfaceImputer, ranking: Ranking, values: np.ndarray, column: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return sample rows and the best fit on a grid. The last axis holds the predictors, then `column`."""
    predictors = ranking.predictors[column, 0]
    points = values[:, [*predictors, column]]
    points = points[~np.isnan(points).any(axis=1)]
    points = points[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)]
    axes = np.linspace(points[:, :-1].min(axis=0), points[:, :-1].max(axis=0), _GRID_SIZE).T
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    inputs = (grid.reshape(-1, len(predictors)) - imputer.centre_[predictors]) / imputer.scale_[predictors]
    fitted = imputer.centre_[column] + imputer.scale_[column] * ranking.predict(column, 0, inputs)
    fitted = fitted.clip(imputer.low_[column], imputer.high_[column]).reshape(*grid.shape[:-1], 1)
    return points, np.concatenate([grid, fitted], axis=-1)


def build_figures(names: list[str], best_fits: Output, errors: dict[str, np.ndarray]) -> list[ReportFigure]:
    shown_count = len(best_fits["correlations"])
    subject = "the columns" if shown_count == len(names) else f"the first {shown_count} columns"
    figures = [
        ReportFigure("errors", "L1 errors on the hidden cells", partial(_draw_errors, errors)),
        ReportFigure(
            "correlations",
            f"Correlation between {subject}",
            partial(_draw_heat_map, names[:shown_count], best_fits["correlations"]),
        ),
    ]
    column = best_fits["column"]
    for shape, draw in (("curve", _draw_curve), ("surface", _draw_surface)):
        if fit := best_fits[shape][column]:
            labels = [_truncate(names[index], 36) for index in (*fit["predictors"], column)]
            title = f"Best {shape} for {names[column]} (RMSE {fit['rmse']:.3g})"
            draw_figure = partial(draw, labels, best_fits[f"{shape}_points"], best_fits[f"{shape}_grid"])
            figures.append(ReportFigure(shape, title, draw_figure))
    return figures


def _truncate(name: str, length: int) -> str:
    """Remove the middle, because long names often differ only at one end."""
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def _draw_errors(errors: dict[str, np.ndarray], figure: Figure) -> None:
    limit = float(np.quantile(errors["column mean"], 0.95)) or 1.0
    edges = np.linspace(0, limit, 21)
    column_count = 4 if len(errors) > 6 else 3 if len(errors) != 4 else 2
    first_axes = None
    for position, (name, error) in enumerate(errors.items(), 1):
        axes = figure.add_subplot(
            -(-len(errors) // column_count), column_count, position, sharex=first_axes, sharey=first_axes
        )
        first_axes = first_axes or axes
        axes.stairs(100 * np.histogram(error.clip(max=limit), edges)[0] / len(error), edges, fill=True)
        axes.set_title(f"{name}\nmean {error.mean():.3g}", fontsize=9)
        axes.tick_params(labelsize=8, labelleft=(position - 1) % column_count == 0)
    figure.supxlabel("L1 error as a fraction of the column's range (the last bin is open-ended)", fontsize=10)
    figure.supylabel("% of hidden cells", fontsize=10)


def _draw_heat_map(names: list[str], correlations: np.ndarray, figure: Figure) -> None:
    axes = figure.add_subplot(facecolor="0.75")
    # Mask the diagonal: a column is not its own predictor.
    off_diagonal = np.where(np.eye(len(names), dtype=bool), np.nan, correlations)
    image = axes.imshow(off_diagonal, origin="lower", cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    ticks = range(0, len(names), -(-len(names) // _MAX_TICK_LABELS))
    labels = [_truncate(names[tick], 36) for tick in ticks]
    axes.set_xticks(ticks, labels, fontsize=7, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels, fontsize=7)
    figure.colorbar(image, label="Pearson correlation")


def _draw_curve(labels: list[str], points: np.ndarray, grid: np.ndarray, figure: Figure) -> None:
    axes = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
    axes.scatter(points[:, 0], points[:, 1], s=10, alpha=0.45, linewidths=0, label="rows")
    axes.plot(*grid.T, color="C1", linewidth=2, label="second-order curve")
    figure.legend(loc="outside upper right", ncols=2)


def _draw_surface(labels: list[str], points: np.ndarray, grid: np.ndarray, figure: Figure) -> None:
    axes: Any = figure.add_subplot(projection="3d", xlabel=labels[0], ylabel=labels[1], zlabel=labels[2])
    axes.scatter(*points.T, s=6, alpha=0.45, linewidths=0, label="rows")
    x, y, z = np.moveaxis(grid, -1, 0)
    axes.plot_wireframe(
        x, y, z, rcount=12, ccount=12, color="C1", linewidth=0.7, label="second-order surface"
    )
    axes.set_box_aspect((4, 4, 3), zoom=0.85)
    axes.tick_params(labelsize=8)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.label.set_fontsize(8)
    axes.zaxis.set_rotate_label(True)
    axes.locator_params(nbins=5)
    figure.legend(loc="outside upper right", ncols=2)
