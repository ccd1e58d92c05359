"""A room's filter, and the suppressor after it, as one model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.late import suppress_room
from blindsep.dsp.arrays import TINY, Real, decibels, quantile
from blindsep.dsp.excerpt import NOTABLE_OFFSET
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model
from blindsep.models.segmented import Cleaned, InPlace

MOST_MICROPHONES = 2  # with more, WPE leaves so little of a room that suppressing it costs more than it gains
HEADROOM = 1.15, 3.0  # for one microphone and for several, where WPE leaves less than the network expects
BLOCK_S, QUIETEST = 0.05, 0.1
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
        samples = self.prediction.applied_to(signal).read(start, start + heard.shape[1]).astype(heard.dtype)
        removed, offsets = heard - samples, heard.mean(1, keepdims=True)
        offsets *= np.abs(offsets) > NOTABLE_OFFSET * heard[:, ::7].std(1, keepdims=True)
        heard, samples = (heard - offsets, samples - offsets) if offsets.any() else (heard, samples)
        is_wet = np.vecdot(removed, removed) > ROUNDING * np.vecdot(heard, heard)
        headroom = HEADROOM[bool(is_wet.sum() > 1)]

        def suppress(channel: int) -> float:
            taken = removed[channel] if is_wet[channel] and is_wet.sum() <= MOST_MICROPHONES else None
            if taken is None and not (self.denoise and heard[channel].any()):
                return 0
            samples[channel], error = suppress_room(
                samples[channel], self.rate, taken, limit_db=self.limit_db, denoise=self.denoise, headroom=headroom
            )
            return error

        errors = np.array(spread(suppress, range(len(heard))))
        findings = (self._pauses(heard, samples),) if self.denoise and heard.any() else ()
        samples += offsets
        return Cleaned(samples, errors, findings)

    def _pauses(self, heard: Real, cleaned: Real) -> Pauses:
        starts = np.arange(0, heard.shape[1], round(BLOCK_S * self.rate))
        before, after = (np.add.reduceat((each * each).sum(0), starts) for each in (heard, cleaned))
        quiet = (before > 0) & (before <= quantile(before, QUIETEST, before > 0))
        return Pauses(decibels(np.median(before[quiet] / (after[quiet] + TINY))))

    def linear_stage(self) -> Model:
        return self.prediction

    def portable(self) -> Model:
        return replace(self, prediction=self.prediction.portable())
