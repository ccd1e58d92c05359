"""The source model of echo estimation: a local Gaussian, with a floor that follows the noise in each band.

The variance absorbs the sound's own colour, so a filter gains likelihood only by undoing what smears it in time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blindsep.bss.source_model import SourceModel
from blindsep.dsp.arrays import TINY, Complex, Real, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

POOLED_BINS = 3  # about the width of the window's main lobe
QUIETEST = 1e-6  # of the mean power: what lies below counts as silence


class Analysis(NamedTuple):
    window_s: float
    above_noise: float
    """The variance's floor, as a multiple of each band's quiet level."""
    gate: float = 0.0
    """Cells of the input under this multiple of the quiet level hardly count."""


@dataclass(frozen=True)
class LocalVariance:
    """For one channel, whose spectra are (bin, frame)."""

    stft: Stft
    floor: Real | float = 0.0
    shares: Real | float = 1.0
    """How much each cell counts: 1 on average."""

    @classmethod
    def suiting(cls, samples: Real, rate: int, analysis: Analysis) -> "LocalVariance":
        """With a floor above the noise in each band, which would otherwise be taken for a source to be whitened."""
        stft = Stft.lasting(analysis.window_s, rate)
        variance = cls(stft).variance(stft.transform(samples))
        silence = np.float32(QUIETEST * variance.mean() * rate / 16000 + TINY)
        some = variance[:, :: 1 + variance.shape[1] // 400]
        tenth = some.shape[1] // 10
        quiet = np.partition(some, tenth)[:, tenth, None]
        floor = silence + analysis.above_noise * quiet
        if not analysis.gate:
            return cls(stft, floor)
        # Blurred, or the shares would favour the peaks of the very ripple that is being measured.
        blurred = moving_mean(moving_mean(variance, 9, axis=0), 3)
        shares = (blurred / (blurred + analysis.gate * quiet + silence)) ** 2
        return cls(stft, floor, shares / (shares.mean() + TINY))

    def variance(self, spectra: Complex) -> Real:
        return SourceModel(bins=POOLED_BINS).variance(power(spectra), self.floor)

    def weights(self, variance: Real) -> Real:
        """The derivative of the summed log variance by each cell's power. The mean is its own adjoint."""
        return moving_mean(self.shares / variance, POOLED_BINS, axis=0)

    def score(self, spectra: Complex, weights: Real) -> Real:
        """The gradient of the mean log variance at each sample."""
        weighted = spectra * weights
        weighted[[0, -1]] *= 2  # the other bins count twice in the inverse transform, through their mirror images
        return self.stft.overlap_add(weighted, self.stft.window / spectra.size)
