"""The canceller for a stream: it learns from each frame as that comes, and never looks further ahead.

    track_i = own_i + Σ_j leak_ij(own_j)

`LeakFinder` says which leaks there are, and each has a `LeakFilter`. The suppressor turns down what they leave. It also
says what is each track's own sound, which the filters take as their input, and beside which they learn slowly.
"""

import numpy as np

from blindsep.bleed.midpoints import Pair
from blindsep.bleed.running_filter import TAPS, LeakFilter
from blindsep.bleed.running_leaks import LATEST_S, Heard, LeakFinder
from blindsep.bleed.running_leftover import RunningLeftover
from blindsep.dsp.arrays import SMALL, TINY, Complex, Mask, Real, power
from blindsep.dsp.bands import VOICE, bands_of
from blindsep.dsp.delay_track import ACOUSTIC_S
from blindsep.suppression.network import Network
from blindsep.suppression.running_frames import RunningFrames
from blindsep.suppression.running_suppressor import Frame, Observer, RunningSuppressor, Unwanted

CANCELLED_HZ = 8000  # as in a file: above, only the suppressor helps
CAUTION = 3.5  # a factor on the leftover, in the first guess at whose the present frame is
VARIANCE_DECAY = 0.7  # for the Kalman filter, which trusts a chance dip in a single frame too much
LARGEST_RISE = 2.0  # a band that comes out louder than this has a wrong filter, and goes back towards the input
JUMP_S = 0.015  # a call's buffer changes by 20 ms or more, and its filter then starts afresh


class RunningCanceller:
    """Takes `hop` samples of each track at a time, and gives them back `hop` samples later.

    The options are as for `cancel_bleed`.
    """

    def __init__(
        self,
        tracks: int,
        rate: int,
        *,
        limit_db: float | None = None,
        denoise: bool = False,
        network: Network | None = None,
        observe: Observer | None = None,
    ) -> None:
        self._frames = RunningFrames(tracks, rate)
        self.hop, stft = self._frames.hop, self._frames.stft
        self.delays_s: dict[Pair, float] = {}
        """Of each (source, target) leak that was found."""
        self._hop_s, self._bins, self._bands = (
            stft.hop / rate,
            stft.bins_under(CANCELLED_HZ, rate),
            bands_of(stft, rate),
        )
        latest = round(LATEST_S / self._hop_s) + TAPS
        self._finder, self._filters = LeakFinder(tracks, stft, rate), dict[Pair, LeakFilter]()
        self._leftover = RunningLeftover(tracks, self._bands.count, latest)
        self._suppressor = RunningSuppressor(tracks, self._bands, Unwanted.BLEED, limit_db, denoise, network, observe)
        self._own = np.zeros((tracks, latest + TAPS, self._bins), np.complex64)
        self._has_sounded = np.zeros(self._own.shape[:2], bool)
        self._variances = self._suppressor.noise.spectrum[:, : self._bins].copy()

    @property
    def joined(self) -> set[Pair]:
        """See `LeakFinder`."""
        return self._finder.joined

    def step(self, samples: Real) -> Real:
        """From (track, hop) samples to as many."""
        spectra = self._frames.spectra(samples)
        cleaned = self._cleaned(spectra)
        for pair, leak in self._finder.hear(self._searched(spectra), self._suppressor.noise.spectrum).items():
            self._admit(pair, leak)
        for pair in self._filters.keys() & self.joined:
            del self._filters[pair]
            self._leftover.start(pair, 0, 0)
        return self._frames.changed(cleaned - spectra)

    def _searched(self, spectra: Complex) -> Complex:
        """Without its known leaks, a track shows a talker who starts over another. But a call's delay may jump."""
        far = {target for (_, target), delay_s in self.delays_s.items() if delay_s > ACOUSTIC_S}
        searched, near = spectra[:, : self._bins].copy(), list({target for _, target in self._filters} - far)
        searched[near] = self._own[near, 0]
        return searched

    def _admit(self, pair: Pair, heard: Heard) -> None:
        """A near leak keeps its filter, since another delay is then only a reflection, or a sound that is repeated."""
        known = self.delays_s.get(pair, 0)
        if pair not in self._filters or (known > ACOUSTIC_S and abs(heard.delay_s - known) > JUMP_S):
            self._filters[pair] = leak = LeakFilter(max(0, heard.delay_s / self._hop_s), heard.coupling, self._bins)
            self._leftover.start(pair, leak.skipped, heard.coupling)
            self.delays_s[pair] = heard.delay_s

    def _cleaned(self, spectra: Complex) -> Complex:
        """One (track, bin) frame."""
        bands = self._bands
        errors, leftover, leaks = self._predicted(spectra)
        doubts = np.zeros_like(self._variances)
        for (_, target), leak in leaks.items():
            doubts[target] += leak.doubt()
        leftover += bands.means(doubts)  # a filter that is new leaves nearly all
        gains, shares = self._suppressor.step(Frame(errors, spectra - errors, leftover, doubts))
        is_live = np.count_nonzero(spectra, axis=1) > 0  # a muted track says nothing of its leaks
        self._learn(errors, shares, leftover, leaks, is_live)
        cleaned = errors * gains
        levels = bands.means(power(cleaned))
        rises = levels / (LARGEST_RISE * bands.means(power(spectra)) + SMALL * levels + TINY)
        bounded: Complex = cleaned + (spectra - cleaned) * bands.at_bins(1 - 1 / rises.clip(1))
        return bounded

    def _predicted(self, spectra: Complex) -> tuple[Complex, Real, dict[Pair, LeakFilter]]:
        """The frame without its leaks, the level that is left of them, and the filters that took part.

        Tap 0 needs this frame's own sounds. A first guess takes all that is new, and a second Wiener's share of it.
        """
        own, bands, bins = self._own, self._bands, self._bins
        own[:, 1:], self._has_sounded[:, 1:] = own[:, :-1], self._has_sounded[:, :-1]
        own[:, 0] = 0
        guess = self._cancelled(spectra, leaks := self._active())
        own[:, 0], leftover = guess[:, :bins], self._leftover.predict(bands.means(power(guess)))
        guess = self._cancelled(spectra, leaks)
        powers = power(guess)
        guess *= (powers / (powers + bands.at_bins(CAUTION * leftover) + self._suppressor.noise.spectrum)) ** 2
        self._take_as_own(guess)
        leaks = self._active()
        return self._cancelled(spectra, leaks), self._leftover.predict(bands.means(power(guess))), leaks

    def _learn(
        self, errors: Complex, shares: Real, leftover: Real, leaks: dict[Pair, LeakFilter], is_live: Mask
    ) -> None:
        bands, bins, tone, powers = self._bands, self._bins, self._suppressor.noise.spectrum, power(errors)
        self._take_as_own(errors * shares)
        self._variances += (1 - VARIANCE_DECAY) * ((powers + tone)[:, :bins] - self._variances)
        for (_, target), leak in leaks.items():
            if is_live[target]:
                leak.learn(errors[target, :bins], self._variances[target])
        voices, expected = bands.means(powers * shares**2), leftover + bands.means(tone)
        presence = voices / (voices + expected)
        presence = np.maximum(presence, (2 * presence[:, VOICE].mean(1, keepdims=True)).clip(max=1))
        self._leftover.learn(voices, bands.means(powers), expected, (1 - presence) * is_live[:, None])

    def _take_as_own(self, spectra: Complex) -> None:
        self._own[:, 0] = own = spectra[:, : self._bins]
        self._has_sounded[:, 0] = (power(own) / self._suppressor.noise.spectrum[:, : self._bins]).mean(1) > 1

    def _active(self) -> dict[Pair, LeakFilter]:
        """The leaks whose sources have lately sounded. Passing over the rest saves most of the work on many tracks."""
        sounded = self._has_sounded.tolist()
        each = self._filters.items()
        return {pair: leak for pair, leak in each if any(sounded[pair[0]][leak.skipped : leak.skipped + TAPS])}

    def _cancelled(self, spectra: Complex, leaks: dict[Pair, LeakFilter]) -> Complex:
        """The frame without its predicted leaks."""
        errors = spectra.copy()
        for (source, target), leak in leaks.items():
            errors[target, : self._bins] -= leak.predict(self._own[source].T)
        return errors
