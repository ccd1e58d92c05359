"""Moving means and maxima. The means stay exact over any range of levels, which a running sum does not."""

import numpy as np

from blindsep.dsp.arrays import Real


def moving_mean(values: Real, width: int, axis: int = -1) -> Real:
    """The centred mean of `width` values. Near the ends, a value stands in for its missing neighbours.

    An even width counts the value at each of its ends half. Powers of three are fastest. A width of 1 returns
    `values` itself, and not a copy.
    """
    if width % 2 == 0:
        narrower, wider = (moving_mean(values, odd, axis) * (odd / (2 * width)) for odd in (width - 1, width + 1))
        return narrower + wider
    values, stride = values.swapaxes(axis, 0), 1
    while stride < width:  # a mean of 9 is a mean of 3 means of 3
        count = 3 if width // stride % 3 == 0 else width // stride
        total = values.copy(order="K")
        for shift in range(stride, stride * (count + 1) // 2, stride):
            total[shift:] += values[:-shift]
            total[:shift] += values[:shift]
            total[:-shift] += values[shift:]
            total[-shift:] += values[-shift:]
        total *= 1 / count
        values, stride = total, count * stride
    return values.swapaxes(0, axis)


def moving_max(values: Real, width: int, axis: int = -1) -> Real:
    """The greatest of the `width` values around each, for an odd width."""
    values, covered = values.swapaxes(axis, 0), 1
    while covered < width:
        shift, greatest = min(covered, (width - covered) // 2), values.copy(order="K")
        np.maximum(greatest[shift:], values[:-shift], out=greatest[shift:])
        np.maximum(greatest[:-shift], values[shift:], out=greatest[:-shift])
        values, covered = greatest, covered + 2 * shift
    return values.swapaxes(0, axis)


def decaying(values: Real, factor: float) -> Real:
    """Along the first axis, y[t] = factor y[t - 1] + (1 - factor) x[t], with the tail cut 30 dB down."""
    total, shift = values * (1 - factor), 1
    while factor**shift > 1e-3 and shift < len(values):
        total[shift:] += factor**shift * total[:-shift]
        shift *= 2
    return total
