"""Where the sound of each quarter of a second comes from, as a spatial covariance in each of a few wide bands.

Over a wide band the reflections average out and the direct sound does not. So a signature stays much the same when a
talker sways or leans back, and differs between seats.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Integers, Mask, Real, power, quantile
from blindsep.dsp.signal import Signal, Span
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

WINDOW_S, BLOCK_FRAMES = 0.064, 8
LOWEST_BIN, TOP_HZ = 10, 7000
BAND_BINS = 17  # 270 Hz
FLOOR_BIAS = 1.6  # from the quietest twentieth of a bin's smoothed power to the mean of its noise


@dataclass(frozen=True, eq=False)
class Signatures:
    sums: Real
    """(block, band, entry): the weighted sum of z zᴴ, packed as real numbers, over the cells' directions z"""
    weights: Real
    """(block, band): about the number of cells that stand above the noise"""
    levels: Real
    starts: Integers
    """The first sample of each block."""

    @classmethod
    def of(cls, signal: Signal, start: int, stop: int) -> "Signatures":
        """From a stretch of a signal near unit level."""
        stft = Stft.lasting(WINDOW_S, signal.rate)
        inside, bins = range(stft.overlap - 1, (stop - start) // stft.hop), stft.bins_under(TOP_HZ, signal.rate)
        spectra = stft.analyse_runs(Span(signal, start, stop), [inside], bins)[LOWEST_BIN:]
        bands, blocks = max(1, len(spectra) // BAND_BINS), spectra.shape[2] // BLOCK_FRAMES
        spectra = spectra[: bands * BAND_BINS, :, : blocks * BLOCK_FRAMES]
        powers, weights = speech_weights(spectra)
        channels = signal.channels
        cells = (spectra * np.sqrt(weights / powers)[:, None]).reshape(bands, -1, channels, blocks, BLOCK_FRAMES)
        cells = cells.transpose(3, 0, 2, 1, 4).reshape(blocks, bands, channels, -1)
        covariances = cells @ cells.conj().mT
        rows, columns = np.triu_indices(channels, 1)
        above = covariances[..., rows, columns] * np.float32(2**0.5)
        sums = np.concatenate([np.einsum("...ii->...i", covariances).real, above.real, above.imag], axis=2)
        levels = (powers * weights).sum(0).reshape(blocks, -1).mean(1)
        return cls(sums, sums[..., :channels].sum(2), levels, start + np.arange(blocks) * BLOCK_FRAMES * stft.hop)

    @classmethod
    def joining(cls, parts: Sequence["Signatures"]) -> "Signatures":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, blocks: Mask | Integers) -> "Signatures":
        return Signatures(*(values[blocks] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.starts)

    def sounding(self) -> "Signatures":
        """The blocks with enough cells above the noise, down to 30 dB under the loud ones."""
        cells = self.weights.sum(1)
        return self[(cells > 0.15 * quantile(cells, 0.9)) & (self.levels > 1e-3 * quantile(self.levels, 0.95))]


def speech_weights(spectra: Complex) -> tuple[Real, Real]:
    """The (bin, frame) power over all channels, and a weight from 0 for steady noise to 1 far above it."""
    powers = power(spectra).sum(1) + SILENT_POWER
    smooth = moving_mean(moving_mean(powers, 3), 3, 0)
    noise = FLOOR_BIAS * quantile(smooth.T, 0.05, smooth.T > 10 * SILENT_POWER)[:, None] + SILENT_POWER
    return powers, (powers / (powers + 8 * noise)) ** 2 * (smooth / (smooth + 4 * noise))
