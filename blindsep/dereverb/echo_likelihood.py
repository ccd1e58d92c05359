"""How well a set of echoes explains one channel, and the infomax rules that improve their gains and delays."""

from collections.abc import Callable, Sequence

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S
from blindsep.dereverb.echo_variance import Analysis, LocalVariance
from blindsep.dsp.arrays import SMALL, TINY, Complex, Real, fast_length, power, rotation
from blindsep.dsp.lbfgs import Minimum, minimise
from blindsep.models.echoes import Echo, reciprocal

PADDING_S = 3  # the transforms are circular, so the inverse needs silence to ring out in
LOUD_SHAPE_PENALTY = 4  # free taps that are louder than the sound in a narrow band would gain by flattening its tone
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
        self.radians = np.linspace(0, np.pi, len(self.spectrum), dtype=np.float32)
        self.source = LocalVariance.suiting(self.samples, rate, analysis)

    def transform(self, samples: Real) -> Complex:
        return np.fft.rfft(samples, self.size, norm="ortho")

    def restore(self, spectrum: Complex) -> Real:
        return np.fft.irfft(spectrum, self.size, norm="ortho")

    def delayed(self, delay: float, gain: float = 1.0) -> Complex:
        """gain · exp(-iω delay) in each bin, as the product of a coarse and a fine step: a tenth of an FFT's cost."""
        bins, width = len(self.spectrum), int(len(self.spectrum) ** 0.5)
        coarse, fine = (
            rotation(-2 * np.pi * (steps * delay / self.size % 1))
            for steps in (np.arange(0, bins, width), np.arange(width))
        )
        return np.outer(coarse * np.float32(gain), fine).ravel()[:bins]

    def comb(self, echoes: Sequence[Echo], repeats: bool) -> Complex | None:
        """The spectrum of B (single echoes) or A (repeating ones); None where it is 1."""
        sign, total = -1 if repeats else 1, None
        for delay, shape, _ in (echo for echo in echoes if echo.repeats == repeats):
            if len(shape) == 1:
                part = self.delayed(delay, sign * shape[0])
            else:
                part = self.delayed(delay - len(shape) // 2, sign * self.size**0.5)
                part *= self.transform(shape.astype(np.float32))
            part += 1 if total is None else total
            total = part
        return total


class Hypothesis:
    """An observation with some echoes undone. `loss` is its mean log variance: the lower, the likelier."""

    def __init__(self, observation: Observation, echoes: Sequence[Echo]) -> None:
        self.observation, self.echoes = observation, tuple(echoes)
        self.single, self.repeating = observation.comb(echoes, False), observation.comb(echoes, True)
        self.spectrum = observation.spectrum
        self.log_gain = 0.0
        self.penalty = LOUD_SHAPE_PENALTY if any(len(echo.shape) > 1 for echo in echoes) else 1
        if self.single is not None:
            # Scaled to a determinant of 1, no filter gains by being quiet. Only a loud echo makes the scale differ.
            self.log_gain = max(0.0, float(np.log(power(self.single) + 1e-6).mean()) / 2)
            self.undo = reciprocal(self.single)
            self.spectrum = self.spectrum * self.undo * float(np.exp(self.penalty * self.log_gain))
        if self.repeating is not None:
            self.spectrum = self.spectrum * self.repeating
        self.dry = observation.restore(self.spectrum)[: len(observation.samples)] if echoes else observation.samples
        self.spectra = observation.source.stft.transform(self.dry)
        self.variance = observation.source.variance(self.spectra)
        self.log_variance = np.log(self.variance)
        self.loss = float((self.log_variance * observation.source.shares).mean(0).mean(dtype=float))
        self._slopes: dict[bool, Complex] = {}

    def gradient(self, echo: Echo) -> Real:
        """For a plain echo, by its gain and its delay; for a shaped one, by its taps."""
        observation, size = self.observation, self.observation.size
        self._slopes = self._slopes or self._slopes_by_bin()
        aligned = self._slopes[echo.repeats] * observation.delayed(len(echo.shape) // 2 - echo.delay)
        if len(echo.shape) > 1:
            return np.fft.irfft(aligned, size)[: len(echo.shape)].astype(float)
        aligned[[0, -1]] /= 2  # the other bins count twice, through their mirror images
        # Bell and Sejnowski's delay rule: the score times the slope of the delayed signal.
        by_delay = -echo.shape[0] * (aligned.imag * observation.radians).sum()
        return np.array([2 * aligned.real.sum() / size, 2 * by_delay / size], float)

    def _slopes_by_bin(self) -> dict[bool, Complex]:
        """The spectrum of the loss's gradient for a further tap: of a single echo (False), and a repeating one."""
        source = self.observation.source
        score = source.score(self.spectra, source.weights(self.variance))
        cross = self.observation.transform(score) * self.spectrum.conj() * -self.observation.size
        slopes = {}
        if self.single is not None:
            determinant = self.penalty * float(score @ self.dry[: len(score)]) if self.log_gain > 1e-3 else 0.0
            slopes[False] = (cross + determinant) * self.undo.conj()
        if self.repeating is not None:
            slopes[True] = cross * reciprocal(self.repeating).conj()
        return slopes

    def preconditioner(self, echo: Echo) -> Callable[[Real], Real]:
        """Divides `gradient(echo)` by the curvature that the loss would have if the variances stood still."""
        stft, frames = self.observation.source.stft, self.variance.shape[1]
        lag = min(abs(round(echo.delay / stft.hop)), frames - 1)
        late, early = (slice(lag, None), slice(frames - lag))[:: 1 if echo.delay > 0 else -1]
        weights = self.observation.source.weights(self.variance)
        by_band = 2 * np.einsum("ft,ft->f", weights[:, late], self.variance[:, early]).astype(float) / frames
        turns = np.linspace(0, np.pi, stft.bins)
        if len(echo.shape) == 1:
            curvature = np.array([by_band.mean(), echo.shape[0] ** 2 * (by_band * turns**2).mean() + SMALL])
            return lambda gradient: gradient / curvature
        size = fast_length(2 * len(echo.shape))
        by_band = np.interp(np.linspace(0, np.pi, size // 2 + 1), turns, by_band)
        return lambda gradient: np.fft.irfft(np.fft.rfft(gradient, size) / by_band, size)[: len(gradient)]

    def swapped(self, index: int, echo: Echo | None) -> "Hypothesis":
        """With this echo, or none, in the place of one. The index after the last adds it."""
        return Hypothesis(
            self.observation, [*self.echoes[:index], *([echo] if echo else []), *self.echoes[index + 1 :]]
        )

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
