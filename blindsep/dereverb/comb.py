"""Finds an echo of under 2.5 ms, as two microphones give when they are mixed to one channel.

So short an echo only colours the sound, with notches at even steps. A voice has a colour of its own, but not one that
goes on with the same step, so one comb must explain both the lower and the upper half of the mean log spectrum.
"""

from functools import lru_cache

import numpy as np

from blindsep.dereverb.cepstrum import SHORTEST_S, TOP_HZ
from blindsep.dsp.arrays import SILENT_POWER, SMALL, Integers, Real, power, unit_scale
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft
from blindsep.models.echoes import Echo

WINDOW_S = 0.032  # long beside the delay, and too short to resolve a low voice's harmonics fully
LOWEST_HZ = 250  # below, the spectrum is the pitch's
BRIEFEST_S = 0.00055  # under this the notches are as far apart as a voice's formants
STEP_S = 8e-6  # of the coarse search: it moves the highest notch by a twentieth of their spacing
GAINS = np.array([-0.85, -0.55, 0.55, 0.85])  # of the coarse search
DEEPEST = 0.93  # what lies deeper in a notch is noise
EXPLAINED = 0.6  # of each half. Voices, rooms and music reach 0.4 by chance
PARTS = 4  # in time. Each must have the comb, or it may belong to one talker alone


def find_comb(samples: Real, rate: int) -> Echo | None:
    """In (sample,) of a few seconds or more, at a rate of about 16 kHz."""
    stft = Stft.lasting(WINDOW_S, rate)
    bins = _bins(stft, rate)
    powers = power(stft.by_frame(samples[None], unit_scale(samples))[0][:, bins])
    logs = np.log(moving_mean(powers, 3, 0)[powers.sum(1) > 0.01 * powers.sum(1).mean()] + SILENT_POWER)
    if len(logs) < 16 * PARTS:
        return None

    delays, combs = _coarse_combs(stft, rate)
    scores = _explained(logs.mean(0), combs).min(0)
    gain, delay = np.unravel_index(scores.argmax(), scores.shape)
    if scores[gain, delay] < EXPLAINED / 4:  # no finer step would bring it near
        return None
    delays = delays[delay] + STEP_S * rate * np.linspace(-1, 1, 21)
    gains = np.sign(GAINS[gain]) * np.arange(DEEPEST, 0.3, -0.02)
    combs = _combs(stft, bins, delays, gains)
    scores = _explained(logs.mean(0), combs)
    gain, delay = np.unravel_index(scores.mean(0).argmax(), scores.shape[1:])
    parts = (_explained(part.mean(0), combs)[:, gain, delay].mean() for part in np.array_split(logs, PARTS))
    is_comb = scores[:, gain, delay].min() > EXPLAINED and min(parts) > EXPLAINED / 3
    return Echo(float(delays[delay]), gains[[gain]]) if is_comb else None


def _bins(stft: Stft, rate: int) -> Integers:
    return np.arange(stft.bins_under(LOWEST_HZ, rate), stft.bins_under(min(TOP_HZ, 0.43 * rate), rate))


@lru_cache(1)  # for all channels
def _coarse_combs(stft: Stft, rate: int) -> tuple[Real, list[Real]]:
    delays = np.arange(BRIEFEST_S, SHORTEST_S, STEP_S) * rate
    return delays, _combs(stft, _bins(stft, rate), delays, GAINS)


def _combs(stft: Stft, bins: Integers, delays: Real, gains: Real) -> list[Real]:
    """The `_ripples` of each, as (gain, delay, bin)."""
    cosines = np.cos(2 * np.pi / stft.size * delays[:, None] * bins, dtype=np.float32)
    cosines *= 1 - 2 / 3 * (np.pi * delays[:, None] / stft.size) ** 2  # the window's overlap with its echo
    gains = gains[:, None, None].astype(np.float32)
    return _ripples(np.log(1 + gains * (gains + 2 * cosines)))


def _explained(spectrum: Real, combs: list[Real]) -> Real:
    """(half, gain, delay): the part of the ripple's energy that each comb explains."""
    halves = zip(_ripples(spectrum), combs, strict=True)
    return np.array([(2 * (comb @ own) - np.vecdot(comb, comb)) / (own @ own + SMALL) for own, comb in halves])


def _ripples(spectra: Real) -> list[Real]:
    """Each half of the last axis, less a cubic, which takes up the sound's broad colour."""
    halves = np.array_split(spectra, 2, axis=-1)
    cubics = (np.linalg.qr(np.vander(np.linspace(-1, 1, half.shape[-1], dtype=np.float32), 4))[0] for half in halves)
    return [half - half @ cubic @ cubic.T for half, cubic in zip(halves, cubics, strict=True)]
