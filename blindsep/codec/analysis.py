"""The encoder's work on one packet: transform it once, then quantise it at any coarseness."""

from dataclasses import dataclass

import numpy as np

from blindsep.codec import trellis
from blindsep.codec.blocks import MARGIN_UNITS, WEIGHT_SCALE, choose_blocks
from blindsep.codec.packet import ANGLES, GAINS, PER_OCTAVE, Packet, Scheme, mdct_grid, rotate_pair
from blindsep.codec.survey import Source, Spectra, band_means, exponents, inverse_steps
from blindsep.codec.symbols import LARGEST, OVERLAP_CHOICES, TOKENS
from blindsep.codec.tuning import Tuning
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.mdct import mdct

DEEPEST_OCTAVES = 16
"""No step lies further under the largest coefficient: about 100 dB, and as far as the alphabets reach."""
JUDGED_SHARE = 0.65
"""Blocks are chosen by the low end of the spectrum that takes this share of the bits: it costs less than all."""
DRAFT_ZERO = 1.1
"""In steps. The draft rounds less than this to zero, about as the trellis will."""


@dataclass(frozen=True)
class Quantised:
    packet: Packet
    payload: bytes
    scaled: Real
    """The coefficients in steps, before rounding."""
    envelope_leaves: Integers
    coefficient_leaves: Integers


class Analysis:
    """A packet's coefficients, in blocks that suit a coarseness near the one given."""

    def __init__(self, source: Source, scheme: Scheme, tuning: Tuning, coarseness: int) -> None:
        self.scheme, self.tuning, self.octaves, self.offsets = scheme, tuning, source.octaves, source.offsets
        layout, freedom = scheme.layout, scheme.shaping.freedom
        brief = Spectra.of(source, layout, WEIGHT_SCALE)
        padded = np.concatenate([brief.powers[:1], brief.powers, brief.powers[-1:]])
        powers = (padded[:-2] + 2 * brief.powers + padded[2:]) / 4  # one frame's power swings with its phase
        octaves = float(np.clip(source.octaves - coarseness / PER_OCTAVE, -10, DEEPEST_OCTAVES / freedom))
        weights = (inverse_steps(scheme.shaping, exponents(powers) + 8 * octaves) * 2**octaves) ** 2
        self.angles = brief.angles
        self.tokens = self._choose_blocks(source.samples, powers, weights)
        self.scales = self.tokens // OVERLAP_CHOICES
        self.starts = np.append(0, (layout.unit << self.scales).cumsum())

        samples = source.samples[:, MARGIN_UNITS * layout.unit - layout.seam // 2 :]
        edges, overlaps = mdct_grid(layout, self.tokens, source.first, source.last)
        self.coefficients = np.ascontiguousarray(mdct(samples, edges, overlaps))
        rotate_pair(self.coefficients, self.scales, layout, self.angles)
        self.envelope = exponents(band_means(self.coefficients, self.coefficients, self.scales, layout))
        if tuning.pre_echo_guard:
            self.envelope -= tuning.pre_echo_guard * self._unsteadiness(powers + np.float32(4 ** (-octaves - 5)))
        self.loudest = float(np.log2(np.abs(self.coefficients).max() + 2**-10)) + source.octaves
        self.finest = round((self.loudest - DEEPEST_OCTAVES / freedom) * PER_OCTAVE)

    def _choose_blocks(self, samples: Real, powers: Real, weights: Real) -> Integers:
        """A pair of channels is rotated by one mean angle first, so that the bits are counted as they will fall."""
        layout = self.scheme.layout
        edges = layout.edges[WEIGHT_SCALE]
        bits = np.log2(1 + powers * weights).sum((0, 1)) * np.diff(edges)
        judged = max(edges[1 + np.searchsorted(bits.cumsum(), JUDGED_SHARE * bits.cumsum()[-1])], 1)
        halvings = min(int(edges[-1] // judged).bit_length() - 1, layout.unit.bit_length() - 4)
        if len(samples) == 2:
            radians = np.angle(bits @ np.exp(2j * np.pi * self.angles / ANGLES)) / 2
            cosine, sine = np.cos(radians), np.sin(radians)
            samples = np.array([[cosine, sine], [-sine, cosine]], np.float32) @ samples
        costs = self.scheme.model.bits(f"{self.scheme.shaping.tune}_blocks")
        costs += np.float32(self.tuning.block_bits * len(samples))
        return choose_blocks(samples, weights, layout, costs, halvings)

    def _unsteadiness(self, powers: Real) -> Real:
        """For each block and band, how far its quiet moments lie under its mean, as an exponent."""
        frames = self.starts[:-1] // (self.scheme.layout.unit << WEIGHT_SCALE)
        counts = np.maximum(np.diff(frames, append=len(powers)), 1).astype(np.float32)[:, None, None]
        mean, inverse = (np.add.reduceat(values, frames) / counts for values in (powers, powers**-0.5))
        unsteadiness: Real = 4 * np.log2(mean * inverse**2)
        return unsteadiness

    def quantised(self, coarseness: int, keep_leaves: bool = False) -> Quantised:
        """With `keep_leaves`, it keeps the leaves of the trees, for training."""
        shaping = self.scheme.shaping
        level = max(coarseness, self.finest) / PER_OCTAVE
        # The envelope's levels reach only so far down. Past that the steps shrink alone.
        lift = round(8 * shaping.freedom * max(self.loudest - DEEPEST_OCTAVES - level, 0))
        pivot = round(PER_OCTAVE * (level + lift / 8 * (1 / shaping.freedom - 1)))
        octaves = self.octaves - pivot / PER_OCTAVE
        coefficients = self.coefficients * np.float32(2**octaves)
        wanted = self.envelope + np.float32(8 * octaves - lift + shaping.depth)
        wanted = np.clip(wanted / max(shaping.spacing, 1) + 1, 0, TOKENS - 1)

        packet = Packet(
            self.scheme, pivot, lift, self.offsets, self._tops(coefficients, wanted), self.angles, self.tokens
        )
        coder = packet.new_writer()
        widths = np.maximum(np.diff(self.scheme.layout.edges), 1)[self.scales]
        level_price = (self.tuning.level_price * (16 / widths) ** 0.5).astype(np.float32)
        envelope_leaves = packet.walk_envelope(coder, wanted, level_price, keep_leaves)
        scaled = coefficients / GAINS.take(packet.steps) * (packet.ratios > 0)
        # A pure tone at the edge of its band gets much of its quiet neighbour's step.
        if (excess := max(scaled.max(), -scaled.min()) / (2 * LARGEST - 2)) > 1:
            return self.quantised(round(PER_OCTAVE * (level + (np.log2(excess) + 0.5) / shaping.freedom)), keep_leaves)
        leaves = packet.walk_coefficients(coder, self._values(packet, scaled), keep_leaves)
        return Quantised(packet, packet.to_bytes(coder), scaled, envelope_leaves, leaves)

    def _tops(self, coefficients: Real, wanted: Real) -> Integers:
        """For each channel, the band from which on all would be quantised to silence."""
        if self.scheme.shaping.spacing:
            heard = (wanted > 0.6).any(0)
        else:
            strong = (np.abs(coefficients) > 1.5).astype(np.float32)
            heard = band_means(strong, strong, self.scales, self.scheme.layout).any(0)
        tops: Integers = (heard * np.arange(1, heard.shape[1] + 1)).max(1)
        return tops

    def _values(self, packet: Packet, scaled: Real) -> Integers:
        """Classes depend on the values before them, so the trellis prices its choices by those of a plain rounding."""
        live = packet.ratios > 0
        values = (np.rint(scaled) * (np.abs(scaled) > DRAFT_ZERO)).astype(np.int32)
        packet.walk_coefficients(packet.new_writer(), values)
        prices = self.scheme.model.coefficient_bits(self.scheme.shaping.tune) * np.float32(self.tuning.price)
        paths = np.empty(self.scheme.layout.edges[-1, -1], np.uint8)
        costs = np.empty(2 * trellis.STATES + 4, np.float32)
        for sizes, classes, alive, row in zip(scaled, packet.classes, live, values, strict=True):
            trellis.quantise(sizes, classes, alive, self.starts, prices, row, paths, costs)
        return values
