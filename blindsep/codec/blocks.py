"""Cuts a chunk into the blocks and overlaps that should cost least: long for steady tones, short at onsets.

The transform is linear, so a block's coefficients are the sum of a part from its left half, which depends on the left
overlap alone, and one from its right half. That prices every pair of overlaps exactly, for two transforms each.
"""

from functools import cache

import numpy as np

from blindsep.codec.jit import fastmath_kernel, kernel
from blindsep.codec.layout import SCALES, SEAM_SCALE, Layout
from blindsep.codec.symbols import OVERLAP_CHOICES
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.mdct import dct4, slope

MARGIN_UNITS = 1 << SCALES - 1
"""The samples reach this far beyond the chunk on each side."""
WEIGHT_SCALE = 1
"""Steps are judged in blocks of this scale: short enough to show the quiet before an onset."""
OVERLAPS_TRIED = 3
"""The longest of the four that the format allows. Each costs two transforms."""
SHARPNESS = 2.0
"""Scales the weights to where the estimate of bits bends as the quantiser does."""
LARGEST_BY_MATRIX = 128
"""Up to this size a matrix product beats the FFT."""
f32 = np.float32


def choose_blocks(samples: Real, weights: Real, layout: Layout, bits: Real, halvings: int) -> Integers:
    """The tokens of the blocks. `bits` is the cost of each, as (left overlap, token).

    `weights` is (frame, channel, band): one over the squared step, in frames of `WEIGHT_SCALE`. A long block is
    charged for the noise that it would spread into a quiet moment. Only the spectrum's lowest 1/2^halvings is judged.
    """
    unit, samples = layout.unit >> halvings, _decimated(samples, halvings)
    units = samples.shape[1] // unit - 2 * MARGIN_UNITS
    costs = np.full((SCALES, units, OVERLAP_CHOICES, OVERLAP_CHOICES), np.inf, np.float32)
    means = np.repeat(weights.transpose(1, 0, 2) * f32(SHARPNESS), 1 << WEIGHT_SCALE, axis=1)
    for scale in range(min(SCALES, units.bit_length())):
        size, count = unit << scale, units >> scale
        by_bin = np.repeat(means[:, :count], np.diff(np.minimum(layout.edges[scale], size)), axis=2)
        around = samples[:, MARGIN_UNITS * unit - size // 2 :][:, : (count + 1) * size].reshape(len(samples), -1, size)
        parts = _parts(around, min(OVERLAPS_TRIED, scale + 1))
        _estimate_bits(parts, by_bin, 1 << scale, costs[scale], np.empty(size, np.float32))
        means = (means[:, : count - 1 : 2] + means[:, 1:count:2]) / 2
    best = np.full((units + 1, SCALES), np.inf)
    ways = np.zeros((units + 1, SCALES, 2), np.int64)
    tokens = np.zeros(units, np.int64)
    return tokens[_shortest_path(costs, bits, best, ways, tokens) :].copy()


def _decimated(samples: Real, halvings: int) -> Real:
    """The low end of the spectrum at a lower rate, with its coefficients at their old level."""
    if not halvings:
        return samples
    length = samples.shape[1] >> halvings
    return np.fft.irfft(np.fft.rfft(samples, norm="ortho")[:, : length // 2 + 1], length, norm="ortho")


def _parts(around: Real, overlaps: int) -> Real:
    """From the (channel, edge, sample) around each edge, its part in the blocks before and after it.

    The result is (overlap, channel, edge, before or after, bin).
    """
    size = around.shape[2]
    halves = np.empty((overlaps, *around.shape), np.float32)
    for shortening, folded in enumerate(halves):
        _fold(around, slope(size >> shortening), folded)
    if size <= LARGEST_BY_MATRIX:
        parts = np.empty((halves.size // size, 2, size), np.float32)
        for side, basis in enumerate(_half_bases(size)):
            np.matmul(halves.reshape(-1, 2, size // 2)[:, side], basis, out=parts[:, side])
        return parts.reshape(*halves.shape[:3], 2, size)
    padded = np.zeros((*halves.shape[:3], 2, size), np.float32)
    padded[..., 0, size // 2 :], padded[..., 1, : size // 2] = halves[..., : size // 2], halves[..., size // 2 :]
    return dct4(padded)


@cache
def _half_bases(size: int) -> list[Real]:
    """The transform of a block's second half, and of its first."""
    return np.split(dct4(np.eye(size, dtype=np.float32)), 2)[::-1]


@fastmath_kernel
def _fold(around: Real, rising: Real, folded: Real) -> None:
    """`mdct.folded` on the middle of each row, without its passes through memory."""
    size, half = around.shape[2], len(rising) // 2
    for channel in range(len(around)):
        for edge in range(around.shape[1]):
            row, out = around[channel, edge], folded[channel, edge]
            for at in range(size):
                out[at] = row[at]
            for step in range(half):
                before, after = np.uint64(size // 2 - 1 - step), np.uint64(size // 2 + step)
                large, small = rising[np.uint64(half + step)], rising[np.uint64(half - 1 - step)]
                out[before] = large * row[before] - small * row[after]
                out[after] = large * row[after] + small * row[before]


@fastmath_kernel
def _estimate_bits(parts: Real, weights: Real, units: int, costs: Real, scratch: Real) -> None:
    """Bits and distortion come to about ½ log2(1 + weight × coefficient²). A float's bits are nearly its logarithm."""
    pattern = scratch.view(np.int32)
    for block in range(weights.shape[1]):
        for left in range(len(parts)):
            for right in range(len(parts)):
                total = f32(0)
                for channel in range(len(weights)):
                    first, second = parts[left, channel, block, 1], parts[right, channel, block + 1, 0]
                    weight = weights[channel, block]
                    for at in range(len(scratch)):
                        scratch[at] = f32(1) + weight[at] * (first[at] + second[at]) ** 2
                    for at in range(len(scratch)):
                        fraction = f32(np.int32(pattern[at] & 0x7FFFFF)) * f32(2**-23)
                        exponent = f32(np.int32((pattern[at] >> 23) - 127))
                        total += exponent + fraction * (f32(1.346) - f32(0.346) * fraction)
                costs[block * units, left, right] = total / 2


@kernel
def _shortest_path(costs: Real, bits: Real, best: Real, ways: Integers, tokens: Integers) -> int:
    """The shortest path over (position, overlap). Fills `tokens` from its end, and returns where they start."""
    units = len(tokens)
    best[0, SEAM_SCALE] = 0
    for at in range(units):
        for overlap in range(SCALES):
            for scale in range(overlap, min(overlap + OVERLAP_CHOICES, SCALES)):
                stop = at + (1 << scale)
                if stop > units or at % (1 << scale):
                    break
                for less in range(min(OVERLAP_CHOICES, scale + 1)):
                    token = OVERLAP_CHOICES * scale + less
                    cost = best[at, overlap] + costs[scale, at, scale - overlap, less] + bits[overlap, token]
                    if cost < best[stop, scale - less]:
                        best[stop, scale - less] = cost
                        ways[stop, scale - less, 0], ways[stop, scale - less, 1] = token, overlap
    at, overlap, first = units, SEAM_SCALE, units
    while at > 0:
        first -= 1
        tokens[first], overlap = ways[at, overlap, 0], ways[at, overlap, 1]
        at -= 1 << tokens[first] // OVERLAP_CHOICES
    return first
