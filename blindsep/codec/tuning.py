"""The encoder's choices for each tune. None of them is part of the format."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from blindsep.codec.shaping import Shaping
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import BLOCK_VALUES, Signal


@dataclass(frozen=True)
class Tuning:
    shaping: Shaping
    price: float
    """The squared error, in steps, that is worth one bit of a coefficient."""
    level_price: float = 0.0
    """The squared error, in levels, that is worth one nat of the envelope."""
    block_bits: float = 0.0
    """About what a block's envelope costs."""
    pre_echo_guard: float = 0.0
    """How far a block's envelope leans from its mean towards its quietest moment, against pre-echo."""


WAVEFORM = Tuning(Shaping(), price=0.38)
"""The numbers of each tuning were found by search: this one by SNR, and the next two by PESQ and Zimtohrli."""
LEAN = Tuning(
    Shaping(spacing=8, depth=20, by_block=20, by_band=17, tilt=42, fill=22),
    price=0.62,
    level_price=0.3,
    block_bits=10,
    pre_echo_guard=0.5,
)
"""For speech at low rates: the bits go to its lower harmonics."""
RICH = replace(LEAN, shaping=Shaping(spacing=8, depth=32, by_block=23, by_band=20, tilt=16, fill=32), price=0.48)
"""For music, ambience and high rates: noise lies more evenly under every band, and every band keeps its level."""
LEAN_KBPS, RICH_KBPS = 24, 44
"""For one channel. Between these the two shapings blend."""
RICH_SWING_DB, LEAN_SWING_DB = 15, 22
"""Speech has gaps between its words, so within three seconds its level swings further than that of most music."""
PROBES, PROBE_FRAMES, FRAMES_PER_S = 24, 96, 32
"""Probes of 3 s, evenly spread: `dsp.excerpt` would pick the stretches that have the fewest gaps."""


def tuning_for(tune: str, kbps: float, signal: Signal) -> Tuning:
    if tune == "waveform":
        return WAVEFORM
    richness = max(
        np.interp(kbps / _mono_equivalents(signal.channels), [LEAN_KBPS, RICH_KBPS], [0, 1]),
        np.interp(_swing_db(signal), [RICH_SWING_DB, LEAN_SWING_DB], [1, 0]),
    )

    def blend(lean: float, rich: float) -> float:
        return float(lean + richness * (rich - lean))

    shaping = Shaping(*map(round, map(blend, astuple(LEAN.shaping), astuple(RICH.shaping))))
    return replace(LEAN, shaping=shaping, price=blend(LEAN.price, RICH.price))


def _swing_db(signal: Signal) -> float:
    """The usual distance from the quiet frames of a probe to its loud ones. Probes of a pause do not count."""
    size = signal.rate // FRAMES_PER_S
    frames = min(PROBE_FRAMES, signal.length // size)
    if frames < FRAMES_PER_S:
        return LEAN_SWING_DB

    def powers(start: int) -> Real:
        """Of the first difference, so that rumble does not fill the gaps."""
        parts = slices(frames, max(1, BLOCK_VALUES // signal.channels // size))
        blocks = (signal.read(start + part.start * size, start + part.stop * size) for part in parts)
        return np.hstack([np.diff(block.reshape(len(block), -1, size)).var(2, dtype=float).sum(0) for block in blocks])

    starts = np.linspace(0, signal.length - frames * size, min(PROBES, signal.length // (frames * size)), dtype=int)
    quiet, loud = 10 * np.log10(np.quantile(spread(powers, starts.tolist()), [0.1, 0.9], axis=1) + 1e-60)
    return float(np.median((loud - quiet)[loud > loud.max() - 20]))


def default_kbps(rate: int, channels: int) -> float:
    return float(
        np.interp(rate, [8000, 16000, 24000, 32000, 44100], [16, 24, 32, 48, 64]) * _mono_equivalents(channels)
    )


def _mono_equivalents(channels: int) -> float:
    """The second channel of a pair takes half as many bits as the first."""
    return channels - channels // 2 / 2
