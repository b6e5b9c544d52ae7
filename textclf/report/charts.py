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


class Axis(NamedTuple):
    """The values at its ends, and the text at some values between."""

    low: float
    high: float
    marks: Mapping[float, str]

    def percent(self, value: float) -> float:
        """Return where a value lies."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[Tick]:
        """Return the marks in their places."""
        return [Tick(self.percent(value), text) for value, text in self.marks.items()]


def axis_from_zero(highest: float, form: str = ",g") -> Axis:
    """Return an axis with round numbers, which are written in the given format."""
    values = _round_ticks(highest)
    return Axis(0, values[-1], {value: format(value, form) for value in values})


def axis_up_to_one(lowest: float) -> Axis:
    """Return an axis for scores, from a round number at or below the lowest."""
    values = [1 - gap for gap in _round_ticks(1 - lowest)]
    return Axis(values[-1], 1, {value: f"{value:g}" for value in values})


def counting_axis(last: int) -> Axis:
    """Return an axis for 1, 2, 3 and so on."""
    values = range(1, last + 1, math.ceil(last / _MOST_X_TICKS))
    return Axis(1 - _X_MARGIN, last + _X_MARGIN, {value: str(value) for value in values})


def logarithmic_axis(values: Sequence[int]) -> Axis:
    """Return an axis for the base-2 logarithms of some rising values, with each of them marked."""
    marks = {math.log2(value): f"{value:,}" for value in values}
    return Axis(min(marks) - _X_MARGIN, max(marks) + _X_MARGIN, marks)


def line_chart(series: Mapping[str, Points], across: Axis, up: Axis | None = None) -> Chart:
    """Place some named lines of (x, y) points. By default, y runs from 0 to about the highest."""
    up = up or axis_from_zero(max(y for line in series.values() for _, y in line))
    placed: dict[str, Points] = {
        name: [(across.percent(x), up.percent(y)) for x, y in line] for name, line in series.items()
    }
    return Chart(placed, across.ticks(), up.ticks())


def _round_ticks(highest: float) -> list[float]:
    """Return evenly spaced round numbers, from 0 to `highest` or just beyond."""
    highest = highest or 1
    power = 10 ** math.floor(math.log10(highest / _MOST_Y_STEPS))
    step = next(power * size for size in _ROUND_STEPS if _MOST_Y_STEPS * power * size >= highest)
    steps = math.ceil(highest / step - _ROUNDING_ERROR)
    return [step * number for number in range(steps + 1)]


def curve_points(curve: Curve, hits: int, chosen: int) -> tuple[Points, tuple[float, float] | None]:
    """Return some points of recall and precision in percent, and among them the one in use.

    hits, chosen: the label's counts in use. A `Curve` has points only where recall rises, and a
    threshold may lie between two of those.
    """
    support = len(curve.hits)
    if not support:
        return [], None

    def point(hits: int, chosen: int) -> tuple[float, float]:
        return round(100 * hits / support, 1), round(100 * hits / chosen, 1)

    kept = np.unique(np.linspace(0, support - 1, _MOST_CURVE_POINTS).round().astype(int))
    counts = set(zip(curve.hits[kept].tolist(), curve.chosen[kept].tolist(), strict=True))
    if chosen:
        counts.add((hits, chosen))
    points = [point(*pair) for pair in sorted(counts)]
    return [(0, points[0][1]), *points], point(hits, chosen) if chosen else None
