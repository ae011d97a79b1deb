"""Discretisation of numeric columns into cells, and tick selection. No cut equals a training value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

CELL_COUNT = 200
UNIFORM_FRACTION = 0.3  # of a rank axis is divided equally, so that rare values beside a tie stay visible
MAX_TICKS = 8
MIN_TICK_SPACING = 0.1
EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001  (date columns are naive)
MAX_MILLISECONDS = (datetime.max - EPOCH) // timedelta(milliseconds=1)  # noqa: DTZ901


def days_to_datetime(days: float) -> datetime:
    return EPOCH + timedelta(milliseconds=min(round(days * 86_400_000), MAX_MILLISECONDS))


def datetime_to_days(timestamp: datetime) -> float:
    return (timestamp - EPOCH) / timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Scale:
    """A monotonic piecewise linear map from a column's units to [0, 1]. Its inner knots are the cuts."""

    knots: np.ndarray
    positions: np.ndarray

    @property
    def cuts(self) -> np.ndarray:
        return self.knots[1:-1]

    def transform(self, values: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(values, self.knots, self.positions))


def fit_rank_scale(values: np.ndarray, is_date: bool = False) -> Scale:
    """Fit equal-frequency cells. A frequent value gets one wide cell."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 2:
        return _create_single_cell_scale(distinct)
    cumulative = np.cumsum(counts)
    cut_indices = np.arange(len(distinct) - 1)
    if len(distinct) > CELL_COUNT:
        quantiles = np.searchsorted(cumulative, np.arange(1, CELL_COUNT) * cumulative[-1] / CELL_COUNT)
        frequent = np.flatnonzero(counts > cumulative[-1] / CELL_COUNT)
        cut_indices = np.intersect1d(cut_indices, np.concatenate([quantiles, frequent - 1]))
    lows, highs = distinct[cut_indices], distinct[cut_indices + 1]
    cuts = _round_midpoints(lows, highs, is_date)
    is_valid = (lows < cuts) & (cuts < highs)
    if not is_valid.any():
        return _create_single_cell_scale(distinct)
    cuts = cuts[is_valid]
    fractions = np.concatenate([[0], cumulative[cut_indices[is_valid]] / cumulative[-1], [1]])
    positions = (1 - UNIFORM_FRACTION) * fractions + UNIFORM_FRACTION * np.linspace(0, 1, len(fractions))
    # Reflect the outer cuts, so that the extreme values are centred in the end cells.
    with np.errstate(over="ignore"):
        limits = np.nan_to_num([2 * distinct[0] - cuts[0], 2 * distinct[-1] - cuts[-1]])
    return Scale(np.concatenate([limits[:1], cuts, limits[1:]]), positions.round(4))


def fit_linear_scale(values: np.ndarray, is_date: bool = False) -> Scale:
    """Fit equal-width cells over the inliers. Outliers are clipped into the end cells."""
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 2 or np.abs(distinct).max() > 1e300:
        return fit_rank_scale(values, is_date)
    low, high = distinct[0], distinct[-1]
    lower_quantile, upper_quantile = np.quantile(values, [0.02, 0.98], method="nearest")
    if lower_quantile < upper_quantile:
        margin = (upper_quantile - lower_quantile) / 2
        inliers = distinct[(distinct >= lower_quantile - margin) & (distinct <= upper_quantile + margin)]
        low, high = inliers[0], inliers[-1]
    # Values on a lattice, such as counts, get the same number of lattice points in every cell.
    spacing = max(np.diff(distinct[(distinct >= low) & (distinct <= high)]).min(), (high - low) * 1e-6)
    step = spacing * np.ceil((high - low) / spacing / CELL_COUNT)
    has_low_outliers, has_high_outliers = int(low > distinct[0]), int(high < distinct[-1])
    cell_count = int((high - low + spacing / 2) // step) + 1
    grid = low - spacing / 2 + step * np.arange(-has_low_outliers, cell_count + has_high_outliers + 1)
    knots = np.unique(_round_midpoints(grid - spacing / 50, grid + spacing / 50, is_date))
    knots = knots[~np.isin(knots, distinct)]
    if len(knots) < 3:
        return fit_rank_scale(values, is_date)
    return Scale(knots, ((knots - knots[0]) / (knots[-1] - knots[0])).round(4))


def _create_single_cell_scale(distinct: np.ndarray) -> Scale:
    centre = float(distinct[0]) if len(distinct) else 0.0
    radius = max(1.0, abs(centre) * 1e-9)
    return Scale(np.nan_to_num([centre - radius, centre + radius]), np.array([0.0, 1.0]))


def _round_midpoints(lows: np.ndarray, highs: np.ndarray, is_date: bool) -> np.ndarray:
    """Round to few significant digits, for readable exports; dates to seconds, to round-trip as text."""
    midpoints = lows / 2 + highs / 2
    with np.errstate(all="ignore"):
        digits = -np.floor(np.log10(highs / 2 - lows / 2))
        power = 10.0 ** np.abs(digits)
        rounded = np.where(
            digits > 0, np.round(midpoints * power) / power, np.round(midpoints / power) * power
        )
    rounded = np.where((lows < rounded) & (rounded < highs), rounded, midpoints) + 0.0
    return np.round(rounded * 86_400) / 86_400 if is_date else rounded


def choose_ticks(
    scale: Scale, values: np.ndarray, *, is_date: bool, is_linear: bool, start: float
) -> list[dict[str, float | str]]:
    """Return ticks in plot coordinates, for a scale that spans [start, 1]."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return []
    if is_linear and not is_date:
        candidates = _generate_linear_ticks(scale, values)
    else:
        candidates = _generate_rank_ticks(scale, values, is_date)
    positions: dict[str, float] = {}
    for value, fraction in candidates:
        label = format_date(value) if is_date else _format_number(value)
        position = round(start + (1 - start) * fraction, 4)
        is_spaced = all(abs(position - other) >= MIN_TICK_SPACING for other in positions.values())
        if is_spaced and label not in positions:
            positions[label] = position
    ticks = sorted(list(positions.items())[:MAX_TICKS], key=lambda tick: tick[1])
    return [{"at": position, "label": label} for label, position in ticks]


def _generate_linear_ticks(scale: Scale, values: np.ndarray) -> Iterator[tuple[float, float]]:
    low, high = float(scale.knots[0]), float(scale.knots[-1])
    min_step = max(high / MAX_TICKS - low / MAX_TICKS, 1 if (values % 1 == 0).all() else 1e-300)
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
    for multiple in range(math.ceil(low / step), math.floor(high / step) + 1):
        yield multiple * step, float(scale.transform(multiple * step))


def _generate_rank_ticks(scale: Scale, values: np.ndarray, is_date: bool) -> Iterator[tuple[float, float]]:
    """Yield the wide tied cells at their centres, then the roundest value near each of seven positions."""
    widths = np.diff(scale.positions)
    centres = scale.positions[:-1] + widths / 2
    bounds = np.concatenate([[0], np.searchsorted(values, scale.cuts), [len(values)]])
    minima, maxima = values[np.minimum(bounds[:-1], len(values) - 1)], values[bounds[1:] - 1]
    is_tied = (np.diff(bounds) > 1) & (minima == maxima)
    for cell in np.argsort(-widths, kind="stable"):
        if is_tied[cell] and widths[cell] >= MIN_TICK_SPACING / 2:
            yield float(minima[cell]), float(centres[cell])
    for position in np.linspace(0.05, 0.95, 7):
        window = np.interp([position - 0.025, position + 0.025], scale.positions, scale.knots)
        low, high = np.clip(window, values[0], values[-1]).tolist()
        value = _find_round_date(low, high) if is_date else _find_round_number(low, high)
        cell = np.searchsorted(scale.cuts, value)
        if is_tied[cell] and widths[cell] >= MIN_TICK_SPACING / 4:
            yield float(minima[cell]), float(centres[cell])
        elif is_date or value % 1 == 0 or (values % 1).any():
            yield value, float(scale.transform(value))


def _find_round_number(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    max_exponent = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(max_exponent, max(max_exponent - 15, -300), -1):
        for step in (5 * 10.0**exponent, 10.0**exponent):
            value = round((low / 2 + high / 2) / step) * step
            if low <= value <= high:
                return value
    return low


def _find_round_date(low: float, high: float) -> float:
    fields = {"month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    while fields:
        days = datetime_to_days(days_to_datetime(high).replace(**fields))  # type: ignore[arg-type]
        if days >= low:
            return days
        del fields[next(iter(fields))]
    return high


def _format_number(value: float) -> str:
    text = f"{value:.12g}"
    if len(text.lstrip("-0.")) > 8 and value % 1:  # a tie at a value such as 1/3
        text = f"{value:.8g}"
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if max(unit, 1e4) <= abs(value) < 1e12:
            return min(text, f"{value / unit:.12g}{suffix}", key=len)
    if abs(value) >= 1e12 and float(f"{value:.6g}") == value:
        return min(text, f"{value:.6g}", key=len)
    return text


def format_date(days: float) -> str:
    return days_to_datetime(days).isoformat(" ", "seconds").removesuffix(":00").removesuffix(" 00:00")
