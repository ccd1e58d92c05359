"""Separates a recording whose recorders did not all run for the whole of it.

A microphone that is not running is not a silent one: a filter that counts on it would invent sound, and leave bleed.
So each part of the timeline gets a fit of its own, on the microphones that it has.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.models.base import Fit, Model
from blindsep.models.compound import Chain, Schedule
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.options import Request

Learner = Callable[[int, int, Request], Fit]
"""Fits the recording between two samples."""

NEGLIGIBLE_S = 0.1
ENOUGH_S = 5
FADE_S = 0.01


def fit_around_absences(signal: Signal, spans: Sequence[tuple[int, int]], request: Request, learn: Learner) -> Fit:
    """`spans` are the samples during which each channel was recording."""
    edges = sorted({0, signal.length, *(edge for span in spans for edge in span)})
    parts = [(start, stop) for start, stop in pairwise(edges) if stop - start > NEGLIGIBLE_S * signal.rate]

    def running(part: tuple[int, int]) -> int:
        return sum(start <= part[0] and part[1] <= stop for start, stop in spans)

    def merit(part: tuple[int, int]) -> tuple[int, ...]:
        enough = part[1] - part[0] >= ENOUGH_S * signal.rate
        return running(part) > 1, enough, running(part) * enough, part[1] - part[0]

    main = max(parts, key=merit, default=(0, signal.length))
    fit = learn(*main, request)
    if len(parts) < 2:
        return fit
    # Elsewhere each output is its own microphone's track. Of several at one microphone, the first has it all.
    heard_at = [request.numbers.index(number) for number in fit.evidence["microphones"]]
    first = [heard_at.index(channel) == output for output, channel in enumerate(heard_at)]
    outputs = Matrix(np.eye(signal.channels)[heard_at] * np.array(first)[:, None])

    def model_for(part: tuple[int, int]) -> Model:
        if part == main:
            return fit.model
        with suppress(InputError):  # the part is silent, or its channels are all the same
            if running(part) > 1 and part[1] - part[0] >= ENOUGH_S * signal.rate:
                return Chain((learn(*part, replace(request, tracks=True, sources=None, reference=None)).model, outputs))
        return outputs

    models, changes = tuple(map(model_for, parts)), tuple(start for start, _ in parts[1:])
    raw = [part for part, model in zip(parts, models, strict=True) if model is outputs]
    spans_s = ", ".join(f"{start / signal.rate:.1f} to {stop / signal.rate:.1f} s" for start, stop in raw)
    notes = (f"not separated from {spans_s}: too little was recorded together there",) * bool(raw)
    schedule = Schedule(models, changes, max(1, round(FADE_S * signal.rate)), parts.index(main))
    return replace(fit, model=schedule, notes=fit.notes + notes)
