"""Fits a room: counts the sources, then runs AuxIVA and FIR refinement, or for too many of them the cACGMM."""

from copy import copy
from dataclasses import replace

import numpy as np

from blindsep.bss.aligned_auxiva import aligned_auxiva
from blindsep.bss.cacgmm import aligned_cacgmm, panned_cacgmm
from blindsep.bss.fir_refinement import refine_fir
from blindsep.bss.microphones import assign_microphones, order_sources
from blindsep.bss.whitening import select_channels, whiten_bins
from blindsep.dsp.arrays import Integers, power
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Samples, Signal
from blindsep.models.taps import Taps
from blindsep.models.wiener import Wiener
from blindsep.pipeline.separation.count import count_sources
from blindsep.pipeline.separation.delays import shows_delays
from blindsep.pipeline.separation.one_talker import fit_beamformer
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.quality import assess
from blindsep.pipeline.separation.result import Doubt, Filter, InseparableError, Obstacle, Separation
from blindsep.pipeline.separation.room_frames import demixing_stft, longest_stft, room_excerpt, spectra_of, unit_of

SPARE_CHANNELS = 2  # more cost much time and gain nothing
SURVEY_HZ = 3000  # the band that holds most of a voice is enough to choose channels by
MANY_FILTERS = 25  # from here on, the filters' length decides how much memory applying them takes
FILTER_UNITS, FEWER_FILTER_UNITS = 40, 24  # 2.6 s and 1.5 s, half of which looks ahead
SPATIAL_FLOOR = 1e-5  # keeps a covariance positive definite in float32
SHORT_S = 5  # under this, the window has to be shorter than most rooms' responses
NOISY = 0.15  # speech pauses, so a quietest tenth with this part of the mean power or more is noise


def fit_room(signal: Signal, options: SeparationOptions, excerpt: Excerpt | None = None) -> Separation:
    """The channels must be distinct: see `prepare`. Pass the `room_excerpt` if it is at hand."""
    crowded = (options.sources or 0) > signal.channels
    if crowded and options.tracks:
        raise InseparableError(Obstacle.MORE_SOURCES_THAN_CHANNELS, signal.channels)
    excerpt = room_excerpt(signal, options.sources or 1) if crowded else excerpt or room_excerpt(signal)
    if not excerpt.levels.any():
        raise InseparableError(Obstacle.SILENT)
    count = options.sources or count_sources(excerpt)
    if crowded:
        fit = fit_wiener_filter(excerpt, count, options.reference)
    elif count > 1 or options.tracks:
        fit = fit_fixed_filter(excerpt, count, options.reference, options.tracks)
    else:
        return fit_beamformer(excerpt, options.reference)
    return assessed(fit, excerpt)


def fit_fixed_filter(whole: Excerpt, sources: int, reference: int | None = None, tracks: bool = False) -> Separation:
    """FIR filters from every microphone to every output, not yet assessed."""
    channels = np.arange(whole.channels) if tracks else _useful_channels(whole, sources, reference)
    excerpt = whole.only(channels)
    stft, gains = demixing_stft(excerpt, sources), excerpt.gains
    initial = aligned_auxiva(spectra_of(excerpt, stft), sources, excerpt.rate / stft.size)
    place = None if reference is None else int(np.searchsorted(channels, reference))
    assignment = assign_microphones(initial.levels * gains**2, reference=place, tracks=tracks)
    units = FILTER_UNITS if len(assignment.microphones) * len(channels) < MANY_FILTERS else FEWER_FILTER_UNITS
    fir = refine_fir(excerpt.samples, excerpt.rate, initial, assignment, frame=unit_of(excerpt), filter_frames=units)
    taps = np.zeros((len(fir.taps), whole.channels, fir.taps.shape[2]), np.float32)
    taps[:, channels] = fir.taps * (gains[fir.microphones, None] / gains).astype(np.float32)[..., None]
    return Separation(
        Taps(taps, fir.lead),
        fir.objective,
        fir.converged,
        method="room",
        sources=sources,
        microphones=tuple(channels[fir.microphones].tolist()),
        window_s=stft.size / excerpt.rate,
    )


def fit_wiener_filter(excerpt: Excerpt, sources: int, reference: int | None = None) -> Separation:
    """A multichannel Wiener filter with the cACGMM's spatial covariances, not yet assessed."""
    panned, gains = not shows_delays(excerpt.samples, excerpt.rate), excerpt.gains
    stft = longest_stft(excerpt, overlap=4, least_windows=30, most_units=2 if panned else 4)
    spectra = spectra_of(excerpt, stft)
    mixture = panned_cacgmm(spectra, sources) if panned else aligned_cacgmm(spectra, sources, excerpt.rate / stft.size)
    covariances = mixture.covariances / np.einsum("fsmm->fs", mixture.covariances).real[..., None, None]
    strengths = np.vecdot(mixture.masks, power(spectra).sum(1, keepdims=True))
    order, heard_at = order_sources(np.einsum("fsmm,fs->sm", covariances.real, strengths) * gains**2, reference)
    covariances = (covariances[:, order] + SPATIAL_FLOOR * np.eye(excerpt.channels)) * np.outer(gains, gains)
    microphones = tuple(heard_at.tolist())
    return Separation(
        Wiener(stft, covariances.astype(np.complex64), microphones),
        mixture.objective,
        mixture.converged,
        method="room",
        sources=sources,
        microphones=microphones,
        window_s=stft.size / excerpt.rate,
        filter=Filter.CROWDED,
        panned=panned,
    )


def _useful_channels(excerpt: Excerpt, sources: int, reference: int | None) -> Integers:
    """Those at which the outputs are heard, and those that tell the sources apart best."""
    if excerpt.channels <= sources + SPARE_CHANNELS:
        return np.arange(excerpt.channels)
    stft = longest_stft(excerpt, overlap=2)
    spectra = spectra_of(excerpt, stft, SURVEY_HZ)
    if reference is None:
        levels = aligned_auxiva(spectra, sources, excerpt.rate / stft.size, rounds=1).levels * excerpt.gains**2
        needed = np.unique(levels.argmax(1)).tolist()
    else:
        needed = [reference]
    return select_channels(whiten_bins(spectra, sources + SPARE_CHANNELS)[1], needed)


def assessed(fit: Separation, excerpt: Excerpt) -> Separation:
    """With its estimated gains, and a doubt if they are poor."""
    mixture = excerpt.balanced()
    # A copy, or a model that is only compared and dropped would hold on to its large cached responses.
    outputs = copy(fit.model).applied_to(Samples(mixture, excerpt.rate)).whole()
    qualities = assess(outputs, mixture[list(fit.microphones)], excerpt.rate, masked=fit.sources > excerpt.channels)
    # An empty track is never clear, and that is no fault.
    poor = fit.sources > 1 and sum(not quality.is_poor for quality in qualities) < fit.sources
    doubt = _likely_cause(excerpt, fit.sources) if poor else None
    return replace(
        fit, quality_db=tuple(each.gain_db for each in qualities), doubt=doubt, learnt_from_s=excerpt.seconds
    )


def _likely_cause(excerpt: Excerpt, sources: int) -> Doubt:
    if excerpt.seconds < SHORT_S:
        return Doubt.TOO_LITTLE_SOUND
    if sources > excerpt.channels:
        return Doubt.TOO_MUCH_OVERLAP
    powers = power(spectra_of(excerpt, longest_stft(excerpt, overlap=2, most_units=2))).sum((0, 1))
    return Doubt.STEADY_NOISE if np.quantile(powers, 0.1) > NOISY * powers.mean() else Doubt.UNEXPLAINED
