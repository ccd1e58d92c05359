"""One packet: a chunk of one or two channels, between its bytes and its coefficients."""

import struct
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from blindsep.ace.tables import SITES
from blindsep.codec import entropy, spectra
from blindsep.codec.container import MOST_BYTES_EACH
from blindsep.codec.layout import Layout
from blindsep.codec.model import NOISE_UNITS, CodingModel
from blindsep.codec.shaping import LEVEL_HEIGHT, PIVOT_STEP, Shaping
from blindsep.codec.symbols import COEFFICIENT_LEAVES, ENVELOPE_LEAVES, EXPONENTS, OVERLAP_CHOICES
from blindsep.dsp.arrays import Integers, Real

PER_OCTAVE = 64
LOWEST_PIVOT, HIGHEST_PIVOT = -100 * PER_OCTAVE, 70 * PER_OCTAVE
LARGEST_OFFSET = 2.0**70
ANGLES = 256
GAINS = (2 ** ((np.arange(EXPONENTS) - PIVOT_STEP) / 8)).astype(np.float32)
"""The step of each exponent, over the pivot."""
_PIVOT = struct.Struct("<hB")


@dataclass(frozen=True)
class Scheme:
    """What the packets of a file share."""

    layout: Layout
    shaping: Shaping
    model: CodingModel

    def table(self, name: str) -> Integers:
        return self.model.prepared[f"{self.shaping.tune}_{name}"]


class Coder:
    """The state of a range coder that reads `data`, or writes if it is given room instead."""

    def __init__(self, data: bytes = b"", room: int = 0) -> None:
        self.data = np.zeros(room + 16, np.uint8) if room else np.frombuffer(data, np.uint8).copy()
        start = 0 if room else int.from_bytes(data[:5].ljust(5, b"\0"))
        self.state = np.array([start, entropy.WINDOW, 0 if room else 5, not room], np.int64)

    def finish(self) -> bytes:
        """The fewest bytes that name a number in the last interval: a reader takes missing bytes as zeros."""
        low, _, position, _ = self.state.tolist()
        number: int = (int.from_bytes(self.data[:position].tobytes()) << 8) + -(-low >> 32)
        return number.to_bytes(position + 1).rstrip(b"\0")


@dataclass
class Packet:
    """Filled in the order of its fields, by the encoder before each walk or by the walk itself."""

    scheme: Scheme
    pivot: int
    """The reference step, in `PER_OCTAVE`ths of an octave over full scale."""
    lift: int
    """The exponent by which the envelope's reference lies over the pivot: more than 0 only at very high rates."""
    offsets: Real
    """For each channel, a constant that the coefficients leave out."""
    tops: Integers
    """For each channel, the first of the bands that are silent throughout."""
    angles: Integers
    """For each band, how far a pair of channels was rotated. Empty for one channel."""
    tokens: Integers
    """Each block's scale and right overlap."""
    levels: Integers = field(init=False)
    heights: Integers = field(init=False)
    steps: Integers = field(init=False)
    ratios: Integers = field(init=False)
    values: Integers = field(init=False)
    classes: Integers = field(init=False)

    @cached_property
    def scales(self) -> Integers:
        return self.tokens // OVERLAP_CHOICES

    def new_writer(self) -> Coder:
        """A coder that has written the blocks."""
        units = int((1 << self.scales).sum())
        coder = Coder(room=MOST_BYTES_EACH * len(self.tops) * units * self.scheme.layout.unit)
        entropy.walk_blocks(coder.state, coder.data, self.scheme.table("blocks"), self.tokens, units)
        return coder

    def walk_envelope(self, coder: Coder, wanted: Real, level_price: Real, keep_leaves: bool = False) -> Integers:
        """Codes the levels, and derives the steps. With `keep_leaves`, returns the tree's leaves for training."""
        layout, shaping, tables = self.scheme.layout, self.scheme.shaping, self.scheme.model.prepared
        levels = np.zeros((2 + len(self.tokens), len(self.tops), layout.bands), np.int64)
        record = np.full((levels.size * keep_leaves, ENVELOPE_LEAVES + 2), -1, np.int8)
        bands = self.scales, layout.edges
        if shaping.spacing:
            coding = coder.state, coder.data, tables["envelope_tree"], tables["envelope_counts"]
            scratch = np.zeros(levels.shape[1:], np.int64), np.zeros(2 * ENVELOPE_LEAVES, np.int64)
            entropy.walk_envelope(*coding, *bands, self.tops, levels, wanted, level_price, *scratch, record)
        else:
            levels[:] = np.arange(layout.bands) < self.tops[:, None]
        self.levels = levels[2:]
        envelope = shaping.envelope(self.levels)
        steps = np.clip(shaping.steps(envelope), -PIVOT_STEP, EXPONENTS - 1 - PIVOT_STEP)
        heights = np.clip(envelope + self.lift - steps + LEVEL_HEIGHT, 1, EXPONENTS - 1)
        self.heights = heights * (self.levels > 0)
        self.steps, self.ratios = np.zeros((2, len(self.tops), (layout.unit << self.scales).sum()), np.uint8)
        silent = self.levels == 0
        spectra.interpolate(steps + PIVOT_STEP, heights, silent, *bands, layout.between, self.steps, self.ratios)
        return record[record[:, 0] >= 0]

    def walk_coefficients(self, coder: Coder, values: Integers, keep_leaves: bool = False) -> Integers:
        """Codes the values, and finds their classes. With `keep_leaves`, returns the tree's leaves for training."""
        layout = self.scheme.layout
        self.values, self.classes = values, np.zeros(values.shape, np.uint8)
        longest = layout.edges[-1, -1]
        memory = np.zeros((len(values), 2, longest), np.int64)
        near = np.zeros((3, longest + 2 * entropy.MARGIN), np.int32)
        record = np.empty((np.count_nonzero(self.ratios) if keep_leaves else 0, COEFFICIENT_LEAVES + 2), np.int8)
        coding = coder.state, coder.data, self.scheme.table("tree"), self.scheme.table("counts")
        context = self.scales, layout.edges, layout.pitches, self.heights, self.steps, self.ratios
        sites = np.zeros(2 * COEFFICIENT_LEAVES, np.int64)
        entropy.walk_coefficients(*coding, *context, values, self.classes, memory, near, sites, record)
        return record

    def to_bytes(self, coder: Coder) -> bytes:
        if not (self.tops.any() or self.offsets.any()):
            return b""
        fixed = _PIVOT.pack(self.pivot, self.lift) + self.offsets.astype("<f4").tobytes()
        return fixed + bytes([*self.tops, *self.angles]) + coder.finish()

    def coefficients(self, seed: int) -> Real:
        """As (channel, coefficient), at the level of the audio."""
        moves = self.scheme.table("corrections") * np.float32(1 / 64)
        noise = self.scheme.model.prepared["noise"] * np.float32(self.scheme.shaping.fill / 32 / NOISE_UNITS)
        noise[::SITES] = 0  # silent bands
        out, gains = np.empty(self.values.shape, np.float32), GAINS * np.float32(2 ** (self.pivot / PER_OCTAVE))
        spectra.reconstruct(self.values, self.classes, self.steps, self.ratios, moves, noise, gains, seed, out)
        rotate_pair(out, self.scales, self.scheme.layout, -self.angles)
        return out


def read_packet(scheme: Scheme, payload: bytes, channels: int, units: int) -> Packet:
    """Raises ValueError for bytes that no encoder writes."""
    bands = scheme.layout.bands
    small = _PIVOT.size + 4 * channels
    fixed = small + channels + bands * (channels - 1)
    if len(payload) < fixed:
        raise ValueError("too short")
    pivot, lift = _PIVOT.unpack_from(payload)
    offsets = np.frombuffer(payload[_PIVOT.size : small], "<f4")
    tops, angles = np.split(np.array([*payload[small:fixed]], np.int64), [channels])
    coder, tokens = Coder(payload[fixed:]), np.zeros(units, np.int64)
    count = entropy.walk_blocks(coder.state, coder.data, scheme.table("blocks"), tokens, units)
    in_range = LOWEST_PIVOT <= pivot <= HIGHEST_PIVOT and tops.max() <= bands and all(abs(offsets) <= LARGEST_OFFSET)
    if not (count and in_range):
        raise ValueError("impossible values")
    packet = Packet(scheme, pivot, lift, offsets, tops, angles, tokens[:count])
    packet.walk_envelope(coder, np.zeros((0, 0, 0), np.float32), np.zeros((0, 0), np.float32))
    packet.walk_coefficients(coder, np.zeros(packet.steps.shape, np.int32))
    return packet


def rotate_pair(coefficients: Real, scales: Integers, layout: Layout, angles: Integers) -> None:
    """Rotates a pair of channels in place. A half turn has `ANGLES` steps."""
    if angles.any():
        radians = (angles * np.pi / ANGLES).astype(np.float32)
        spectra.rotate(coefficients, scales, layout.edges, np.cos(radians), np.sin(radians))


def mdct_grid(layout: Layout, tokens: Integers, first: bool, last: bool) -> tuple[Integers, Integers]:
    """The edges and overlaps for the MDCT of samples that start half a seam early. A file's ends do not overlap."""
    scales, shortenings = np.divmod(tokens, OVERLAP_CHOICES)
    edges = np.cumsum([layout.seam // 2, *(layout.unit << scales).tolist()])
    overlaps = np.append(0 if first else layout.seam, layout.unit << (scales - shortenings))
    overlaps[-1] *= not last
    return edges, overlaps
