"""A filter bank: a spectrogram made from a long spectrum, by transforming overlapping stretches back to time.

A long filter is a plain product in that spectrum, so its effect on short frames is exact, and costs one small
transform for each band. Any range of bands can be worked on alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import Complex, Real


@dataclass(frozen=True)
class Subbands:
    """Band b covers points b * step to (b + 2) * step, and has 2 * step frames."""

    step: int

    @cached_property
    def window(self) -> Real:
        return np.sin(np.pi * (np.arange(2 * self.step) + 0.5) / (2 * self.step)).astype(np.float32)

    def analyse(self, spectrum: Complex) -> Complex:
        """(..., point) to (..., band, frame)."""
        stretches = sliding_window_view(spectrum, 2 * self.step, axis=-1)[..., :: self.step, :]
        return np.fft.ifft(stretches * self.window, norm="ortho")

    def synthesise(self, bands: Complex) -> Complex:
        """The adjoint of `analyse`, and its inverse on all but the first and last `step` points."""
        stretches = np.fft.fft(bands, norm="ortho")
        stretches *= self.window
        *batch, count, _ = stretches.shape
        spectrum = np.zeros((*batch, count + 1, self.step), stretches.dtype)
        spectrum[..., :-1, :] = stretches[..., : self.step]
        spectrum[..., 1:, :] += stretches[..., self.step :]
        return spectrum.reshape(*batch, -1)

    def interpolate(self, values: Real) -> Real:
        """One value for each band to one for each point."""
        values = np.concatenate([values[..., :1], values, values[..., -1:]], axis=-1)[..., None]
        points: Real = values[..., :-1, :] + np.diff(values, axis=-2) * self.window[: self.step] ** 2
        return points.reshape(*points.shape[:-2], -1)
