"""Decides which channels were recorded in a room, and dereverberates those together."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.wpe import FRAMES_PER_TAP, learn_prediction, plan_for, prediction_for
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Channels, Samples, Signal, Span
from blindsep.models.base import Model
from blindsep.models.compound import side_by_side
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.presence import Turn, room_turns, scheduled
from blindsep.pipeline.deconvolution.verdict import Verdict, judge
from blindsep.pipeline.prepare import Census

MOST_MICROPHONES = 8
FITTED_S = 30
STRETCH_S = 10
JUDGED_S = 15
BESIDE_A_ROOM = 0.5  # once one microphone shows a room, this much evidence will do for the others


class Reverberation(NamedTuple):
    model: Model | None
    late_db: float
    """See `Verdict`: the highest among the channels."""
    is_music: bool
    """Whether only held notes kept it from being removed."""
    objective: Sequence[float] = ()


def fit_reverberation(signal: Signal, forced: bool) -> Reverberation:
    """Past eight channels, each run of up to eight is fitted alone."""
    groups = [Channels(signal, range(signal.channels)[part]) for part in slices(signal.channels, MOST_MICROPHONES)]
    fits = [_fit_group(group, forced) for group in groups]
    models = tuple(fit.model or Matrix(np.eye(group.channels)) for fit, group in zip(fits, groups, strict=True))
    return Reverberation(
        side_by_side(models) if any(fit.model for fit in fits) else None,
        max(fit.late_db for fit in fits),
        any(fit.is_music for fit in fits),
        fits[0].objective,
    )


def _fit_group(signal: Signal, forced: bool) -> Reverberation:
    stretches = choose_stretches(signal, FITTED_S, STRETCH_S)
    fit, witness = _fit_stretches(signal, stretches, forced)
    if forced or not isinstance(fit.model, Taps):
        return fit
    turns = _turns(signal, fit.model, witness)
    # Parts from outside the room have drawn the filter toward doing nothing.
    shared = [
        (max(a, turn.start), min(b, turn.stop)) for a, b in stretches for turn in turns if turn.choice is not None
    ]
    inside = [(start, stop) for start, stop in shared if stop - start > 2 * signal.rate]
    if inside and len(turns) > 1 and inside != stretches:
        again, witness = _fit_stretches(signal, inside, forced)
        if isinstance(again.model, Taps):
            fit, turns = again, _turns(signal, again.model, witness)
    if all(turn.choice is None for turn in turns):
        return fit._replace(model=None)
    return fit._replace(model=scheduled([fit.model], turns, signal.channels, signal.rate))


def _turns(signal: Signal, model: Taps, witness: int) -> list[Turn]:
    return room_turns(Channels(signal, [witness]), Taps(model.taps[[witness]]).applied_to(signal))


def _fit_stretches(signal: Signal, stretches: Sequence[tuple[int, int]], forced: bool) -> tuple[Reverberation, int]:
    """And the channel that shows the room best."""
    pieces = [Span(signal, *stretch).whole().astype(np.float32, copy=False) for stretch in stretches]
    heard = Samples(np.concatenate(pieces, axis=1), signal.rate)
    census = Census.of(np.atleast_2d(np.cov(heard.samples[:, :: 1 + heard.length // 50_000])))
    distinct = census.distinct
    if not distinct:
        return Reverberation(None, Verdict().late_db, False), 0
    verdicts = dict(zip(distinct, spread(lambda channel: _judge(Channels(heard, [channel])), distinct), strict=True))
    late_db = max(verdict.late_db for verdict in verdicts.values())
    witness = max(distinct, key=lambda channel: verdicts[channel].evidence)
    wet = [channel for channel in distinct if forced or verdicts[channel].evidence > BESIDE_A_ROOM]
    if not forced and verdicts[witness].evidence < 1:
        return Reverberation(None, late_db, False), witness
    if not forced and np.mean([verdicts[channel].sustain for channel in wet]) > 0:
        return Reverberation(None, late_db, True), witness
    plan, joins = plan_for(len(wet)), accumulate((piece.shape[1] for piece in pieces), initial=0)
    prediction = prediction_for(Channels(heard, wet), list(pairwise(joins)), plan)
    if prediction.usable.sum() < FRAMES_PER_TAP / 2 * prediction.taps * len(wet):  # nearly all is digital silence
        return Reverberation(None, late_db, False), witness
    late, objective = learn_prediction(prediction, prediction.spectra, plan)
    taps = np.zeros((signal.channels, signal.channels, late.shape[2]), np.float32)
    taps[:, wet] = -np.tensordot(census.rebuild[:, np.isin(distinct, wet)].astype(np.float32), late, 1)
    taps[..., 0] = np.eye(signal.channels)
    return Reverberation(Taps(taps), late_db, False, objective), witness


def _judge(channel: Signal) -> Verdict:
    return judge(channel, choose_stretches(channel, JUDGED_S, JUDGED_S / 3), BESIDE_A_ROOM)
