"""Puts the files of separate recorders on the first one's timeline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blindsep.alignment.clocks import Clock, find_clock
from blindsep.dsp.excerpt import read_stretches
from blindsep.dsp.signal import Channels, Signal, Span, Stack
from blindsep.io.recording import Recording, resampled

# The parts of the spectrum that a change of rate leaves flat: by anyone's converter, and by ours.
CONVERTED_BAND, RETIMED_BAND = 0.85, 0.92
OVERHANG_S = 0.05
"""Recorders that stopped together may seem this far apart."""


@dataclass(frozen=True)
class Timeline:
    signal: Signal
    spans: list[tuple[int, int]]
    """The samples during which each channel was recording."""
    band: float
    """The part of the spectrum that every recorder holds."""
    recorders: list[dict[str, Any]]
    notes: tuple[str, ...]


def align(recording: Recording) -> Timeline:
    """Files that are in step stay as they are, and so does one that shares no sound with any other."""
    files, rate = recording.signals, recording.rate
    clocks = _find_clocks([_loudest_channel(file) for file in files]) if len(files) > 1 else [Clock()]
    placed, spans, recorders, notes = [], [], [], []
    for file, signal, clock in zip(recording.files, files, clocks, strict=True):
        steady, start = resampled(signal, rate, 1 + clock.drift), round(clock.start)
        placed.append(Span(steady, -start, max(-start, steady.length)) if start else steady)
        spans += [(max(0, start), max(0, start + steady.length))] * signal.channels
        offset_s, ppm = float(clock.start / rate), float(clock.drift * 1e6)
        recorders.append({"file": file.name, "offset_s": round(offset_s, 6), "drift_ppm": round(ppm, 3)})
        if start or clock.drift:
            note = f"{file.name} started {abs(offset_s):.3f} s {'late' if start > 0 else 'early'}"
            note += f" and runs {abs(ppm):.1f} ppm {'fast' if ppm > 0 else 'slow'}" * bool(ppm) + ": corrected"
            notes.append(note + "; name it first to keep its beginning" * (start < -OVERHANG_S * rate))
    lowest_rate = min(file.rate for file in recording.files)
    band = RETIMED_BAND if any(clock.drift for clock in clocks) else 1
    band = band if lowest_rate == rate else CONVERTED_BAND * lowest_rate / rate
    latest = max(stop for _, stop in spans)
    length = latest if latest > recording.length + OVERHANG_S * rate else recording.length
    spans = [(start, min(stop, length)) for start, stop in spans]
    return Timeline(Span(Stack(placed), 0, length), spans, band, recorders, tuple(notes))


def _find_clocks(signals: list[Signal]) -> list[Clock]:
    """Each against the first or, if it shares no sound with that, against the one before it."""
    clocks = [Clock()]
    for index, signal in enumerate(signals[1:], 1):
        clock = find_clock(signals[0], signal)
        if clock is None and index > 1 and (relative := find_clock(signals[index - 1], signal)):
            before = clocks[-1]
            clock = Clock(
                before.start + relative.start / (1 + before.drift), (1 + before.drift) * (1 + relative.drift) - 1
            )
        clocks.append(clock or Clock())
    return clocks


def _loudest_channel(signal: Signal) -> Signal:
    if signal.channels == 1:
        return signal
    return Channels(
        signal, [int(np.concatenate(read_stretches(signal, 4, 1), axis=1).var(1).argmax())] if signal.length else [0]
    )
