"""Surveys tracks for the canceller, and prefers a fixed filter to it where nothing moves: that reaches deeper."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindsep.bleed.canceller import Cancellation, cancel_bleed, leaks_between
from blindsep.bleed.leaks import Leak, Leaks
from blindsep.bleed.midpoints import TWO_OWNERS
from blindsep.bleed.regression import mixing_gains
from blindsep.dsp.arrays import TINY, Real, decibels
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft
from blindsep.errors import InputError
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.matrix import SUREST_DB, fit_matrix
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.quality import assess, most_gains_db
from blindsep.pipeline.separation.result import Separation

SURVEY_RATE = 8000
SURVEY_S, STRETCH_S = 42, 7  # a stretch is long beside the latest leak
REGRESSION_STFT = Stft(512, 256)
INSTANT_S = 2.5e-4  # a leak through a mixing desk is sooner than this, and one through the air later
STILL = 0.015  # the survey's movement is under 0.01 for heads that keep still, and near 0.1 for 2 cm of sway
MOST_STILL_TRACKS = 6  # a fixed filter for eight takes 600 MB, and hears too little of each talker to be the better
HELPFUL_DB = 10.0
EXACT_DB = 35.0  # a matrix claims up to 26 dB for bleed through the air, of which it takes out next to nothing
AGREEMENT = 3.0
"""Two estimates differ by the sum of their errors. A fixed filter that has failed is 14 times the canceller's off."""
OPTIMISM_DB = 4.0  # of a fixed filter's estimate for people who take turns


@dataclass(frozen=True, eq=False)
class Survey:
    """The canceller's work on the low band of stretches from all over a recording."""

    stretches: list[tuple[int, int]]
    tracks: Sequence[Sequence[int]]
    heard: Real
    rate: int
    leaks: Leaks

    @classmethod
    def of(cls, signal: Signal, tracks: Sequence[Sequence[int]]) -> "Survey":
        stretches = choose_stretches(signal, SURVEY_S, STRETCH_S)
        heard, rate = _low_band(signal, stretches), Narrowed(signal, SURVEY_RATE).rate
        return cls(stretches, tracks, heard, rate, leaks_between(heard, rate, tracks))

    @cached_property
    def cancelled(self) -> Cancellation:
        """A call, or an array, is known by its leaks alone, and is spared this."""
        return cancel_bleed(self.heard, self.rate, self.tracks, leaks=self.leaks)

    @property
    def channels(self) -> list[int]:
        return [channel for track in self.tracks for channel in track]

    @property
    def is_array(self) -> bool:
        """Whether the microphones are so near each other that the canceller cannot tell whose a sound is."""
        return max((leak.gap for leak in self.leaks.values()), default=TWO_OWNERS) < TWO_OWNERS

    def delayed(self, channel: int, leak: Leak) -> Real:
        """One channel, as late as this leak of it is."""
        places = np.arange(self.heard.shape[1])
        delays = leak.delays_s[places * len(leak.delays_s) // len(places)] * self.rate
        samples: Real = np.interp(places - delays, places, self.heard[channel], 0, 0)
        return samples

    def refutes(self, matrix: Separation) -> bool:
        """Whether a leak takes time, which no matrix undoes. That one's own estimate cannot see a faint one."""
        is_exact = _helped(matrix, EXACT_DB) >= len({target for _, target in self.leaks})
        return not is_exact and any(abs(leak.delay_s) >= INSTANT_S for leak in self.leaks.values())

    def vetted(self, matrix: Separation) -> Separation:
        """In a track where no leak was heard, a small gain is the chance likeness of two clean sounds."""
        targets = {target for _, target in self.leaks}
        gains = (
            0.0 if gain and gain < 2 * HELPFUL_DB and track not in targets else gain
            for track, gain in enumerate(matrix.quality_db)
        )
        return replace(matrix, quality_db=tuple(gains))

    def known_sounds(self) -> Separation | None:
        """A matrix that takes clean tracks out of those into which they were mixed, as a bed is from under a voice."""
        pairs, channels = self.leaks, self.channels
        if not pairs or {source for source, _ in pairs} & {target for _, target in pairs}:
            return None
        weights, spectra = np.eye(len(self.heard)), REGRESSION_STFT.by_frame(self.heard)[:, ::3, 2:]
        for target in {target for _, target in pairs}:
            known = [channel for source, into in pairs if into == target for channel in self.tracks[source]]
            for channel in self.tracks[target]:
                weights[channel, known] = -mixing_gains(spectra[channel], spectra[known])
        model = Matrix(weights[np.ix_(channels, channels)])
        gains_db = tuple(
            each.gain_db for each in assess(weights[channels] @ self.heard, self.heard[channels], SURVEY_RATE)
        )
        return Separation(model, method="matrix", sources=len(self.tracks), quality_db=gains_db)

    def confirmed(self, fit: Separation, signal: Signal) -> Separation | None:
        """The fit, if it is the better by this evidence. The signal has the tracks' channels."""
        cleaned, errors = (
            self.cancelled.samples[self.channels],
            np.maximum(self.cancelled.errors[self.channels].astype(float), TINY),
        )
        differences = (_low_band(fit.model.applied_to(signal), self.stretches) - cleaned).var(1) * cleaned.shape[1]
        if (differences / errors)[errors > TINY].mean() > AGREEMENT:
            return None
        least = (self.heard[self.channels] - cleaned).var(1) * cleaned.shape[1] / errors
        gains = (
            round(min(max((gain or 0) - OPTIMISM_DB, decibels(2 * own + 1)), SUREST_DB), 1)
            for gain, own in zip(fit.quality_db, least, strict=True)
        )
        return replace(fit, quality_db=tuple(gains), doubt=None)


def fit_fixed_tracks(signal: Signal, survey: Survey | None, options: SeparationOptions) -> Separation | None:
    """A plain matrix or a room's filter with an output for each channel, if one is worth having.

    The signal has the channels of the survey's tracks, in their order.
    """
    options, leaks = replace(options, tracks=True, adaptive=False), survey.leaks if survey else {}
    are_mono = not survey or len(survey.tracks) == signal.channels
    if not all(leak.is_near for leak in leaks.values()):
        return None
    with suppress(InputError):
        if options.method == "auto" and min((abs(leak.delay_s) for leak in leaks.values()), default=0) < INSTANT_S:
            fit = fit_matrix(signal, options) if are_mono else None
            if fit and not fit.doubt and not (survey and survey.refutes(fit)):
                fit = _over_the_whole(survey.vetted(fit) if survey else fit, signal)
                return fit if _helped(fit) else None
            if survey and (fit := survey.known_sounds()) and (fit := survey.confirmed(fit, signal)):
                return _over_the_whole(fit, signal)
        if not (survey and leaks and are_mono):
            return None
        from blindsep.pipeline.separation.room import fit_room

        sources, targets = map(set, zip(*leaks, strict=True))
        if survey.is_array:
            fit = fit_room(signal, options)
            return fit if not fit.doubt and _helped(fit) >= fit.sources > 1 else None
        if len(targets) == signal.channels <= MOST_STILL_TRACKS and survey.cancelled.movement < STILL:
            return survey.confirmed(fit_room(signal, replace(options, sources=options.sources or len(sources))), signal)
    return None


def _over_the_whole(fit: Separation, signal: Signal) -> Separation:
    pairs = zip(fit.quality_db, most_gains_db(fit.model.applied_to(signal), signal), strict=True)
    return replace(fit, quality_db=tuple(gain and min(gain, round(most, 1)) for gain, most in pairs))


def _helped(fit: Separation, least_db: float = HELPFUL_DB) -> int:
    return sum(gain is not None and gain >= least_db for gain in fit.quality_db)


def _low_band(signal: Signal, stretches: Sequence[tuple[int, int]]) -> Real:
    narrow = Narrowed(signal, SURVEY_RATE)
    return np.hstack(spread(lambda ends: narrow.read(*(end // narrow.factor for end in ends)), stretches))
