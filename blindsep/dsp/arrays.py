"""Names for the array types, and small operations on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# These names inform the reader, not the checker. numpy's stubs widen the element type in arithmetic, and many
# functions here take real and complex arrays alike, so true element types would need casts.
Real = NDArray[Any]
Complex = NDArray[Any]
Integers = NDArray[Any]
Mask = NDArray[Any]

TINY = 1e-30
"""Added to a divisor that may be zero. It is below any sound, and float32 still holds it."""
SILENT_POWER = 1e-20
"""The same for a power in audio near unit level, where a loud value divided by TINY would overflow float32."""
SMALL = 1e-9
"""A floor for a ratio, a gain or a curvature, whose usual size is near 1."""


def power(values: Complex) -> Real:
    """Squared magnitude."""
    squared: Real = np.abs(values)
    squared *= squared
    return squared


def decibels(ratio: float) -> float:
    """A ratio of powers in dB, finite even at zero."""
    return float(10 * np.log10(max(float(ratio), TINY)))


def unit_scale(values: Real | Complex) -> float:
    """The power of two that brings the values' level nearest to 1. Scaling by it rounds nothing."""
    level = float(np.linalg.norm(values.ravel("K"))) / values.size**0.5
    return float(2.0 ** -round(np.log2(level))) if level else 1.0


def kurtosis(samples: Real) -> Real:
    """Of each row of centred samples: 3 for a Gaussian, less for a flatter distribution, more for a peaked one."""
    squares = samples * samples
    ratios: Real = (squares * squares).mean(1) / squares.mean(1) ** 2
    return ratios


def fast_length(least: int) -> int:
    """The smallest even FFT size from `least` on with no prime factor above 5. Importing scipy's costs 0.3 s."""
    odd_parts = (3**threes * 5**fives for threes in range(5) for fives in range(4))
    return int(min(odd << max(1, (-(-least // odd) - 1).bit_length()) for odd in odd_parts))


def quantile(values: Real, share: float, where: Mask | None = None) -> Real:
    """Along the first axis, among the values `where`, or 0 if there are none. Far quicker than `nanquantile`."""
    where = np.ones(values.shape, bool) if where is None else np.broadcast_to(where, values.shape)
    ordered, counts = np.sort(np.where(where, values, np.inf).T).T, where.sum(0)
    found = np.take_along_axis(ordered, (share * (counts - 1)).clip(0).astype(int)[None], 0)[0]
    return np.where(counts > 0, found, 0)


def logistic(values: Real) -> Real:
    result: Real = np.tanh(values * 0.5)
    result *= 0.5
    result += 0.5
    return result


def rotation(radians: Real) -> Complex:
    """exp(i radians) in single precision, at a tenth of the cost of numpy's complex exponential."""
    radians = radians.astype(np.float32, copy=False)
    turns = np.empty(radians.shape, np.complex64)
    turns.real, turns.imag = np.cos(radians), np.sin(radians)
    return turns
