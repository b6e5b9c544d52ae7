"""Functions of vectors. They are within a few units of float32's last place, and keep a NaN."""

import math

from textclf.native.compiler import inlined
from textclf.native.vectors import ROUNDER, Vector, exponent_of, power_of_two, where

_LOG2_E = math.log2(math.e)
_LARGEST_EXPONENT = 100  # of 2, which leaves room for sums and keeps clear of denormals
# The Taylor series of 2 ** x, which is exact enough from -0.5 to 0.5.
_C1, _C2, _C3, _C4, _C5, _C6 = (math.log(2) ** k / math.factorial(k) for k in range(1, 7))


@inlined
def maximum(x: Vector, least: Vector) -> Vector:
    """Return the larger of the two, and NaN where x is NaN."""
    return where(x < least, least, x)


@inlined
def _exp2(x: Vector) -> Vector:
    x = where(x > _LARGEST_EXPONENT, _LARGEST_EXPONENT, x)
    x = where(x < -_LARGEST_EXPONENT, -_LARGEST_EXPONENT, x)
    rounded = x + ROUNDER
    rest = x - (rounded - ROUNDER)
    series = 1 + rest * (
        _C1 + rest * (_C2 + rest * (_C3 + rest * (_C4 + rest * (_C5 + rest * _C6))))
    )
    return power_of_two(rounded) * series


@inlined
def exp(x: Vector) -> Vector:
    """Return e ** x."""
    return _exp2(x * _LOG2_E)


@inlined
def sigmoid(x: Vector) -> Vector:
    """Return 1 / (1 + e ** -x)."""
    return 1 / (1 + _exp2(x * -_LOG2_E))


@inlined
def tanh(x: Vector) -> Vector:
    """Return the hyperbolic tangent."""
    return 2 / (1 + _exp2(x * (-2 * _LOG2_E))) - 1


@inlined
def log1p(x: Vector) -> Vector:
    """Return log(1 + x) for x from 0 to 1, from the series of the inverse hyperbolic tangent."""
    s = x / (2 + x)
    s2 = s * s
    return s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7 + s2 * (2 / 9 + s2 * (2 / 11))))))


@inlined
def log(x: Vector) -> Vector:
    """Return the natural logarithm of a positive, finite x."""
    exponent = exponent_of(x)
    return exponent / _LOG2_E + log1p(x * power_of_two(ROUNDER - exponent) - 1)
