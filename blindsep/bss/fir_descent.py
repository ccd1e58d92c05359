"""Lengthens the filters past any window, by the same likelihood on exactly filtered signals.

In an STFT one window sets both the filter's length and the time over which a source's variance is taken as constant.
Here the filters are seconds long, while the variances follow 32 ms frames and so see every gap between syllables.
Each step subtracts filtered copies of the other outputs from one output, which leaves the determinant as it is.
"""

from collections.abc import Sequence

import numpy as np

from blindsep.bss.subbands import Subbands
from blindsep.dsp.arrays import Complex, Integers, Real, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import invert, transform

LAG_S, LEAD_S = 0.17, 0.08
"""How fast a step dies away after and before the instant. Steps add up to longer filters where the data ask."""
SPILL, QUIET = 3e-4, 3e-4
"""The floor of a variance, as parts of all outputs' power in its frame and in its band."""
MOMENTUM, STRIDE = 0.5, 1.3
DETAIL_POINTS, GUARD_POINTS = 27, 9
LOUDEST = 2.0


class Descent:
    """Unmixing is (output, channel, point). The spectrum is (channel, segment, point), of segments `seconds` long."""

    def __init__(self, unmixing: Complex, spectrum: Complex, subbands: Subbands, seconds: float) -> None:
        self.unmixing, self.subbands = unmixing.copy(), subbands
        self.outputs = transform(unmixing[:, :, None], spectrum)
        self.bands = subbands.analyse(self.outputs)
        self.powers = power(self.bands)
        total = self.powers.sum(0)
        self.floor = SPILL * total + (QUIET * total.mean((0, 2), keepdims=True) + 1e-12)
        # The room's comb of peaks and dips inside each band, which a step must allow for.
        coarse = subbands.interpolate(self.powers.mean((1, 3))) + 1e-20
        self.detail = 0.05 + moving_mean(power(self.outputs).mean(1), DETAIL_POINTS) / coarse
        lags = np.fft.fftfreq(unmixing.shape[2], 1 / seconds)
        self.taper = np.exp(-np.maximum(lags / LAG_S, -lags / LEAD_S).clip(max=20)).astype(np.float32)

    def run(self, moves: Sequence[tuple[int, Integers]], sweeps: int) -> list[float]:
        """Each move cleans one output of some others. Returns the log-likelihood of a value at each sweep."""
        some = np.moveaxis(self.unmixing[..., ::61], 2, 0) + 1e-6 * np.eye(len(self.unmixing))
        volume = 2 * np.linalg.slogdet(some)[1].mean()
        directions = [np.zeros((len(others), len(self.taper)), np.complex64) for _, others in moves]
        costs = np.log([self._variance(output) for output in range(len(self.outputs))]).mean((1, 2, 3))
        likelihoods = []
        for _ in range(sweeps):
            for (output, others), direction in zip(moves, directions, strict=True):
                variance = self._variance(output)
                costs[output] = np.log(variance).mean()
                self._step(output, others, 1 / variance, direction)
            likelihoods.append(float(volume - costs.sum()) / len(costs))
        return likelihoods

    def _variance(self, output: int) -> Real:
        variance = moving_mean(moving_mean(self.powers[output], 3), 3, -2)
        variance += self.floor
        return variance

    def _step(self, output: int, others: Integers, weights: Real, direction: Complex) -> None:
        """A Newton step with momentum, whose size is then found exactly in each band."""
        subbands, leaks = self.subbands, self.outputs[others]
        curvature = np.vecdot(self.powers, weights).sum(1)[others] / (2 * subbands.step)
        scale = 1 / np.sqrt(subbands.interpolate(curvature) * self.detail[others] + 1e-3)
        weighted = self.bands[output] * weights
        gradient = (subbands.synthesise(weighted) * leaks.conj()).sum(1)
        direction *= MOMENTUM
        direction += np.fft.fft(np.fft.ifft(gradient * scale, norm="ortho") * self.taper, norm="ortho") * scale
        change = transform(direction[None, :, None], leaks)[0]
        changed = subbands.analyse(change)
        sizes = STRIDE * np.vecdot(changed, weighted).real.sum(0) / (np.vecdot(weights, power(changed)).sum(0) + 1e-20)
        blended = subbands.interpolate(sizes)
        self.outputs[output] -= blended * change
        self.unmixing[output] -= transform(self.unmixing[others].swapaxes(0, 1), blended * direction)
        self.bands[output] -= sizes[:, None] * changed  # nearly the new output's bands, for one transform less
        self.powers[output] = power(self.bands[output])


def as_heard(unmixing: Complex, spectrum: Complex) -> Complex:
    """Scales each row to give its source as the channel of the same number hears it."""
    scaled = unmixing * np.einsum("kkf->kf", invert(unmixing))[:, None]
    return restrained(scaled, spectrum, np.arange(len(unmixing)), 0.5)


def restrained(filters: Complex, spectrum: Complex, microphones: Integers, share: float) -> Complex:
    """Where the sources look alike, inverting makes outputs louder than their microphones: there they get a share."""
    outputs = moving_mean(power(transform(filters[:, :, None], spectrum)).sum(1), GUARD_POINTS)
    inputs = moving_mean(power(spectrum).sum(1), GUARD_POINTS)[microphones]
    kept = np.minimum(1, LOUDEST * inputs / (outputs + 1e-20))
    for microphone in np.unique(microphones):  # outputs that add up to one microphone must still do so
        kept[microphones == microphone] = kept[microphones == microphone].min(0)
    filters = filters * kept[:, None]
    filters[np.arange(len(filters)), microphones] += share * (1 - kept)
    return filters
