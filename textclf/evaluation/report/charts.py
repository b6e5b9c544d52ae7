"""Coordinates for the page's inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textclf.scoring.ranking import Curve

_MOST_CURVE_POINTS = 40
_MOST_X_TICKS = 8
_MOST_Y_STEPS = 5
_ROUND_STEPS = (1, 2, 5, 10)  # times a power of ten
_X_MARGIN = 0.5  # before the first and after the last point
_ROUNDING_ERROR = 1e-9
Points = Sequence[tuple[float, float]]


class Tick(NamedTuple):
    """A labelled mark on an axis."""

    position: float
    text: str


class Chart(NamedTuple):
    """A line chart. Positions are in percent of the plot, from its bottom left corner."""

    series: dict[str, Points]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def line_chart(series: Mapping[str, Points], is_unit: bool = False) -> Chart:
    """Choose axes for some named lines of (x, y) points, and place the lines on them.

    is_unit: both axes run from 0 to 1. Otherwise x counts from 1, and y starts at 0.
    """
    if is_unit:
        left, right = 0.0, 1.0
        x_ticks = y_ticks = _round_ticks(1)
    else:
        points = [point for line in series.values() for point in line]
        left, right = 1 - _X_MARGIN, max(x for x, _ in points) + _X_MARGIN
        x_ticks = list(range(1, int(right) + 1, math.ceil(right / _MOST_X_TICKS)))
        y_ticks = _round_ticks(max(y for _, y in points))
    top = y_ticks[-1]

    def x_percent(x: float) -> float:
        return round(100 * (x - left) / (right - left), 2)

    def y_percent(y: float) -> float:
        return round(100 * y / top, 2)

    return Chart(
        {name: [(x_percent(x), y_percent(y)) for x, y in line] for name, line in series.items()},
        [Tick(x_percent(x), f"{x:g}") for x in x_ticks],
        [Tick(y_percent(y), f"{y:,g}") for y in y_ticks],
    )


def _round_ticks(highest: float) -> list[float]:
    """Return evenly spaced round numbers, from 0 to `highest` or just beyond."""
    highest = highest or 1
    power = 10 ** math.floor(math.log10(highest / _MOST_Y_STEPS))
    step = next(power * size for size in _ROUND_STEPS if _MOST_Y_STEPS * power * size >= highest)
    steps = math.ceil(highest / step - _ROUNDING_ERROR)
    return [step * number for number in range(steps + 1)]


def curve_points(curve: Curve) -> str:
    """Return some of a curve's points as an SVG polyline of recall and precision, in percent."""
    if not len(curve.hits):
        return ""
    evenly_spaced = np.linspace(0, len(curve.hits) - 1, _MOST_CURVE_POINTS)
    kept = np.unique(evenly_spaced.round().astype(int))
    points = [(0, curve.precision[0]), *zip(curve.recall[kept], curve.precision[kept], strict=True)]
    return " ".join(f"{100 * recall:.0f},{100 * precision:.0f}" for recall, precision in points)
