"""Separates a recording whose recorders did not all run for the whole of it.

A microphone that is not running is not a silent one: a filter that counts on it would invent sound, and leave bleed.
So each part of the timeline gets a fit of its own, on the microphones that it has.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindsep.dsp.arrays import decibels
from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal, Span, Stack
from blindsep.errors import InputError
from blindsep.models.compound import Schedule
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.choose import fit_separation
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Filter, Separation

NEGLIGIBLE_S = 0.1
ENOUGH_S = 5
FADE_S = 0.01
WIDEST_DOUBT_DB = 6.0  # the middle is then within 3 dB, which leaves room for the estimate's own error
MOST_PARTS = 24  # bounds the time. The shorter ones come back as they are

Spans = Sequence[Sequence[tuple[int, int]]]
"""For each channel, the stretches of samples during which it was recording."""


def separate_around_absences(
    signal: Signal, spans: Spans, options: SeparationOptions, progress: Progress | None = None
) -> tuple[Separation, Signal]:
    """The fit of the main part, and the output of all."""
    edges = sorted({0, signal.length, *(edge for own in spans for span in own for edge in span)})
    parts = [(start, stop) for start, stop in pairwise(edges) if stop - start > NEGLIGIBLE_S * signal.rate]

    def running(part: tuple[int, int]) -> list[bool]:
        return [any(start <= part[0] and part[1] <= stop for start, stop in own) for own in spans]

    def merit(part: tuple[int, int]) -> tuple[int, ...]:
        enough = part[1] - part[0] >= ENOUGH_S * signal.rate
        return sum(running(part)) > 1, enough, sum(running(part)) * enough, part[1] - part[0]

    main = max(parts, key=merit, default=(0, signal.length))
    fit = fit_separation(Span(signal, *main), options)
    if len(parts) < 2 or (all(running(main)) and fit.filter is Filter.FOLLOWING):  # to which it is silence
        return fit.run(signal, progress)
    # Elsewhere each output is its own microphone's track. Of several at one microphone, the first has it all.
    heard_at = list(fit.microphones)
    first = [heard_at.index(channel) == output for output, channel in enumerate(heard_at)]
    picking = Matrix(np.eye(signal.channels)[heard_at] * np.array(first)[:, None])
    fade, as_tracks = max(1, round(FADE_S * signal.rate)), replace(options, tracks=True, sources=None, reference=None)
    worthwhile = [part for part in sorted(parts, key=merit)[-MOST_PARTS:] if all(merit(part)[:2])]
    measured, outputs, raw, missed = fit, list[Signal](), [], np.zeros(signal.channels)
    starts = [start for start, _ in parts[1:]]
    for part, next_start in zip(parts, [*starts, signal.length], strict=True):
        # Past the end of one of its recorders, a filter would invent sound.
        goes_on = all(np.greater_equal(running((part[1], part[1] + fade)), running(part)))
        heard, output = Span(signal, part[0], part[1] + fade * goes_on), None
        if part == main:
            measured, output = fit.run(heard, progress)
        elif running(part) == running(main):
            output = fit.model.portable().applied_to(heard)
        elif part in worthwhile:
            with suppress(InputError):  # the part is silent, or its channels are all the same
                output = picking.applied_to(fit_separation(Span(signal, *part), as_tracks).model.applied_to(heard))
        if output is None:
            raw.append((part[0] / signal.rate, part[1] / signal.rate))
            missed += np.multiply(running(part), part[1] - part[0])
        as_it_was = picking.applied_to(Span(signal, part[0], next_start + fade))
        output = _in_turn([output, as_it_was], [heard.length - 1], 1) if output else as_it_was
        outputs.append(Span(output, -part[0], signal.length - part[0]))
    if lead_in := parts[0][0]:  # too short to be a part
        outputs, starts = [picking.applied_to(Span(signal, 0, lead_in + fade)), *outputs], [lead_in, *starts]
    joined = _in_turn(outputs, starts, fade)
    shares = missed / [max(1, sum(stop - start for start, stop in own)) for own in spans]
    quality_db = tuple(map(_over_the_whole, measured.quality_db, shares[heard_at]))
    return replace(measured, quality_db=quality_db, unseparated_s=tuple(raw)), joined


def _in_turn(signals: Sequence[Signal], changes: Sequence[int], fade: int) -> Signal:
    choices = tuple(map(Matrix, np.split(np.eye(len(signals) * signals[0].channels), len(signals))))
    return Schedule(choices, tuple(changes), fade).applied_to(Stack(signals))


def _over_the_whole(gain_db: float | None, missed: float) -> float | None:
    """The share of the time that was `missed` may hold no bleed, or as much as the rest. None if that matters."""
    if not gain_db:
        return gain_db
    least_db = -decibels((1 - missed) * 10 ** (-gain_db / 10) + missed)
    return round((gain_db + least_db) / 2, 1) if gain_db - least_db < WIDEST_DOUBT_DB else None
