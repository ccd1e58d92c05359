"""SI-SDR (Le Roux et al. 2019), and SDR, SIR and SAR as BSS Eval defines them (Vincent et al. 2006).

All of them follow from correlations, which are summed block by block.
"""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import spread_lazily
from blindsep.dsp.signal import Signal

LAGS = 512
"""The length of the filter that BSS Eval forgives."""
FRAME = 8192
FRAMES_AT_ONCE = 16
"""A frame is long beside `LAGS`, which it overlaps, and a block of them is a megabyte for each channel."""
CEILING_DB = 120.0
"""Beyond this, the rounding of the sums decides."""


@dataclass(frozen=True, eq=False)
class Correlations:
    """Between the true sources, which are a signal's first channels, and all of its channels."""

    lagged: Real
    """(truth, channel, lag): the sum of truth(t) · channel(t + lag)"""
    sums: Real
    energies: Real
    length: int

    @classmethod
    def of(cls, signal: Signal, truths: int) -> "Correlations":
        step = FRAME - LAGS

        def block_sums(start: int) -> tuple[Real, Real, Real]:
            samples = signal.read(start, start + FRAMES_AT_ONCE * step + LAGS).astype(float)
            frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME, axis=1)[:, ::step]
            earlier = np.fft.rfft(frames[:truths, :, :step], FRAME).conj().transpose(2, 0, 1)
            cross = np.ascontiguousarray(earlier) @ np.ascontiguousarray(np.fft.rfft(frames).transpose(2, 1, 0))
            return cross, samples[:, :-LAGS].sum(1), np.square(samples[:, :-LAGS]).sum(1)

        parts = spread_lazily(block_sums, range(0, signal.length, FRAMES_AT_ONCE * step))
        totals = next(parts)
        for part in parts:
            for total, more in zip(totals, part, strict=True):
                total += more
        cross, sums, energies = totals
        return cls(np.fft.irfft(cross, axis=0)[:LAGS].transpose(1, 2, 0), sums, energies, signal.length)

    @property
    def centred_energies(self) -> Real:
        energies: Real = self.energies - self.sums**2 / self.length
        return energies

    def si_sdr(self) -> Real:
        """(truth, channel), with the means removed."""
        truths, energies = len(self.lagged), self.centred_energies
        products = self.lagged[..., 0] - np.outer(self.sums[:truths], self.sums) / self.length
        target = products**2 / energies[:truths, None]
        return _ratio_db(target, energies - target)

    def explained(self, truths: Integers, channels: Integers) -> Real:
        """The energy of each channel that filtered copies of these truths account for."""
        lags = np.subtract.outer(np.arange(LAGS), np.arange(LAGS))
        gram = np.empty((len(truths), LAGS, len(truths), LAGS))
        for row, column in np.ndindex(len(truths), len(truths)):
            first, second = truths[row], truths[column]
            gram[row, :, column] = np.append(self.lagged[first, second], self.lagged[second, first, :0:-1])[lags]
        square = gram.reshape(len(truths) * LAGS, -1)
        square[np.diag_indices_from(square)] *= 1 + 1e-14  # a pure tone leaves it singular
        products = self.lagged[truths][:, channels].transpose(0, 2, 1).reshape(len(square), -1)
        energies: Real = (products * np.linalg.solve(square, products)).sum(0)
        return energies

    def bss_eval(self, truths: Integers, channels: Integers, with_interference: bool) -> dict[str, Real]:
        """SDR, SIR and SAR of each channel as an estimate of the truth at the same position."""
        target = np.concatenate(
            [self.explained(*pair) for pair in zip(truths[:, None], channels[:, None], strict=True)]
        )
        ratios = {"sdr": _ratio_db(target, self.energies[channels] - target)}
        if with_interference:
            sources = self.explained(np.arange(len(self.lagged)), channels)
            ratios |= {
                "sir": _ratio_db(target, sources - target),
                "sar": _ratio_db(sources, self.energies[channels] - sources),
            }
        return ratios


def _ratio_db(wanted: Real, unwanted: Real) -> Real:
    decibels: Real = 10 * (np.log10(np.maximum(wanted, 1e-300)) - np.log10(np.maximum(unwanted, 1e-280)))
    return np.clip(decibels, -CEILING_DB, CEILING_DB)
