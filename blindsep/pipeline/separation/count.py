"""Counts the sources: separates as many as there are microphones, and sees how many outputs ever lead.

A spare output holds noise, and the reverberation that a window cannot follow. It may be the loudest in a pause, but
it never accounts for much of a peak.
"""

import numpy as np

from blindsep.bss.aligned_auxiva import aligned_auxiva
from blindsep.dsp.arrays import SILENT_POWER, Real, power
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.smoothing import moving_mean
from blindsep.pipeline.separation.room_frames import longest_stft, spectra_of, unit_of

LOW_HZ, WIDTH_HZ = 200, 2500
DENSE_S = 20
BEST_FRAMES = 0.02
SECOND_LEADS, LATER_LEAD = 0.54, 0.28
"""The part of a peak that a source reaches at best. In a crowd it is smaller, and so is that of a spare output."""


def count_sources(excerpt: Excerpt) -> int:
    leads = _leads(excerpt)
    return 1 if leads[1] < SECOND_LEADS else int((leads >= LATER_LEAD).sum())


def _leads(excerpt: Excerpt) -> Real:
    """The part of a local peak that each output reaches in its best frames, in falling order, beside the first's."""
    stft = longest_stft(excerpt, overlap=4 if excerpt.seconds < DENSE_S else 2, least_windows=24)
    spacing_hz = excerpt.rate / stft.size
    low_hz = _lowest_sound(excerpt)
    spectra = spectra_of(excerpt, stft, low_hz + WIDTH_HZ)
    spectra = spectra[min(int(low_hz / spacing_hz), len(spectra) // 2) :]
    powers = aligned_auxiva(spectra, excerpt.channels, spacing_hz, rounds=2).powers
    powers = moving_mean(powers, 27, 0)[::3] + SILENT_POWER
    total = powers.sum(1, keepdims=True)
    level = total.mean(2, keepdims=True)
    peaks = np.max([np.roll(total, shift, 2) for shift in range(1 - stft.overlap, stft.overlap)], axis=0)
    parts = powers / np.maximum(peaks, 0.1 * level)
    best = np.sort(parts, 2)[..., -max(1, round(BEST_FRAMES * parts.shape[2])) :].mean(2)
    # Sorting in each bin makes the count independent of the bins' order, which spare outputs upset.
    best = np.sort(best, 1)[:, ::-1]
    leads: Real = (best[:, 0] ** 2 * level[:, 0, 0] ** 0.25) @ best
    leads /= leads[0]
    return leads


def _lowest_sound(excerpt: Excerpt) -> float:
    """In Hz, rumble aside. It is LOW_HZ for voices, and far higher for birds."""
    unit = unit_of(excerpt)
    frames = excerpt.samples[0, : excerpt.samples.shape[1] // unit * unit].reshape(-1, unit)
    frequencies = np.fft.rfftfreq(unit, 1 / excerpt.rate)
    below = np.cumsum(power(np.fft.rfft(frames, norm="ortho")).sum(0) * (frequencies >= LOW_HZ))
    return float(frequencies[np.searchsorted(below, 0.05 * below[-1])])
