"""The canceller for a stream: it learns from each frame as that comes, and never looks further ahead.

    track_i = own_i + Σ_j leak_ij(own_j)

`LeakFinder` says which leaks there are, and each has a `LeakFilter`. What they leave is turned down to the room's tone
by Wiener's gain, with a decision-directed variance of the track's own sound (Ephraim and Malah 1984). Only the change
is transformed back, so a track with no leak keeps every bit.
"""

import numpy as np

from blindsep.bleed.running_filter import TAPS, LeakFilter
from blindsep.bleed.running_leaks import LATEST_S, Heard, LeakFinder
from blindsep.dsp.arrays import SMALL, TINY, Complex, Real, power
from blindsep.dsp.bands import VOICE, bands_of
from blindsep.dsp.delay_track import ACOUSTIC_S
from blindsep.dsp.stft import Stft
from blindsep.models.segmented import LARGEST_CHANGE
from blindsep.suppression.running_noise import RunningNoise
from blindsep.suppression.suppressor import DEEPEST_DENOISING, keeping_tone

WINDOW_S = 0.04  # the delay. With the pipe's and the work's own, it stays under 50 ms
CANCELLED_HZ = 8000  # as in a file: above, only the suppressor helps
ROUNDS = 2  # the first only finds whose the present frame is. A third gains nothing
MEMORY = 0.7  # the last frame's part in the own sound's variance. More would blunt the onsets
CAUTION, CAUTION_IN_SPEECH = 3.5, 0.7  # factors on the leftover. Bleed is heard in a pause, and harm in a word
PRESENT, SHARPNESS = 1.45, 5  # the mean over bands of log(1 + level / unwanted) that is as likely speech as not
OUTLIER = 10.0  # a band that is this many times its prediction holds the track's own sound
VARIANCE_DECAY = 0.8  # for the Kalman filter, which trusts a chance dip in a single frame too much
LARGEST_RISE = 2.0  # a band that comes out louder than this has a wrong filter, and goes back towards the input
JUMP_S = 0.015  # a call's buffer changes by 20 ms or more, and its filter then starts afresh


class RunningCanceller:
    """Takes `stft.hop` samples of each track at a time, and gives them back `delay` samples later.

    `limit_db` and `denoise` are as for `cancel_bleed`.
    """

    def __init__(self, tracks: int, rate: int, *, limit_db: float | None = None, denoise: bool = False) -> None:
        self.stft = stft = Stft.lasting(WINDOW_S, rate, 3)
        self.delay = stft.size - stft.hop
        self.delays_s: dict[tuple[int, int], float] = {}
        """Of each (source, target) leak that was found."""
        self._hop_s, self._bins = stft.hop / rate, stft.bins_under(CANCELLED_HZ, rate)
        self._bands, self._denoise = bands_of(stft, rate), denoise
        self._least = max(0 if limit_db is None else 10 ** (-limit_db / 20), DEEPEST_DENOISING * denoise)
        self._finder, self._noise = LeakFinder(tracks, stft, rate), RunningNoise(tracks, self._bands)
        self._filters: dict[tuple[int, int], LeakFilter] = {}
        self._heard, self._change = np.zeros((2, tracks, stft.size), np.float32)
        self._own = np.zeros((tracks, round(LATEST_S / self._hop_s) + 2 * TAPS, stft.bins), np.complex64)
        self._variances = self._noise.spectrum.copy()

    @property
    def joined(self) -> set[tuple[int, int]]:
        """See `LeakFinder`."""
        return self._finder.joined

    def step(self, samples: Real) -> Real:
        """From (track, hop) samples to as many."""
        stft, hop = self.stft, self.stft.hop
        self._heard = np.hstack([self._heard[:, hop:], samples], dtype=np.float32)
        spectra = np.fft.rfft(self._heard * stft.window, norm="ortho")
        for pair, leak in self._finder.hear(spectra, self._noise.spectrum).items():
            self._admit(pair, leak)
        for pair in self._filters.keys() & self.joined:
            del self._filters[pair]
        self._change += np.fft.irfft(self._cleaned(spectra) - spectra, norm="ortho") * stft.dual_window
        heard, change = self._heard[:, :hop], self._change[:, :hop]
        self._change = np.hstack([self._change[:, hop:], np.zeros_like(change)])
        # No change is far louder than the input, so silence stays silent.
        allowed, changed = LARGEST_CHANGE * np.vecdot(heard, heard), np.vecdot(change, change)
        output: Real = heard + change * np.sqrt(np.minimum(allowed, changed) / (changed + TINY))[:, None]
        return output

    def _admit(self, pair: tuple[int, int], heard: Heard) -> None:
        """A near leak keeps its filter, since another delay is then only a reflection, or a sound that is repeated."""
        known = self.delays_s.get(pair)
        if known is None or (known > ACOUSTIC_S and abs(heard.delay_s - known) > JUMP_S):
            self._filters[pair] = LeakFilter(
                max(0, heard.delay_s / self._hop_s), heard.coupling, self._bins, self._bands
            )
            self.delays_s[pair] = heard.delay_s

    def _cleaned(self, spectra: Complex) -> Complex:
        """One (track, bin) frame."""
        own, tone, bands = self._own, self._noise.spectrum, self._bands
        own[:, 1:] = own[:, :-1]
        own[:, 0] = 0
        for (source, _), leak in self._filters.items():
            leak.advance(own[source])
        own[:, 0], before = self._cancelled(spectra)[0], power(own[:, 1])
        for _ in range(ROUNDS):
            errors, leftover = self._cancelled(spectra)
            powers, expected = power(errors), bands.means(leftover + tone)
            levels = bands.means(powers)
            ratios = levels / (expected + SMALL * levels)
            evidence = (np.log1p(ratios[:, VOICE]).mean(1, keepdims=True) / PRESENT) ** SHARPNESS
            presence = evidence / (1 + evidence)
            unwanted = CAUTION * leftover + tone
            voice = presence * (MEMORY * before + (1 - MEMORY) * (powers - unwanted).clip(0))
            voice = presence * powers * (voice / (voice + unwanted)) ** 2
            own[:, 0] = errors * (voice / (voice + unwanted))
        leftover *= CAUTION + presence * (CAUTION_IN_SPEECH - CAUTION)
        cleaned: Complex = errors * self._gains(powers, voice, leftover)
        rises = bands.means(power(cleaned)) / (LARGEST_RISE * bands.means(power(spectra)) + SMALL * levels + TINY)
        cleaned += (spectra - cleaned) * bands.at_bins(1 - 1 / rises.clip(1))

        self._variances += (1 - VARIANCE_DECAY) * (powers + tone - self._variances)
        surprises = (1 - presence) * (ratios.clip(max=OUTLIER) - 1) / (1 + (ratios / OUTLIER) ** 2)
        is_live = np.count_nonzero(spectra, axis=1) > 0  # a muted track says nothing of its leaks
        for (source, target), leak in self._filters.items():
            if is_live[target] and leak.is_above(tone[source]):
                leak.learn(errors[target], self._variances[target], surprises[target], expected[target])
        self._noise.update(powers * is_live[:, None])
        return cleaned

    def _cancelled(self, spectra: Complex) -> tuple[Complex, Real]:
        """The frame without its predicted leaks, and the power that is left of them."""
        errors, leftover = spectra.copy(), np.zeros(spectra.shape, np.float32)
        for (_, target), leak in self._filters.items():
            predicted, left = leak.predict()
            errors[target, : self._bins] -= predicted
            leftover[target] += left
        return errors, leftover

    def _gains(self, powers: Real, voice: Real, leftover: Real) -> Real:
        """By the rule of `suppress`."""
        tone = self._noise.spectrum
        if self._denoise:
            gains = voice / (voice + tone + leftover)
        else:
            shares = (voice + tone) / (voice + tone + leftover)
            gains = keeping_tone(shares, tone / np.maximum(powers, tone))
        limited: Real = gains.clip(self._least)
        return limited
