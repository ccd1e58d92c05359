"""A room's filter, and the suppressor after it, as one model."""

from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.late import suppress_room
from blindsep.dsp.arrays import TINY, Real, decibels, quantile
from blindsep.dsp.offset import notable_offsets
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Samples, Signal, Span
from blindsep.models.base import Model
from blindsep.models.segmented import Cleaned, InPlace

MOST_MICROPHONES = 2  # with more, WPE leaves so little of a room that suppressing it costs more than it gains
HEADROOM = 1.15, 3.0  # for one microphone and for several, where WPE leaves less than the network expects
BLOCK_S, QUIETEST = 0.05, 0.1  # the pauses are the quietest tenth of the blocks, each shorter than a gap in talk
ROUNDING = 1e-10  # of a channel's power: a filter that changes less has only passed it through a transform


class Pauses(NamedTuple):
    quieter_db: float
    """The median fall of one segment's quietest moments."""


@dataclass(frozen=True, eq=False)
class Dried(InPlace):
    prediction: Model
    """WPE's filter. Where it passes a channel as it is there is no room, and only noise is suppressed."""

    def __post_init__(self) -> None:
        if not self.prediction.inputs == self.prediction.outputs == self.inputs:
            raise ValueError("the filter must keep the channels")
        super().__post_init__()

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        samples = self._predicted(signal, heard, start)
        removed, offsets = heard - samples, notable_offsets(heard.mean(1), heard[:, ::7].std(1))[:, None]
        heard, samples = (heard - offsets, samples - offsets) if offsets.any() else (heard, samples)
        is_wet = np.vecdot(removed, removed) > ROUNDING * np.vecdot(heard, heard)
        headroom = HEADROOM[bool(is_wet.sum() > 1)]

        def suppress(channel: int) -> float:
            taken = removed[channel] if is_wet[channel] and is_wet.sum() <= MOST_MICROPHONES else None
            if taken is None and not (self.denoise and heard[channel].any()):
                return 0
            samples[channel], error = suppress_room(
                samples[channel],
                self.rate,
                taken,
                limit_db=self.limit_db,
                denoise=self.denoise,
                headroom=headroom,
            )
            return error

        errors = np.array(spread(suppress, range(len(heard))))
        findings = self._pauses(heard, samples) if self.denoise else ()
        samples += offsets
        return Cleaned(samples, errors, findings)

    def _predicted(self, signal: Signal, heard: Real, start: int) -> Real:
        """The filter's output. Only its margins are read again, since earlier stages would have to compute them."""
        first, stop = start - self.prediction.reach, start + heard.shape[1]
        parts = signal.read(first, start), heard, signal.read(stop, stop + self.prediction.lookahead)
        held = Span(Samples(np.concatenate(parts, axis=1), signal.rate), -first, signal.length - first)
        return self.prediction.applied_to(held).read(start, stop).astype(heard.dtype)

    def _pauses(self, heard: Real, cleaned: Real) -> tuple[Pauses, ...]:
        size = min(round(BLOCK_S * self.rate), heard.shape[1])
        blocks = (each[:, : each.shape[1] // size * size].reshape(len(each), -1, size) for each in (heard, cleaned))
        before, after = (np.vecdot(each, each).sum(0) for each in blocks)
        quiet = (before > 0) & (before <= quantile(before, QUIETEST, before > 0))
        return (Pauses(decibels(median(before[quiet] / (after[quiet] + TINY)))),) if quiet.any() else ()

    def linear_stage(self) -> Model:
        return self.prediction

    def portable(self) -> Model:
        return replace(self, prediction=self.prediction.portable())
