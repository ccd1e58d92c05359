"""Counts the sources: separates as many as there are microphones, and sees how many outputs ever lead.

A spare output holds noise, and the reverberation that a window cannot follow. It may be the loudest in a pause, but
it never accounts for much of a peak.
"""

import numpy as np

from blindsep.bss.aligned_auxiva import aligned_auxiva
from blindsep.bss.whitening import select_channels, whiten_bins
from blindsep.dsp.arrays import SILENT_POWER, SMALL, Complex, Real, power, quantile
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.smoothing import moving_mean
from blindsep.pipeline.separation.room_frames import longest_stft, spectra_of, unit_of

LOW_HZ, WIDTH_HZ = 200, 2500
DENSE_S = 20
FIRST_CHANNELS = 8  # sixteen take ten times as long, so more are used only if the sources nearly fill these
BEST_FRAMES = 0.02
SURE_LEAD, SECOND_LEADS, LATER_LEAD = 0.8, 0.54, 0.28
"""The part of a peak that a source reaches at best. In a crowd it is smaller, and so is that of a spare output."""
STEADY_DB, SECOND_PEAKS_DB = 1.0, 8.0  # a fan stays under the first, and a street under the second
ONE_VOICE = 0.73  # a talker who sways spills into a second output, whose level then follows the first's by more


def count_sources(excerpt: Excerpt) -> int:
    stft = longest_stft(excerpt, overlap=4 if excerpt.seconds < DENSE_S else 2, least_windows=24)
    spacing_hz, low_hz = excerpt.rate / stft.size, _lowest_sound(excerpt)
    spectra = spectra_of(excerpt, stft, low_hz + WIDTH_HZ)
    spectra = spectra[min(int(low_hz / spacing_hz), len(spectra) // 2) :]
    if excerpt.channels > FIRST_CHANNELS:
        telling = select_channels(whiten_bins(spectra, FIRST_CHANNELS)[1])
        if (count := _count(spectra[:, telling], spacing_hz, stft.overlap)) < FIRST_CHANNELS - 1:
            return count
    return _count(spectra, spacing_hz, stft.overlap)


def _count(spectra: Complex, spacing_hz: float, overlap: int) -> int:
    powers = aligned_auxiva(spectra, spectra.shape[1], spacing_hz, rounds=2).powers
    powers = moving_mean(powers, 27, 0)[::3] + SILENT_POWER  # (band, output, frame)
    leads, peaks_db = _leads(powers, overlap), _peaks_db(powers)
    is_another = leads[1] > SECOND_LEADS and peaks_db[1] > SECOND_PEAKS_DB and _likeness(powers) < ONE_VOICE
    if leads[1] < SURE_LEAD and not is_another:
        return 1
    return max(1, int(((leads >= LATER_LEAD) & (peaks_db > STEADY_DB)).sum()))


def _leads(powers: Real, overlap: int) -> Real:
    """The part of a local peak that each output reaches in its best frames, in falling order, beside the first's."""
    total = powers.sum(1, keepdims=True)
    level = total.mean(2, keepdims=True)
    peaks = np.max([np.roll(total, shift, 2) for shift in range(1 - overlap, overlap)], axis=0)
    parts = powers / np.maximum(peaks, 0.1 * level)
    best = np.sort(parts, 2)[..., -max(1, round(BEST_FRAMES * parts.shape[2])) :].mean(2)
    # Sorting in each bin makes the count independent of the bins' order, which spare outputs upset.
    best = np.sort(best, 1)[:, ::-1]
    leads: Real = (best[:, 0] ** 2 * level[:, 0, 0] ** 0.25) @ best
    leads /= leads[0]
    return leads


def _peaks_db(powers: Real) -> Real:
    """How far each output rises above the steady floor while it leads, in falling order."""
    own = quantile((powers * (powers >= powers.max(1, keepdims=True)))[::4].T, 0.95).T
    floor = quantile(powers[::4].sum(1).T, 0.1)
    peaks: Real = 10 * np.log10((np.sort(own, 1)[:, ::-1] / floor[:, None]).clip(1)).mean(0)
    return peaks


def _likeness(powers: Real) -> float:
    """The correlation between the levels of the two strongest outputs."""
    strongest = np.argsort(quantile(powers[::4].T, 0.95).T, 1)[:, -2:, None]
    levels = np.log(np.take_along_axis(powers[::4], strongest, 1))
    levels -= levels.mean(2, keepdims=True)
    levels /= np.linalg.norm(levels, axis=2, keepdims=True) + SMALL
    return float(np.vecdot(levels[:, 0], levels[:, 1]).mean())


def _lowest_sound(excerpt: Excerpt) -> float:
    """In Hz, rumble aside. It is LOW_HZ for voices, and far higher for birds."""
    unit = unit_of(excerpt)
    frames = excerpt.samples[0, : excerpt.samples.shape[1] // unit * unit].reshape(-1, unit)
    frequencies = np.fft.rfftfreq(unit, 1 / excerpt.rate)
    below = np.cumsum(power(np.fft.rfft(frames, norm="ortho")).sum(0) * (frequencies >= LOW_HZ))
    return float(frequencies[np.searchsorted(below, 0.05 * below[-1])])
