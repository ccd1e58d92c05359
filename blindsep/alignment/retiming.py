"""Moves a recording onto another's timeline by its clock, and back."""

from dataclasses import dataclass
from functools import cached_property

from blindsep.alignment.clock import Clock
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Signal, Spliced


@dataclass(frozen=True)
class Retiming:
    """Where the clock has no drift and the rates are equal, samples are only moved."""

    signal: Signal
    clock: Clock
    rate: int
    """That of the new timeline."""
    start_s: float = 0.0
    """When the new timeline starts, on the clock's."""

    @cached_property
    def pieces(self) -> list[tuple[int, int, int]]:
        """The start, the stop and the new start of each, in samples once the drift is gone."""
        scale, first = self.rate / (1 + self.clock.drift), round(self.start_s * self.rate)
        return [
            (round(start * scale), round(stop * scale), round(start * scale) + round(offset * self.rate) - first)
            for start, stop, offset in self.clock.pieces(self.signal.seconds)
        ]

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The samples of the new timeline during which it was recording."""
        return [(max(0, place), max(0, place + stop - start)) for start, stop, place in self.pieces]

    def place(self, sample: int) -> float:
        """Where one of its own samples lands."""
        return (float(self.clock.place(sample / self.signal.rate)) - self.start_s) * self.rate

    def moved(self) -> Signal:
        steady = resampled(self.signal, self.rate, 1 + self.clock.drift)
        if self.clock == Clock() and not self.start_s:
            return steady
        return Spliced(steady, self.pieces, max((stop for _, stop in self.spans), default=0))

    def moved_back(self, other: Signal) -> Signal:
        """Any signal on the new timeline, on the recording's own. It is silent where that has no place."""
        pieces = [(place, place + stop - start, start) for start, stop, place in self.pieces]
        length = round(self.signal.seconds * self.rate / (1 + self.clock.drift))
        return resampled(Spliced(other, pieces, length), self.signal.rate, 1 / (1 + self.clock.drift))
