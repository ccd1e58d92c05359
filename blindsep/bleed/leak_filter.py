"""Predicts one track's leak in another: a filter across frames in each bin, times a gain that follows movement.

    leak[t, f] = g[t, f] Σ_τ h[τ, f] source[t - τ, f]

h is a convolutive transfer function (Talmon et al. 2009), fitted by least squares with each cell weighted by the
inverse of the target's own variance, so that double talk does no harm. g is complex, and smooth over time and
frequency. Its phase follows a head that sways, and its size a gain knob or a compressor.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import TINY, Complex, Integers, Mask, Real, power, rotation
from blindsep.dsp.bands import Bands
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft
from blindsep.suppression.suppressor import mean_power

LEAD = 1  # frames that look ahead, for a delay that falls between two
FRAMES_PER_TAP = 60  # the fit rests on this many of the frames that tell most
BINS_AT_ONCE = 24
NEIGHBOURS = 27  # bins over which the size of a tap is pooled, for its prior
STIFFNESS = 20.0  # the inverse of g's variance about 1
FOLLOWED_FRAMES = 9
SWAYING_BINS = slice(72, 260, 4)


@dataclass(frozen=True, eq=False)
class Prediction:
    frames: Integers
    """Those in which the source sounds."""
    spectra: Complex
    """(channel, frame, bin) in those frames"""
    gains: Complex
    """g, in the same shape"""

    def movement(self) -> float:
        """The variance of g where the leak is loud, from 1 kHz up, where a sway shows."""
        gains, weights = self.gains[0, ::3, SWAYING_BINS], np.abs(self.spectra[0, ::3, SWAYING_BINS])
        return float((weights * power(gains - 1)).sum() / (weights.sum() + TINY))


def reached_frames(sounding: Mask, taps: int) -> Mask:
    """Those that a filter of this length reaches from the frames in which its source sounds."""
    reached: Mask = np.convolve(sounding, np.ones(taps + LEAD))[LEAD : LEAD + len(sounding)] > 0
    return reached


def predict_leak(
    source: Complex,
    target: Complex,
    weights: Real,
    bands: Bands,
    taps: int,
    gains: Complex | None = None,
    *,
    stiffness: float = STIFFNESS,
    frames_per_tap: int = FRAMES_PER_TAP,
) -> tuple[Complex, Complex]:
    """The leak in each (channel, frame, bin) of the target, and its g. `gains` is a g to start from."""
    padded = np.pad(source, [(0, 0), (taps - 1 - LEAD, LEAD), (0, 0)])
    frames = target.shape[1]
    merits = np.log1p(mean_power(source[..., ::4]) * weights[:, ::4] * _typical_ratio(source, weights)).sum(1)
    best = np.sort(np.argsort(moving_mean(merits, 5))[-frames_per_tap * taps * len(source) :])
    leaks, followed = np.empty_like(target), np.empty_like(target)
    for channel, heard in enumerate(target):
        wanted, trust = heard[best], weights[best]
        if gains is not None:
            known = np.ones_like(wanted)
            known[:, : gains.shape[2]] = gains[channel, best, : known.shape[1]]
            sizes = power(known) + 1e-3
            wanted, trust = wanted * known.conj() * (1 / sizes), trust * sizes
        filters = _fit_filters(padded, best, wanted, trust, taps)
        leak = np.zeros_like(heard)
        for row, own in zip(padded, filters, strict=True):
            for tap, response in enumerate(own):
                leak += response * row[tap : tap + frames]
        followed[channel] = follow(leak, heard, weights, bands, stiffness)
        np.multiply(leak, followed[channel], out=leaks[channel])
    return leaks, followed


def _typical_ratio(source: Complex, weights: Real) -> float:
    return float(1 / (np.mean(mean_power(source[:, ::4, ::4]) * weights[::4, ::4]) + TINY))


def _fit_filters(padded: Complex, frames: Integers, wanted: Complex, weights: Real, taps: int) -> Complex:
    """(channel, tap, bin), the oldest tap first. Each tap shrinks toward the size that it has in nearby bins."""
    bins, count = padded.shape[2], len(padded) * taps
    by_bin, places = np.ascontiguousarray(padded.transpose(2, 0, 1)), frames + np.arange(taps)[:, None]
    roots, products = np.sqrt(weights.T, order="C")[:, None], np.empty((bins, count, count + 1), np.complex64)
    for part in (slice(first, first + BINS_AT_ONCE) for first in range(0, bins, BINS_AT_ONCE)):
        past = by_bin[part].take(places, axis=2).reshape(-1, count, len(frames))
        rows = np.concatenate([past, wanted.T[part, None]], axis=1)
        rows *= roots[part]
        products[part] = rows[:, :count].conj() @ rows.mT
    normal, cross = products[..., :count].astype(complex), products[..., count:]
    energies = np.einsum("fii->fi", normal).real
    prior = 1e-2 * energies
    for _ in range(2):
        filters = np.linalg.solve(normal + (prior + 1e-5 * energies + TINY)[..., None] * np.eye(count), cross)[..., 0]
        sizes = power(filters)
        prior = 1 / (moving_mean(sizes, NEIGHBOURS, 0) + 1e-12 * sizes.max() + TINY)
    return np.ascontiguousarray(filters.T, np.complex64).reshape(len(padded), taps, bins)


def follow(leak: Complex, heard: Complex, weights: Real, bands: Bands, stiffness: float) -> Complex:
    """g: first a quick real gain for all bands, then a slower complex one for each."""
    products = (heard - leak) * leak.conj()
    errors = bands.sums(products.real * weights) + 1j * bands.sums(products.imag * weights)
    energies = bands.sums(power(leak) * weights)
    overall = moving_mean(errors.real.sum(1), 3) / (moving_mean(energies.sum(1), 3) + 0.7 * stiffness)

    def nearby(values: Real) -> Real:
        return FOLLOWED_FRAMES * moving_mean(
            moving_mean(moving_mean(values, FOLLOWED_FRAMES, 0), FOLLOWED_FRAMES, 0), 3
        )

    gains = 1 + overall[:, None] + nearby(errors - overall[:, None] * energies) / (nearby(energies) + stiffness)
    spread = np.empty_like(leak)
    spread.real, spread.imag = (
        bands.at_bins(np.ascontiguousarray(part), leak.shape[1]) for part in (gains.real, gains.imag)
    )
    return spread


def retimed(spectra: Complex, delays: Real, frames: Integers, exactly: bool = False) -> Complex:
    """Some frames of (channel, frame, bin) spectra, each as it would be after its delay in frames.

    Unless `exactly`, a steady delay is rounded, and the filter takes up the rest.
    """
    if not (exactly or np.ptp(delays)):
        earlier = frames - round(delays[0])
        shifted = spectra[:, earlier.clip(0, spectra.shape[1] - 1)]
        shifted[:, (earlier < 0) | (earlier >= spectra.shape[1])] = 0
        return shifted
    stft = Stft(6 * -(-spectra.shape[2] // 3), 2 * -(-spectra.shape[2] // 3))
    margin = stft.size + round(np.abs(delays).max() * stft.hop)
    samples = np.pad(stft.overlap_add(spectra.transpose(2, 0, 1), stft.dual_window), [(0, 0), (margin, margin)])
    starts = (frames - delays[frames]) * stft.hop + margin
    windows = sliding_window_view(samples, stft.size, axis=1)[:, np.round(starts).astype(int)]
    moved = np.fft.rfft(windows * stft.window, norm="ortho")[..., : spectra.shape[2]]
    moved *= rotation((starts - np.round(starts))[:, None] * np.arange(spectra.shape[2]) * (2 * np.pi / stft.size))
    return moved
