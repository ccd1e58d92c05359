"""The packets of the transform mode as a signal."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from blindsep.codec.model import CodingModel
from blindsep.codec.packet import Scheme, mdct_grid, read_packet
from blindsep.codec.payloads import Payloads
from blindsep.dsp.arrays import Real
from blindsep.dsp.mdct import imdct, share_of_constant
from blindsep.dsp.parallel import Outcome, spread_lazily
from blindsep.dsp.signal import Signal


class Synthesis(Signal):
    """Of the samples from `start` to `stop`."""

    def __init__(self, payloads: Payloads, model: CodingModel, start: int, stop: int) -> None:
        self._header, self._start = payloads.header, start
        self.rate, self.channels, self.length = self._header.rate, self._header.channels, stop - start
        self._decode = partial(_decode, payloads, Scheme(self._header.layout, self._header.shaping, model))
        self._recent = lru_cache(2 * self._header.pairs)(self._decode)  # short reads come back to the same packets

    def map_blocks(self, work: Callable[[Real], Outcome], size: int | None = None) -> Iterator[Outcome]:
        return super().map_blocks(work, size) if size else map(work, self._chunks(0, self.length, self._decode))

    def _within(self, start: int, stop: int) -> Real:
        return np.hstack([*self._chunks(start, stop, self._recent)])

    def _chunks(self, start: int, stop: int, decode: Callable[[int], Real]) -> Iterator[Real]:
        """Overlaps and adds the packets, each of which is decoded once."""
        header, seam, start, stop = self._header, self._header.layout.seam, self._start + start, self._start + stop
        wanted = header.packets_over(start, stop)
        packets, carried = spread_lazily(decode, wanted), np.zeros((self.channels, seam), np.float32)
        for first in wanted[:: header.pairs]:
            samples = np.concatenate([next(packets) for _ in range(header.pairs)])
            samples[:, :seam] += carried
            carried, origin = samples[:, -seam:], header.samples_of(first).start - seam // 2
            block = samples[:, max(start - origin, 0) : stop - origin if first + header.pairs == wanted.stop else -seam]
            if block.size:
                yield block


def _decode(payloads: Payloads, scheme: Scheme, index: int) -> Real:
    """A packet's samples, with half a seam more at each end."""
    header, layout = payloads.header, scheme.layout
    channels, span = len(header.channels_of(index)), header.samples_of(index)
    samples = np.zeros((channels, len(span) + layout.seam), np.float32)
    if packet := payloads.parsed(index, lambda data: read_packet(scheme, data, channels, len(span) // layout.unit)):
        edges, overlaps = mdct_grid(layout, packet.tokens, span.start == 0, span.stop >= header.length)
        sound = imdct(packet.coefficients(index), edges, overlaps)
        if packet.offsets.any():
            sound += packet.offsets[:, None] * share_of_constant(edges, overlaps)
        samples[:, : sound.shape[1]] = sound
    return samples
