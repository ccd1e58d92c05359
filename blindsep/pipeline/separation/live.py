"""Separates a stream.

Tracks go through the running canceller. Anything else gets the ordinary fit on its last seconds, cut to a short delay,
renewed while that helps, and followed by the running suppressor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.bleed.model import Debleed, FoundLeak
from blindsep.bleed.running_canceller import RunningCanceller
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal, Span
from blindsep.errors import InputError
from blindsep.models.live import Learning, Running
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.separation.choose import CAUTION, fit_separation
from blindsep.pipeline.separation.comparison import contrast, in_the_order_of
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Filter, Separation
from blindsep.suppression.running_residual import AfterFilter, SuppressingFollower
from blindsep.suppression.running_suppressor import Unwanted

MEMORY_S = 16
INTERVAL_S = 2.0
LOOKAHEAD_S, LAG_S = 0.22, 0.75
HOPS = 2  # of the suppressor in a block. Each block pays for the whole filter
JUDGED_S = 4
HANDICAP_DB = 0.5
EARLY_FITS, LATER_FITS = (1, 2, 4, 5, 6, 8), 5
"""In intervals: when the first fits start, and how far apart the rest are, which keeps the mean load low."""


@dataclass(frozen=True, kw_only=True)
class CancelledTracks(Separation):
    joined: tuple[tuple[int, int], ...]
    """The pairs of channels that held one sound with no delay, which the canceller leaves in both."""


class LiveTracks(Running[Separation]):
    """Each channel is a track. The fit's model is the canceller for files, which holds no taps and learns again."""

    def __init__(self, rate: int, channels: int, limit_db: float | None = None, denoise: bool = False) -> None:
        self._canceller = RunningCanceller(channels, rate, limit_db=limit_db, denoise=denoise)
        self.block = self.delay = self._canceller.hop
        microphones, remix = tuple(range(channels)), np.zeros((channels, channels))
        tracks = tuple((channel,) for channel in microphones)
        self._model = Debleed(rate, microphones, limit_db, denoise, tracks, remix, (), is_late=True)

    def step(self, samples: Real) -> Real:
        return self._canceller.step(samples)

    @property
    def fit(self) -> Separation:
        model, canceller = self._model, self._canceller
        return CancelledTracks(
            model,
            method="room",
            sources=model.outputs,
            filter=Filter.FOLLOWING,
            microphones=model.microphones,
            quality_db=(None,) * model.outputs,
            findings=tuple(FoundLeak(a, b, delay_s, False) for (a, b), delay_s in canceller.delays_s.items()),
            joined=tuple(sorted(pair for pair in canceller.joined if pair[0] < pair[1])),
        )


class LiveSources(SuppressingFollower[Separation]):
    def __init__(self, rate: int, channels: int, options: SeparationOptions) -> None:
        first, learning = _learning(rate, channels, options)
        outputs, add_up = first.model.outputs, options.reference is not None
        after = AfterFilter(outputs, rate, Unwanted.SOURCES, options.limit_db, options.denoise, add_up=add_up)
        super().__init__(first, rate, learning, after, HOPS)

    def leakage(self) -> tuple[Sequence[int], Real]:
        """As in a file, only a room's filter leaves anything to suppress."""
        fit, outputs = self.fit, self.fit.model.outputs
        if fit.method != "room" or fit.sources < 2:
            return fit.microphones or range(outputs), np.zeros(outputs)
        return fit.microphones, CAUTION * 10 ** (-np.array([gain or 0 for gain in fit.quality_db]) / 10)


def _learning(rate: int, channels: int, options: SeparationOptions) -> tuple[Separation, Learning[Separation]]:
    """The fit to start with, which passes the microphones through, and how to improve on it."""
    lookahead = round(LOOKAHEAD_S * rate)
    outputs = options.sources or channels
    untouched = Separation(Matrix(np.eye(outputs, channels)), method="none", sources=0)
    # A stream cannot change its number of channels, so without a count there is one output for each microphone.
    options = replace(options, tracks=options.tracks or not options.sources, adaptive=False)
    heard = 0

    def refit(recent: Signal, current: Separation) -> Separation:
        nonlocal heard
        if not np.ptp(recent.read(recent.length - rate, recent.length), axis=1).any():
            return current
        heard += 1
        if heard not in EARLY_FITS and (heard < EARLY_FITS[-1] or (heard - EARLY_FITS[-1]) % LATER_FITS):
            return current
        try:
            fit = fit_separation(recent, options)
        except InputError:  # for now one channel is dead, or all hear the same
            return current
        # A talker who has been quiet for a while keeps their filter.
        if fit.model.outputs != outputs or fit.sources < current.sources:
            return current
        judged = Span(recent, max(0, recent.length - JUDGED_S * rate), recent.length)
        if current is not untouched:
            fit = in_the_order_of(fit, current.model, judged)
        model = fit.model.portable()
        fit = replace(fit, model=Taps.imitating(model, rate, lookahead, round(LAG_S * rate)) if model.reach else model)
        if recent.seconds < MEMORY_S or fit.sources > current.sources:
            return fit
        old, new = (contrast(each.model, judged, 0, judged.length).mean() for each in (current, fit))
        return fit if new > old + HANDICAP_DB else current

    return untouched, Learning(refit, MEMORY_S, INTERVAL_S, lookahead)
