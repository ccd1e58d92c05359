"""Loops between bands and coefficients. Coefficients are (channel, coefficient), with the blocks end to end."""

import numpy as np

from blindsep.ace.tables import SITES
from blindsep.codec.jit import fastmath_kernel, kernel
from blindsep.codec.layout import SHARES
from blindsep.codec.model import CORRECTED
from blindsep.dsp.arrays import Integers, Real

u64, f32 = np.uint64, np.float32


@fastmath_kernel
def band_products(first: Real, second: Real, scales: Integers, edges: Integers, means: Real) -> None:
    """Fills (block, channel, band) with the mean product. An empty band gets that of the band that took its bins."""
    for channel in range(len(first)):
        start = 0
        for block, scale in enumerate(scales):
            mean = f32(0)
            for band in range(edges.shape[1] - 2, -1, -1):
                low, high = start + edges[scale, band], start + edges[scale, band + 1]
                if high > low:
                    mean = f32(0)
                    for at in range(low, high):
                        mean += first[channel, u64(at)] * second[channel, u64(at)]
                    mean /= f32(high - low)
                means[block, channel, band] = mean
            start += edges[scale, -1]


@kernel
def rotate(pair: Real, scales: Integers, edges: Integers, cosines: Real, sines: Real) -> None:
    """Rotates two channels in place, by an angle for each band."""
    start = 0
    for scale in scales:
        for band in range(len(cosines)):
            for at in range(start + edges[scale, band], start + edges[scale, band + 1]):
                left, right = pair[0, u64(at)], pair[1, u64(at)]
                pair[0, u64(at)] = cosines[band] * left + sines[band] * right
                pair[1, u64(at)] = cosines[band] * right - sines[band] * left
        start += edges[scale, -1]


@kernel
def interpolate(
    band_steps: Integers,
    heights: Integers,
    silent: Integers,
    scales: Integers,
    edges: Integers,
    between: Integers,
    steps: Integers,
    ratios: Integers,
) -> None:
    """From each band's step and height to each coefficient's step and ratio. Both stay 0 in a silent band."""
    for channel in range(len(steps)):
        start = 0
        for block, scale in enumerate(scales):
            size, step, height = edges[scale, -1], band_steps[block, channel], heights[block, channel]
            for band in range(len(step)):
                if silent[block, channel, band]:
                    continue
                for at in range(edges[scale, band], edges[scale, band + 1]):
                    row = u64(size + at)
                    lower, upper, share = between[row, 0], between[row, 1], between[row, 2]
                    rest = SHARES - share
                    steps[channel, u64(start + at)] = (step[lower] * rest + step[upper] * share + 8) >> 4
                    ratio = ((height[lower] * rest + height[upper] * share >> 4) - 20) * 11 >> 5
                    ratios[channel, u64(start + at)] = min(max(ratio, 1), 31)
            start += size


@kernel
def reconstruct(
    values: Integers,
    classes: Integers,
    steps: Integers,
    ratios: Integers,
    moves: Real,
    noise: Real,
    gains: Real,
    seed: int,
    out: Real,
) -> None:
    """Each value moves to the centroid of its class, and a zero becomes noise of the size that it most likely hid."""
    for channel in range(len(values)):
        for at in range(values.shape[1]):
            seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
            value, chosen = values[channel, at], classes[channel, at]
            if value:
                size = f32(abs(value)) + moves[u64(CORRECTED * chosen + min(abs(value), CORRECTED) - 1)]
                negative = value < 0
            else:
                size, negative = noise[u64(SITES * chosen + ratios[channel, at])], seed >> 31 == 1
            out[channel, at] = size * f32(1 - 2 * negative) * gains[steps[channel, at]]
