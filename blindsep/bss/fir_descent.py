"""The steps of `refine_fir`: coordinate descent on long filters, each step cleaning one output of the others.

A step is y_k ← y_k - Σ_j h_j y_j, with a gain h_j for each point of the spectrum. It leaves det W as it is, so with
the variances λ held still it need only lower a weighted sum of squares, where T is the analysis into subbands:

    J = Σ |T y_k|² / λ_k        -∂J/∂h_j* = Σ over segments of Tᴴ(T y_k / λ_k) y_j*

Matrices here are (row, column, point), the layout of dsp/stacks.py, in which each operation is one long vector.
"""

from collections.abc import Sequence

import numpy as np

from blindsep.bss.source_model import SourceModel
from blindsep.bss.subbands import Subbands
from blindsep.dsp.arrays import SILENT_POWER, Complex, Integers, Real, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import transform

FLOOR = 3e-4  # of a variance: 35 dB under all outputs' power in its cell, and as far under its band's mean power
EMPTY_BAND = 1e-12  # the floor where a band is digitally silent
MOMENTUM, OVER_RELAXATION = 0.5, 1.3  # both hasten a descent whose steps zigzag, and so let a few sweeps do
DETAIL_POINTS = 27  # the fine spectrum is smoothed over about 2 Hz, so that it shows the room and not chance


class FirDescent:
    """`demixing` is (output, channel, point) and `spectrum` (channel, segment, point). `taper` weighs a step's lags."""

    def __init__(
        self, demixing: Complex, spectrum: Complex, subbands: Subbands, taper: Real, source_model: SourceModel
    ) -> None:
        self.demixing, self.subbands, self.taper, self.source_model = demixing.copy(), subbands, taper, source_model
        self.outputs = transform(demixing[:, :, None], spectrum)
        self.bands = subbands.analyse(self.outputs)
        self.powers = power(self.bands)
        total = self.powers.sum(0)
        self.floor = FLOOR * total + (FLOOR * total.mean((0, 2), keepdims=True) + EMPTY_BAND)
        # The room's comb of peaks and dips inside each band, which a step must allow for.
        coarse = subbands.interpolate(self.powers.mean((1, 3))) + SILENT_POWER
        self.detail = 0.05 + moving_mean(power(self.outputs).mean(1), DETAIL_POINTS) / coarse

    def run(self, moves: Sequence[tuple[int, Integers]], sweeps: int) -> list[float]:
        """Each move is an output and the others to clean it of. Returns the log-likelihood of a value in each sweep."""
        some = np.moveaxis(self.demixing[..., ::61], 2, 0) + 1e-6 * np.eye(len(self.demixing))
        log_determinant = 2 * np.linalg.slogdet(some)[1].mean()
        directions = [np.zeros((len(others), len(self.taper)), np.complex64) for _, others in moves]
        contrasts = [self.source_model.contrast(self.variance(output)).mean() for output in range(len(self.outputs))]
        likelihoods = []
        for _ in range(sweeps):
            for (output, others), direction in zip(moves, directions, strict=True):
                variance = self.variance(output)
                contrasts[output] = self.source_model.contrast(variance).mean()
                self._step(output, others, self.source_model.weights(variance), direction)
            likelihoods.append(float(log_determinant - sum(contrasts)) / len(contrasts))
        return likelihoods

    def variance(self, output: int) -> Real:
        """λ, as (segment, band, frame)."""
        by_band = self.source_model.variance(self.powers[output].swapaxes(0, 1), self.floor.swapaxes(0, 1))
        return by_band.swapaxes(0, 1)

    def gradient(self, weighted: Complex, others: Complex) -> Complex:
        """-∂J/∂h*, as (other, point), from an output's weighted bands and the other outputs' spectra."""
        gradient: Complex = (self.subbands.synthesise(weighted) * others.conj()).sum(1)
        return gradient

    def _step(self, output: int, others: Integers, weights: Real, direction: Complex) -> None:
        """A Newton step with momentum, tapered in lag, whose size is then found exactly in each band."""
        subbands, leaks, weighted = self.subbands, self.outputs[others], self.bands[output] * weights
        curvature = np.vecdot(self.powers, weights).sum(1)[others] / (2 * subbands.step)
        scale = 1 / np.sqrt(subbands.interpolate(curvature) * self.detail[others] + 1e-3)
        by_lag = np.fft.ifft(self.gradient(weighted, leaks) * scale, norm="ortho")
        direction *= MOMENTUM
        direction += np.fft.fft(by_lag * self.taper, norm="ortho") * scale
        change = transform(direction[None, :, None], leaks)[0]
        changed = subbands.analyse(change)
        slopes, curvatures = np.vecdot(changed, weighted).real.sum(0), np.vecdot(weights, power(changed)).sum(0)
        sizes = OVER_RELAXATION * slopes / (curvatures + SILENT_POWER)
        blended = subbands.interpolate(sizes)
        self.outputs[output] -= blended * change
        self.demixing[output] -= transform(self.demixing[others].swapaxes(0, 1), blended * direction)
        self.bands[output] -= sizes[:, None] * changed  # nearly the new output's bands, for one transform less
        self.powers[output] = power(self.bands[output])
