"""Decides whether one channel was recorded in a room, by trying a short WPE on sound that it was not fitted to.

A room smears sound toward later only, so the same trial is made backward in time. What that gains is due to chance,
hum or the colour of a fan, and is taken off.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.linear_prediction import LinearPrediction
from blindsep.dereverb.wpe import bin_powers, shared_variance
from blindsep.dsp.arrays import decibels
from blindsep.dsp.signal import Signal
from blindsep.pipeline.deconvolution.prediction import WpeFrames, WpeSettings

PROBE = WpeSettings(hop_s=0.012, overlap=2, span_s=0.075, floors=(1e-4,))  # few taps, so that seconds will do
TOP_HZ, RUMBLE_BINS = 4000, 3  # the band in which a voice stands above the noise
FOLD_FRAMES = 32  # long beside the filter, so that the two halves share few frames
SHORTEST_S = 2.5  # of sound. In less, chance gains as much as a room
LEAST_ASYMMETRY_DB, LEAST_ASYMMETRY = 0.05, 0.25
"""The likelihood that is gained only forward in time, and its part of the whole."""
MOST_GAIN_DB = 1.5  # twice what talk gains in any measured room. A synthesiser's notes gain more
NO_ROOM_DB = -100.0  # finite, for JSON


class Trial(NamedTuple):
    likelihood_db: float
    """What prediction gains in the mean cell that was held out."""
    late_energy: float
    """The filters', beside the direct sound's."""


def late_db_of(channel: Signal, stretches: Sequence[tuple[int, int]], least_db: float) -> float:
    """The room's energy from about 35 to 100 ms, beside the direct sound's. Under `least_db` it is not checked."""
    prediction = WpeFrames.of(channel, stretches, PROBE, TOP_HZ).prediction
    if prediction.usable.sum() * PROBE.hop_s < SHORTEST_S:
        return NO_ROOM_DB
    forward = _tried(prediction)
    if decibels(forward.late_energy) < least_db:
        return max(NO_ROOM_DB, decibels(forward.late_energy))
    if forward.likelihood_db > MOST_GAIN_DB:
        return NO_ROOM_DB
    usable = np.pad(prediction.usable[::-1][prediction.past :], (0, prediction.past))
    backward = _tried(replace(prediction, padded=prediction.padded[..., ::-1], usable=usable))
    asymmetry = forward.likelihood_db - backward.likelihood_db
    if asymmetry < max(LEAST_ASYMMETRY_DB, LEAST_ASYMMETRY * forward.likelihood_db):
        return NO_ROOM_DB
    return max(NO_ROOM_DB, decibels(forward.late_energy - max(0, backward.late_energy)))


def _tried(prediction: LinearPrediction) -> Trial:
    """Each half of the frames is judged by the other half's filter."""
    spectra = prediction.spectra
    floor = PROBE.floors[0] * bin_powers(spectra)
    variance, fold = shared_variance(spectra, floor), np.arange(spectra.shape[2]) // FOLD_FRAMES % 2
    (first, by_first), (second, by_second) = (prediction.solve(spectra, (fold == half) / variance) for half in (0, 1))
    gains = variance / shared_variance(np.where(fold, by_first, by_second), floor)
    # The two filters share the room and not their errors, so their product is unbiased.
    energies = (first * second.conj()).real.sum((1, 2, 3))
    return Trial(float(10 * np.log10(gains[RUMBLE_BINS:, prediction.usable]).mean()), energies[RUMBLE_BINS:].mean())
