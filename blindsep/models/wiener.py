"""A multichannel Wiener filter that changes with every frame, for more sources than microphones (Duong et al. 2010).

No fixed filter can part them. But few are loud in any one cell of a spectrogram, and the cell's direction tells which.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, power
from blindsep.dsp.parallel import slices
from blindsep.dsp.signal import Signal
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import solve_positive
from blindsep.dsp.stft import Stft
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES
from blindsep.models.base import Model, check_array

CACHED_VALUES = 2**20  # frames are filtered in pieces of this size, so that memory is bounded
# Model files do not hold these three, so changing one changes the sound of every saved model.
NEIGHBOURS = 9  # bins that lend a cell their posteriors as its prior, since a source is loud in several at once
VOTES = 3  # passes in which they do
LEAST_PRIOR = 0.02  # so that no source is ruled out by its neighbours alone


@dataclass(frozen=True, eq=False)
class Wiener(Model):
    stft: Stft
    covariances: Complex
    """(bin, source, channel, channel): how each source spreads over the microphones"""
    microphones: tuple[int, ...]
    """The channel at which each source is heard."""

    def __post_init__(self) -> None:
        check_array("covariances", self.covariances, 4, "c")
        bins, sources, channels, columns = self.covariances.shape
        if (bins, sources, channels) != (self.stft.bins, len(self.microphones), columns):
            raise ValueError("there must be one square covariance for each band and source")
        if channels > MAX_ROOM_CHANNELS or sources > MAX_SOURCES or not set(self.microphones) <= set(range(channels)):
            raise ValueError("each source must be heard at one of the channels")
        check_array("covariances", self._whiteners, 4, "c")  # raises unless they are positive definite

    @property
    def inputs(self) -> int:
        return int(self.covariances.shape[2])

    @property
    def outputs(self) -> int:
        return len(self.microphones)

    @property
    def reach(self) -> int:
        return 2 * self.stft.size

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        spectra = self.stft.analyse(signal, self.stft.frames_over(start, stop))
        parts = slices(spectra.shape[2], max(8, CACHED_VALUES // (len(spectra) * self.inputs * self.outputs)))
        return self.stft.synthesise(np.concatenate([self._part(spectra[..., part]) for part in parts], 2), start, stop)

    def _part(self, spectra: Complex) -> Complex:
        peaks = np.abs(spectra).max((0, 1)) + np.float32(TINY)
        spectra = spectra * (1 / peaks)
        powers, likelihoods = by_direction(self._whiteners, spectra)
        shares = likelihoods / likelihoods.sum(1, keepdims=True)
        for _ in range(VOTES - 1):
            shares = likelihoods * (moving_mean(shares, NEIGHBOURS, 0) + LEAST_PRIOR)
            shares /= shares.sum(1, keepdims=True)
        variances = shares * powers
        variances = variances + 1.5 * moving_mean(variances, NEIGHBOURS, 0)
        variances = (variances / variances.sum(1, keepdims=True) + 1e-4).astype(np.complex64)
        bins, channels, frames = spectra.shape
        total = self._spreads.reshape(bins, self.outputs, -1).swapaxes(1, 2) @ variances
        solved = solve_positive(total.swapaxes(0, 1).reshape(channels, channels, bins, frames), spectra.swapaxes(0, 1))
        images: Complex = self._spreads[:, range(self.outputs), self.microphones] @ solved.swapaxes(0, 1)
        images *= variances * peaks
        return images

    @cached_property
    def _spreads(self) -> Complex:
        return with_unit_volume(self.covariances).astype(np.complex64)

    @cached_property
    def _whiteners(self) -> Complex:
        return whiteners_of(self.covariances)


def with_unit_volume(covariances: Complex) -> Complex:
    scales: Real = np.exp(-np.linalg.slogdet(covariances)[1] / covariances.shape[-1])
    return covariances * scales[..., None, None]


def whiteners_of(covariances: Complex) -> Complex:
    return np.linalg.inv(np.linalg.cholesky(with_unit_volume(covariances.astype(complex)))).astype(np.complex64)


def by_direction(whiteners: Complex, spectra: Complex) -> tuple[Real, Real]:
    """If one source alone made each cell: its power, and its likelihood beside the best's, as (bin, source, frame)."""
    bins, sources, channels, _ = whiteners.shape
    powers = power(whiteners.reshape(bins, -1, channels) @ spectra).reshape(bins, sources, channels, -1).sum(2)
    powers += SILENT_POWER
    return powers, (powers.min(1, keepdims=True) / powers) ** channels
