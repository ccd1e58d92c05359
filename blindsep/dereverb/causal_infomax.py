"""Blind deconvolution by the causal infomax filter of Bell and Sejnowski (1995).

With u = w * x + b and the logistic y = g(u), it maximises H = log |w₀| + mean of log g'(u):

    Δw₀ ∝ Σ_t (1 / w₀ + (1 - 2y_t) x_t)        Δw_j ∝ Σ_t (1 - 2y_t) x_(t-j)

That removes every dependence between samples. So it undoes echoes, but also whitens the sound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.bss.nonlinearities import LOGISTIC, Nonlinearity
from blindsep.dsp.arrays import TINY, Real, fast_length, power
from blindsep.dsp.lbfgs import minimise

WHITENING_TAPS = 32  # of the filter that the search starts from: enough for a voice's formants
LOADING = 1e-10  # about the rounding of 16 bits, so that an empty treble can still be inverted


@dataclass(frozen=True, eq=False)
class CausalFilter:
    taps: Real
    """w, scaled to keep the level of the samples."""
    objective: tuple[float, ...]
    """H for samples of unit variance, at the start and after each step."""
    converged: bool


def causal_infomax(
    samples: Real | Sequence[Real],
    taps: int = 15,
    *,
    nonlinearity: Nonlinearity = LOGISTIC,
    iterations: int = 300,
    tolerance: float = 1e-7,
) -> CausalFilter:
    """Learns the filter. The gradient is the paper's rule summed over all samples, and the steps are those of L-BFGS.

    Args:
        samples: (sample,), or several such stretches of one channel.
        taps: the filter's length.
        nonlinearity: the sigmoid g.
        iterations: the most steps.
        tolerance: a step that gains less ends the search.
    """
    pieces = [samples] if isinstance(samples, np.ndarray) and samples.ndim == 1 else samples
    if not any(np.ptp(piece) for piece in pieces):
        raise ValueError("the samples are constant, so there is nothing to learn")
    gap = np.zeros(taps - 1)
    joined = np.concatenate([part for piece in pieces for part in (piece - piece.mean(dtype=float), gap)])
    real = np.concatenate([np.arange(len(piece) + len(gap)) < len(piece) for piece in pieces])
    size, count = fast_length(len(joined)), int(real.sum())
    spectrum = np.fft.rfft(joined / joined[real].std(), size)
    whitening = _whitening(np.fft.irfft(power(spectrum))[: min(taps, WHITENING_TAPS)] / count)
    start = np.pad(whitening, (0, taps - len(whitening)))
    factors = np.fft.rfft([start, np.append(0, start[:0:-1])], 2 * taps)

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

        return -float(np.log(abs(weights[0]) + TINY) + sigmoid.log_slope(u).mean()), gradient

    def precondition(gradient: Real) -> Real:
        """Divides by the samples' covariance, or the faint bands of speech would learn slowly.

        By Gohberg and Semencul's formula its inverse is the difference of two squared filters.
        """
        relative = np.fft.irfft(np.fft.rfft(gradient[:-1], 2 * taps) * factors.conj())[:, :taps]
        forward, backward = np.fft.irfft(np.fft.rfft(relative, 2 * taps) * factors)[:, :taps]
        return np.append((forward - backward) / 2, gradient[-1] / 2)

    sigmoid = nonlinearity.adapted_to(filtered(start))
    point, losses, converged = minimise(objective, np.append(start, 0), precondition, iterations, tolerance)
    return CausalFilter(point[:-1] / filtered(point[:-1]).std(), tuple(-loss for loss in losses), converged)


def _whitening(correlation: Real) -> Real:
    """The prediction-error filter, scaled to give unit variance."""
    lags = np.arange(len(correlation))
    column = np.linalg.inv(correlation[np.abs(lags[:, None] - lags)] + LOADING * np.eye(len(lags)))[0]
    scaled: Real = column / np.sqrt(column[0])
    return scaled
