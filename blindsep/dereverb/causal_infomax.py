"""The causal filter of Bell and Sejnowski (1995), section 2.3: it removes every dependence between samples.

So it undoes echoes, but also whitens the sound, where the other methods keep its tone.
"""

from collections.abc import Callable, Sequence

import numpy as np

from blindsep.bss.nonlinearities import Nonlinearity
from blindsep.dsp.arrays import Real, fast_length, power
from blindsep.dsp.lbfgs import descend

MOST_STEPS = 300
WHITENING_TAPS = 32


def learn_filter(pieces: Sequence[Real], taps: int, nonlinearity: Nonlinearity) -> tuple[Real, list[float]]:
    """Taps that keep the level of some stretches of one channel, and the entropy after each step.

    The gradient is the paper's rule summed over all samples; the steps along it are quasi-Newton.
    """
    gap = np.zeros(taps - 1)
    samples = np.concatenate([part for piece in pieces for part in (piece - piece.mean(dtype=float), gap)])
    real = np.concatenate([np.arange(len(piece) + len(gap)) < len(piece) for piece in pieces])
    size, count = fast_length(len(samples)), int(real.sum())
    spectrum = np.fft.rfft(samples / samples[real].std(), size)
    whitening = np.fft.rfft(_whitening(np.fft.irfft(power(spectrum))[: min(taps, WHITENING_TAPS)] / count), 2 * taps)

    def filtered(weights: Real) -> Real:
        return np.fft.irfft(spectrum * np.fft.rfft(weights, size))[None, : len(real)][:, real]

    def objective(point: Real) -> tuple[float, Callable[[], Real]]:
        weights, bias = point[:-1], point[-1]
        u = filtered(weights) + bias

        def gradient() -> Real:
            score = np.zeros(len(real))
            score[real] = sigmoid.score(u)[0] / count
            by_tap = np.fft.irfft(np.fft.rfft(score, size) * spectrum.conj())[:taps]  # Δw_j ∝ (1 - 2y_t) x_{t-j}
            by_tap[0] += 1 / weights[0]  # the leading tap alone is in the determinant
            return -np.append(by_tap, score.sum())

        return -float(np.log(abs(weights[0]) + 1e-300) + sigmoid.log_slope(u).mean()), gradient

    def precondition(gradient: Real) -> Real:
        """The natural gradient at the whitening filter: without it, the faint bands of speech would learn slowly."""
        relative = np.fft.irfft(np.fft.rfft(gradient[:-1], 2 * taps) * whitening.conj())[:taps]
        return np.append(np.fft.irfft(np.fft.rfft(relative, 2 * taps) * whitening)[:taps], gradient[-1]) / 2

    start = np.fft.irfft(whitening)[:taps]
    sigmoid = nonlinearity.adapted_to(filtered(start))
    point, losses = descend(objective, np.append(start, 0), precondition, MOST_STEPS, 1e-7)
    return point[:-1] / filtered(point[:-1]).std(), [-loss for loss in losses]


def _whitening(correlation: Real) -> Real:
    """The prediction-error filter, scaled to give unit variance."""
    lags = np.arange(len(correlation))
    column = np.linalg.inv(correlation[np.abs(lags[:, None] - lags)] + 1e-7 * np.eye(len(lags)))[0]
    scaled: Real = column / np.sqrt(column[0])
    return scaled
