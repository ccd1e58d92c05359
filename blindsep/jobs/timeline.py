"""Puts the files of separate recorders on the first one's timeline, and says how they differed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

from blindsep.alignment.clock import Clock
from blindsep.alignment.pieces import ACOUSTIC_S
from blindsep.alignment.retiming import Retiming
from blindsep.dsp.signal import Signal, Span, Stack
from blindsep.io.audiofile import AudioFile
from blindsep.io.recording import Recording
from blindsep.words import and_list

# The parts of the spectrum that a change of rate leaves flat: by anyone's converter, and by ours.
CONVERTED_BAND, RETIMED_BAND = 0.85, 0.92
OVERHANG_S = 0.05
"""Recorders that started or stopped together may seem this far apart."""
FOLLOWED_S, FOLLOWED_JUMP_S, FOLLOWED_DRIFT = 2.0, 0.25, 3e-4
"""The canceller follows a delay up to these by itself, and takes it for a loudspeaker's."""
MOST_GAPS_NAMED = 5


@dataclass(frozen=True)
class Timeline:
    signal: Signal
    retimings: list[Retiming]
    """One for each file."""
    band: float
    """The part of the spectrum that every recorder holds."""
    recorders: list[dict[str, Any]]
    notes: tuple[str, ...]

    def retiming_of(self, file: AudioFile) -> Retiming:
        return next(retiming for retiming in self.retimings if retiming.signal is file)

    @property
    def spans(self) -> list[list[tuple[int, int]]]:
        """For each channel, the samples during which it was recording."""
        spans = []
        for own in self.retimings:
            begins = round(own.place(round(cast(AudioFile, own.signal).start_s * own.signal.rate)))
            running = [(max(start, begins), min(stop, self.signal.length)) for start, stop in own.spans]
            spans += [running] * own.signal.channels
        return spans


def align(recording: Recording, tracks: bool = False, call: bool = False) -> Timeline:
    """Files that are in step stay as they are, and so does one that shares no sound with any other.

    For `tracks`, which go back to their own timelines afterwards, it starts with the earliest. For those and for a
    `call`, a delay that the canceller follows is left to it.
    """
    files, rate = recording.files, recording.rate
    clocks = _clocks_of(recording, tracks or call) if len(files) > 1 else [Clock()]
    start_s = min(clock.offsets[0] for clock in clocks) if tracks else 0
    retimings = [Retiming(file, clock, rate, start_s) for file, clock in zip(files, clocks, strict=True)]
    moved = [(file, clock) for file, clock in zip(files, clocks, strict=True) if clock != Clock()]
    if tracks:
        notes = [
            f"{file.name} {describe_clock(clock)}, and stays so. `blindsep sync` lines files up"
            for file, clock in moved
        ]
    else:
        notes = [f"{file.name} {describe_clock(clock)}: corrected{_advice(file, clock)}" for file, clock in moved]
    lowest_rate = min(file.rate for file in files)
    band = RETIMED_BAND if any(clock.drift for clock in clocks) else 1
    band = band if lowest_rate == rate else CONVERTED_BAND * lowest_rate / rate
    signal = Stack([retiming.moved() for retiming in retimings])
    length = signal.length if tracks or signal.length > recording.length + OVERHANG_S * rate else recording.length
    recorders = [clock_facts(file, clock) for file, clock in zip(files, clocks, strict=True)]
    return Timeline(Span(signal, 0, length), retimings, band, recorders, tuple(notes))


def _clocks_of(recording: Recording, is_followed: bool) -> list[Clock]:
    from blindsep.alignment.drift_refinement import refined
    from blindsep.alignment.placement import loudest_channel, place_all

    clocks = [clock or Clock() for clock in place_all(recording.files)]
    if is_followed:
        # Files that are in step with each other stay so, whichever of them shows that a recorder is the cause.
        starts = [clock.offsets[0] for clock in clocks if _is_between_recorders(clock)]
        clocks = [c if any(abs(c.offsets[0] - start) < ACOUSTIC_S for start in starts) else Clock() for c in clocks]
    first = recording.signals[0]
    return [
        refined(clock, loudest_channel(first), loudest_channel(signal)) if clock.drift else clock
        for clock, signal in zip(clocks, recording.signals, strict=True)
    ]


def _is_between_recorders(clock: Clock) -> bool:
    """Whether the delay is between two recorders, and not that of a call."""
    is_late = max(map(abs, clock.offsets)) > FOLLOWED_S
    has_gap = any(abs(seconds) > FOLLOWED_JUMP_S for _, seconds in gaps_of(clock))
    return clock.is_mutual or is_late or has_gap or abs(clock.drift) > FOLLOWED_DRIFT


def _advice(file: AudioFile, clock: Clock) -> str:
    return "; name it first to keep all of it" * (
        left_out_s(file, clock) > OVERHANG_S or clock.offsets[0] < -OVERHANG_S
    )


def left_out_s(file: Signal, clock: Clock) -> float:
    """What it recorded while the first recorder was paused."""
    return file.seconds - sum(stop - start for start, stop, _ in clock.pieces(file.seconds))


def gaps_of(clock: Clock) -> list[tuple[float, float]]:
    """The place on the first file's timeline and the length of each. One that the first file has is negative."""
    steps = zip(clock.cuts, pairwise(clock.offsets), strict=True)
    return [(before + cut / (1 + clock.drift), after - before) for cut, (before, after) in steps]


def clock_facts(file: AudioFile, clock: Clock) -> dict[str, Any]:
    facts = {"file": file.name, "offset_s": round(clock.offsets[0], 5), "drift_ppm": round(clock.drift * 1e6, 3)}
    gaps = [{"at_s": round(at, 3), "seconds": round(seconds, 4)} for at, seconds in gaps_of(clock)]
    return facts | {"gaps": gaps} if gaps else facts


def describe_clock(clock: Clock) -> str:
    offset_s, ppm, gaps = clock.offsets[0], clock.drift * 1e6, gaps_of(clock)
    facts = [f"started {abs(offset_s):.3f} s {'late' if offset_s > 0 else 'early'}"] * (abs(offset_s) >= 5e-4)
    facts += [f"runs {abs(ppm):.1f} ppm {'fast' if ppm > 0 else 'slow'}"] * bool(ppm)
    facts += _describe_gaps([gap for gap in gaps if gap[1] > 0], "missed")
    facts += _describe_gaps([gap for gap in gaps if gap[1] < 0], "has what the first file missed,")
    return and_list(facts or ["is under a millisecond off"])


def _describe_gaps(gaps: Sequence[tuple[float, float]], verb: str) -> list[str]:
    if len(gaps) > MOST_GAPS_NAMED:
        return [f"{verb} {sum(abs(seconds) for _, seconds in gaps):.3f} s in {len(gaps)} places"]
    return [f"{verb} {abs(seconds):.3f} s at {at:.1f} s" for at, seconds in gaps]
