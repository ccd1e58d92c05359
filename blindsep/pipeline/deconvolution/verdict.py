"""Measures how reverberant one channel is, and whether prediction would mistake its held notes for a room."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.linear_prediction import LinearPrediction
from blindsep.dereverb.wpe import bin_powers, shared_variance
from blindsep.dsp.arrays import decibels
from blindsep.dsp.signal import Signal
from blindsep.pipeline.deconvolution.prediction import WpeFrames, WpeSettings

PROBE = WpeSettings(hop_s=0.012, overlap=2, span_s=0.075, floors=(1e-4,))
TOP_HZ = 4000
BASS, MIDDLE, TREBLE = slice(3, 12), slice(12, 30), slice(30, None)  # from 125, 500 and 1250 Hz
FOLD_FRAMES = 32
# Between the mildest measured room and the most reverberant of recordings that count as dry.
LEAST_LATE_DB = -24.0
LEAST_GAIN_DB = 0.18
SHORTEST_S = 2.5
AMPLE_S = 11  # a shorter clip needs more gain, and is sooner taken for music
SHORT_CLIP_SUSTAIN = 0.4
MOST_GAIN_DB = 1.8  # twice what speech showed in any room; a synthesiser's notes show more


class Verdict(NamedTuple):
    late_db: float = -100.0
    """The room's energy from about 35 to 100 ms, beside the direct sound's."""
    evidence: float = 0.0
    """The lesser of that energy and the likelihood that removing it gains, each as a multiple of what a room needs."""
    sustain: float = 0.0
    """Over 0 for music, whose held notes are as predictable as reverberation."""


def judge(channel: Signal, stretches: Sequence[tuple[int, int]], least_evidence: float) -> Verdict:
    """Under `least_evidence` the verdict is cut short."""
    prediction = WpeFrames.of(channel, stretches, PROBE, TOP_HZ).prediction
    frames = int(prediction.usable.sum())
    if frames < 2 * FOLD_FRAMES:
        return Verdict()
    late_db = max(-100.0, decibels(_late_energy(prediction)))
    energy = 10 ** ((late_db - LEAST_LATE_DB) / 10)
    if energy < least_evidence or frames * PROBE.hop_s < SHORTEST_S:
        return Verdict(late_db)
    gain_db = _gain_db(prediction)
    # A room smears sound toward later only. A tone or a loop is as well predicted from its future.
    usable = np.pad(prediction.usable[::-1][prediction.past :], (0, prediction.past))
    if _gain_db(replace(prediction, padded=prediction.padded[..., ::-1], usable=usable)) > gain_db / 2:
        return Verdict(late_db)
    trust = min(1, frames * PROBE.hop_s / AMPLE_S) ** 0.5
    sustain = max(gain_db / MOST_GAIN_DB - 1, _sustain(prediction) + SHORT_CLIP_SUSTAIN * (1 - trust))
    return Verdict(late_db, min(energy, trust * gain_db / LEAST_GAIN_DB), sustain)


def _late_energy(prediction: LinearPrediction) -> float:
    """Filters from two halves of the frames share the room and not their errors, so their product is unbiased."""
    spectra = prediction.spectra
    variance = shared_variance(spectra, PROBE.floors[0] * bin_powers(spectra))
    fold = np.arange(spectra.shape[2]) // FOLD_FRAMES % 2
    first, second = (prediction.solve(spectra, (fold == half) / variance)[0][BASS.start :] for half in (0, 1))
    return float((first * second.conj()).real.sum((1, 2, 3)).mean())


def _gain_db(prediction: LinearPrediction) -> float:
    """The likelihood that prediction gains, less what chance would."""
    spectra = prediction.spectra
    floor = PROBE.floors[0] * bin_powers(spectra)
    variance = shared_variance(spectra, floor)
    dry = prediction.solve(spectra, 1 / variance)[1]
    gains = np.log(variance / shared_variance(dry, floor))[BASS.start :, prediction.usable]
    return float(10 / np.log(10) * (gains.mean() - prediction.taps / gains.shape[1]))


def _sustain(prediction: LinearPrediction) -> float:
    """A room makes all bands a little predictable, and notes make the lower ones much more so.

    The weights are those of the plane that best parted 52 clips of music from 218 of speech in measured rooms.
    """
    spectra, usable = prediction.spectra, prediction.usable
    unforeseen = prediction.solve(spectra, usable / bin_powers(spectra))[1]
    foreseen_db = 10 * np.log10(bin_powers(spectra[..., usable]) / bin_powers(unforeseen[..., usable]))
    bass, middle, treble = (np.log(max(foreseen_db[bands].mean(), 0.02)) for bands in (BASS, MIDDLE, TREBLE))
    return float(0.51 * bass + 0.49 * middle - 0.31 * treble - 0.39)
