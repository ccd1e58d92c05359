"""Follows mains hum and subtracts it, so that the voice keeps what a notch would take.

    hum(t) = Σ_k Re a_k(t) exp(i k φ(t))

All harmonics share the phase φ, which wanders with the mains. Each a_k changes over seconds, and is the mean of its
harmonic's cells, weighted by the inverse of their variance: it is learnt in the pauses and carried through the words.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, power, quantile, rotation, unit_scale
from blindsep.dsp.parallel import slices
from blindsep.dsp.smoothing import moving_mean
from blindsep.suppression.suppressor import suppressor_stft

MAINS_HZ = 50, 60
DEVIATIONS_HZ = np.linspace(-0.5, 0.5, 101)  # a generator strays this far, and the grid a fifth of it
SEARCHED = 20  # harmonics. A higher one may stray out of its bin
TRACKED = 40  # harmonics, from which φ is followed. Hum has some of these
TOP = 0.45  # of the rate: a resampler's filter starts there
SEARCH_FRAMES, QUICK_FRAMES, STEADY_FRAMES = (
    81,
    27,
    243,
)  # 2 s find the pitch, 0.6 s follow its wander, and 6 s span a sentence
SEARCH_POINTS = 2048  # of a transform across frames: 0.02 Hz apart
OVERLAP = 2.0  # frames that tell as much as one independent frame
CHANCE = 12.0
"""A harmonic's power over the variance of its estimate, which is exponential for other sounds."""
STEADY = 0.25  # a harmonic's least power over its most. A note at the same pitch comes and goes
TABLE = 2**14  # points in one period: the nearest is right to 35 dB at 8 kHz


@dataclass(frozen=True, eq=False)
class Hum:
    times_s: Real
    turns: Real
    """φ in periods, at those times"""
    amplitudes: Complex
    """a, as (time, harmonic)"""

    @property
    def hertz(self) -> float:
        return float(np.ptp(self.turns) / np.ptp(self.times_s))

    def samples(self, length: int, rate: float) -> Real:
        """At any rate. One period is drawn every half second or so, and fades into the next."""
        knots = np.linspace(0, len(self.turns) - 1, len(self.turns) // QUICK_FRAMES + 2).astype(int)
        periods = np.fft.irfft(np.pad(self.amplitudes[knots], [(0, 0), (1, 0)]), TABLE) * (TABLE / 2)
        edges, wave = (self.times_s[knots] * rate).clip(0, length).astype(int), np.zeros(length, np.float32)
        edges[[0, -1]] = 0, length
        for knot, (start, stop) in enumerate(pairwise(edges)):
            places = np.rint(TABLE * np.interp(np.arange(start, stop) / rate, self.times_s, self.turns)).astype(int)
            now, later = periods[knot : knot + 2].take(places % TABLE, axis=1)
            wave[start:stop] = now + (later - now) * np.linspace(0, 1, stop - start)
        return wave


def find_hum(samples: Real, rate: float) -> Hum | None:
    """In one channel of a few seconds or more, at a rate of about 16 kHz."""
    stft, scale = suppressor_stft(round(rate)), unit_scale(samples)
    spectra = stft.by_frame(samples[None], scale)[0]
    if len(spectra) < SEARCH_FRAMES:
        return None
    times = ((np.arange(len(spectra)) + 1) * stft.hop - (stft.size + 1) / 2) / rate
    is_whole = ((times > stft.size / 2 / rate) & (times < (len(samples) - stft.size / 2) / rate))[:, None]

    def harmonics(turns: Real, count: int) -> Complex:
        """(frame, harmonic): each cell as an estimate of its a. The window's gain at an offset is Hann's."""
        orders = np.arange(1, count + 1)
        places = np.gradient(turns, times)[:, None] * orders * (stft.size / rate)
        bins = np.rint(places).astype(int)
        offsets = (places - bins).astype(np.float32)
        gains = stft.size**0.5 / 4 * np.sinc(offsets) / (1 - offsets**2)
        phases = bins * ((stft.size - 1) / (2 * stft.size)) - turns[:, None] * orders
        turning = rotation(2 * np.pi * (phases - np.rint(phases)))
        cells: Complex = np.take_along_axis(spectra, bins, 1) * turning * (is_whole / gains)
        return cells

    count = int(TOP * rate / (max(MAINS_HZ) + 1))
    searches = {hertz: _search(harmonics(hertz * times, min(count, SEARCHED)), times) for hertz in MAINS_HZ}
    hertz = max(searches, key=lambda hertz: searches[hertz][0])
    turns = np.cumsum(hertz + searches[hertz][1]) * (stft.hop / rate)
    weights = None
    for _ in range(3):
        cells = harmonics(turns, min(count, TRACKED))
        amplitudes, precisions, weights = _means(cells, QUICK_FRAMES, weights)
        turns = turns + _slip(amplitudes, precisions)
    # The low harmonics decide, at a quarter of the cost of all.
    if not _steady(harmonics(turns, min(count, TRACKED)))[1]:
        return None
    return Hum(times, turns, _steady(harmonics(turns, int(TOP * rate / (hertz + 1))))[0] / scale)


def _steady(cells: Complex) -> tuple[Complex, bool]:
    """The amplitudes, each shrunk as far as it may be chance; and whether they are those of hum."""
    weights = None
    for _ in range(3):
        amplitudes, precisions, weights = _means(cells, STEADY_FRAMES, weights)
    ratios = quantile(power(amplitudes) * precisions, 0.5)
    least, most = (quantile(power(amplitudes), share) for share in (0.1, 0.9))
    orders = 1 + np.flatnonzero((ratios > CHANCE) & (least > STEADY * most))
    trust = (1 - 2 / (ratios + TINY)).clip(0) * (least > STEADY**2 * most)
    # A rectifier hums at twice the mains. A line that is only a higher multiple is some other sound.
    return amplitudes * trust, np.gcd.reduce(orders) in (1, 2)


def _search(cells: Complex, times: Real) -> tuple[float, Real]:
    """How well a comb fits, and its deviation in Hz at each time."""
    cells = cells * (moving_mean(power(cells), 3, 0) + SILENT_POWER) ** -0.5
    blocks, orders = slices(len(cells), SEARCH_FRAMES), np.arange(1, cells.shape[1] + 1)
    spectra = np.array([power(np.fft.fft(cells[block].T, SEARCH_POINTS, norm="ortho")) for block in blocks])
    places = np.rint(DEVIATIONS_HZ[:, None] * orders * (times[1] - times[0]) * SEARCH_POINTS).astype(int)
    scores = moving_mean(spectra[:, orders - 1, places].sum(2), 3, 0)
    middles = [times[block].mean() for block in blocks]
    return float(scores.max(1).mean()), np.interp(times, middles, DEVIATIONS_HZ[scores.argmax(1)])


def _means(cells: Complex, frames: int, weights: Real | None) -> tuple[Complex, Real, Real]:
    """The weighted means over time, their precisions, and better weights."""

    def weigh(rest: Complex) -> Real:
        variance = moving_mean(moving_mean(power(rest), 3, 0), 3)
        inverse: Real = (cells != 0) / (variance + 1e-4 * power(cells).mean(0) + SILENT_POWER)
        return inverse

    def nearby(values: Complex) -> Complex:
        return moving_mean(moving_mean(values, frames, 0), frames // 3, 0)

    weights = weigh(cells) if weights is None else weights
    totals = nearby(weights) + TINY
    means = nearby(cells * weights) / totals
    return means, totals * (min(frames, len(cells)) / OVERLAP), weigh(cells - means)


def _slip(amplitudes: Complex, precisions: Real) -> Real:
    """How far φ has run behind, in periods, by how the amplitudes turn."""
    orders, step = np.arange(1, amplitudes.shape[1] + 1), QUICK_FRAMES // 3
    ratios = power(amplitudes) * precisions
    trust = (np.minimum(ratios[step:], ratios[:-step]) - 3).clip(0, 3 * quantile(ratios, 0.5))
    angles = np.angle(amplitudes[step:] * amplitudes[:-step].conj()) / (2 * np.pi * step)
    speeds = moving_mean((trust * angles) @ orders, QUICK_FRAMES) / (moving_mean(trust @ orders**2, QUICK_FRAMES) + 1)
    return np.cumsum(np.pad(speeds, (step - step // 2, step // 2), "edge"))
