"""Finds an echo of under 2.5 ms, as two microphones give when they are mixed to one channel.

So short an echo only colours the sound, with notches at even steps. A voice has a colour of its own, but not one that
goes on with the same step, so one comb must explain both the lower and the upper half of the mean log spectrum.
"""

import numpy as np

from blindsep.dereverb.cepstrum import SHORTEST_S, TOP_HZ
from blindsep.dsp.arrays import SILENT_POWER, SMALL, Real, power, unit_scale
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft
from blindsep.models.echoes import Echo

WINDOW_S, LOWEST_HZ = 0.032, 250
BRIEFEST_S = 0.00055  # under this the notches are as far apart as a voice's formants
STEP_S = 8e-6
GAINS = np.array([-0.85, -0.55, 0.55, 0.85])
DEEPEST = 0.93  # what lies deeper in a notch is noise
EXPLAINED = 0.6  # of each half. Voices, rooms and music reach 0.4 by chance
PARTS = 4  # in time. Each must have the comb, or it may belong to one talker alone


def find_comb(samples: Real, rate: int) -> Echo | None:
    """In (sample,) of a few seconds or more, at a rate of about 16 kHz."""
    stft = Stft.lasting(WINDOW_S, rate)
    bins = np.arange(stft.bins_under(LOWEST_HZ, rate), stft.bins_under(min(TOP_HZ, 0.43 * rate), rate))
    powers = power(stft.by_frame(samples[None] * unit_scale(samples))[0][:, bins])
    logs = np.log(moving_mean(powers, 3, 0)[powers.sum(1) > 0.01 * powers.sum(1).mean()] + SILENT_POWER)
    if len(logs) < 16 * PARTS:
        return None

    def explained(spectrum: Real, delays: Real, gains: Real) -> Real:
        """(half, gain, delay): the part of the ripple that each comb explains."""
        cosines = np.cos(2 * np.pi / stft.size * delays[:, None] * bins, dtype=np.float32)
        cosines *= 1 - 2 / 3 * (np.pi * delays[:, None] / stft.size) ** 2  # the window's overlap with its echo
        combs = np.log(1 + gains[:, None, None] * (gains[:, None, None] + 2 * cosines), dtype=np.float32)
        halves = zip(np.array_split(spectrum, 2), np.array_split(combs, 2, axis=2), strict=True)
        return np.array([1 - _ripple(own - comb) / (_ripple(own) + SMALL) for own, comb in halves])

    delays = np.arange(BRIEFEST_S, SHORTEST_S, STEP_S) * rate
    scores = explained(logs.mean(0), delays, GAINS).min(0)
    gain, delay = np.unravel_index(scores.argmax(), scores.shape)
    delays = delays[delay] + STEP_S * rate * np.linspace(-1, 1, 21)
    gains = np.sign(GAINS[gain]) * np.arange(DEEPEST, 0.3, -0.02)
    scores = explained(logs.mean(0), delays, gains)
    gain, delay = np.unravel_index(scores.mean(0).argmax(), scores.shape[1:])
    parts = (explained(part.mean(0), delays[[delay]], gains[[gain]]).mean() for part in np.array_split(logs, PARTS))
    is_comb = scores[:, gain, delay].min() > EXPLAINED and min(parts) > EXPLAINED / 3
    return Echo(float(delays[delay]), gains[[gain]]) if is_comb else None


def _ripple(spectra: Real) -> Real:
    """The energy along the last axis that a cubic leaves. That takes up the sound's broad colour."""
    cubics = np.linalg.qr(np.vander(np.linspace(-1, 1, spectra.shape[-1]), 4))[0].astype(np.float32)
    centred = spectra - spectra.mean(-1, keepdims=True)
    energies: Real = np.vecdot(centred, centred) - ((centred @ cubics) ** 2).sum(-1)
    return energies
