"""Removes late reverberation from up to eight microphones, keeping each one's first 50 ms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.echo_variance import smoothed
from blindsep.dereverb.linear_prediction import NEARBY_BANDS, Prediction, prior_from
from blindsep.dsp.arrays import Complex, Real, fast_length, power
from blindsep.dsp.signal import Signal
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

TOP_HZ = 12_000
FRAMES_PER_TAP = 6
MILD_LATE_ENERGY = 0.15


class Plan(NamedTuple):
    hop_s: float
    overlap: int
    span_s: float
    """How much of the past predicts. More microphones need less."""
    floors: tuple[float, ...]
    """For each round, the least variance as a share of the band's mean power."""


def plan_for(microphones: int) -> Plan:
    if microphones == 1:
        return Plan(0.012, 4, 0.72, (3e-2, 1e-2, 1e-4, 1e-5))
    if microphones == 2:
        return Plan(0.012, 4, 0.39, (1e-2, 1e-3, 1e-4))
    floor = 2e-3 / microphones**1.5
    return Plan(0.015, 3, 0.68 / microphones**0.8, (1e-2, floor, floor))


def prediction_for(
    signal: Signal, stretches: Sequence[tuple[int, int]], plan: Plan, top_hz: float = TOP_HZ
) -> Prediction:
    """The delay is one hop more than a window, so that no frame overlaps those that predict it."""
    hop = fast_length(round(0.99 * plan.hop_s * signal.rate))
    frames = sum(stop - start for start, stop in stretches) // hop
    taps = max(1, min(round(plan.span_s / plan.hop_s), frames // (FRAMES_PER_TAP * signal.channels)))
    return Prediction.of(signal, stretches, Stft(plan.overlap * hop, hop), plan.overlap + 1, taps, top_hz)


def local_variance(spectra: Complex, floor: Real | float) -> Real:
    """(bin, frame), shared by the channels."""
    variance = smoothed(smoothed(power(spectra).mean(1), 0), 1, 0.5)
    variance += floor
    return variance


def band_powers(spectra: Complex) -> Real:
    """(bin, 1), never zero."""
    powers = power(spectra).mean((1, 2))[:, None]
    floored: Real = powers + np.float32(1e-9 * powers.mean() + 1e-20)
    return floored


def learn_prediction(prediction: Prediction, targets: Complex, plan: Plan) -> tuple[Real, list[float]]:
    """The (output, input, lag) taps that predict the targets' reverberation, and the log-likelihood on the way."""
    powers, dry, filters = band_powers(targets), targets, None

    def likelihood() -> float:
        return -float(np.log(local_variance(dry[::4], plan.floors[-1] * powers[::4])).mean())

    objective = [likelihood()]
    for floor in plan.floors:
        variance = local_variance(dry, floor * powers)
        if prediction.spectra.shape[1] > 1:
            weights = 1 / variance
        else:
            if filters is not None:
                variance = _without_leftovers(variance, targets - dry, filters)
            # One microphone cannot undo a room exactly, so the loud cells, where its errors are heard, count for more.
            weights = variance**-0.6 * moving_mean(variance / powers, NEARBY_BANDS, axis=0) ** -0.2
        weights /= (weights * variance).mean(1, keepdims=True)  # the scale at which the prior is right
        filters, dry = prediction.solve(targets, weights, None if filters is None else prior_from(filters))
        objective.append(likelihood())
    assert filters is not None
    return prediction.as_taps(filters), objective


def _without_leftovers(variance: Real, late: Complex, filters: Complex) -> Real:
    """Unless the room drowns the source, what is left where much was removed is mostly reverberation too."""
    late_energy = moving_mean(power(filters).sum((1, 2, 3)), NEARBY_BANDS)[:, None]
    share = 0.5 / (1 + (late_energy / MILD_LATE_ENERGY) ** 2)
    lowered: Real = variance * np.maximum(0.01, variance / (variance + share * local_variance(late, 0)))
    return lowered
