"""Weighted prediction (Nakatani et al. 2010): in each band, what earlier frames predict is reverberation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import Complex, Mask, Real, power
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Signal
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

CACHED_VALUES = 2**19
LOADING = 1e-5  # keeps doubled channels solvable in single precision
PRIOR_STRENGTH = 0.4
NEARBY_BANDS = 27


@dataclass(frozen=True)
class Prediction:
    """Spectra with the frames that predict them. Filters are (bin, output, input, tap), the latest frame last."""

    stft: Stft
    delay: int
    taps: int
    spans: Sequence[range]
    """The frames of each stretch, which start with `delay + taps - 1` that only predict."""
    padded: Complex
    """Their spectra end to end, as (bin, channel, frame), divided by `scale`."""
    scale: float
    usable: Mask
    """The frames whose past is known, and that are not digital silence."""

    @classmethod
    def of(
        cls, signal: Signal, stretches: Sequence[tuple[int, int]], stft: Stft, delay: int, taps: int, top_hz: float
    ) -> "Prediction":
        bins, past = min(stft.bins, int(top_hz / signal.rate * stft.size) + 1), delay + taps - 1
        spans = [range(start // stft.hop - past, stop // stft.hop) for start, stop in stretches]
        padded = _analyse(signal, stft, spans, bins)
        scale = float(np.abs(padded).max()) + 1e-30
        padded *= 1 / scale
        # What lies before a stretch may be another stretch, joined on.
        usable = np.concatenate([np.arange(len(span)) >= past * (1 + (span.start > 0)) for span in spans])
        loudness = power(padded[2 :: 1 + bins // 32]).sum((0, 1))
        return cls(stft, delay, taps, spans, padded, scale, (usable & (loudness > 1e-10 * loudness.mean()))[past:])

    def alike(self, other: Signal) -> Complex:
        """Another signal's spectra, frame for frame with `spectra`."""
        return _analyse(other, self.stft, self.spans, len(self.padded))[..., self.delay + self.taps - 1 :] / self.scale

    @property
    def spectra(self) -> Complex:
        return self.padded[..., self.delay + self.taps - 1 :]

    def solve(self, targets: Complex, weights: Real, prior: Real | None = None) -> tuple[Complex, Complex]:
        """The filters that best predict (bin, output, frame) targets under (bin, frame) weights, and what they leave.

        `prior` is the precision of each tap, as (bin, tap).
        """
        bins, channels, frames = self.spectra.shape
        outputs, count = targets.shape[1], channels * self.taps
        filters, left = np.empty((bins, outputs, count), np.complex64), np.empty_like(targets)
        # A frame that does not count keeps a trace of weight, by which its prediction is divided below.
        roots = np.sqrt(np.where(self.usable, np.maximum(weights, 1e-12), 1e-12), dtype=np.float32)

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
            diagonal += LOADING * diagonal + (1e-20 if prior is None else np.tile(prior[bands], channels))
            filters[bands] = found = np.linalg.solve(normal[..., :count], normal[..., count:]).mT
            mixing = np.zeros((len(rows), 2, outputs, 2, count + outputs), np.float32)
            mixing[:, 0, :, 0, :count] = mixing[:, 1, :, 1, :count] = found.real
            mixing[:, 0, :, 1, :count], mixing[:, 1, :, 0, :count] = -found.imag, found.imag
            predicted = (mixing.reshape(len(rows), 2 * outputs, -1) @ flat).reshape(-1, 2, outputs, frames) / root
            left[bands].real, left[bands].imag = (
                targets[bands].real - predicted[:, 0],
                targets[bands].imag - predicted[:, 1],
            )

        spread(solve_bands, slices(bins, max(1, CACHED_VALUES // (2 * count * frames))))
        return filters.reshape(bins, outputs, channels, self.taps), left

    def as_taps(self, filters: Complex) -> Real:
        """The prediction as (output, input, lag) taps in time, which predict as well and cost less to apply."""
        size, hop = self.stft.size, self.stft.hop
        spectra = (np.fft.rfft(window, 2 * size) for window in (self.stft.dual_window, self.stft.window))
        overlap = np.fft.fftshift(np.fft.irfft(next(spectra) * next(spectra).conj())).astype(np.float32) / hop
        taps = np.zeros((*filters.shape[1:3], (self.delay + self.taps - 1) * hop + size), np.float32)
        for index in range(self.taps):
            centre = (self.delay + self.taps - 1 - index) * hop
            response = np.fft.irfft(filters[..., index].transpose(1, 2, 0), size)
            taps[..., centre - size : centre + size] += np.tile(response, 2) * overlap
        return taps


def prior_from(filters: Complex) -> Real:
    """How small each tap should be, learnt from the nearby bands: a short room then pays little for a long filter."""
    sizes = moving_mean(power(filters).mean((1, 2), dtype=float), NEARBY_BANDS, axis=0)
    precisions: Real = PRIOR_STRENGTH / (sizes + 1e-9)
    return precisions


def _parts(spectra: Complex) -> Real:
    return np.stack([spectra.real, spectra.imag], axis=1)


def _analyse(signal: Signal, stft: Stft, spans: Sequence[range], bins: int) -> Complex:
    size = max(CACHED_VALUES // signal.channels, 4 * signal.reach) // stft.size + 1
    pieces = [span[part] for span in spans for part in slices(len(span), size)]
    return np.concatenate(spread(lambda frames: stft.analyse(signal, frames, bins), pieces), axis=2)
