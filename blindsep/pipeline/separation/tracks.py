"""Fits tracks, each of which keeps its own sound and loses the others'.

The canceller learns as it goes, so little is fitted here. A survey says whose sound is whose, and whether a fixed
filter would do better.
"""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from blindsep.bleed.leaks import thresholds_of
from blindsep.bleed.model import Debleed
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Channels, Signal
from blindsep.limits import MAX_ROOM_CHANNELS
from blindsep.models.compound import Chain, SideBySide
from blindsep.models.matrix import Matrix
from blindsep.pipeline.prepare import Prepared, Redundancy, prepare
from blindsep.pipeline.separation.matrix import fit_matrix, matrix_excerpt
from blindsep.pipeline.separation.mixdowns import find_mixdowns, find_processed_mixdowns
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Filter, InseparableError, Obstacle, Separation
from blindsep.pipeline.separation.survey import HELPFUL_DB, Survey, fit_fixed_tracks


def fit_tracks(signal: Signal, options: SeparationOptions, prepared: Prepared | None = None) -> Separation:
    """The model has an output for each channel. Pass what `prepare` found if it is at hand."""
    prepared = prepared or prepare(signal, matrix_excerpt(signal))
    distinct, groups = prepared.redundancy.distinct, options.groups or [[k] for k in range(signal.channels)]
    places = [[distinct.index(channel) for channel in group if channel in distinct] for group in groups]
    mixdowns = find_mixdowns(prepared.excerpt, places)
    if not all(weights.any() for weights in mixdowns.values()) and _plain_sources(prepared):
        mixdowns = {place: weights for place, weights in mixdowns.items() if weights.any()}  # only a quiet source
    places = _without(places, mixdowns)
    if (options.sources or 0) > len(distinct):
        raise InseparableError(Obstacle.MORE_SOURCES_THAN_CHANNELS, len(distinct))
    survey = Survey.of(prepared.signal, places) if len(places) <= MAX_ROOM_CHANNELS else None
    processed = find_processed_mixdowns(survey) if survey else []
    rest = _without(places, processed)
    # In a plain mixture with tracks to spare, the mixdowns have been found exactly.
    if processed and len(rest) > 1 and _plain_sources(prepared) in (0, len(distinct)):
        mixdowns |= dict.fromkeys(processed, np.zeros(len(distinct)))
        places, survey = rest, Survey.of(prepared.signal, rest)
    fixed, chosen = None, [place for group in places for place in group]
    if len(places) > 1:
        fixed = fit_fixed_tracks(Channels(prepared.signal, chosen), survey, options)
    remix, channels = _remix(prepared.redundancy, mixdowns), tuple(range(signal.channels))
    if fixed:
        fit = _on_all_channels(fixed, [distinct[place] for place in chosen], prepared, remix)
    elif survey:
        leaks, tracks = survey.leaks, tuple(tuple(distinct[place] for place in group) for group in places)
        is_late = not (leaks and all(leak.is_near for leak in leaks.values()))
        model = Debleed(
            signal.rate, channels, options.limit_db, options.denoise, tracks, remix, thresholds_of(leaks), is_late
        )
        fit = Separation(model, method="room", filter=Filter.FOLLOWING, sources=len(places))
    else:
        raise InseparableError(Obstacle.TOO_MANY_MICROPHONES, len(places))
    return replace(
        fit, microphones=channels, redundancy=prepared.redundancy, mixdowns=tuple(distinct[place] for place in mixdowns)
    )


def _plain_sources(prepared: Prepared) -> int:
    """How many a plain matrix parts, or 0 if it fails."""
    fit = fit_matrix(prepared.signal, SeparationOptions(), prepared.excerpt)
    return 0 if fit.doubt else fit.sources


def _without(tracks: list[list[int]], channels: Container[int]) -> list[list[int]]:
    return [own for track in tracks if (own := [channel for channel in track if channel not in channels])]


def _remix(redundancy: Redundancy, mixdowns: dict[int, Real]) -> Real:
    """See `Debleed`. The mixdowns are among the distinct channels."""
    remix = np.zeros((len(redundancy.rebuild),) * 2)
    follows = np.eye(len(remix))
    for place, weights in mixdowns.items():
        channel = redundancy.distinct[place]
        remix[channel, redundancy.distinct] = weights
        follows[channel] = remix[channel]
    for copy, original in redundancy.copies.items():
        remix[copy] = redundancy.rebuild[copy].sum() * follows[original]
    return remix


def _on_all_channels(fit: Separation, channels: list[int], prepared: Prepared, remix: Real) -> Separation:
    """From a fit of these channels to one from all to all, which passes each that it does not help."""
    same = np.eye(len(remix))
    back = (same + remix)[:, channels] * [gain is None or gain >= HELPFUL_DB for gain in fit.quality_db]
    filtered = Chain((*prepared.centring, Matrix(same[channels]), fit.model))
    choice = Matrix(np.hstack([back, same - back @ same[channels]]))
    model = Chain((Matrix(np.vstack([same, same])), SideBySide((filtered, Matrix(same))), choice))
    quality_db = tuple(fit.quality_db[np.abs(row).argmax()] if row.any() else 0.0 for row in back)
    return replace(fit, model=model, quality_db=quality_db)
