"""Separates a stream.

Tracks go through the running canceller. Anything else gets the ordinary fit on its last seconds, cut to a short delay,
and renewed while that helps.
"""

from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.signal import Signal, Span
from blindsep.errors import InputError
from blindsep.models.live import Learning, Running
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.separation.choose import fit_separation
from blindsep.pipeline.separation.comparison import contrast, in_the_order_of
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Filter, Separation

MEMORY_S = 16
INTERVAL_S = 2.0
LOOKAHEAD_S, LAG_S = 0.25, 0.75
JUDGED_S = 4
HANDICAP_DB = 0.5
EARLY_FITS, LATER_FITS = (1, 2, 4, 5, 6, 8), 5
"""In intervals: when the first fits start, and how far apart the rest are, which keeps the mean load low."""


@dataclass(frozen=True, kw_only=True)
class LiveTracks(Separation):
    joined: tuple[tuple[int, int], ...]
    """The pairs of channels that held one sound with no delay, which the canceller leaves in both."""


def begin_tracks(rate: int, channels: int, options: SeparationOptions) -> Running[Separation]:
    """Each channel is a track. The fit's model is the canceller for files, which holds no taps and learns again."""
    from blindsep.bleed.model import Debleed, FoundLeak
    from blindsep.bleed.running_canceller import RunningCanceller

    canceller = RunningCanceller(channels, rate, limit_db=options.limit_db, denoise=options.denoise)
    microphones, remix = tuple(range(channels)), np.zeros((channels, channels))
    tracks = tuple((channel,) for channel in microphones)
    model = Debleed(rate, microphones, options.limit_db, options.denoise, tracks, remix, (), is_late=True)

    def found() -> Separation:
        return LiveTracks(
            model,
            method="room",
            sources=channels,
            filter=Filter.FOLLOWING,
            microphones=microphones,
            quality_db=(None,) * channels,
            findings=tuple(FoundLeak(a, b, delay_s, False) for (a, b), delay_s in canceller.delays_s.items()),
            joined=tuple(sorted(pair for pair in canceller.joined if pair[0] < pair[1])),
        )

    return Running(canceller.step, canceller.stft.hop, canceller.delay, found)


def begin_separation(rate: int, channels: int, options: SeparationOptions) -> tuple[Separation, Learning[Separation]]:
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
