"""The conditions of a nested plot, and the rows of a data frame that a side or a condition selects."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.boxes.axes import get_category_codes, is_parsed_category
from wixlib.boxes.sides import Categories, Interval, Side, parse_name, parse_side
from wixlib.errors import InputError
from wixlib.tables import Kind, as_numbers

MAX_CONDITIONS = 20

type ColumnSide = tuple[str, Side]


@dataclass(frozen=True)
class Condition:
    """Selects the rows inside a box on columns `x` and `y` or, if not `inside`, all other rows."""

    x: str
    y: str
    x_side: Side
    y_side: Side
    inside: bool = True

    @property
    def sides(self) -> tuple[ColumnSide, ColumnSide]:
        return (self.x, self.x_side), (self.y, self.y_side)

    def to_json(self) -> dict[str, Any]:
        box = {"x": self.x_side.to_json(), "y": self.y_side.to_json()}
        return {"x": self.x, "y": self.y, "inside" if self.inside else "outside": box}


def parse_conditions(entries: Any) -> tuple[Condition, ...]:
    if not isinstance(entries, list | tuple) or len(entries) > MAX_CONDITIONS:
        raise InputError(f"“conditions” must be a list of at most {MAX_CONDITIONS} conditions.")
    return tuple(_parse_condition(entry, number) for number, entry in enumerate(entries, 1))


def _parse_condition(entry: Any, number: int) -> Condition:
    match entry:
        case {"inside": {"x": x_side, "y": y_side}} | {"outside": {"x": x_side, "y": y_side}} if (
            len(entry) == 3 and {"x", "y"} <= entry.keys()
        ):
            try:
                x, y = (parse_name(entry[axis], f"the column name “{axis}”") for axis in "xy")
                return Condition(x, y, parse_side(x_side), parse_side(y_side), "inside" in entry)
            except InputError as error:
                raise error.with_prefix(f"condition {number}") from None
    raise InputError(
        f"condition {number} must have the columns “x” and “y”, and “inside” or “outside” a box."
    )


def list_tests(conditions: Iterable[Condition]) -> list[tuple[str, int]]:
    """Return the conjunction as (text in the columns' units, comparison count), with ranges intersected."""
    sides: list[ColumnSide] = []
    negations = []
    for condition in conditions:
        if not condition.inside:
            tests = list_tests([Condition(condition.x, condition.y, condition.x_side, condition.y_side)])
            text = " and ".join(text for text, _ in tests) or "any row"
            negations.append((f"not ({text})", sum(count for _, count in tests)))
            continue
        for name, side in condition.sides:
            for index, (other_name, other) in enumerate(sides):
                if name == other_name and isinstance(side, Interval) and isinstance(other, Interval):
                    low, high = max(side.low, other.low), min(side.high, other.high)
                    sides[index] = name, Interval(low, high, side.missing and other.missing, side.is_date)
                    break
            else:
                sides.append((name, side))
    return [test for name, side in dict.fromkeys(sides) if (test := side.describe(name))[0]] + negations


def describe_conditions(conditions: Iterable[Condition]) -> str:
    return " and ".join(text for text, _ in list_tests(conditions))


class RowSelector:
    """Evaluates sides and conditions on a data frame. Each column is converted once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._converted: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def _parsed_names(self) -> set[Any]:
        return {name for name, dtype in self._frame.dtypes.items() if is_parsed_category(dtype)}

    def select_side(self, name: str, side: Side) -> np.ndarray:
        if isinstance(side, Interval):
            kind = Kind.DATE if side.is_date else Kind.CONTINUOUS
            if (name, kind) not in self._converted:
                self._converted[name, kind] = as_numbers(self._frame[name], kind)
            return side.contains(self._converted[name, kind])
        if isinstance(side, Categories):
            known = () if side.exact or name in self._parsed_names else side.names
            if (name, known) not in self._converted:
                codes, names = get_category_codes(self._frame[name], known)
                self._converted[name, known] = codes, np.array([*names, None], object)
            codes, categories = self._converted[name, known]
            return side.contains(categories)[codes]
        if (name,) not in self._converted:
            self._converted[name,] = self._frame[name].isna().to_numpy()
        return np.where(self._converted[name,], side.missing, side.present)

    def select_rows(self, conditions: Iterable[Condition]) -> np.ndarray:
        mask = np.ones(len(self._frame), bool)
        for condition in conditions:
            x_mask, y_mask = (self.select_side(*side) for side in condition.sides)
            mask &= (x_mask & y_mask) == condition.inside
        return mask
