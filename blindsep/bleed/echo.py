"""Cancels an untidy echo in one channel: one that drifts, has passed a loudspeaker, or is of only one talker.

    heard = own + leak(own, some time earlier)

So it is the channel's leak into itself. Each round predicts it from the present estimate of the own sound, as extended
least squares does. The leak's gain follows the echo as it comes and goes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from blindsep.bleed.canceller import CANCELLED_BINS
from blindsep.bleed.leak_filter import follow, predict_leak, retimed
from blindsep.bleed.leaks import RUMBLE_BINS, SEARCH, delayed, whitened
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import TINY, Complex, Real, decibels, power, unit_scale
from blindsep.dsp.bands import Bands
from blindsep.dsp.delay_track import track_delay
from blindsep.dsp.smoothing import moving_mean
from blindsep.suppression.leftover import bases_of
from blindsep.suppression.network import built_in_network
from blindsep.suppression.suppressor import FINE_BINS, Residual, suppress

SHORTEST_S = 0.03  # a voice's pitch repeats sooner
APART_S = 0.1  # the filter of a shorter echo would reach the frame that it predicts, and cancel the voice
CHANCE = 11.5  # the significance that dry speech reaches
ROOM_S, ROOM_SIGNIFICANCE = (0.1, 0.145, 0.22), (15, 4.5, 2.2)
"""What a wall's reflection reaches in one second, by its delay. That is WPE's work."""
LEAST_ASYMMETRY_DB, LEAST_ASYMMETRY = 0.15, 0.3
"""The likelihood that is gained only forward in time, and its part of the whole. A beat gains as much backward."""
TAPS = 9
COLOUR_BINS = 243  # a finer colour would let a short echo's filter predict the pitch
ROUNDS, SHORT_ROUNDS, TRIAL_ROUNDS = 5, 12, 2  # each gains about 3 dB at first, and a short echo's are cheap
FIRST_DOUBT, DOUBT_DECAY = 0.4, 0.4
"""The variance of the echo's gain. Without it the pauses after a talker who does not echo would rule the fit."""
STIFFNESS, SHORT_STIFFNESS = 4.0, 100.0  # an echo may stop at any word, but a short one is easily taken for a vowel
FRAMES_PER_TAP = 200  # nearly all is double talk, so each frame tells little
CAUTION = 2.0  # the network expects half the true error, since it has learnt with a source that holds no echo


@dataclass(frozen=True, eq=False)
class EchoCancellation:
    samples: Real
    level_db: float
    """Of what was cancelled, beside what is left."""
    error: float
    """The expected energy of what is still wrong."""


def find_untidy_echo(samples: Real, rate: int, longest_s: float = 2.0) -> Real | None:
    """The echo's delay in seconds, for each of the suppressor's frames.

    It tries the delay at which (sample,) is most like itself. An echo only follows, so that must fail backward.
    """
    track = _track(samples, rate)
    white = whitened(track, np.ones_like(track.levels))[0]
    path = track_delay(white, white, SEARCH.hop / track.hop_s, longest_s, SHORTEST_S) if white.any() else None
    if path is None or path.offsets.min() < SHORTEST_S:
        return None
    times = (np.arange(len(track.levels)) + 1.5) * track.hop_s
    delays_s = path.at(times - path.at(times))
    of_a_room = np.interp(delays_s.min(), ROOM_S, ROOM_SIGNIFICANCE) * (len(samples) / rate) ** 0.5
    if path.significance < max(CHANCE, of_a_room):
        return None

    def gain_db(track: Track, delays_s: Real) -> float:
        echo = next(islice(_rounds(track, delays_s, FINE_BINS), TRIAL_ROUNDS - 1, None))[1]
        return _likelihood_db(track, track.spectra[..., :FINE_BINS] - echo)

    if (forward := gain_db(track, delays_s)) < 0:
        return None
    asymmetry = forward - gain_db(_track(samples[::-1], rate), delays_s[::-1])
    return delays_s if asymmetry > max(LEAST_ASYMMETRY_DB, LEAST_ASYMMETRY * forward) else None


def cancel_echo(samples: Real, rate: int, delays_s: Real, *, limit_db: float | None = None) -> EchoCancellation:
    """From what `find_untidy_echo` found in the same samples. `limit_db` is how far the suppressor may go."""
    track, scale = _track(samples, rate), unit_scale(samples)
    # A short echo lies on its own syllable, which the suppressor would lower with it.
    rounds, limit_db = (SHORT_ROUNDS, 0) if delays_s.min() < APART_S else (ROUNDS, limit_db)
    source, removed = next(islice(_rounds(track, delays_s, CANCELLED_BINS), rounds - 1, None))
    spectra, bands = track.spectra.copy(), track.bands
    spectra[..., :CANCELLED_BINS] -= removed
    level_db = decibels(power(removed).sum() / (power(spectra).sum() + TINY))
    levels = delayed(bands.means(power(spectra[0])), delays_s / track.hop_s) + TINY
    bases, pattern = bases_of(levels, bands.means(power(removed[0]))), power(source[0, :, :FINE_BINS])
    residual = Residual.predicted(spectra, removed, track.noise, bands, [bases], [(slice(None), pattern)])
    error = suppress(residual, built_in_network("bleed"), limit_db=limit_db)
    change = track.stft.from_frames(spectra - track.spectra, len(samples), 1 / scale)[0]
    return EchoCancellation(samples + change, level_db, CAUTION * error / scale**2)


def _track(samples: Real, rate: int) -> Track:
    return Track.of(samples[None], rate, unit_scale(samples))


def _likelihood_db(track: Track, cleaned: Complex) -> float:
    before, after = (moving_mean(power(each[0, :, :FINE_BINS]), 3) for each in (track.spectra, cleaned))
    floor = 3 * track.noise.spectrum[:FINE_BINS] + 1e-4 * before.mean(0)
    return float(10 * np.log10((before + floor) / (after + floor))[:, RUMBLE_BINS:].mean())


def _rounds(track: Track, delays_s: Real, bins: int) -> Iterator[tuple[Complex, Complex]]:
    """Ever better estimates of the delayed own sound and of its echo, in the lowest bins."""
    heard = own = track.spectra[..., :bins]
    bands, frames = track.bands.under(bins), np.arange(heard.shape[1])
    doubt, gains = FIRST_DOUBT, None
    while True:
        source = retimed(own, delays_s / track.hop_s, frames, exactly=True)
        variance = moving_mean(power(own[0]) + doubt * power(source[0]), 3, 0) + track.noise.spectrum[:bins]
        if delays_s.min() < APART_S:
            echo = _coloured(source[0], heard[0], 1 / variance, bands)[None]
        else:
            echo, gains = predict_leak(
                source, heard, 1 / variance, bands, TAPS, gains, stiffness=STIFFNESS, frames_per_tap=FRAMES_PER_TAP
            )
        yield source, echo
        own, doubt = heard - echo, doubt * DOUBT_DECAY


def _coloured(source: Complex, heard: Complex, weights: Real, bands: Bands) -> Complex:
    """The echo as the source times a gain that is smooth over frequency, and so brief in time."""
    products, energies = (heard * source.conj() * weights).sum(0), (power(source) * weights).sum(0)
    echo: Complex = source * (moving_mean(products, COLOUR_BINS) / (moving_mean(energies, COLOUR_BINS) + TINY))
    return echo * follow(echo, heard, weights, bands, SHORT_STIFFNESS)
