"""The source model: Gaussian, with a variance that changes over time and frequency.

The variance absorbs the sound's own colour, so a filter gains likelihood only by undoing what smears it in time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import Complex, Real, fast_length, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

GATE_BANDS = 9
QUIETEST = 1e-6  # of the mean power: what lies below counts as silence


def smoothed(values: Real, axis: int = -1, side: float = 1.0) -> Real:
    """The mean of each value and its two neighbours, which count `side` times as much. It is its own adjoint."""
    values = np.moveaxis(values, axis, 0)
    total = values * (1 / side)
    total[1:] += values[:-1]
    total[:-1] += values[1:]
    total[0] += values[0]
    total[-1] += values[-1]
    total *= side / (1 + 2 * side)
    return np.moveaxis(total, 0, axis)


class View(NamedTuple):
    window_ms: float
    above_noise: float
    """The variance's floor, as a multiple of each band's quiet level."""
    gate: float = 0.0
    """Cells of the input under this multiple of the quiet level hardly count."""


@dataclass(frozen=True)
class LocalVariance:
    """Spectra are (frame, bin) here: with one channel, that spares two transposes in each step of a fit."""

    stft: Stft
    floor: Real
    shares: Real | float = 1.0
    """How much each cell counts: 1 on average."""

    @classmethod
    def suiting(cls, samples: Real, rate: int, view: View) -> "LocalVariance":
        """The floor follows the noise in each band, which would otherwise be taken for a source to be whitened."""
        hop = fast_length(round(view.window_ms * rate / 2000))
        bare = cls(Stft(2 * hop, hop), np.zeros(1, np.float32))
        variance = bare.variance(bare.spectra(samples))
        silence = np.float32(QUIETEST * variance.mean() * rate / 16000 + 1e-30)
        some = variance[:: 1 + len(variance) // 400]
        quiet = np.partition(some, len(some) // 10, axis=0)[len(some) // 10]
        floor = silence + view.above_noise * quiet
        if not view.gate:
            return cls(bare.stft, floor)
        # Blurred, or the shares would favour the peaks of the very ripple that is being measured.
        blurred = smoothed(moving_mean(variance, GATE_BANDS, axis=1), axis=0)
        shares = (blurred / (blurred + view.gate * quiet + silence)) ** 2
        return cls(bare.stft, floor, shares / (shares.mean() + 1e-30))

    def spectra(self, samples: Real) -> Complex:
        return np.fft.rfft(self.stft.frames(samples) * self.stft.window, norm="ortho")

    def variance(self, spectra: Complex) -> Real:
        variance = smoothed(power(spectra))
        variance += self.floor
        return variance

    def score(self, spectra: Complex, weights: Real) -> Real:
        """The gradient of the mean log variance at each sample. `weights` is `smoothed(shares / variance)`."""
        weighted = spectra * weights
        weighted[:, [0, -1]] *= 2
        frames = np.fft.irfft(weighted, self.stft.size, norm="ortho")
        frames *= self.stft.window / spectra.size
        halves = np.zeros((len(frames) + 1, self.stft.hop), frames.dtype)
        halves[:-1] = frames[:, : self.stft.hop]
        halves[1:] += frames[:, self.stft.hop :]
        return halves.ravel()
