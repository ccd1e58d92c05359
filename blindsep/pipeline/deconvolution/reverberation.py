"""Decides which channels were recorded in a room, and dereverberates those together by WPE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from blindsep.dsp.arrays import Real, decibels, power
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.repetition import Repetition
from blindsep.dsp.signal import Channels, Samples, Signal, Span, Spliced
from blindsep.models.compound import side_by_side
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.overview import FITTED_S, STRETCH_S, Stretches
from blindsep.pipeline.deconvolution.prediction import FRAMES_PER_TAP, WpeFrames, WpeSettings
from blindsep.pipeline.deconvolution.presence import Turn, room_gains, room_turns, scheduled
from blindsep.pipeline.deconvolution.result import Deconvolution, Unchanged, untouched
from blindsep.pipeline.deconvolution.verdict import NO_ROOM_DB, late_db_of
from blindsep.pipeline.prepare import find_redundancy
from blindsep.suppression.hum import find_hum

MOST_MICROPHONES = 8  # that are predicted together: the cost grows with the square of their number
JUDGED_S = 15  # the verdict's filter is short, and needs less
LEAST_LATE_DB = -24.5, -28.0
"""For one microphone, above the studios of audiobooks. Several undo a room almost exactly, so a milder one pays."""
BESIDE_A_ROOM_DB = 3  # once one microphone shows a room, this much less will do for the others
MOST_FITS = 6  # each is tried on the whole recording


def fit_reverberation(signal: Signal, stretches: Stretches, forced: bool) -> Deconvolution:
    """`forced` removes it whatever the evidence. Past eight channels, each run of up to eight is fitted alone."""
    groups = [Channels(signal, range(signal.channels)[part]) for part in slices(signal.channels, MOST_MICROPHONES)]
    fits = [_fit_group(group, stretches, forced) for group in groups]
    dried = [fit for fit in fits if fit.dereverberated]
    return replace(
        min(dried, key=lambda fit: bool(fit.converged), default=fits[0]),
        model=side_by_side([fit.model for fit in fits]),
        late_db=max(fit.late_db for fit in fits if fit.late_db is not None),
        is_music=any(fit.is_music for fit in fits),
    )


def _fit_group(signal: Signal, scattered: Stretches, forced: bool) -> Deconvolution:
    """A filter for each place at which the talker stays, and none for the parts that have no room."""
    if forced:
        return _fit_stretches(signal, scattered, forced)[0]
    stretches = _one_run(signal, scattered)
    fit, clearest = _fit_stretches(signal, stretches, forced)
    if not isinstance(fit.model, Taps) and stretches != scattered:  # the room may be in another part
        fit, clearest = _fit_stretches(signal, stretches := scattered, forced)
    if not isinstance(fit.model, Taps):
        return fit
    models, gains, tried = [fit.model], [room_gains(signal, fit.model, clearest)], [stretches]
    turns = room_turns(gains, signal)
    while len(tried) < MOST_FITS and (untried := [s for s in _to_refit(signal, turns, stretches) if s not in tried]):
        tried.append(untried[0])
        again, clearest = _fit_stretches(signal, untried[0], forced)
        if isinstance(again.model, Taps):
            models.append(again.model)
            gains.append(room_gains(signal, again.model, clearest))
            turns = room_turns(gains, signal)
    if all(turn.choice is None for turn in turns):
        return _left_alone(signal, fit.late_db)
    return replace(fit, model=scheduled(models, turns, signal.channels, signal.rate))


def _one_run(signal: Signal, scattered: Stretches) -> Stretches:
    """As much sound, but in one piece: a filter that is fitted to several places suits none of them."""
    length = min(signal.length, FITTED_S * signal.rate)
    start = min(scattered[len(scattered) // 2][0], signal.length - length)
    return [(start, start + length)]


def _to_refit(signal: Signal, turns: Sequence[Turn], first: Stretches) -> Iterator[Stretches]:
    """The stretches for further fits: the part of the `first` in which its filter holds, since the rest has spoilt
    that fit; and then the turns with no filter, longest first."""
    shared = [(max(a, turn.start), min(b, turn.stop)) for a, b in first for turn in turns if turn.choice == 0]
    if len(turns) > 1 and (inside := [(start, stop) for start, stop in shared if stop - start > 2 * signal.rate]):
        yield inside
    for choice, start, stop in sorted(turns, key=lambda turn: turn.start - turn.stop):
        if choice is None and stop - start > STRETCH_S * signal.rate:
            span = Span(signal, start, stop)
            yield [(start + a, start + b) for a, b in _one_run(span, choose_stretches(span, FITTED_S, STRETCH_S))]


def _fit_stretches(signal: Signal, stretches: Stretches, forced: bool) -> tuple[Deconvolution, int]:
    """Fits one filter to some stretches. Returns it with the channel in which the room shows most clearly."""
    heard, pieces = _read(signal, stretches)
    redundancy = find_redundancy(np.atleast_2d(np.cov(heard.samples[:, :: 1 + heard.length // 50_000])))
    distinct = redundancy.distinct
    if not distinct:
        return _left_alone(signal, NO_ROOM_DB), 0
    beside_db = LEAST_LATE_DB[len(distinct) > 1] - BESIDE_A_ROOM_DB
    judged = choose_stretches(heard, JUDGED_S, JUDGED_S / 3)
    each = spread(lambda channel: late_db_of(Channels(heard, [channel]), judged, beside_db), distinct)
    clearest, late_db = distinct[int(np.argmax(each))], max(each)
    wet = [channel for channel, own in zip(distinct, each, strict=True) if forced or own > beside_db]
    least_db = LEAST_LATE_DB[len(wet) > 1]
    if not forced and (late_db < least_db or _is_only_hum(Channels(heard, [clearest]), pieces, least_db)):
        return _left_alone(signal, late_db), clearest
    if not forced and Repetition.of(heard.samples[clearest], heard.rate).is_music:
        return replace(_left_alone(signal, late_db), is_music=True), clearest
    rebuild = redundancy.rebuild[:, [distinct.index(channel) for channel in wet]]
    return replace(_fit_wpe(heard, pieces, wet, rebuild), late_db=late_db), clearest


def _fit_wpe(heard: Signal, pieces: Stretches, wet: Sequence[int], rebuild: Real) -> Deconvolution:
    """Dries the `wet` channels. `rebuild` is (channel, wet channel), and gives each copy its original's filter."""
    frames = WpeFrames.of(Channels(heard, wet), pieces, WpeSettings.suiting(len(wet)))
    prediction = frames.prediction
    if prediction.usable.sum() < FRAMES_PER_TAP / 2 * prediction.taps * len(wet):  # nearly all is digital silence
        return untouched(heard.channels, Unchanged.TOO_SHORT)
    learnt = frames.dereverberate()
    late = learnt.as_taps(frames.stft)
    taps = np.zeros((heard.channels, heard.channels, late.shape[2]), np.float32)
    taps[:, wet] = -np.tensordot(rebuild.astype(np.float32), late, 1)
    taps[..., 0] = np.eye(heard.channels)
    dry = learnt.spectra
    removed, left = (power(each).sum((0, 1)) @ prediction.usable for each in (prediction.spectra - dry, dry))
    removed_db = decibels(removed / left)
    return Deconvolution(Taps(taps), learnt.objective, learnt.converged, dereverberated=True, removed_db=removed_db)


def _read(signal: Signal, stretches: Stretches) -> tuple[Samples, Stretches]:
    """The stretches end to end, and where each then lies."""
    pieces = list(pairwise(accumulate((stop - start for start, stop in stretches), initial=0)))
    moves = [(*stretch, place) for stretch, (place, _) in zip(stretches, pieces, strict=True)]
    spliced = Spliced(signal, moves, pieces[-1][1])
    blocks = list(spliced.blocks(spliced.block_size // 2))  # so that one channel still takes two cores
    return Samples(np.concatenate(blocks, axis=1, dtype=np.float32), signal.rate), pieces


def _is_only_hum(channel: Signal, pieces: Stretches, least_db: float) -> bool:
    """A loud buzz is as predictable as a room, so the trial is made again without it."""
    start, stop = max(pieces, key=lambda piece: piece[1] - piece[0])
    narrow = Narrowed(Span(channel, start, min(stop, start + JUDGED_S * channel.rate)))
    low = narrow.whole()
    if not (hum := find_hum(low[0], narrow.exact_rate)):
        return False
    rest = Samples(low - hum.samples(narrow.length, narrow.exact_rate), narrow.rate)
    return late_db_of(rest, [(0, rest.length)], least_db) < least_db


def _left_alone(signal: Signal, late_db: float | None) -> Deconvolution:
    return replace(untouched(signal.channels, Unchanged.NO_ECHO_OR_ROOM), late_db=late_db)
