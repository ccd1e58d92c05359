"""Chooses from the evidence among removing echoes, reverberation, both and neither."""

from dataclasses import replace

import numpy as np

from blindsep.bss.nonlinearities import Logistic, Nonlinearity
from blindsep.dereverb.causal_infomax import MOST_STEPS, learn_filter
from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import excerpt
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Channels, Signal
from blindsep.models.base import Fit, Model
from blindsep.models.compound import Chain, chained, side_by_side
from blindsep.models.matrix import Centring
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.echoes import UNTOUCHED, fit_echoes
from blindsep.pipeline.deconvolution.result import NOTHING_FOUND, evidence_of, summary_of, untouched
from blindsep.pipeline.deconvolution.reverberation import fit_reverberation
from blindsep.words import counted

DEFAULT_DELAY_MS = 2000.0
TAPS = 15
SHORTEST_S = 0.5
LOWEST_RATE = 4000
OPENING_VALUES = 2**22
NOTABLE_OFFSET = 0.03  # of a channel's level
MUSIC = "held notes look like reverberation, so none was removed; --method room insists"


def fit_deconvolution(
    signal: Signal,
    method: str = "auto",
    max_delay_ms: float = DEFAULT_DELAY_MS,
    taps: int = TAPS,
    nonlinearity: Nonlinearity | None = None,
) -> Fit:
    """`echo` looks for echoes alone. `room` removes reverberation whatever the evidence. `infomax` is the paper's."""
    if signal.seconds < SHORTEST_S or (method == "infomax" and signal.length < 4 * taps):
        return untouched(signal.channels, "too short to learn from")
    if signal.rate < LOWEST_RATE and method != "infomax":
        return untouched(signal.channels, f"sampled at under {LOWEST_RATE} Hz, too slowly for sound")
    if not any((block != block[:, :1]).any() for block in signal.blocks()):
        return untouched(signal.channels, "silent")
    if method == "infomax":
        return _fit_infomax(signal, taps, nonlinearity or Logistic())
    return _fit_echoes_and_room(signal, method, max_delay_ms)


def _fit_echoes_and_room(signal: Signal, method: str, max_delay_ms: float) -> Fit:
    # To a filter an offset is a step at the start of the recording, so it is set aside and then put back.
    offsets = _offsets(signal)
    filters, echoes = fit_echoes(_centred(signal, offsets), max_delay_ms) if method != "room" else ([], [])
    stages = [side_by_side(filters)] if echoes else []
    if echoes and offsets.any():
        offsets = _from_before_the_start(offsets, stages[0], signal)
    rest = stages[0].applied_to(_centred(signal, offsets)) if echoes else _centred(signal, offsets)
    room = fit_reverberation(rest, forced=method == "room") if method != "echo" else None
    if room and room.model:
        stages.append(room.model)
    dried = len(stages) > bool(echoes)
    evidence = evidence_of(echoes, dried) | ({"late_db": round(room.late_db, 1)} if room else {})
    notes = (MUSIC,) if room and room.is_music else ()
    if not stages:
        fit = untouched(signal.channels, NOTHING_FOUND if room else "no echo found")
        return replace(fit, evidence=evidence, notes=notes)
    if offsets.any():
        stages = [Centring(offsets), *stages, Centring(-offsets)]
    model = chained(stages)
    return Fit(model, summary_of(echoes, dried, signal), evidence, notes, tuple(room.objective) if room else ())


def _centred(signal: Signal, offsets: Real) -> Signal:
    return Centring(offsets).applied_to(signal) if offsets.any() else signal


def _opening(signal: Signal) -> Real:
    return signal.read(0, min(signal.length, OPENING_VALUES // signal.channels))


def _offsets(signal: Signal) -> Real:
    """Each channel's DC offset, or 0 where it is too small to matter."""
    samples = _opening(signal)
    means = samples.mean(1, dtype=float)
    return np.where(np.abs(means) > NOTABLE_OFFSET * samples.std(1), means, 0)


def _from_before_the_start(offsets: Real, echo_filter: Model, signal: Signal) -> Real:
    """An effect that echoed the offset too has left steps, which its inverse removes only from the signal as it is."""
    centred, as_it_is = (_opening(echo_filter.applied_to(_centred(signal, taken))) for taken in (offsets, 0 * offsets))
    return np.where(centred.var(1) <= as_it_is.var(1), offsets, 0)


def _fit_infomax(signal: Signal, taps: int, nonlinearity: Nonlinearity) -> Fit:
    def learn(channel: int) -> tuple[Model, list[float]]:
        seconds = max(2**18, 32 * taps) / signal.rate
        pieces = [piece[0] for piece in excerpt(Channels(signal, [channel]), seconds, seconds / 4)]
        if not any(np.ptp(piece) for piece in pieces):
            return UNTOUCHED, []
        weights, entropies = learn_filter(pieces, taps, nonlinearity)
        return Taps(weights[None, None]), entropies

    models, entropies = zip(*spread(learn, range(signal.channels)), strict=True)
    slowest = tuple(max(entropies, key=len))
    summary = f"whitened by a causal filter of {counted(taps, 'tap')}"
    evidence = {"method": "infomax", "echoes": [], "taps": taps}
    model, offsets = side_by_side(models), _offsets(signal)
    return Fit(
        Chain((Centring(offsets), model)) if offsets.any() else model,
        summary,
        evidence,
        objective=slowest,
        converged=len(slowest) <= MOST_STEPS,
    )
