"""Fits a room from start to finish, and says how it went."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blindsep.bss.aligned_auxiva import distinct_channels, principal_axes, unmix_bins
from blindsep.bss.cacgmm import cluster_bins, cluster_panned
from blindsep.bss.fir_refinement import fit_taps
from blindsep.bss.microphones import Seats, levels_of, seating_order
from blindsep.dsp.arrays import Integers, power
from blindsep.dsp.signal import Samples, Signal
from blindsep.errors import OptionError
from blindsep.models.base import Fit, Model
from blindsep.models.matrix import Matrix
from blindsep.models.wiener import Wiener
from blindsep.pipeline.separation.count import count_sources
from blindsep.pipeline.separation.delays import DELAYED, phase_evidence
from blindsep.pipeline.separation.quality import assess
from blindsep.pipeline.separation.room_frames import Study
from blindsep.words import counted

SPARE_CHANNELS = 2  # more cost much time and gain nothing
SURVEY_HZ = 3000
SHORT_S = 5
NOISY = 0.15
"""The quietest tenth of a recording has this part of the mean power, or more, if it is noisy."""


class _Found(NamedTuple):
    model: Model
    microphones: Integers
    window: int = 0
    objective: tuple[float, ...] = ()
    summary: str = "{} in a room"


def fit_room(signal: Signal, sources: int | None = None, reference: int | None = None, tracks: bool = False) -> Fit:
    """Each source as its nearest microphone hears it, or as `reference` does. `tracks` gives one output a channel."""
    if tracks and (sources or 0) > signal.channels:
        raise OptionError(f"--tracks gives each source a track of its own, and there are only {signal.channels}.")
    study = Study.of(signal)
    count = sources or count_sources(study)
    if count > signal.channels:
        found = _fit_crowd(study, count, reference)
    elif count == 1 and not tracks:
        found = _fit_one(study, reference)
    else:
        found = _fit_filters(study, count, None if tracks else reference, tracks)

    mixture = study.samples * study.gains[:, None].astype(np.float32)
    # A copy, or a model that is only compared and dropped would hold on to its large cached responses.
    outputs = copy(found.model).applied_to(Samples(mixture, study.rate)).whole()
    qualities = assess(outputs, mixture[found.microphones], study.rate, masked=count > signal.channels)
    # An empty track is never clear, and that is no fault.
    poor = count > 1 and sum(not quality.is_poor for quality in qualities) < count
    evidence = {
        "method": "room",
        "sources": count,
        "window_ms": round(1000 * found.window / study.rate),
        "microphones": (found.microphones + 1).tolist(),
        "quality_db": [quality.gain_db for quality in qualities],
    }
    notes = (f"the separation is poor: {_likely_cause(study, count)}",) if poor else ()
    return Fit(found.model, found.summary.format(counted(count, "source")), evidence, notes, found.objective)


def _fit_one(study: Study, reference: int | None) -> _Found:
    microphones = np.array([study.gains.argmax() if reference is None else reference])
    model = Matrix(np.eye(len(study.gains))[microphones])
    return _Found(model, microphones, summary="{} in a room, so there is nothing to separate")


def _fit_filters(whole: Study, count: int, reference: int | None, tracks: bool) -> _Found:
    channels = np.arange(len(whole.gains)) if tracks else _useful_channels(whole, count, reference)
    study = whole if len(channels) == len(whole.gains) else whole.only(channels)
    stft = study.stft_to_unmix(count)
    first = unmix_bins(study.spectra(stft), count, study.rate / stft.size)
    among = None if reference is None else int(np.searchsorted(channels, reference))
    seats = Seats.of(levels_of(first, study.gains), among, tracks)
    model, objective = fit_taps(study, seats.square(first), seats)
    taps = np.zeros((model.outputs, len(whole.gains), model.reach + 1), np.float32)
    taps[:, channels] = model.taps
    return _Found(replace(model, taps=taps), channels[seats.microphones], stft.size, objective)


def _useful_channels(study: Study, count: int, reference: int | None) -> Integers:
    """Those at which the outputs are heard, and those that tell the sources apart best."""
    if len(study.gains) <= count + SPARE_CHANNELS:
        return np.arange(len(study.gains))
    stft = study.stft(overlap=2)
    spectra = study.spectra(stft, SURVEY_HZ)
    if reference is None:
        needed = levels_of(unmix_bins(spectra, count, study.rate / stft.size, rounds=1), study.gains).argmax(1)
    else:
        needed = np.array([reference])
    return distinct_channels(principal_axes(spectra, count + SPARE_CHANNELS)[1], np.unique(needed).tolist())


def _fit_crowd(study: Study, count: int, reference: int | None) -> _Found:
    study = study.shortened(count)
    panned = phase_evidence(study.samples, study.rate) <= DELAYED
    stft = study.stft(overlap=4, least_windows=30, most_units=2 if panned else 4)
    spectra = study.spectra(stft)
    covariances, shares, objective = (
        cluster_panned(spectra, count) if panned else cluster_bins(spectra, count, study.rate / stft.size)
    )
    covariances /= np.einsum("fsmm->fs", covariances).real[..., None, None]
    strengths = np.vecdot(shares, power(spectra).sum(1, keepdims=True))
    levels = np.einsum("fsmm,fs->sm", covariances.real, strengths) * study.gains**2
    order, microphones = seating_order(levels, reference)
    covariances = (covariances[:, order] + 1e-5 * np.eye(len(study.gains))) * np.outer(study.gains, study.gains)
    model = Wiener(stft, covariances.astype(np.complex64), tuple(microphones.tolist()))
    found = _Found(model, microphones, stft.size, tuple(objective))
    return found._replace(summary="a panned mix of {}") if panned else found


def _likely_cause(study: Study, count: int) -> str:
    if study.seconds < SHORT_S:
        return f"{study.seconds:.1f} s is too little to learn a room from"
    if count > len(study.gains):
        return "there are more sources than microphones, and they overlap too much"
    powers = power(study.spectra(study.stft(overlap=2, most_units=2))).sum((0, 1))
    if np.quantile(powers, 0.1) > NOISY * powers.mean():
        return f"there is much steady noise, or there are more than {count} sources (see --sources)"
    return f"the sources move, share one direction, or are more than {count} (see --sources)"
