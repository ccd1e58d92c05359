"""What a fit removed, in words and as JSON values."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from blindsep.dsp.signal import Signal
from blindsep.models.base import Fit
from blindsep.models.matrix import Matrix
from blindsep.pipeline.deconvolution.echoes import Found
from blindsep.words import counted

MOST_NAMED = 8
NOTHING_FOUND = "no echo or reverberation found"


def untouched(channels: int, reason: str) -> Fit:
    return Fit(Matrix(np.eye(channels)), f"{reason}: left unchanged", evidence_of([], False))


def evidence_of(echoes: Sequence[Found], room: bool) -> dict[str, Any]:
    return {"method": "+".join(["echo"] * bool(echoes) + ["room"] * room) or "none", "echoes": list(echoes)}


def summary_of(echoes: Sequence[Found], room: bool, signal: Signal) -> str:
    by_channel = {}
    for channel, group in groupby(echoes, lambda echo: echo["channel"]):
        named = [_named(echo, signal.seconds) for echo in group]
        listed = ", ".join(named[:MOST_NAMED]) + ", ..." * (len(named) > MOST_NAMED)
        by_channel[channel] = f"removed {counted(len(named), 'echo', 'echoes')}: {listed}"
    lines = [f"channel {channel}: {line}" for channel, line in by_channel.items()]
    if len(by_channel) == signal.channels and len(set(by_channel.values())) == 1:
        lines = [by_channel[1]]
    return "\n".join(lines + ["removed the room's reverberation"] * room)


def _named(echo: Found, seconds: float) -> str:
    words: str = f"{echo['delay_ms']:.1f} ms at {echo['gain_db']:.1f} dB" + " repeating" * echo["repeats"]
    match echo["spans_s"]:
        case [[start, stop]] if stop - start < seconds - 0.02:
            return f"{words} from {start:.1f} to {stop:.1f} s"
        case [_, _, *_] as spans:
            return f"{words} in {len(spans)} parts"
    return words
