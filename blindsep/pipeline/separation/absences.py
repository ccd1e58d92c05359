"""Separates a recording whose recorders did not all run for the whole of it.

A microphone that is not running is not a silent one: a filter that counts on it would invent sound, and leave bleed.
So each part of the timeline gets a fit of its own, on the microphones that it has.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindsep.dsp.signal import Signal, Span
from blindsep.errors import InputError
from blindsep.models.base import Model
from blindsep.models.compound import Chain, Schedule
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.choose import fit_separation
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Separation

NEGLIGIBLE_S = 0.1
ENOUGH_S = 5
FADE_S = 0.01


def fit_around_absences(signal: Signal, spans: Sequence[tuple[int, int]], options: SeparationOptions) -> Separation:
    """`spans` are the samples during which each channel was recording."""
    edges = sorted({0, signal.length, *(edge for span in spans for edge in span)})
    parts = [(start, stop) for start, stop in pairwise(edges) if stop - start > NEGLIGIBLE_S * signal.rate]

    def running(part: tuple[int, int]) -> int:
        return sum(start <= part[0] and part[1] <= stop for start, stop in spans)

    def merit(part: tuple[int, int]) -> tuple[int, ...]:
        enough = part[1] - part[0] >= ENOUGH_S * signal.rate
        return running(part) > 1, enough, running(part) * enough, part[1] - part[0]

    main = max(parts, key=merit, default=(0, signal.length))
    fit = fit_separation(Span(signal, *main), options, main[0])
    if len(parts) < 2:
        return fit
    # Elsewhere each output is its own microphone's track. Of several at one microphone, the first has it all.
    heard_at = list(fit.microphones)
    first = [heard_at.index(channel) == output for output, channel in enumerate(heard_at)]
    outputs = Matrix(np.eye(signal.channels)[heard_at] * np.array(first)[:, None])

    def model_for(part: tuple[int, int]) -> Model:
        if part == main:
            return fit.model
        with suppress(InputError):  # the part is silent, or its channels are all the same
            if running(part) > 1 and part[1] - part[0] >= ENOUGH_S * signal.rate:
                as_tracks = replace(options, tracks=True, sources=None, reference=None)
                return Chain((fit_separation(Span(signal, *part), as_tracks, part[0]).model, outputs))
        return outputs

    models, changes = tuple(map(model_for, parts)), tuple(start for start, _ in parts[1:])
    raw = [part for part, model in zip(parts, models, strict=True) if model is outputs]
    schedule = Schedule(models, changes, max(1, round(FADE_S * signal.rate)), parts.index(main))
    return replace(fit, model=schedule, unseparated_s=tuple((a / signal.rate, b / signal.rate) for a, b in raw))
