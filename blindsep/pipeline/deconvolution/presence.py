"""Decides when a filter holds, by trying it on every moment of the recording: where there is no echo or room, its
inverse would add one."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.echo_likelihood import SHARP, analysis_for, is_short
from blindsep.dereverb.echo_variance import Analysis, LocalVariance
from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Samples, Signal
from blindsep.dsp.viterbi import likeliest_states
from blindsep.models.base import Model
from blindsep.models.compound import Schedule
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.echo_survey import EchoPath

SLOT_S = 0.064  # shorter than a syllable
BLOCK_SLOTS = 320  # 20 s: long enough to show the noise's level, which is estimated in each block
FADE_S = 0.02  # hides the click of a change
ROOM_RATE = 8000  # a room shows below 4 kHz
STEADY_COST, SHORT_COST = 8, 20
"""What a change must earn, in slots of typical evidence. A short echo's comes and goes with the voice's pitch."""


class Turn(NamedTuple):
    choice: int | None
    """Which filter, if any."""
    start: int
    stop: int


def echo_turns(signal: Signal, paths: Sequence[Sequence[EchoPath]]) -> list[list[Turn]]:
    """For each channel, the turns of its paths from start to end. The recording is read once for all."""
    inverses = [[_normalised(model.inverse) for path in own if (model := path.estimate.filter)] for own in paths]
    before = max(inverse.reach - inverse.lead for own in inverses for inverse in own)
    after = max(inverse.lead for own in inverses for inverse in own)
    rate, slot = signal.rate, _slot(signal.rate)

    def weigh(slots: slice) -> list[list[Real]]:
        length = (slots.stop - slots.start + 1) * slot
        block = signal.read(slots.start * slot - before, slots.start * slot + length + after)
        gains: list[list[Real]] = [[] for _ in paths]
        for channel, row in enumerate(block):
            for path, inverse in zip(paths[channel], inverses[channel], strict=True):
                dry = inverse.render(Samples(row[None], rate), before, before + length)[0]
                gains[channel].append(_gains(row[before:][:length], dry, rate, analysis_for(path.echoes, rate)))
        return gains

    blocks = spread(weigh, slices(-(-signal.length // slot), max(BLOCK_SLOTS, 2 * (before + after) // slot)))

    def turns(channel: int) -> list[Turn]:
        if not paths[channel]:
            return [Turn(None, 0, signal.length)]
        gains = np.concatenate([block[channel] for block in blocks], axis=1)
        cost = max(
            _typical(row[path.start // slot : path.stop // slot])
            * (SHORT_COST if is_short(path.echoes, rate) else STEADY_COST)
            for row, path in zip(gains, paths[channel], strict=True)
        )
        return _turns(gains, cost, max(map(_needed_ahead, inverses[channel])), signal)

    return [turns(channel) for channel in range(signal.channels)]


def room_gains(signal: Signal, model: Taps, channel: int) -> Real:
    """What a causal filter gains in each slot, in the low band of one of its outputs."""
    before = Narrowed(signal, ROOM_RATE)
    slot, late = _slot(before.rate), model.taps[channel].copy()
    late[channel, 0] = 0
    prediction = Taps(before.factor * Narrowed(Samples(late, signal.rate), ROOM_RATE).whole()[None])

    def weigh(slots: slice) -> Real:
        heard = Samples(before.read(slots.start * slot - prediction.reach, (slots.stop + 1) * slot), before.rate)
        own = heard.samples[channel, prediction.reach :]
        return _gains(own, own + prediction.render(heard, prediction.reach, heard.length)[0], before.rate, SHARP)

    return np.concatenate(spread(weigh, slices(-(-before.length // slot), 2 * BLOCK_SLOTS)))


def room_turns(gains: Sequence[Real], signal: Signal) -> list[Turn]:
    """From the `room_gains` of each filter."""
    narrow = Narrowed(signal, ROOM_RATE)
    return at_own_rate(_turns(np.array(gains), STEADY_COST * max(map(_typical, gains)), 0, narrow), narrow)


def at_own_rate(turns: Sequence[Turn], narrow: Narrowed) -> list[Turn]:
    factor = narrow.factor
    return [Turn(choice, start * factor, min(stop * factor, narrow.signal.length)) for choice, start, stop in turns]


def scheduled(filters: Sequence[Model | None], turns: Sequence[Turn], channels: int, rate: int) -> Model:
    """Each filter in its turns. On other recordings the one with the longest turn stands for all."""
    untouched = Matrix(np.eye(channels))
    chosen = [None if turn.choice is None else filters[turn.choice] for turn in turns]
    if len(turns) == 1 or not any(chosen):
        return chosen[0] or untouched
    main = int(np.argmax([(turn.stop - turn.start) * bool(model) for turn, model in zip(turns, chosen, strict=True)]))
    fade = round(FADE_S * rate)
    changes = tuple(turn.start - fade // 2 for turn in turns[1:])
    return Schedule(tuple(model or untouched for model in chosen), changes, fade, main)


def _slot(rate: int) -> int:
    return round(SLOT_S * rate)


def _gains(heard: Real, dry: Real, rate: int, analysis: Analysis) -> Real:
    """The log-likelihood that a filter gains in each slot but the last."""
    scale = 1 / (max(float(np.abs(samples).max()) for samples in (heard, dry)) + TINY)
    heard, dry = (np.multiply(samples, scale, dtype=np.float32) for samples in (heard, dry))
    source, slot = LocalVariance.suiting(heard, rate, analysis), _slot(rate)
    gains = np.log(source.variance(source.stft.transform(heard)) / source.variance(source.stft.transform(dry))).mean(0)
    slots = (np.arange(len(gains)) + 1) * source.stft.hop // slot
    return (np.bincount(slots, gains) * (source.stft.hop / slot))[: len(heard) // slot - 1]


def _typical(gains: Real) -> float:
    return float(np.sqrt(np.mean(gains**2)))


def _turns(gains: Real, cost: float, needed_ahead: int, signal: Signal) -> list[Turn]:
    """From (filter, slot) gains. The last slots have no say: a filter fails there for want of what follows."""
    slot, table = _slot(signal.rate), np.vstack([gains, 0 * gains[0]])
    table[:, -min(2 + needed_ahead // slot, table.shape[1] // 2) :] = 0
    turns, start = [], 0
    for state, run in groupby(likeliest_states(table, cost)):
        stop = min(start + slot * len(list(run)), signal.length)
        turns.append(Turn(state if state < len(gains) else None, start, stop))
        start = stop
    return turns


def _needed_ahead(inverse: Taps) -> int:
    """How far the filter looks ahead, but for taps that are 30 dB down."""
    energy = np.cumsum(inverse.taps.ravel() ** 2)
    return max(0, inverse.lead - int(np.searchsorted(energy, 1e-3 * energy[-1])))


def _normalised(inverse: Taps) -> Taps:
    """Scaled to a determinant of 1, so that it gains nothing by being quiet."""
    log_gain = np.log(power(np.fft.rfft(inverse.taps, 1 << (2 * inverse.reach + 1).bit_length())) + 1e-12).mean() / 2
    return Taps(inverse.taps * np.exp(-log_gain), inverse.lead)
