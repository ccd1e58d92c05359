"""The packets of the transform mode as a signal."""

from collections.abc import Callable, Iterator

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
        self._payloads, self._start = payloads, start
        self._header = header = payloads.header
        self._scheme = Scheme(header.layout, header.shaping, model)
        self.rate, self.channels, self.length = header.rate, header.channels, stop - start
        self._recent: dict[int, Real] = {}

    def map_blocks(self, work: Callable[[Real], Outcome], size: int | None = None) -> Iterator[Outcome]:
        return super().map_blocks(work, size) if size else map(work, self._chunks())

    def _chunks(self) -> Iterator[Real]:
        """Decodes each packet once."""
        header, seam = self._header, self._header.layout.seam
        start, stop = self._start, self._start + self.length
        wanted = header.packets_over(start, stop)
        packets, carried = spread_lazily(self._packet, wanted), np.zeros((self.channels, seam), np.float32)
        for first in wanted[:: header.pairs]:
            samples = np.concatenate([next(packets) for _ in range(header.pairs)])
            samples[:, :seam] += carried
            carried, origin = samples[:, -seam:], header.samples_of(first).start - seam // 2
            block = samples[:, max(start - origin, 0) : stop - origin if first + header.pairs == wanted.stop else -seam]
            if block.size:
                yield block

    def _within(self, start: int, stop: int) -> Real:
        header, half = self._header, self._header.layout.seam // 2
        start, stop = self._start + start, self._start + stop
        samples = np.zeros((self.channels, stop - start), np.float32)
        recent, needed = self._recent, {}
        for packet in header.packets_over(start, stop):
            needed[packet] = recent[packet] if packet in recent else self._packet(packet)
            offset, rows = header.samples_of(packet).start - half - start, header.channels_of(packet)
            part = needed[packet][:, max(-offset, 0) : stop - start - offset]
            samples[rows.start : rows.stop, max(offset, 0) :][:, : part.shape[1]] += part
        self._recent = dict([*needed.items()][-2 * header.pairs :])  # where the next read is likely to start
        return samples

    def _packet(self, index: int) -> Real:
        """Its samples, with half a seam more at each end."""
        header, layout = self._header, self._header.layout
        channels, span = len(header.channels_of(index)), header.samples_of(index)
        samples = np.zeros((channels, len(span) + layout.seam), np.float32)
        units = len(span) // layout.unit
        packet = self._payloads.parsed(index, lambda payload: read_packet(self._scheme, payload, channels, units))
        if packet is None:
            return samples
        edges, overlaps = mdct_grid(layout, packet.tokens, span.start == 0, span.stop >= header.length)
        sound = imdct(packet.coefficients(index), edges, overlaps)
        if packet.offsets.any():
            sound += packet.offsets[:, None] * share_of_constant(edges, overlaps)
        samples[:, : sound.shape[1]] = sound
        return samples
