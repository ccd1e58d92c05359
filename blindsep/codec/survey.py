"""The encoder's first look at a packet: its samples, their spectra in even blocks, and a guess at their cost.

The encoder has one control, the `coarseness`: the level, in 64ths of an octave, at which a band is as loud as its step.
"""

from dataclasses import dataclass

import numpy as np

from blindsep.codec import spectra
from blindsep.codec.blocks import MARGIN_UNITS
from blindsep.codec.container import Header
from blindsep.codec.layout import Layout
from blindsep.codec.packet import ANGLES, HIGHEST_PIVOT, LOWEST_PIVOT, PER_OCTAVE, rotate_pair
from blindsep.codec.shaping import Shaping
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.mdct import mdct
from blindsep.dsp.parallel import slices
from blindsep.dsp.signal import BLOCK_VALUES, Signal

SURVEY_SCALE = 3
"""Blocks of middling length, which suit speech and music tolerably."""
COARSEST = HIGHEST_PIVOT
GRID = np.arange(LOWEST_PIVOT, COARSEST + 1, PER_OCTAVE // 2)
"""The values of coarseness at which costs are guessed."""
QUIETEST_OCTAVES = -50
"""A packet whose peak is lower (-300 dB) is silent."""
LEAST_OFFSET = 0.05
"""Of the mean magnitude. A smaller one stays in, since taking it out would disturb digital silence."""
FLAT_BYTES = 200
"""Room for a packet that holds an offset alone."""
POWER_FLOOR = 1e-24
"""A power far under any in a source, which is scaled to a peak near 1."""


@dataclass(frozen=True)
class Source:
    """A packet's samples with a margin on each side, scaled down by 2^octaves so that any level suits float32."""

    samples: Real
    octaves: int
    offsets: Real
    """What was taken from each channel first."""
    first: bool
    last: bool


def read_source(signal: Signal, header: Header, packet: int) -> Source:
    span, rows, margin = header.samples_of(packet), header.channels_of(packet), MARGIN_UNITS * header.layout.unit
    first = span.start - margin
    parts = slices(len(span) + 2 * margin, 2 * BLOCK_VALUES // signal.channels)  # many channels take much memory
    samples = np.hstack([signal.read(first + part.start, first + part.stop)[rows] for part in parts])
    own = samples[:, margin:][:, : min(span.stop, header.length) - span.start]
    offsets = own.mean(1, dtype=float).astype(np.float32)
    offsets *= np.abs(offsets) > LEAST_OFFSET * np.abs(own[:, ::7]).mean(1)
    samples[:, max(-first, 0) : header.length - first] -= offsets[:, None]
    octaves = max(int(np.frexp(max(samples.max(), -samples.min()))[1]), QUIETEST_OCTAVES)
    samples *= 2.0**-octaves if octaves > QUIETEST_OCTAVES else 0
    return Source(samples.astype(np.float32, copy=False), octaves, offsets, span.start == 0, span.stop >= header.length)


@dataclass(frozen=True)
class Spectra:
    """A source in blocks of one size, with a pair of channels rotated so that the first holds most."""

    coefficients: Real
    powers: Real
    """(block, channel, band)"""
    angles: Integers

    @classmethod
    def of(cls, source: Source, layout: Layout, scale: int) -> "Spectra":
        margin, size = MARGIN_UNITS * layout.unit, layout.unit << scale
        count = -(-(source.samples.shape[1] - 2 * margin) // size)
        edges, scales = margin + size * np.arange(count + 1), np.full(count, scale)
        coefficients = np.ascontiguousarray(mdct(source.samples, edges, np.full(count + 1, size)))
        angles = _principal_angles(coefficients, scales, layout)
        rotate_pair(coefficients, scales, layout, angles)
        return cls(coefficients, band_means(coefficients, coefficients, scales, layout), angles)


def band_means(first: Real, second: Real, scales: Integers, layout: Layout) -> Real:
    """Of the product of two sets of coefficients: (block, channel, band)."""
    means = np.empty((len(scales), len(first), layout.bands), np.float32)
    spectra.band_products(first, second, scales, layout.edges, means)
    return means


def _principal_angles(coefficients: Real, scales: Integers, layout: Layout) -> Integers:
    if len(coefficients) == 1:
        return np.zeros(0, np.int64)
    powers = band_means(coefficients, coefficients, scales, layout)
    cross = band_means(coefficients[:1], coefficients[1:], scales, layout)[:, 0]
    weights = (powers.sum(1) + POWER_FLOOR) ** -0.5  # quiet blocks cost bits too
    radians = np.arctan2(2 * (weights * cross).sum(0), (weights * (powers[:, 0] - powers[:, 1])).sum(0)) / 2
    angles: Integers = np.round(radians * ANGLES / np.pi).astype(np.int64) % ANGLES
    return angles


def exponents(powers: Real) -> Real:
    """Of the amplitude, in eighths of an octave."""
    result: Real = 4 * np.log2(powers + POWER_FLOOR)
    return result


def inverse_steps(shaping: Shaping, envelope: Real) -> Real:
    """From exponents over the coarseness, without rounding to levels."""
    steps = shaping.steps(np.maximum(np.round(envelope), -shaping.depth).astype(np.int32))
    inverse: Real = np.exp2(steps.astype(np.float32) / -8)
    return inverse


def survey(source: Source, layout: Layout, shaping: Shaping) -> tuple[Real, float]:
    """A cheap guess at the packet's bytes at each point of `GRID`, and the level of its loudest band in octaves."""
    even = Spectra.of(source, layout, SURVEY_SCALE)
    if not even.powers.any():
        flat = source.offsets.any()
        return np.full(len(GRID), flat * FLAT_BYTES, np.float32), float(QUIETEST_OCTAVES) if flat else -np.inf
    # These are the steps for a coarseness 10 octaves under the loudest band. For any other they move together.
    nominal = float(exponents(even.powers.max())) / 8 - 10
    inverse = inverse_steps(shaping, exponents(even.powers) - 8 * nominal).transpose(1, 0, 2)
    scaled = even.coefficients.reshape(*inverse.shape[:2], -1) * inverse.repeat(np.diff(layout.edges[SURVEY_SCALE]), 2)
    counts = np.bincount(np.abs(scaled.ravel()[::3]).view(np.int32) >> 22)  # a float's top bits count half octaves
    found = np.flatnonzero(counts[1:]) + 1
    moves = (GRID / PER_OCTAVE - source.octaves - nominal) * shaping.freedom
    over_step = (found + 0.5) / 2 - 127 - nominal - moves[:, None]
    bits = np.logaddexp2(0, (2 * over_step - 0.7).astype(np.float32)) / 2 @ counts[found]
    return (3 * bits / 8).astype(np.float32), nominal + 10 + source.octaves


def coarseness_for(curve: Real, size: float) -> int:
    """Where a falling curve over `GRID` comes to `size`."""
    # Rounding can make a sum of curves rise, and interpolation needs one that strictly falls.
    rising = np.maximum.accumulate(-np.log(np.maximum(curve, 1e-30), dtype=float)) + 1e-9 * np.arange(len(GRID))
    return round(float(np.interp(-np.log(max(size, 1e-3)), rising, GRID)))
