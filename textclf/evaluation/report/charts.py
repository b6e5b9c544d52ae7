"""Coordinates for the page's inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textclf.scoring.ranking import Curve

_CURVE_POINTS = 40
Points = Sequence[tuple[float, float]]


class Chart(NamedTuple):
    """Everything in percent of the plot, from its bottom left corner."""

    series: dict[str, Points]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(series: Mapping[str, Points], is_unit: bool = False) -> Chart:
    """is_unit: both axes run from 0 to 1. Otherwise x counts from 1, and y starts at 0."""
    points = [point for own in series.values() for point in own]
    xs, ys = zip(*points, strict=True)
    x_ticks = y_ticks = _ticks(1)
    left, right = 0.0, 1.0
    if not is_unit:
        left, right = 0.5, max(xs) + 0.5
        x_ticks, y_ticks = list(range(1, int(right) + 1, math.ceil(right / 8))), _ticks(max(ys))

    def across(x: float) -> float:
        return round(100 * (x - left) / (right - left), 2)

    def up(y: float) -> float:
        return round(100 * y / y_ticks[-1], 2)

    return Chart(
        {name: [(across(x), up(y)) for x, y in own] for name, own in series.items()},
        [(across(x), f"{x:g}") for x in x_ticks],
        [(up(y), f"{y:,g}") for y in y_ticks],
    )


def _ticks(highest: float) -> list[float]:
    highest = highest or 1
    power = 10 ** math.floor(math.log10(highest / 5))
    step = next(power * size for size in (1, 2, 5, 10) if 5 * power * size >= highest)
    return [step * number for number in range(math.ceil(highest / step - 1e-9) + 1)]


def curve_points(curve: Curve) -> str:
    """Return recall and precision in percent, as a polyline of some of a curve's points."""
    if not len(curve.hits):
        return ""
    kept = np.unique(np.linspace(0, len(curve.hits) - 1, _CURVE_POINTS).round().astype(int))
    points = [(0, curve.precision[0]), *zip(curve.recall[kept], curve.precision[kept], strict=True)]
    return " ".join(f"{100 * recall:.0f},{100 * precision:.0f}" for recall, precision in points)
