"""Delayed multichannel linear prediction in each bin, by weighted least squares: the heavy step of WPE."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import SILENT_POWER, Complex, Integers, Mask, Real
from blindsep.dsp.parallel import slices, spread

CACHED_VALUES = 2**20  # bins are solved in groups of this size: smaller ones cost calls, and larger ones the cache
LOADING = 1e-5  # keeps doubled channels solvable in single precision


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

    def solve(
        self,
        targets: Complex,
        weights: Real,
        prior: Real | None = None,
        lengths: Integers | None = None,
        enough: float = np.inf,
        first: int = 0,
    ) -> tuple[Complex, Complex]:
        """The filters that best predict (bin, output, frame) targets under (bin, frame) weights, and what they leave.

        `prior` is the precision of each tap, as (bin, tap), and `lengths` how many taps each bin needs. Only every
        second frame from the `first` is learnt from, if that leaves `enough` for each unknown.
        """
        bins, channels, frames = self.spectra.shape
        outputs, usable = targets.shape[1], int(self.usable.sum())
        filters, left = np.zeros((bins, outputs, channels, self.taps), np.complex64), np.empty_like(targets)
        roots = np.broadcast_to(np.sqrt(weights * self.usable, dtype=np.float32), (bins, frames))

        def solve_bands(bands: slice) -> None:
            taps = self.taps if lengths is None else int(lengths[bands].max())
            count, latest = channels * taps, slice(self.taps - taps, self.taps)
            past = sliding_window_view(_parts(self.padded[bands]), frames, axis=3)[..., latest, :]
            rows = np.empty((len(past), 2, count + outputs, frames), np.float32)
            rows[:, :, :count].reshape(past.shape)[:] = past
            rows[:, :, count:] = _parts(targets[bands])
            some = slice(first % 2, None, 2) if usable >= 2 * enough * count else slice(None)
            normal = _products(rows[..., some] * roots[bands, None, None, some].copy())[:, :count]
            diagonal = np.einsum("bii->bi", normal[..., :count])
            diagonal += LOADING * diagonal + SILENT_POWER
            if prior is not None:
                diagonal += np.tile(prior[bands, latest], channels)
            found = np.linalg.solve(normal[..., :count], normal[..., count:]).mT
            filters[bands, ..., latest] = found.reshape(-1, outputs, channels, taps)
            mixing = np.zeros((len(rows), 2, outputs, 2, count + outputs), np.float32)
            mixing[:, 0, :, 0, :count] = mixing[:, 1, :, 1, :count] = found.real
            mixing[:, 0, :, 1, :count], mixing[:, 1, :, 0, :count] = -found.imag, found.imag
            predicted = mixing.reshape(len(rows), 2 * outputs, -1) @ rows.reshape(len(rows), -1, frames)
            left[bands].real = targets[bands].real - predicted[:, :outputs]
            left[bands].imag = targets[bands].imag - predicted[:, outputs:]

        spread(solve_bands, slices(bins, max(1, CACHED_VALUES // (2 * channels * self.taps * frames))))
        return filters, left


def _products(rows: Real) -> Complex:
    """Σ conj(x_i) x_j over the frames of (bin, part, row, frame).

    numpy halves the work of A @ A.T for real A only, so this takes under half of the time of a complex product.
    """
    real, imaginary = rows[:, 0], rows[:, 1]
    across = real @ imaginary.mT
    real += imaginary
    products = np.empty(across.shape, complex)
    products.real, products.imag = real @ real.mT - (across + across.mT), across - across.mT
    return products


def _parts(spectra: Complex) -> Real:
    return np.stack([spectra.real, spectra.imag], axis=1)
