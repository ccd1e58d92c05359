"""Proposes echoes: each ripples the log spectrum, and so makes a peak in the cepstrum (Bogert et al. 1963)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import SMALL, TINY, Complex, Real, fast_length, power
from blindsep.dsp.smoothing import moving_mean

SHORTEST_S = 0.0025  # under this delay the cepstrum holds the sound's own colour
PITCH_S = 0.02  # under this delay a voice's pitch makes peaks too
TOP_HZ = 7000  # clear of the edge of 16 kHz audio
MUFFLED_HZ = 2000  # an echo that has lost its treble shows only in a search below this
PITCH_HZ = 1500  # above this, the changes of pitch blur its harmonics
NORMAL_MEDIAN = 0.6745  # of the magnitude of a standard normal variable
MOST_PEAKS = 8  # enough for a few echoes, and the lesser peaks at the sums of their delays


class Peak(NamedTuple):
    delay: float
    gain: float
    prominence: float
    """In robust standard deviations of the cepstrum nearby."""
    convincing: bool
    """Whether dry speech and music never make such a peak by chance. A lesser one counts only beside such a one."""


class Cepstrum:
    """Scaled so that an echo's peak is its gain. `peaks` are those that stand out, highest first."""

    def __init__(self, samples: Real, rate: int, longest: int) -> None:
        self.rate, self.longest = rate, min(longest, len(samples) * 2 // 5)
        self.size = fast_length(len(samples) + self.longest)
        centred = samples - samples.mean()
        centred /= np.abs(centred).max() + TINY
        spectrum = power(np.fft.rfft(centred.astype(np.float32, copy=False), self.size, norm="ortho"))
        # The floor under the logarithm follows the sound's colour, in bands of 200 Hz.
        width = 200 * self.size // rate
        bands = spectrum[: len(spectrum) // width * width].reshape(-1, width)
        envelope = np.log(bands.mean(1) + 1e-12 * spectrum.mean() + TINY)
        centres = (np.arange(len(bands)) + 0.5) * width
        spectrum *= np.exp(-np.interp(np.arange(len(spectrum)), centres, envelope).astype(np.float32))
        self.ripple = np.log(spectrum + 1e-3)
        self.ripple -= self.ripple.mean()
        self.peaks = self._all_peaks()

    def around(self, lag: int, reach: int) -> Real:
        lags = np.arange(lag - reach, lag + reach + 1)
        return np.fft.irfft(self.ripple, self.size).take(lags, mode="wrap").astype(float)

    def _all_peaks(self) -> list[Peak]:
        """No two lie within the shortest delay of each other. The narrow search is the noisier, so it ranks lower."""
        ranked = [(abs(peak.gain), peak) for peak in (*self._short_peaks(), *self._long_peaks(TOP_HZ))]
        ranked += [(abs(peak.gain) / 1.5, peak) for peak in self._long_peaks(MUFFLED_HZ)]
        found: list[Peak] = []
        for _, peak in sorted(ranked, reverse=True):
            if all(abs(peak.delay - other.delay) > SHORTEST_S * self.rate for other in found):
                found.append(peak)
        return found[:MOST_PEAKS]

    def _in_band(self, low_hz: float, high_hz: float) -> Real:
        taper = _taper(self.size, low_hz / self.rate, min(high_hz / self.rate, 0.45))
        return np.fft.irfft(self.ripple[: len(taper)] * taper, self.size)

    def _short_peaks(self) -> list[Peak]:
        values = self._in_band(PITCH_HZ, TOP_HZ)
        first, last, span = int(SHORTEST_S * self.rate) - 1, int(PITCH_S * self.rate), self.rate // 128
        windows = sliding_window_view(np.abs(values[first // 2 : last + span]), span)
        typical = np.partition(windows, span // 2)[:, span // 2]
        deviations = typical[np.maximum(0, np.arange(last) - span // 2 - first // 2)] / NORMAL_MEDIAN
        return self._picked(values, deviations, first, count=3, least=(0.15, 11), convincing=(0.2, 11))

    def _long_peaks(self, top_hz: float) -> list[Peak]:
        values, block = self._in_band(0, top_hz), self.rate // 100
        blocks = np.abs(values[: max(self.longest // block + 1, 3) * block]).reshape(-1, block)
        typical = np.partition(blocks, block // 2)[:, block // 2]
        deviations = np.repeat(np.exp(moving_mean(moving_mean(np.log(typical + SMALL), 3), 3)), block) / NORMAL_MEDIAN
        first = int(PITCH_S * self.rate)
        return self._picked(values, deviations, first, MOST_PEAKS, least=(0.04, 7), convincing=(0.07, 12))

    def _picked(
        self,
        values: Real,
        deviations: Real,
        first: int,
        count: int,
        least: tuple[float, float],
        convincing: tuple[float, float],
    ) -> list[Peak]:
        """Peaks from lag `first` to the end of `deviations`. The thresholds are a gain and a prominence."""
        heights = np.abs(values[: len(deviations)])
        prominence = heights / (deviations + SMALL)
        heights[(heights < least[0]) | (prominence < least[1])] = 0
        heights[:first] = heights[self.longest + 2 :] = 0
        peaks: list[Peak] = []
        apart = int(SHORTEST_S * self.rate)
        while len(peaks) < count and heights[lag := int(heights.argmax())]:
            before, at, after = values[lag - 1 : lag + 2].tolist()
            shift = min(max((before - after) / (2 * (before - 2 * at + after) - at * SMALL), -0.5), 0.5)
            sure = bool(abs(at) > convincing[0] and prominence[lag] > convincing[1])
            peaks.append(Peak(lag + shift, at - (before - after) * shift / 4, float(prominence[lag]), sure))
            heights[max(0, lag - apart) : lag + apart] = 0
        return peaks


@lru_cache(6)  # three bands, for the survey's windows and for a fit
def _taper(size: int, low: float, high: float) -> Complex:
    """A band with soft edges, which are parts of the rate. It is complex since numpy inverts that twice as fast."""
    top = int(high * size)
    taper, rise = np.minimum(1, np.linspace(2, 0, top)), min(int(low * size), top // 2)
    taper[:rise] *= np.linspace(0, 1, rise) ** 2
    scaled: Complex = np.multiply(taper, size / 2 / taper.sum(), dtype=np.complex64)
    return scaled
