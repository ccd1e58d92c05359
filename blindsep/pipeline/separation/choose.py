"""Separates a signal: prepares it, fits the method that suits it, and extends that fit to all of its channels."""

from dataclasses import replace
from functools import partial

from blindsep.bss.gaussian_ica import LEAST_SAMPLES
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES, MIN_SEPARATION_S
from blindsep.models.treble import Treble
from blindsep.pipeline.prepare import Prepared, prepare
from blindsep.pipeline.separation.matrix import fit_matrix, matrix_excerpt
from blindsep.pipeline.separation.movement import follow_movement
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Doubt, InseparableError, Obstacle, Separation

SAMPLES_PER_CHANNEL = 40  # fewer leave the channels' covariance too rough to whiten by
TREBLE_WINDOW_S = 0.024  # short enough to follow consonants, which are most of the treble


def fit_separation(signal: Signal, options: SeparationOptions, origin: int = 0) -> Separation:
    """The model takes all channels of a recording in which this signal starts at sample `origin`."""
    if options.dereverb:
        from blindsep.pipeline.separation.dry_sources import fit_dry_sources

        return fit_dry_sources(signal, partial(_fit_all_channels, options=replace(options, follow_movement=False)))
    fit = _fit_all_channels(signal, options, origin)
    if options.band == 1:
        return fit
    stft = Stft.lasting(TREBLE_WINDOW_S, signal.rate)
    return replace(fit, model=Treble(fit.model, stft, max(1, int(options.band * (stft.bins - 1))), fit.microphones))


def choose_and_fit(signal: Signal, options: SeparationOptions, excerpt: Excerpt | None = None) -> Separation:
    """Fits a matrix to distinct channels, or a room if the matrix's outputs show delays. `excerpt` is the matrix's."""
    crowded = (options.sources or 0) > signal.channels
    if crowded and options.method in ("matrix", "infomax"):
        raise InseparableError(Obstacle.MORE_SOURCES_THAN_CHANNELS, signal.channels)
    if options.method != "room" and not crowded:
        fit = fit_matrix(signal, options, excerpt)
        if options.method != "auto" or fit.doubt is not Doubt.DELAYS:
            if fit.sources > MAX_SOURCES:
                raise InseparableError(Obstacle.TOO_MANY_SOURCES, fit.sources)
            return fit
    if signal.channels > MAX_ROOM_CHANNELS:
        raise InseparableError(Obstacle.TOO_MANY_MICROPHONES, signal.channels)
    from blindsep.pipeline.separation.room import fit_room

    return fit_room(signal, options)


def _fit_all_channels(signal: Signal, options: SeparationOptions, origin: int = 0) -> Separation:
    prepared = _checked_and_prepared(signal, options.reference)
    reference = None if options.reference is None else prepared.redundancy.original_of(options.reference)
    among_distinct = replace(options, reference=reference)
    fit = choose_and_fit(prepared.signal, among_distinct, prepared.excerpt)
    if options.follow_movement and fit.method != "infomax" and fit.sources <= prepared.signal.channels:
        refit = partial(choose_and_fit, options=replace(among_distinct, sources=None, method=fit.method))
        fit = follow_movement(prepared.signal, fit, refit, origin, options.tracks)
    return _extended(fit, prepared, options)


def _checked_and_prepared(signal: Signal, reference: int | None) -> Prepared:
    least = max(MIN_SEPARATION_S * signal.rate, LEAST_SAMPLES, SAMPLES_PER_CHANNEL * signal.channels)
    if signal.length < least:
        raise InseparableError(Obstacle.TOO_SHORT, signal.length, needed=least)
    prepared = prepare(signal, matrix_excerpt(signal))
    if not prepared.redundancy.distinct:
        raise InseparableError(Obstacle.SILENT)
    if len(prepared.redundancy.distinct) == 1:
        raise InseparableError(Obstacle.ONE_CHANNEL, redundancy=prepared.redundancy)
    if reference in prepared.redundancy.dead:
        raise InseparableError(Obstacle.SILENT_REFERENCE)
    return prepared


def _extended(fit: Separation, prepared: Prepared, options: SeparationOptions) -> Separation:
    """From a fit of the distinct channels to one of all."""
    redundancy = prepared.redundancy
    fit = replace(fit, redundancy=redundancy)
    if options.tracks:
        channels = tuple(range(len(redundancy.rebuild)))
        quality_db = tuple(None if k is None else fit.quality_db[k] for k in map(redundancy.original_of, channels))
        return replace(fit, model=prepared.on_all_channels(fit.model), microphones=channels, quality_db=quality_db)
    if options.reference is None:
        microphones = tuple(redundancy.distinct[place] for place in fit.microphones)
        return replace(fit, model=prepared.from_all_channels(fit.model), microphones=microphones)
    gain = redundancy.rebuild[options.reference].sum()  # the reference may be a copy at another level
    model = prepared.from_all_channels(fit.model, gain)
    return replace(fit, model=model, microphones=(options.reference,) * len(fit.microphones))
