"""Tracks the pitch and quantises it in one step: the path that best fits the harmonics, less a price for its bits.

A pitch's fit is the match of a comb to the square root of the spectrum, as in SWIPE (Camacho and Harris 2008).
"""

from functools import cache

import numpy as np

from blindsep.dsp.arrays import TINY, Integers, Real

PER_OCTAVE = 32
"""Steps of 2.2%. Finer ones cost bits and gain no intelligibility."""
HERTZ = 55 * 2 ** (np.arange(104) / PER_OCTAVE)
"""The frequency of each pitch, from a deep voice to a child's."""
UNVOICED = len(HERTZ)
WINDOW_S = 0.048
"""It parts the harmonics of a voice at 60 Hz. A longer window blurs a pitch that moves."""
SPECTRUM_HZ, BIN_HZ = 2000, 15.625
"""Above 2 kHz harmonics are too unsteady to help."""
UNVOICED_FIT = 0.14
"""About the best fit that a comb finds in noise."""
ENERGY_EXPONENT = 0.25
"""A frame's fit counts by this power of its energy: the pitch of a quiet frame is not worth many bits."""


def neighbour_counts(size: int) -> Integers:
    """(last value, next value): the format's odds for a value that mostly moves little."""
    distances = np.abs(np.arange(size)[:, None] - np.arange(size))
    counts: Integers = 1 + 4096 // (1 + distances**2 + distances**3 // 2)
    return counts


PITCH_COUNTS = np.pad(neighbour_counts(UNVOICED), (0, 1), constant_values=8)
"""(last pitch, next pitch). A voiced or an unvoiced stretch lasts about 12 frames."""
PITCH_COUNTS[:, UNVOICED] = 768
PITCH_COUNTS[UNVOICED, UNVOICED] = 8192


def harmonic_fits(frames: Real, rate: int) -> Real:
    """(frame, pitch) from (frame, sample) of `WINDOW_S`. The last column is for an unvoiced frame."""
    combs = _combs()
    window = np.hanning(frames.shape[1] + 2)[1:-1].astype(np.float32)
    sizes = np.abs(np.fft.rfft(frames * window, round(rate / BIN_HZ), norm="ortho")[:, : combs.shape[1]])
    fits = np.sqrt(sizes / (sizes.sum(1, keepdims=True) + TINY)) @ combs.T
    energies = (sizes.astype(float) ** 2).sum(1, keepdims=True)
    loud = max(np.quantile(energies, 0.9), 1e-3 * energies.max(), TINY)  # a packet may hold just one word
    weights = np.minimum((energies / loud) ** ENERGY_EXPONENT, 1.5)
    return np.asarray(np.pad(fits, [(0, 0), (0, 1)], constant_values=UNVOICED_FIT) * weights, np.float32)


def track(fits: Real, price: float) -> Integers:
    """Viterbi's path through `harmonic_fits`, where each bit of it costs `price`."""
    bits = np.log2(PITCH_COUNTS.sum(1, keepdims=True) / PITCH_COUNTS)
    costs = (price * bits).astype(np.float32)
    totals = np.empty_like(fits)
    totals[0] = fits[0] - costs[UNVOICED]
    for frame in range(1, len(fits)):
        totals[frame] = fits[frame] + (totals[frame - 1][:, None] - costs).max(0)
    path = [totals[-1].argmax()]
    for before in totals[-2::-1]:
        path.append((before - costs[:, path[-1]]).argmax())
    return np.array(path[::-1])


@cache
def _combs() -> Real:
    """(pitch, bin), of length one. Higher teeth are weaker, or half the pitch would fit as well as the pitch."""
    hertz = np.arange(0, SPECTRUM_HZ, BIN_HZ)
    harmonic = hertz / HERTZ[:, None]
    first_valley = np.select([harmonic < 0.25, harmonic < 0.75], [0, 0.5], 1)
    fade = np.minimum(1, 4 * (1 - hertz / SPECTRUM_HZ))
    combs = np.cos(2 * np.pi * harmonic) * first_valley * fade / np.sqrt(np.maximum(harmonic, 1))
    return np.asarray(combs / np.linalg.norm(combs, axis=1, keepdims=True), np.float32)
