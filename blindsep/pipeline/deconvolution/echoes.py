"""Puts echo removal together: the paths that the survey finds, each on its own part of the recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindsep.dereverb.echo_estimation import at_full_rate, find_echoes
from blindsep.dereverb.echo_shapes import gain_of
from blindsep.dsp.arrays import decibels
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Channels, Signal, Span
from blindsep.models.base import Model
from blindsep.models.echoes import Echo, EchoFilter
from blindsep.models.matrix import Matrix
from blindsep.pipeline.deconvolution.echo_survey import Path, fitted_length, survey
from blindsep.pipeline.deconvolution.presence import Turn, at_own_rate, echo_turns, scheduled

SHORTEST_TURN_S = 0.5
Found = dict[str, Any]
UNTOUCHED = Matrix(np.eye(1))


def fit_echoes(signal: Signal, max_delay_ms: float) -> tuple[list[Model], list[Found]]:
    """A model for each channel, and every echo as JSON values."""
    narrow = Narrowed(signal)
    longest = round(max_delay_ms / 1000 * narrow.rate)
    paths = survey(narrow, longest)
    if not any(paths):
        return [UNTOUCHED] * signal.channels, []
    turns = echo_turns(narrow, paths)

    def finish(channel: int) -> tuple[Model, list[Found]]:
        own = Narrowed(Channels(signal, [channel]))
        settled = [
            _settled(own, path, [turn for turn in turns[channel] if turn.choice == index], longest)
            for index, path in enumerate(paths[channel])
        ]
        spans = at_own_rate(turns[channel], own)
        filters = [EchoFilter.undoing(echoes) if echoes else None for echoes in settled]
        found = [
            _described(echo, channel, [turn for turn in spans if turn.choice == index], signal.rate)
            for index, echoes in enumerate(settled)
            for echo in echoes
        ]
        return scheduled(filters, spans, 1, signal.rate), sorted(found, key=lambda echo: echo["spans_s"][0])

    finished = spread(finish, range(signal.channels))
    return [model for model, _ in finished], [echo for _, found in finished for echo in found]


def _settled(channel: Narrowed, path: Path, turns: Sequence[Turn], longest: int) -> list[Echo]:
    """The path's echoes, fitted where it really holds, and at the recording's own rate."""
    if max((turn.stop - turn.start for turn in turns), default=0) < SHORTEST_TURN_S * channel.rate:
        return []
    turn = max(turns, key=lambda turn: min(turn.stop, path.stop) - max(turn.start, path.start))
    length = min(turn.stop - turn.start, fitted_length(channel.rate, longest))
    start, stop, echoes = path.start, path.stop, path.echoes
    if start < turn.start or stop > turn.stop or stop - start < 0.75 * length:
        start = min(max(turn.start, (start + stop - length) // 2), turn.stop - length)
        stop = start + length
        echoes = find_echoes(channel.read(start, stop)[0], channel.rate, longest, echoes)
    if channel.factor == 1 or not echoes:
        return echoes
    wide = Span(channel.signal, start * channel.factor, min(stop * channel.factor, channel.signal.length))
    return at_full_rate(wide.whole()[0], wide.rate, echoes, channel.factor)


def _described(echo: Echo, channel: int, turns: Sequence[Turn], rate: int) -> Found:
    return {
        "channel": channel + 1,
        "delay_ms": round(1000 * echo.peak / rate, 3),
        "gain_db": round(decibels(gain_of(echo, rate) ** 2), 2),
        "repeats": echo.repeats,
        "spans_s": [[round(turn.start / rate, 2), round(turn.stop / rate, 2)] for turn in turns],
    }
