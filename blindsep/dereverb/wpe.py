"""WPE: dereverberation by weighted prediction error (Nakatani et al. 2010; Yoshioka and Nakatani 2012).

In each bin, what the frames from `delay` back predict of the present one is late reverberation:

    d_t = x_t - Σ_τ G_τ x_(t - delay - τ)        G minimises Σ_t |d_t|² / λ_t

G and the variance λ of d are estimated in turn. Beyond the papers, a prior shrinks the taps that nearby bins do not
use, so that a short room pays little for a long filter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.bss.source_model import SourceModel
from blindsep.dereverb.linear_prediction import LinearPrediction
from blindsep.dsp.arrays import SILENT_POWER, SMALL, Complex, Integers, Mask, Real, power
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft
from blindsep.models.base import check_array

NEARBY = SourceModel(bins=3, frames=2)  # one cell alone is a rough estimate of its variance
NEARBY_BINS = 27  # some hundreds of hertz, over which a room's decay changes little
MILD_LATE_ENERGY = 0.15  # of the filters, beside the direct sound's: well above it, the room drowns the source


@dataclass(frozen=True, eq=False)
class Dereverberation:
    spectra: Complex
    """d, as (bin, output, frame)"""
    filters: Complex
    """G, as (bin, output, channel, tap). Tap τ weighs the frame `delay + τ` back."""
    delay: int
    objective: tuple[float, ...]
    """The mean log-likelihood, at the start and after each iteration."""
    converged: bool

    def as_taps(self, stft: Stft) -> Real:
        """The prediction as (output, channel, lag) taps in time, which predict as well and cost less to apply."""
        size, hop, count = stft.size, stft.hop, self.filters.shape[3]
        if self.delay < stft.overlap:
            raise ValueError("the taps are causal only for a delay of a window or more")
        synthesis, analysis = (np.fft.rfft(window, 2 * size) for window in (stft.dual_window, stft.window))
        overlap = np.fft.fftshift(np.fft.irfft(synthesis * analysis.conj())).astype(np.float32) / hop
        taps = np.zeros((*self.filters.shape[1:3], (self.delay + count - 1) * hop + size), np.float32)
        for tap in reversed(range(count)):
            centre = (self.delay + tap) * hop
            response = np.fft.irfft(self.filters[..., tap].transpose(1, 2, 0), size)
            taps[..., centre - size : centre + size] += np.tile(response, 2) * overlap
        return taps


def wpe(
    spectra: Complex,
    *,
    taps: int | Integers = 10,
    delay: int = 3,
    iterations: int = 3,
    source_model: SourceModel = NEARBY,
    floors: Sequence[float] = (1e-2, 1e-3, 1e-4),
    shrinkage: float = 0.4,
    favour_loud: bool = False,
    enough_frames: float = np.inf,
    history: int = 0,
    usable: Mask | None = None,
    targets: Complex | None = None,
) -> Dereverberation:
    """Removes late reverberation from all channels, each predicted from the past of all.

    Args:
        spectra: (bin, channel, frame).
        taps: how many past frames predict: in all bins, or in each.
        delay: how far back the latest of them lies. What arrives sooner is kept.
        iterations: estimates of G.
        source_model: how the power of d, as a mean over the outputs, gives λ. The papers' is `SourceModel()`.
        floors: the least λ in each iteration, as a part of its bin's mean power. The last holds from then on.
        shrinkage: the strength of the prior, from the second iteration on. The papers have none.
        favour_loud: for one microphone, which cannot undo a room exactly. Loud cells, where errors are heard, then
            count for more than the source model says.
        enough_frames: for each unknown of G. Overlapping frames tell much the same, so with twice as many, each
            iteration learns from every second one.
        history: this many frames at the start only predict, and have no part in the result.
        usable: which of the other frames to learn from. By default, all.
        targets: (bin, output, frame) spectra to dereverberate in the place of those frames, such as separated sources.
    """
    check_array("spectra", spectra, 3, "c")
    prediction = LinearPrediction.of(spectra, delay, int(np.max(taps)), history, usable)
    lengths = np.broadcast_to(taps, len(spectra))
    targets = prediction.spectra if targets is None else targets
    levels, dry, filters = bin_powers(targets), targets, None

    def log_likelihood() -> float:
        variance = shared_variance(dry[::4], floors[-1] * levels[::4], source_model)
        return -float(source_model.contrast(variance).mean())

    objective = [log_likelihood()]
    for iteration in range(iterations):
        variance = shared_variance(dry, floors[min(iteration, len(floors) - 1)] * levels, source_model)
        if favour_loud:
            if filters is not None:
                variance = _without_leftovers(variance, shared_variance(targets - dry, 0, source_model), filters)
            weights = variance**-0.6 * moving_mean(variance / levels, NEARBY_BINS, axis=0) ** -0.2
        else:
            weights = source_model.weights(variance)
        weights = weights / (weights * variance).mean(1, keepdims=True)  # the scale at which the prior is right
        prior = None if filters is None else _precisions(filters, shrinkage)
        filters, dry = prediction.solve(targets, weights, prior, lengths, enough_frames, first=iteration)
        objective.append(log_likelihood())
    if filters is None:
        raise ValueError("there must be at least one iteration")
    return Dereverberation(dry, filters[..., ::-1], delay, tuple(objective), has_converged(objective))


def shared_variance(spectra: Complex, floor: Real | float, source_model: SourceModel = NEARBY) -> Real:
    """λ as (bin, frame), one for all channels."""
    return source_model.variance(power(spectra).mean(1), floor)


def bin_powers(spectra: Complex) -> Real:
    """The mean power as (bin, 1), never zero."""
    powers = power(spectra).mean((1, 2))[:, None]
    floored: Real = powers + np.float32(SMALL * powers.mean() + SILENT_POWER)
    return floored


def _precisions(filters: Complex, shrinkage: float) -> Real:
    """Of a Gaussian prior on each (bin, tap), from the size that the tap has in the nearby bins."""
    sizes = moving_mean(power(filters).mean((1, 2), dtype=float), NEARBY_BINS, axis=0)
    precisions: Real = shrinkage / (sizes + SMALL)
    return precisions


def _without_leftovers(variance: Real, removed: Real, filters: Complex) -> Real:
    """Unless the room drowns the source, what is left where much was removed is mostly reverberation too."""
    late_energy = moving_mean(power(filters).sum((1, 2, 3)), NEARBY_BINS)[:, None]
    share = 0.5 / (1 + (late_energy / MILD_LATE_ENERGY) ** 2)
    lowered: Real = variance * np.maximum(0.01, variance / (variance + share * removed))
    return lowered
