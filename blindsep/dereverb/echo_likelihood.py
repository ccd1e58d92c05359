"""How well a set of echoes explains one channel, and the infomax rules that improve their gains and delays."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S
from blindsep.dereverb.echo_variance import Analysis, LocalVariance
from blindsep.dsp.arrays import SMALL, TINY, Complex, Real, fast_length, power
from blindsep.dsp.lbfgs import Minimum, minimise
from blindsep.models.echoes import Echo, comb, reciprocal

PADDING_S = 3  # the transforms are circular, so the inverse needs silence to ring out in
NUDGE = 1e-3  # in samples: the step that gives the slope of a delayed signal
LOUD_SHAPE_FINE = 4  # free taps that are louder than the sound in a narrow band would gain by flattening its tone
SHARP = Analysis(window_s=0.032, above_noise=10)
"""Its low floor tells an echo from held notes."""
BRIEF = Analysis(window_s=0.012, above_noise=3000)
"""For short echoes, which hide inside a long window."""
GATED = Analysis(window_s=0.032, above_noise=10, gate=200)
"""Undoing an echo amplifies noise that came after it, which draws the gain down unless noisy cells are left out."""


def is_short(echoes: Sequence[Echo], rate: int) -> bool:
    return any(abs(echo.delay) < PITCH_S * rate for echo in echoes)


def analysis_for(echoes: Sequence[Echo], rate: int) -> Analysis:
    return BRIEF if is_short(echoes, rate) else SHARP


class Observation:
    """One channel's samples, ready to be filtered again and again."""

    def __init__(self, samples: Real, rate: int, analysis: Analysis, padding: int = 0) -> None:
        centred = samples - samples.mean(dtype=float)
        self.samples, self.rate = (centred / (centred.std() + TINY)).astype(np.float32), rate
        self.size = fast_length(len(samples) + max(PADDING_S * rate, len(samples) // 4, padding))
        self.spectrum = self.transform(self.samples)
        self.source = LocalVariance.suiting(self.samples, rate, analysis)

    def transform(self, samples: Real) -> Complex:
        return np.fft.rfft(samples, self.size, norm="ortho")

    def restore(self, spectrum: Complex) -> Real:
        return np.fft.irfft(spectrum, self.size, norm="ortho")


class Hypothesis:
    """An observation with some echoes undone. `loss` is its mean log variance: the lower, the likelier."""

    def __init__(self, observation: Observation, echoes: Sequence[Echo]) -> None:
        self.observation, self.echoes = observation, tuple(echoes)
        self.single, self.repeating = comb(echoes, False, observation.size), comb(echoes, True, observation.size)
        self.spectrum = observation.spectrum
        self.log_gain = 0.0
        self.fine = LOUD_SHAPE_FINE if any(len(echo.shape) > 1 for echo in echoes) else 1
        if self.single is not None:
            # Scaled to a determinant of 1, no filter gains by being quiet. Only a loud echo makes the scale differ.
            self.log_gain = max(0.0, float(np.log(power(self.single) + 1e-6).mean()) / 2)
            self.undo = reciprocal(self.single)
            self.spectrum = self.spectrum * self.undo * float(np.exp(self.fine * self.log_gain))
        if self.repeating is not None:
            self.spectrum = self.spectrum * self.repeating
        self.dry = observation.restore(self.spectrum)[: len(observation.samples)] if echoes else observation.samples
        self.spectra = observation.source.stft.transform(self.dry)
        self.variance = observation.source.variance(self.spectra)
        self.log_variance = np.log(self.variance)
        self.loss = float((self.log_variance * observation.source.shares).mean(0).mean(dtype=float))

    @cached_property
    def weights(self) -> Real:
        return self.observation.source.weights(self.variance)

    @cached_property
    def tap_gradients(self) -> dict[bool, Real]:
        """The loss's gradient for a further tap at every lag: of a single echo (False), and a repeating one."""
        score = self.observation.source.score(self.spectra, self.weights)
        cross = self.observation.transform(score) * self.spectrum.conj() * -self.observation.size
        gradients = {}
        if self.single is not None:
            determinant = self.fine * float(score @ self.dry[: len(score)]) if self.log_gain > 1e-3 else 0.0
            gradients[False] = np.fft.irfft((cross + determinant) * self.undo.conj(), self.observation.size)
        if self.repeating is not None:
            gradients[True] = np.fft.irfft(cross * reciprocal(self.repeating).conj(), self.observation.size)
        return gradients

    def gradient(self, echo: Echo) -> Real:
        """For a plain echo, by its gain and its delay; for a shaped one, by its taps."""
        by_lag = self.tap_gradients[echo.repeats]
        if len(echo.shape) > 1:
            return by_lag.take(round(echo.delay) + np.arange(len(echo.shape)) - len(echo.shape) // 2, mode="wrap")

        def along(delay: float) -> float:
            lags, taps = Echo(delay, np.ones(1)).kernel()
            return float(taps @ by_lag.take(lags, mode="wrap"))

        # Bell and Sejnowski's delay rule: the score times the slope of the delayed signal.
        slope = (along(echo.delay + NUDGE) - along(echo.delay - NUDGE)) / (2 * NUDGE)
        return np.array([along(echo.delay), echo.shape[0] * slope])

    def preconditioner(self, echo: Echo) -> Callable[[Real], Real]:
        """Divides `gradient(echo)` by the curvature that the loss would have if the variances stood still."""
        stft, frames = self.observation.source.stft, self.variance.shape[1]
        lag = min(abs(round(echo.delay / stft.hop)), frames - 1)
        late, early = (slice(lag, None), slice(frames - lag))[:: 1 if echo.delay > 0 else -1]
        by_band = 2 * np.einsum("ft,ft->f", self.weights[:, late], self.variance[:, early]).astype(float) / frames
        turns = np.linspace(0, np.pi, stft.bins)
        if len(echo.shape) == 1:
            curvature = np.array([by_band.mean(), echo.shape[0] ** 2 * (by_band * turns**2).mean() + SMALL])
            return lambda gradient: gradient / curvature
        size = fast_length(2 * len(echo.shape))
        by_band = np.interp(np.linspace(0, np.pi, size // 2 + 1), turns, by_band)
        return lambda gradient: np.fft.irfft(np.fft.rfft(gradient, size) / by_band, size)[: len(gradient)]

    def swapped(self, index: int, *echoes: Echo) -> "Hypothesis":
        """With these echoes, or none, in the place of one."""
        return Hypothesis(self.observation, [*self.echoes[:index], *echoes, *self.echoes[index + 1 :]])

    def refined(self, steps: int, tolerance: float = 3e-4) -> "Hypothesis":
        """All echoes improved together, by L-BFGS."""
        return self.descend(steps, tolerance)[0] if self.echoes else self

    def descend(self, steps: int, tolerance: float) -> tuple["Hypothesis", Minimum]:
        """The same, with the record of the descent."""
        parts = [np.append(echo.shape, echo.delay) if len(echo.shape) == 1 else echo.shape for echo in self.echoes]
        start, edges = np.concatenate(parts), np.cumsum([len(part) for part in parts])[:-1]
        divisions, best = [self.preconditioner(echo) for echo in self.echoes], self

        def objective(point: Real) -> tuple[float, Callable[[], Real]]:
            nonlocal best
            moved = list(map(_moved, self.echoes, np.split(point, edges)))
            hypothesis = self if point is start else Hypothesis(self.observation, moved)
            best = hypothesis if hypothesis.loss < best.loss else best
            return hypothesis.loss, lambda: np.concatenate([hypothesis.gradient(echo) for echo in hypothesis.echoes])

        def precondition(gradient: Real) -> Real:
            pieces = zip(divisions, np.split(gradient, edges), strict=True)
            return np.concatenate([2 * divide(piece) for divide, piece in pieces])  # the true curvature is lower

        minimum = minimise(objective, start, precondition, steps, tolerance)
        return best, minimum


def _moved(echo: Echo, values: Real) -> Echo:
    if len(echo.shape) > 1:
        return echo._replace(shape=values)
    # At a gain near 0 nothing holds the delay in place.
    return Echo(float(np.clip(values[1], echo.delay - 2, echo.delay + 2)), values[:1], echo.repeats)
