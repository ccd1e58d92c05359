"""One packet of the speech mode: up to 8.2 s, between its bytes and its frames."""

import struct
from dataclasses import dataclass

import numpy as np

from blindsep.ace.residual import SILENT, Events, ResidualTree
from blindsep.codec.container import Header
from blindsep.codec.speech.ans import Reader, Writer
from blindsep.codec.speech.model import ROOT_FRAMES, SHAPE
from blindsep.codec.speech.pitch import PITCH_COUNTS, UNVOICED, neighbour_counts
from blindsep.codec.speech.vocoder import Frames, vocoder_at
from blindsep.dsp.arrays import Integers, Real

PACKET_FRAMES = 512
PER_OCTAVE = 8
"""Of a level, which makes steps of 3 dB. The tree takes up what they miss."""
DEPTHS = 32
QUIETEST, LOUDEST = -128, 90
"""Of `Balance.loudness`. No accepted sample is louder, and a decoder that went further could overflow float32."""
MOST_CODED_BYTES = 2048
"""The symbols of a packet take under 1,500 even at their least likely."""
_FIXED = struct.Struct("<bH")
_PITCH_SUMS, _DEPTH_SUMS = (
    np.pad(counts.cumsum(1), [(0, 0), (1, 0)]).tolist() for counts in (PITCH_COUNTS, neighbour_counts(DEPTHS))
)


@dataclass(frozen=True)
class Balance:
    """A packet's level and long-term spectrum. The tree sees levels relative to them, so it suits any gain or voice."""

    loudness: int
    """The level of the loudest frames, in steps."""
    depths: Integers
    """For each band, how many steps its mean lies under that."""

    @classmethod
    def of(cls, levels: Real) -> "Balance":
        loud = np.sort(levels.max(1))[-8:].mean()  # an eighth of a second, so that no click sets it
        loudness = max(round(PER_OCTAVE * np.log2(loud)), QUIETEST)
        depths = loudness - PER_OCTAVE * np.log2(levels.mean(0) + 1e-9)
        return cls(loudness, np.round(depths).clip(0, DEPTHS - 1).astype(int))

    @property
    def scale(self) -> float:
        return float(2 ** (self.loudness / PER_OCTAVE))

    def relative(self, levels: Real) -> Real:
        relative: Real = levels / self.scale - self._means
        return relative

    def levels(self, relative: Real) -> Real:
        levels: Real = self.scale * (self._means + relative).clip(0.01, 2)
        return levels

    @property
    def _means(self) -> Real:
        return 2 ** (-self.depths / PER_OCTAVE)


@dataclass(frozen=True)
class Packet:
    balance: Balance
    pitches: Integers
    events: Events

    def frames(self, tree: ResidualTree) -> Frames:
        return Frames(self.pitches, self.balance.levels(tree.decode(self.events)))

    def to_bytes(self) -> bytes:
        _walk(writer := Writer(), self)
        coded = writer.finish()
        sites = np.concatenate([fired[fired != SILENT] for fired in self.events]).astype(np.uint8)
        return _FIXED.pack(self.balance.loudness, len(coded)) + coded + sites.tobytes()


def frames_of(header: Header, packet: int) -> range:
    """The last packet runs on to a whole number of roots."""
    samples, frame = header.samples_of(packet), vocoder_at(header.coded_rate).frame
    first, count = samples.start // frame, len(samples) // frame
    return range(first, first + count + -count % ROOT_FRAMES)


def read_packet(payload: bytes, frames: int, bands: int) -> Packet:
    """Raises ValueError for bytes that no encoder writes."""
    if len(payload) < _FIXED.size:
        raise ValueError("too short")
    loudness, size = _FIXED.unpack_from(payload)
    if loudness > LOUDEST or size > MOST_CODED_BYTES:
        raise ValueError("impossible values")
    coded, sites = payload[_FIXED.size :][:size], np.frombuffer(payload[_FIXED.size + size :], np.uint8)
    blank = [np.zeros((frames // span, len(edges) - 1), int) for span, edges in SHAPE]
    empty = Packet(Balance(loudness, np.zeros(bands, int)), np.zeros(frames, int), blank)
    depths, pitches, firing = _walk(Reader(coded), empty)
    counts = [np.count_nonzero(fires) for fires in firing]
    if sum(counts) != len(sites):
        raise ValueError("the sites do not match the nodes that fire")
    for fired, fires, own in zip(blank, firing, np.split(sites, np.cumsum(counts)[:-1]), strict=True):
        fired[:] = SILENT
        fired[fires] = own
    return Packet(Balance(loudness, depths), pitches, blank)


def _walk(coder: Reader | Writer, packet: Packet) -> tuple[Integers, Integers, list[Integers]]:
    """Codes the depths, the pitches, and which nodes fire. A reader ignores the values that it is given."""
    depths = _chain(coder, _DEPTH_SUMS, packet.balance.depths, DEPTHS // 4)
    pitches = _chain(coder, _PITCH_SUMS, packet.pitches, UNVOICED)
    return depths, pitches, [_flags(coder, fired != SILENT) for fired in packet.events]


def _chain(coder: Reader | Writer, sums: list[list[int]], values: Integers, last: int) -> Integers:
    """Each value by the histogram that the one before it picks."""
    return np.array([last := coder.symbol(sums[last], value) for value in values.tolist()])


def _flags(coder: Reader | Writer, flags: Integers) -> Integers:
    """A layer's (place, cluster) flags, by odds that are learnt as they go: one set after a 0, and one after a 1."""
    if not coder.symbol((0, 1, 2), int(flags.any())):
        return np.zeros_like(flags)
    sums, last, coded = [[0, 1, 2], [0, 1, 2]], 0, []
    for wanted in flags.T.ravel().tolist():
        own = sums[last]
        coded.append(last := coder.symbol(own, wanted))
        own[1] += 2 * (1 - last)
        own[2] += 2
    return np.array(coded, bool).reshape(flags.shape[::-1]).T
