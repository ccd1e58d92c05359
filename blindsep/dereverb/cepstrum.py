"""Proposes echoes: each ripples the log spectrum, and so makes a peak in the cepstrum (Bogert et al. 1963)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import SMALL, TINY, Real, fast_length, power
from blindsep.dsp.smoothing import moving_mean

SHORTEST_S = 0.0025  # under this delay the cepstrum holds the sound's own colour
PITCH_S = 0.02  # under this delay a voice's pitch makes peaks too
TOP_HZ = 7000  # clear of the edge of 16 kHz audio
MUFFLED_HZ = 2000  # an echo that has lost its treble shows only in a search below this
PITCH_HZ = 1500  # above this, the changes of pitch blur its harmonics
NORMAL_MEDIAN = 0.6745  # of the magnitude of a standard normal variable


class Peak(NamedTuple):
    delay: float
    gain: float
    prominence: float
    """In robust standard deviations of the cepstrum nearby."""
    convincing: bool
    """Whether dry speech and music never make such a peak by chance. A lesser one counts only beside such a one."""


class Cepstrum:
    """Scaled so that an echo's peak is its gain."""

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

    def around(self, lag: int, reach: int) -> Real:
        lags = np.arange(lag - reach, lag + reach + 1)
        return np.fft.irfft(self.ripple, self.size).take(lags, mode="wrap").astype(float)

    def peaks(self, count: int) -> list[Peak]:
        """The highest that stand out, highest first, no two of them within the shortest delay of each other."""
        ranked = [(abs(peak.gain), peak) for peak in (*self._short_peaks(), *self._long_peaks(TOP_HZ, count))]
        ranked += [(abs(peak.gain) / 1.5, peak) for peak in self._long_peaks(MUFFLED_HZ, count)]
        found: list[Peak] = []
        for _, peak in sorted(ranked, reverse=True):
            if all(abs(peak.delay - other.delay) > SHORTEST_S * self.rate for other in found):
                found.append(peak)
        return found[:count]

    def _in_band(self, low_hz: float, high_hz: float) -> Real:
        top = int(min(high_hz / self.rate, 0.45) * self.size)
        taper = np.minimum(1, np.linspace(2, 0, top, dtype=np.float32))
        low = min(int(low_hz / self.rate * self.size), top // 2)
        taper[:low] *= np.linspace(0, 1, low) ** 2
        return np.fft.irfft(self.ripple[:top] * (taper * (self.size / 2 / taper.sum())), self.size)

    def _short_peaks(self) -> list[Peak]:
        values = self._in_band(PITCH_HZ, TOP_HZ)
        first, last, span = int(SHORTEST_S * self.rate) - 1, int(PITCH_S * self.rate), self.rate // 128
        windows = sliding_window_view(np.abs(values[first // 2 : last + span]), span)
        typical = np.partition(windows, span // 2)[:, span // 2]
        deviations = typical[np.maximum(0, np.arange(last) - span // 2 - first // 2)] / NORMAL_MEDIAN
        return self._picked(values, deviations, first, count=3, least=(0.15, 11), convincing=(0.2, 11))

    def _long_peaks(self, top_hz: float, count: int) -> list[Peak]:
        values, block = self._in_band(0, top_hz), self.rate // 100
        blocks = np.abs(values[: max(self.longest // block + 1, 3) * block]).reshape(-1, block)
        typical = np.partition(blocks, block // 2)[:, block // 2]
        deviations = np.repeat(np.exp(moving_mean(moving_mean(np.log(typical + SMALL), 3), 3)), block) / NORMAL_MEDIAN
        first = int(PITCH_S * self.rate)
        return self._picked(values, deviations, first, count, least=(0.04, 7), convincing=(0.07, 12))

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
