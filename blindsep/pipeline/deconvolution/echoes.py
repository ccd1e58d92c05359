"""Puts echo removal together: the paths that the survey finds, each on its own part of the recording."""

from collections.abc import Sequence

import numpy as np

from blindsep.dereverb.comb import find_comb
from blindsep.dereverb.echo_estimation import EchoEstimate, at_full_rate, estimate_echoes
from blindsep.dereverb.echo_shapes import gain_of
from blindsep.dsp.arrays import decibels
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import spread, spread_lazily
from blindsep.dsp.repetition import Repetition
from blindsep.dsp.signal import Signal, Span
from blindsep.models.base import Model
from blindsep.models.compound import side_by_side
from blindsep.models.echoes import Echo, EchoFilter
from blindsep.models.matrix import Matrix
from blindsep.pipeline.deconvolution.echo_survey import EchoPath, fitted_length, one_channel, survey_echoes
from blindsep.pipeline.deconvolution.overview import Stretches
from blindsep.pipeline.deconvolution.presence import Turn, at_own_rate, echo_turns, scheduled
from blindsep.pipeline.deconvolution.result import Deconvolution, FoundEcho, Unchanged, untouched

SHORTEST_TURN_S = 0.5  # an echo cannot be estimated from less
MOST_SAMPLES, MOST_AT_ONCE = 2**20, 3  # for the fits at the full rate, each of which takes 150 bytes a sample
NOTE_S = 0.05  # the period of the lowest note
THROUGHOUT = 0.8  # of a recording: a repeated phrase is briefer


def fit_echoes(signal: Signal, max_delay_ms: float) -> Deconvolution:
    """Removes each channel's echoes where they hold."""
    narrow = Narrowed(signal)
    longest = round(max_delay_ms / 1000 * narrow.rate)
    paths = survey_echoes(narrow, longest)
    if not any(paths):
        return untouched(signal.channels, Unchanged.NO_ECHO)
    turns = echo_turns(narrow, paths)
    for channel, own in enumerate(paths):
        if own and _are_notes(one_channel(narrow, channel), own, turns[channel]):
            paths[channel], turns[channel] = [], [Turn(None, 0, narrow.length)]

    def finish(channel: int) -> tuple[Model, list[FoundEcho], list[EchoEstimate]]:
        own = one_channel(narrow, channel)
        estimates = [
            _refitted(own, path, [turn for turn in turns[channel] if turn.choice == index], longest)
            for index, path in enumerate(paths[channel])
        ]
        spans = at_own_rate(turns[channel], own)
        found = [
            _described(echo, channel, [turn for turn in spans if turn.choice == index], signal.rate)
            for index, estimate in enumerate(estimates)
            for echo in estimate.echoes
        ]
        model = scheduled([estimate.filter for estimate in estimates], spans, 1, signal.rate)
        return model, sorted(found, key=lambda echo: echo.spans_s[0]), estimates

    finished = spread_lazily(finish, range(signal.channels), min(signal.channels, MOST_AT_ONCE))
    models, found, estimates = zip(*finished, strict=True)
    if not (used := [estimate for own in estimates for estimate in own if estimate.echoes]):
        return untouched(signal.channels, Unchanged.NO_ECHO)
    echoes = tuple(echo for own in found for echo in own)
    return Deconvolution(side_by_side(models), used[0].objective, all(each.converged for each in used), echoes=echoes)


def fit_combs(signal: Signal, stretches: Stretches) -> Deconvolution:
    """Removes the echoes that are too short for `fit_echoes`."""
    narrow = Narrowed(signal)
    rows = np.hstack(spread(lambda stretch: narrow.read(*(end // narrow.factor for end in stretch)), stretches))
    combs = spread(lambda row: find_comb(row, narrow.rate), rows)
    found = {channel: Echo(comb.delay * narrow.factor, comb.shape) for channel, comb in enumerate(combs) if comb}
    models = [EchoFilter.undoing([found[k]]) if k in found else Matrix(np.eye(1)) for k in range(signal.channels)]
    echoes = tuple(_described(echo, k, [Turn(0, 0, signal.length)], signal.rate) for k, echo in found.items())
    return Deconvolution(side_by_side(models), echoes=echoes, unchanged=None if found else Unchanged.NO_ECHO)


def _are_notes(channel: Signal, paths: Sequence[EchoPath], turns: Sequence[Turn]) -> bool:
    """Whether the echoes are only music: a held note has a very short delay, and a repeated phrase soon ends."""
    lasting = max((turn.stop - turn.start for turn in turns if turn.choice is not None), default=0)
    delays_s = [echo.peak / channel.rate for path in paths for echo in path.echoes]
    heard = Repetition.of(channel.read(paths[0].start, paths[0].stop)[0], channel.rate, delays_s)
    return heard.is_drone or (heard.is_music and (min(delays_s) < NOTE_S or lasting < THROUGHOUT * channel.length))


def _refitted(channel: Narrowed, path: EchoPath, turns: Sequence[Turn], longest: int) -> EchoEstimate:
    """The path's echoes, fitted where it really holds, and at the recording's own rate."""
    if max((turn.stop - turn.start for turn in turns), default=0) < SHORTEST_TURN_S * channel.rate:
        return EchoEstimate()
    turn = max(turns, key=lambda turn: min(turn.stop, path.stop) - max(turn.start, path.start))
    length = min(turn.stop - turn.start, fitted_length(channel.rate, longest))
    estimate, start, stop = path
    if start < turn.start or stop > turn.stop or stop - start < 0.75 * length:
        start = min(max(turn.start, (start + stop - length) // 2), turn.stop - length)
        stop = start + length
        estimate = estimate_echoes(channel.read(start, stop)[0], channel.rate, max_delay=longest, initial=path.echoes)
    if channel.factor == 1 or not estimate.echoes:
        return estimate
    stop = min(stop, start + max(MOST_SAMPLES // channel.factor, round(5 * estimate.echoes[-1].delay)))
    wide = Span(channel.signal, start * channel.factor, min(stop * channel.factor, channel.signal.length))
    return at_full_rate(wide.whole()[0], wide.rate, estimate, channel.factor)


def _described(echo: Echo, channel: int, turns: Sequence[Turn], rate: int) -> FoundEcho:
    spans_s = tuple((turn.start / rate, turn.stop / rate) for turn in turns)
    return FoundEcho(channel, echo.peak / rate, decibels(gain_of(echo, rate) ** 2), echo.repeats, spans_s)
