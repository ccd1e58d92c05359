"""The packets of the speech mode as a signal, at the coded rate."""

import numpy as np

from blindsep.codec.payloads import Payloads
from blindsep.codec.speech.model import SpeechModel
from blindsep.codec.speech.packet import PACKET_FRAMES, frames_of, read_packet
from blindsep.codec.speech.pitch import UNVOICED
from blindsep.codec.speech.vocoder import MARGIN, Frames, phases, vocoder_at
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import slices
from blindsep.dsp.signal import Signal

FRAMES_AT_ONCE = 256
"""Their spectra stay in the processor's cache."""


class SpeechSynthesis(Signal):
    def __init__(self, payloads: Payloads, model: SpeechModel) -> None:
        self.rate, self.channels, self.length = payloads.header.coded_rate, 1, payloads.coded_length
        self._payloads, self._vocoder = payloads, vocoder_at(self.rate)
        self._tree = model.tree(self._vocoder.bands)

    def _within(self, start: int, stop: int) -> Real:
        size = self._vocoder.frame
        first, last = start // size, -(-stop // size)
        packets = range((first - MARGIN) // PACKET_FRAMES, -(-(last + MARGIN) // PACKET_FRAMES))
        pitches, levels, cycles = map(np.concatenate, zip(*map(self._packet, packets), strict=True))
        origin, parts = packets.start * PACKET_FRAMES, []
        for part in slices(last - first, FRAMES_AT_ONCE):
            own = slice(first + part.start - MARGIN - origin, first + part.stop + MARGIN - origin)
            parts.append(self._vocoder.synthesise(Frames(pitches[own], levels[own]), cycles[own], origin + own.start))
        return np.concatenate(parts)[None, start - first * size : stop - first * size]

    def _packet(self, index: int) -> tuple[Real, Real, Real]:
        """The pitches, levels and phases of `PACKET_FRAMES` frames. Those that the file lacks are silent."""
        bands, count = self._vocoder.bands, len(frames_of(self._payloads.header, index))
        pitches, levels = np.full(PACKET_FRAMES, UNVOICED), np.zeros((PACKET_FRAMES, bands))
        if packet := self._payloads.parsed(index, lambda payload: read_packet(payload, count, bands)):
            frames = packet.frames(self._tree)
            pitches[:count], levels[:count] = frames.pitches, frames.levels
        return pitches, levels, phases(pitches)
