"""Any sound as tokens: where on its lattice each node of the speech mode's tree fires."""

from dataclasses import dataclass

import numpy as np

from blindsep.ace.residual import Events
from blindsep.codec.container import SPEECH, Header
from blindsep.codec.speech.model import LATTICE, SHAPE, SpeechModel
from blindsep.codec.speech.packet import Balance, frames_of
from blindsep.codec.speech.pitch import HERTZ
from blindsep.codec.speech.resampling import at_rate
from blindsep.codec.speech.vocoder import FRAME_S, vocoder_at
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal

PITCH_PRICE = 0.003
"""As at the mode's highest bit rates."""
CLUSTERS = tuple(len(edges) - 1 for _, edges in SHAPE)
"""How many nodes of each layer lie over a frame."""


@dataclass(frozen=True)
class Codes:
    """One entry for each frame of 16 ms. A node that spans several frames gives each of them its coordinates."""

    times: Real
    """The middle of each frame, in seconds."""
    pitches: Real
    """In Hz, or 0 where there is no voice."""
    coordinates: Integers
    """(frame, node, 2), from 0 to 15. Nodes go from the root down, and within a layer from low bands to high."""

    @property
    def layers(self) -> list[Integers]:
        """`coordinates`, cut into one (frame, node, 2) array for each layer."""
        return np.split(self.coordinates, np.cumsum(CLUSTERS)[:-1], axis=1)


def codes_of(signal: Signal, model: SpeechModel) -> Codes:
    """Of a mono signal. Every node fires, so they do not depend on a bit rate."""
    header = Header(1, signal.rate, signal.length, model.hash, mode=SPEECH)
    heard, vocoder = at_rate(signal, header.coded_rate), vocoder_at(header.coded_rate)
    tree, hertz = model.tree(vocoder.bands), np.append(HERTZ, 0).astype(np.float32)

    def of_packet(packet: int) -> tuple[Real, Real, Integers]:
        numbers = frames_of(header, packet)
        frames = vocoder.analyse(heard, numbers, PITCH_PRICE)
        levels = frames.levels
        # One greedy sweep makes a node's token depend on the sound and the nodes above it, and on none below.
        events = tree.encode(Balance.of(levels).relative(levels) if levels.any() else levels, sweeps=1)
        within = np.array(numbers) * vocoder.frame < header.coded_length
        times = (np.array(numbers) + 0.5) * FRAME_S
        return times[within], hertz[frames.pitches[within]], _coordinates(events)[within]

    return Codes(*map(np.concatenate, zip(*spread(of_packet, range(header.packets)), strict=True)))


def _coordinates(events: Events) -> Integers:
    sites = np.hstack([fired.repeat(span, axis=0) for fired, (span, _) in zip(events, SHAPE, strict=True)])
    return LATTICE.coordinates.astype(np.uint8).take(sites, axis=0)
