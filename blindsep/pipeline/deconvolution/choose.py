"""Chooses from the evidence among removing echoes, reverberation, both and neither."""

from dataclasses import replace

import numpy as np

from blindsep.bss.nonlinearities import LOGISTIC, Nonlinearity
from blindsep.dereverb.causal_infomax import causal_infomax
from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import Excerpt, read_stretches
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Channels, Signal
from blindsep.models.base import Fit, Model
from blindsep.models.compound import chained, side_by_side
from blindsep.models.matrix import Centring, Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.echoes import fit_echoes
from blindsep.pipeline.deconvolution.result import Deconvolution, Unchanged, untouched
from blindsep.pipeline.deconvolution.reverberation import fit_reverberation
from blindsep.pipeline.prepare import find_offsets

DEFAULT_DELAY_MS = 2000.0  # longer than the echo of a hall or a call; the search reads more for a longer one
TAPS = 15  # as in Bell and Sejnowski's experiment on whitening
SHORTEST_S = 0.5  # a few syllables
LOWEST_RATE = 4000  # the search for echoes needs the band up to 2 kHz
OPENING_VALUES = 2**22  # bounds the cost of measuring offsets


def fit_deconvolution(
    signal: Signal,
    method: str = "auto",
    max_delay_ms: float = DEFAULT_DELAY_MS,
    taps: int = TAPS,
    nonlinearity: Nonlinearity = LOGISTIC,
) -> Deconvolution:
    """`echo` looks for echoes alone. `room` removes reverberation whatever the evidence. `infomax` is the paper's."""
    if signal.seconds < SHORTEST_S or (method == "infomax" and signal.length < 4 * taps):
        return untouched(signal.channels, Unchanged.TOO_SHORT)
    if signal.rate < LOWEST_RATE and method != "infomax":
        return untouched(signal.channels, Unchanged.RATE_TOO_LOW)
    if not any((block != block[:, :1]).any() for block in signal.blocks()):
        return untouched(signal.channels, Unchanged.SILENT)
    # To a filter an offset is a step at the start of the recording, so it is set aside.
    offsets = find_offsets(Excerpt.joining([_opening(signal)], signal.rate))
    if method == "infomax":
        return _fit_causal_filters(signal, offsets, taps, nonlinearity)
    return _fit_echoes_and_room(signal, offsets, method, max_delay_ms)


def _fit_echoes_and_room(signal: Signal, offsets: Real, method: str, max_delay_ms: float) -> Deconvolution:
    echoes = fit_echoes(_centred(signal, offsets), max_delay_ms) if method != "room" else None
    if echoes and offsets.any():
        offsets = _from_before_the_start(offsets, echoes.model, signal)
    rest = echoes.model.applied_to(_centred(signal, offsets)) if echoes else _centred(signal, offsets)
    room = fit_reverberation(rest, forced=method == "room") if method != "echo" else None

    stages = [stage for stage in (echoes, room) if stage and not stage.unchanged]
    if not stages:
        return room or untouched(signal.channels, Unchanged.NO_ECHO)
    models = [stage.model for stage in stages]
    return replace(
        room or stages[0],
        model=chained([Centring(offsets), *models, Centring(-offsets)] if offsets.any() else models),
        objective=stages[-1].objective,
        converged=all(stage.converged for stage in stages),
        echoes=echoes.echoes if echoes else (),
        unchanged=None,
    )


def _centred(signal: Signal, offsets: Real) -> Signal:
    return Centring(offsets).applied_to(signal) if offsets.any() else signal


def _opening(signal: Signal) -> Real:
    return signal.read(0, min(signal.length, OPENING_VALUES // signal.channels))


def _from_before_the_start(offsets: Real, echo_filter: Model, signal: Signal) -> Real:
    """The offsets that are still to be set aside.

    An effect that echoed the offset too has left steps, which its inverse removes only from the signal as it is.
    """
    centred, as_it_is = (_opening(echo_filter.applied_to(_centred(signal, taken))) for taken in (offsets, 0 * offsets))
    return np.where(centred.var(1) <= as_it_is.var(1), offsets, 0)


def _fit_causal_filters(signal: Signal, offsets: Real, taps: int, nonlinearity: Nonlinearity) -> Deconvolution:
    def learn(channel: int) -> Fit:
        seconds = max(2**18, 32 * taps) / signal.rate
        pieces = [piece[0] for piece in read_stretches(Channels(signal, [channel]), seconds, seconds / 4)]
        if not any(np.ptp(piece) for piece in pieces):
            return Fit(Matrix(np.eye(1)))
        learnt = causal_infomax(pieces, taps, nonlinearity=nonlinearity)
        return Fit(Taps(learnt.taps[None, None]), learnt.objective, learnt.converged)

    fits = spread(learn, range(signal.channels))
    model, slowest = side_by_side([fit.model for fit in fits]), max(fits, key=lambda fit: len(fit.objective))
    model = chained([Centring(offsets), model]) if offsets.any() else model
    return Deconvolution(model, slowest.objective, slowest.converged, causal_taps=taps)
