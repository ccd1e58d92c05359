"""An .ace file as a signal."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from blindsep.codec.container import Contents
from blindsep.codec.model import CodingModel
from blindsep.codec.packet import Scheme, grid, read_packet
from blindsep.dsp.arrays import Real
from blindsep.dsp.mdct import imdct, share_of_constant
from blindsep.dsp.parallel import Outcome, spread_lazily
from blindsep.dsp.shared_file import SharedFile
from blindsep.dsp.signal import Samples, Signal
from blindsep.errors import InputError


class Decoded(Signal):
    """It takes over the file. Missing packets are silent, and the signal ends with the last intact one.

    With `salvage`, so is a packet that passes its checksum and still makes no sense.
    """

    def __init__(
        self, file: IO[bytes], name: str, contents: Contents, model: CodingModel, salvage: bool = False
    ) -> None:
        self._bytes, self._name, self._contents, self._salvage = SharedFile(file), name, contents, salvage
        self._header = header = contents.header
        self._scheme = Scheme(header.layout, header.shaping, model)
        self.rate, self.channels = header.rate, header.channels
        self.length = min(header.length, header.samples_of(max(contents.places)).stop)
        self._recent: dict[int, Real] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the samples themselves: the file may have no name."""
        return Samples, (self.whole(), self.rate)

    def map_blocks(self, work: Callable[[Real], Outcome], size: int | None = None) -> Iterator[Outcome]:
        return super().map_blocks(work, size) if size else map(work, self._chunks())

    def _chunks(self) -> Iterator[Real]:
        """Decodes each packet once."""
        header, seam = self._header, self._header.layout.seam
        chunks = -(-self.length // header.layout.chunk)
        packets = spread_lazily(self._packet, range(chunks * header.pairs))
        carried = np.zeros((self.channels, seam), np.float32)
        for chunk in range(chunks):
            samples = np.concatenate([next(packets) for _ in range(header.pairs)])
            samples[:, :seam] += carried
            carried, start = samples[:, -seam:], chunk * header.layout.chunk - seam // 2
            yield samples[:, max(-start, 0) : self.length - start if chunk == chunks - 1 else -seam]

    def _within(self, start: int, stop: int) -> Real:
        header, half = self._header, self._header.layout.seam // 2
        chunks = range(
            max(start - half, 0) // header.layout.chunk,
            min((stop + half - 1) // header.layout.chunk + 1, header.chunks),
        )
        samples = np.zeros((self.channels, stop - start), np.float32)
        recent, needed = self._recent, {}
        for packet in range(chunks.start * header.pairs, chunks.stop * header.pairs):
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
        offset, length = self._contents.places.get(index, (0, 0))
        if not length:
            return samples
        payload = self._bytes.read(offset, length)
        try:
            packet = read_packet(self._scheme, payload, channels, len(span) // layout.unit)
        except ValueError as error:
            if self._salvage:
                return samples
            where = f"byte {offset}, {header.seconds_at(index):.1f} s in"
            raise InputError(f"{self._name} is damaged at {where}. --salvage recovers the rest.") from error
        edges, overlaps = grid(layout, packet.tokens, span.start == 0, span.stop >= header.length)
        sound = imdct(packet.coefficients(index), edges, overlaps)
        if packet.offsets.any():
            sound += packet.offsets[:, None] * share_of_constant(edges, overlaps)
        samples[:, : sound.shape[1]] = sound
        return samples
