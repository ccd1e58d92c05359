"""One track as the canceller sees it. Spectra are (frame, bin), as in the suppressor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, Mask, Real, power, quantile
from blindsep.dsp.bands import VOICE, Bands, bands_of
from blindsep.dsp.smoothing import moving_max, moving_mean
from blindsep.dsp.stft import Stft
from blindsep.suppression.noise import Noise, estimate_noise
from blindsep.suppression.suppressor import mean_power, suppressor_stft

OFFSET_BINS = 2  # under a Hann window
RESTING, RESTING_FRAMES = 2.5, 41  # noise alone stays under this multiple of its mean; for a second


@dataclass(frozen=True, eq=False)
class Track:
    spectra: Complex
    """(channel, frame, bin)"""
    levels: Real
    """(frame, band): the mean power"""
    noise: Noise
    rate: int

    @classmethod
    def of(cls, samples: Real, rate: int, scale: float = 1.0) -> "Track":
        """From (channel, sample), which `scale` brings near unit level."""
        stft = suppressor_stft(rate)
        spectra, bands = stft.by_frame(samples, scale), bands_of(stft, rate)
        for channel in spectra:
            _centre(channel[:, :OFFSET_BINS])
        powers = mean_power(spectra)
        levels = bands.means(powers) + TINY
        return cls(spectra, levels, estimate_noise(powers, levels, bands), rate)

    @property
    def stft(self) -> Stft:
        return suppressor_stft(self.rate)

    @property
    def bands(self) -> Bands:
        return bands_of(self.stft, self.rate)

    @property
    def hop_s(self) -> float:
        return self.stft.hop / self.rate

    @cached_property
    def loudest(self) -> int:
        """The channel that stands for all."""
        return int(power(self.spectra[:, ::8, ::2]).sum((1, 2)).argmax())

    @cached_property
    def floor(self) -> Real:
        """(frame, band): the noise's power"""
        return self.noise.in_bands(self.bands)

    @cached_property
    def logs(self) -> Real:
        """(frame, band): the log of the smoothed level"""
        logs: Real = np.log(moving_mean(self.levels, 3, 0) + self.floor)
        return logs

    @cached_property
    def loudness(self) -> Real:
        """The same, with the peaks of each band at 0."""
        relative: Real = self.logs - quantile(self.logs, 0.97)
        return relative

    @cached_property
    def is_resting(self) -> Mask:
        """The frames of each long stretch of noise alone or any of silence, and those whose windows reach into one."""
        sounding = (self.levels[:, VOICE] / self.floor[:, VOICE]).mean(1) > RESTING
        resting: Mask = moving_max(~moving_max(sounding, RESTING_FRAMES), RESTING_FRAMES + 6)
        resting |= moving_max(power(self.spectra[:, :, OFFSET_BINS]).sum(0) == 0, 9)
        return resting


def _centre(lowest: Complex) -> None:
    """Takes away, in place, a DC offset that outweighs the rumble and would pass for a leak. Silence has none."""
    live = lowest[:, 0] != 0
    if live.any() and np.quantile(lowest[live, 0].real, [0.1, 0.9]).prod() > 0:
        lowest[live] -= np.median(lowest[live].real, 0) + 1j * np.median(lowest[live].imag, 0)
