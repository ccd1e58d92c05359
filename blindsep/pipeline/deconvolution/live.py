"""Deconvolves a stream: a fit on its last seconds is kept until its own output shows an echo or a room."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.dereverb.model import MOST_MICROPHONES
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Samples, Signal
from blindsep.models.base import Model
from blindsep.models.compound import Chain, Schedule, SideBySide
from blindsep.models.echoes import SINC_REACH, EchoFilter
from blindsep.models.live import Follower, Learning, Running
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.result import Deconvolution, Unchanged, untouched
from blindsep.suppression.running_residual import ROOM_LEAKAGE, AfterFilter, SuppressingFollower
from blindsep.suppression.running_suppressor import Unwanted

MEMORY_S = 12
INTERVAL_S = 2.0
LONGEST_FILTER_S = 3  # every block pays for the filter's whole length
LOOKAHEAD = 2 * SINC_REACH


class _Dried(SuppressingFollower[Deconvolution]):
    def leakage(self) -> tuple[Sequence[int], Real]:
        channels = self.fit.model.outputs
        is_left = self.fit.dereverberated and channels <= MOST_MICROPHONES
        return range(channels), np.full(channels, ROOM_LEAKAGE * is_left)


@dataclass(frozen=True)
class LiveDeconvolution:
    fit: Callable[[Signal], Deconvolution]
    """`fit_deconvolution` with the user's options."""
    method: str
    max_delay_ms: float
    suppresses: bool
    """Only if asked, since that adds to the delay."""
    limit_db: float | None
    denoise: bool

    @property
    def memory_s(self) -> float:
        return max(MEMORY_S, 3 * self.max_delay_ms / 1000)

    def begin(self, channels: int, rate: int) -> Running[Deconvolution]:
        interval_s = INTERVAL_S * max(1, channels * rate / 96_000)  # more samples a second get fewer fits
        first, learning = (
            untouched(channels, Unchanged.TOO_SHORT),
            Learning(self._refit, self.memory_s, interval_s, LOOKAHEAD),
        )
        if not self.suppresses:
            return Follower(first, rate, learning)
        return _Dried(first, rate, learning, AfterFilter(channels, rate, Unwanted.ROOM, self.limit_db, self.denoise), 1)

    def _refit(self, recent: Signal, current: Deconvolution) -> Deconvolution:
        if not np.ptp(_last(recent, INTERVAL_S).whole(), axis=1).any() or self._still_holds(recent, current):
            return current
        found = self.fit(recent)
        if self.method == "infomax" or found.unchanged:
            return found
        # Only the echoes that last until now count, and their spans in the memory would mean nothing to the user.
        echoes = tuple(replace(echo, spans_s=()) for echo in found.echoes if echo.spans_s[-1][1] > recent.seconds - 0.1)
        if not echoes and not found.dereverberated:
            return untouched(recent.channels, Unchanged.NO_ECHO_OR_ROOM)
        if (model := _streamable(found.model, recent.rate)).lookahead > LOOKAHEAD:
            return untouched(recent.channels, Unchanged.ECHO_TOO_LOUD_TO_STREAM)
        return replace(found, model=model, echoes=echoes, late_db=None, learnt_from_s=recent.seconds)

    def _still_holds(self, recent: Signal, current: Deconvolution) -> bool:
        # A room's filter goes on improving until the memory is full; an echo's is soon as good as it gets.
        enough_s = self.memory_s if current.dereverberated else self.memory_s / 2
        if self.method == "room" or (current.learnt_from_s or 0) < enough_s:
            return False
        # The shorter look notices a change sooner, and the longer one a late echo.
        output = _last(current.model.applied_to(recent), max(2 * INTERVAL_S, 2.5 * self.max_delay_ms / 1000))
        return all(self.fit(part).unchanged for part in (_last(output, INTERVAL_S), output))


def _last(signal: Signal, seconds: float) -> Signal:
    return Samples(signal.read(max(0, signal.length - round(seconds * signal.rate)), signal.length), signal.rate)


def _streamable(model: Model, rate: int) -> Model:
    """What holds at the end of the recent past, with a short reach if the filter allows."""
    match model:
        case Chain(models) | SideBySide(models):
            return type(model)(tuple(_streamable(part, rate) for part in models))
        case Schedule(models):
            return _streamable(models[-1], rate)
        case EchoFilter(inverse=Taps(taps, lead)):
            cut = max(0, lead - LOOKAHEAD)
            if np.sum(taps[..., :cut] ** 2) < 0.01 * np.sum(taps**2):
                return Taps(taps[..., cut : lead + LONGEST_FILTER_S * rate], lead - cut)
    return model
