"""Delayed multichannel linear prediction in each bin, by weighted least squares: the heavy step of WPE."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import SILENT_POWER, Complex, Mask, Real
from blindsep.dsp.parallel import slices, spread

CACHED_VALUES = 2**19  # bins are solved in groups of this size, which stay in the processor's cache
LOADING = 1e-5  # keeps doubled channels solvable in single precision
LEAST_WEIGHT = 1e-12  # a frame that does not count keeps this trace, since its prediction is divided by it


@dataclass(frozen=True)
class LinearPrediction:
    """Spectra with the frames that predict them. Filters are (bin, output, channel, tap), the latest frame last."""

    padded: Complex
    """(bin, channel, frame), starting with `past` frames that only predict"""
    delay: int
    taps: int
    usable: Mask
    """Which of the other frames to learn from."""

    @classmethod
    def of(cls, spectra: Complex, delay: int, taps: int, history: int, usable: Mask | None) -> "LinearPrediction":
        """From spectra that start with any number of frames of `history`, before which there was silence."""
        if delay < 1 or taps < 1:
            raise ValueError("the delay and the number of taps must be at least 1")
        missing = delay + taps - 1 - history
        padded = np.pad(spectra, [(0, 0), (0, 0), (missing, 0)]) if missing > 0 else spectra[..., -missing:]
        return cls(padded, delay, taps, np.ones(spectra.shape[2] - history, bool) if usable is None else usable)

    @property
    def past(self) -> int:
        return self.delay + self.taps - 1

    @property
    def spectra(self) -> Complex:
        return self.padded[..., self.past :]

    def solve(self, targets: Complex, weights: Real, prior: Real | None = None) -> tuple[Complex, Complex]:
        """The filters that best predict (bin, output, frame) targets under (bin, frame) weights, and what they leave.

        `prior` is the precision of each tap, as (bin, tap).
        """
        bins, channels, frames = self.spectra.shape
        outputs, count = targets.shape[1], channels * self.taps
        filters, left = np.empty((bins, outputs, count), np.complex64), np.empty_like(targets)
        roots = np.sqrt(np.maximum(weights * self.usable, LEAST_WEIGHT), dtype=np.float32)
        roots = np.broadcast_to(roots, (bins, frames))

        def solve_bands(bands: slice) -> None:
            root = roots[bands, None, None]
            # Real and imaginary parts as rows of their own: numpy halves the work of A @ A.T for real A only.
            past = sliding_window_view(_parts(self.padded[bands]), frames, axis=3)[..., : self.taps, :]
            rows = np.empty((len(root), 2, count + outputs, frames), np.float32)
            np.multiply(past, root[:, None], out=rows[:, :, :count].reshape(past.shape))
            np.multiply(_parts(targets[bands]), root, out=rows[:, :, count:])
            flat = rows.reshape(len(rows), -1, frames)
            products = (flat @ flat.mT).reshape(len(rows), 2, count + outputs, 2, -1)[:, :, :count]
            normal = np.empty((len(rows), count, count + outputs), complex)
            normal.real = products[:, 0, :, 0] + products[:, 1, :, 1]
            normal.imag = products[:, 0, :, 1] - products[:, 1, :, 0]
            diagonal = np.einsum("bii->bi", normal[..., :count])
            diagonal += LOADING * diagonal + SILENT_POWER + (0 if prior is None else np.tile(prior[bands], channels))
            filters[bands] = found = np.linalg.solve(normal[..., :count], normal[..., count:]).mT
            mixing = np.zeros((len(rows), 2, outputs, 2, count + outputs), np.float32)
            mixing[:, 0, :, 0, :count] = mixing[:, 1, :, 1, :count] = found.real
            mixing[:, 0, :, 1, :count], mixing[:, 1, :, 0, :count] = -found.imag, found.imag
            predicted = (mixing.reshape(len(rows), 2 * outputs, -1) @ flat).reshape(-1, 2, outputs, frames) / root
            left[bands].real = targets[bands].real - predicted[:, 0]
            left[bands].imag = targets[bands].imag - predicted[:, 1]

        spread(solve_bands, slices(bins, max(1, CACHED_VALUES // (2 * count * frames))))
        return filters.reshape(bins, outputs, channels, self.taps), left


def _parts(spectra: Complex) -> Real:
    return np.stack([spectra.real, spectra.imag], axis=1)
