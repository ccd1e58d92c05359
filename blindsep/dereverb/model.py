"""A room's filter, and the suppressor after it, as one model."""

from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.late import suppress_room
from blindsep.dsp.arrays import TINY, Real, decibels, quantile
from blindsep.dsp.offset import notable_offsets
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model
from blindsep.models.segmented import SHORTEST_SEGMENT_S, Cleaned, InPlace

MOST_MICROPHONES = 2  # with more, WPE leaves so little of a room that suppressing it costs more than it gains
HEADROOM = 1.15, 3.0  # for one microphone and for several, where WPE leaves less than the network expects
BLOCK_S, QUIETEST = 0.05, 0.1  # the pauses are the quietest tenth of the blocks, each shorter than a gap in talk
ROUNDING = 1e-10  # of a channel's power: a filter that changes less has only passed it through a transform


class Pauses(NamedTuple):
    quieter_db: float
    """The median fall of one segment's quietest moments."""


class _Held(Signal):
    """A signal of which one stretch is at hand, so that earlier stages need not compute that again."""

    def __init__(self, signal: Signal, samples: Real, start: int) -> None:
        self.signal, self.samples, self.start = signal, samples, start
        self.rate, self.channels, self.length = signal.rate, signal.channels, signal.length

    def _within(self, start: int, stop: int) -> Real:
        first, last = (min(max(start, end), stop) for end in (self.start, self.start + self.samples.shape[1]))
        held = self.samples[:, first - self.start : last - self.start]
        return np.concatenate([self.signal.read(start, first), held, self.signal.read(last, stop)], axis=1)


@dataclass(frozen=True, eq=False)
class Dried(InPlace):
    prediction: Model
    """WPE's filter. Where it passes a channel as it is there is no room, and only noise is suppressed."""

    def __post_init__(self) -> None:
        if not self.prediction.inputs == self.prediction.outputs == self.inputs:
            raise ValueError("the filter must keep the channels")
        super().__post_init__()

    @property
    def segment_s(self) -> float:
        """It learns only the tone and a few weights, so short ones serve, and save memory."""
        return 1.5 * SHORTEST_SEGMENT_S

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        predicted, samples = self.prediction.applied_to(_Held(signal, heard, start)), np.empty_like(heard, order="C")
        changes = np.zeros(len(heard))
        for part in slices(heard.shape[1], predicted.block_size):
            samples[:, part] = predicted.read(start + part.start, start + part.stop)
            removed = heard[:, part] - samples[:, part]
            changes += np.vecdot(removed, removed)
        is_wet = changes > ROUNDING * np.vecdot(heard, heard)
        np.copyto(samples, heard, where=~is_wet[:, None])  # or rounding would count as a change that leaves no error
        offsets = notable_offsets(heard.mean(1), heard[:, ::7].std(1))[:, None]
        headroom = HEADROOM[bool(is_wet.sum() > 1)]

        def suppress(channel: int) -> float:
            taken = heard[channel] - samples[channel] if is_wet[channel] and is_wet.sum() <= MOST_MICROPHONES else None
            if taken is None and not (self.denoise and np.ptp(heard[channel])):
                return 0
            samples[channel] -= offsets[channel]
            cleaned, error = suppress_room(
                samples[channel], self.rate, taken, limit_db=self.limit_db, denoise=self.denoise, headroom=headroom
            )
            np.add(cleaned, offsets[channel], out=samples[channel])
            return error

        errors = np.array(spread(suppress, range(len(heard))))
        return Cleaned(samples, errors, self._pauses(heard, samples, offsets) if self.denoise else ())

    def _pauses(self, heard: Real, cleaned: Real, offsets: Real) -> tuple[Pauses, ...]:
        heard, cleaned = (heard - offsets, cleaned - offsets) if offsets.any() else (heard, cleaned)
        size = min(round(BLOCK_S * self.rate), heard.shape[1])
        blocks = (each[:, : each.shape[1] // size * size].reshape(len(each), -1, size) for each in (heard, cleaned))
        before, after = (np.vecdot(each, each).sum(0) for each in blocks)
        quiet = (before > 0) & (before <= quantile(before, QUIETEST, before > 0))
        return (Pauses(decibels(median(before[quiet] / (after[quiet] + TINY)))),) if quiet.any() else ()

    def linear_stage(self) -> Model:
        return self.prediction

    def portable(self) -> Model:
        return replace(self, prediction=self.prediction.portable())
