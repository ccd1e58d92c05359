"""Separates a signal: prepares it, fits the method that suits it, and extends that fit to all of its channels."""

from dataclasses import replace
from functools import partial

import numpy as np

from blindsep.bss.gaussian_ica import LEAST_SAMPLES
from blindsep.dsp.arrays import SMALL
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Samples, Signal
from blindsep.dsp.stft import Stft
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES, MIN_SEPARATION_S
from blindsep.models.matrix import Matrix
from blindsep.models.treble import Treble
from blindsep.pipeline.faults import Fault
from blindsep.pipeline.prepare import Prepared, prepare
from blindsep.pipeline.separation.matrix import fit_matrix, matrix_excerpt
from blindsep.pipeline.separation.movement import follow_movement
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Doubt, Filter, InseparableError, Obstacle, Separation

SAMPLES_PER_CHANNEL = 40  # fewer leave the channels' covariance too rough to whiten by
TREBLE_WINDOW_S = 0.024  # short enough to follow consonants, which are most of the treble
FAINT = 1e-3  # of each channel's power. Bleed that is louder shows its delays
NOTHING_LEFT_DB = 20.0  # while all talk at once, the suppressor gains under 1 dB after a filter that is this good
UNMENDED = 0.5, 0.15
"""The part of a filter's error that the suppressor leaves at the least: while all talk at once, and in turns."""
CAUTION = 0.3  # of a fixed filter's estimated leakage. Too high a figure costs the voice, and too low a one little


def fit_separation(signal: Signal, options: SeparationOptions) -> Separation:
    """The model takes all of the signal's channels."""
    if options.dereverb:
        from blindsep.pipeline.separation.dry_sources import fit_dry_sources

        fit = fit_dry_sources(signal, partial(_fit_all_channels, options=replace(options, follow_movement=False)))
    else:
        fit = _fit_all_channels(signal, options)
    if fit.filter.is_adaptive:
        return fit
    if options.band < 1 and not options.dereverb:
        stft = Stft.lasting(TREBLE_WINDOW_S, signal.rate)
        edge = max(1, int(options.band * (stft.bins - 1)))
        fit = replace(fit, model=Treble(fit.model, stft, edge, fit.microphones))
    return _suppressed(fit, signal.rate, options) if options.adaptive else fit


def choose_and_fit(signal: Signal, options: SeparationOptions, excerpt: Excerpt | None = None) -> Separation:
    """Fits a matrix to distinct channels, or a room if the matrix's outputs show delays. `excerpt` is the matrix's."""
    crowded, matrix = (options.sources or 0) > signal.channels, None
    if crowded and options.method in ("matrix", "infomax"):
        raise InseparableError(Obstacle.MORE_SOURCES_THAN_CHANNELS, signal.channels)
    if options.method != "room" and not crowded:
        excerpt = excerpt or matrix_excerpt(signal)
        matrix = fit_matrix(signal, options, excerpt)
        if options.method == "auto" and (matrix.doubt is Doubt.DELAYS or _misses_faint_bleed(matrix, signal, excerpt)):
            matrix = None
        elif matrix.sources > MAX_SOURCES:
            raise InseparableError(Obstacle.TOO_MANY_SOURCES, matrix.sources)
        elif options.method != "auto" or not matrix.doubt or signal.channels > MAX_ROOM_CHANNELS:
            return matrix
    if signal.channels > MAX_ROOM_CHANNELS:
        raise InseparableError(Obstacle.TOO_MANY_MICROPHONES, signal.channels)
    from blindsep.pipeline.separation.conversation import find_conversation, fit_conversation
    from blindsep.pipeline.separation.room import fit_room
    from blindsep.pipeline.separation.room_frames import room_excerpt

    excerpt = room_excerpt(signal)
    may_take_turns = options.method == "auto" and options.adaptive and not options.tracks
    conversation = find_conversation(signal, excerpt, options.sources) if may_take_turns else None
    talkers = len(conversation.covariances) if conversation else 0
    if matrix and (options.sources or talkers <= matrix.sources):
        return matrix
    if conversation and options.sources in (None, talkers):
        fit = fit_conversation(signal, excerpt, conversation, options)
    else:
        fit = fit_room(signal, options, excerpt)
    return replace(fit, miscount=conversation.miscount) if conversation else fit


def _misses_faint_bleed(matrix: Separation, signal: Signal, excerpt: Excerpt) -> bool:
    """Bleed may be too faint to show its delay in a matrix's outputs. The canceller's search is keener, and slower."""
    if matrix.doubt or not 1 < matrix.sources == signal.channels <= MAX_ROOM_CHANNELS:
        return False
    heard = replace(excerpt, samples=excerpt.samples[:, ::7]).balanced()  # a few samples show the power
    outputs = matrix.model.applied_to(Samples(heard, excerpt.rate)).whole()
    if ((outputs - heard).var(1) > FAINT * heard.var(1)).any():
        return False
    from blindsep.pipeline.separation.survey import Survey

    return Survey.of(signal, [[channel] for channel in range(signal.channels)]).refutes(matrix)


def _fit_all_channels(signal: Signal, options: SeparationOptions) -> Separation:
    prepared = _checked_and_prepared(signal, options)
    if _is_for_the_canceller(options):
        from blindsep.pipeline.separation.tracks import fit_tracks

        return fit_tracks(signal, options, prepared)
    if prepared.signal.channels == 1:  # the others are clipped copies of it, or broken
        return _extended(
            Separation(Matrix(np.eye(1)), method="matrix", sources=1, microphones=(0,), quality_db=(0.0,)),
            prepared,
            options,
        )
    reference = None if options.reference is None else prepared.redundancy.original_of(options.reference)
    among_distinct = replace(options, reference=reference)
    fit = choose_and_fit(prepared.signal, among_distinct, prepared.excerpt)
    if options.follow_movement and fit.method != "infomax" and fit.filter is Filter.FIXED and not fit.takes_turns:
        refit = partial(
            choose_and_fit, options=replace(among_distinct, sources=None, method=fit.method, adaptive=False)
        )
        fit = follow_movement(prepared.signal, fit, refit, options.tracks)
    return _extended(fit, prepared, options)


def _is_for_the_canceller(options: SeparationOptions) -> bool:
    return options.tracks and options.adaptive and options.method in ("auto", "room")


def _checked_and_prepared(signal: Signal, options: SeparationOptions) -> Prepared:
    least = max(MIN_SEPARATION_S * signal.rate, LEAST_SAMPLES, SAMPLES_PER_CHANNEL * signal.channels)
    if signal.length < least:
        raise InseparableError(Obstacle.TOO_SHORT, signal.length, needed=least)
    prepared = prepare(signal, matrix_excerpt(signal), sets_faulty_aside=not options.tracks, kept=options.reference)
    if Fault.BROKEN in prepared.redundancy.faulty.values():
        # Only an array's levels must rise and fall together, and an array has delays.
        whole = prepare(signal, matrix_excerpt(signal))
        if fit_matrix(whole.signal, SeparationOptions(), whole.excerpt).doubt is not Doubt.DELAYS:
            prepared = whole
    if not prepared.redundancy.distinct:
        raise InseparableError(Obstacle.SILENT)
    # A call in which the far end never speaks has a silent track, and comes back as it was.
    is_passed = prepared.redundancy.faulty or (prepared.redundancy.dead and _is_for_the_canceller(options))
    if len(prepared.redundancy.distinct) == 1 and not is_passed:
        raise InseparableError(Obstacle.ONE_CHANNEL, redundancy=prepared.redundancy)
    if options.reference in prepared.redundancy.dead:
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


def _suppressed(fit: Separation, rate: int, options: SeparationOptions) -> Separation:
    """With the suppressor after its filter, where that has anything to do."""
    gains_db = np.array([gain or 0 for gain in fit.quality_db])
    is_enough = gains_db.min() > NOTHING_LEFT_DB and not (fit.takes_turns or options.tracks)
    is_idle = options.limit_db == 0 or ((fit.method != "room" or fit.sources < 2 or is_enough) and not options.denoise)
    if is_idle and not _is_for_the_canceller(options):  # a track's silence needs its guard
        return fit
    from blindsep.suppression.model import Suppressed
    from blindsep.suppression.sources import MASKED_LEAKAGE

    left = 10 ** (-gains_db / 10)
    leakage = np.full_like(left, MASKED_LEAKAGE) if fit.filter is Filter.CROWDED else CAUTION * left
    left = left / np.maximum(1 - left, SMALL) * (1 if is_idle else UNMENDED[fit.takes_turns])
    add_up = options.reference is not None and fit.sources > 1 and not fit.dereverberated
    return replace(
        fit,
        model=Suppressed(
            rate,
            fit.microphones,
            0.0 if is_idle else options.limit_db,
            options.denoise,
            leakage,
            add_up,
            fit.model,
            left,
        ),
    )
