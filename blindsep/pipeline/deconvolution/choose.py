"""Fits the fixed filters of deconvolution: for exact echoes, for a room, and Bell and Sejnowski's."""

from collections.abc import Sequence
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
from blindsep.pipeline.deconvolution.echoes import fit_combs, fit_echoes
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
    """One fixed filter, as a stream needs. `room` removes reverberation whatever the evidence."""
    if reason := obstacle(signal, taps if method == "infomax" else None):
        return untouched(signal.channels, reason)
    if method == "infomax":
        return _fit_causal_filters(signal, _offsets(signal), taps, nonlinearity)
    stages = [] if method == "room" else [exact_echoes(signal, max_delay_ms)]
    rest = stages[0].model.applied_to(signal) if stages and not stages[0].unchanged else signal
    return joined(stages if method == "echo" else [*stages, room(rest, forced=method == "room")])


def obstacle(signal: Signal, causal_taps: int | None = None) -> Unchanged | None:
    if signal.seconds < SHORTEST_S or signal.length < 4 * (causal_taps or 0):
        return Unchanged.TOO_SHORT
    if signal.rate < LOWEST_RATE and not causal_taps:
        return Unchanged.RATE_TOO_LOW
    return None if any((block != block[:, :1]).any() for block in signal.blocks()) else Unchanged.SILENT


def exact_echoes(signal: Signal, max_delay_ms: float) -> Deconvolution:
    """A comb goes first, since its cepstrum has peaks at every multiple of its delay."""
    offsets = _offsets(signal)
    centred = _centred(signal, offsets)
    combs = fit_combs(centred)
    later = fit_echoes(combs.model.applied_to(centred) if combs else centred, max_delay_ms)
    fit = joined([stage for stage in (combs, later) if stage] or [untouched(signal.channels, Unchanged.NO_ECHO)])
    return _around(_from_before_the_start(offsets, fit.model, signal) if offsets.any() else offsets, fit)


def room(signal: Signal, forced: bool) -> Deconvolution:
    offsets = _offsets(signal)
    return _around(offsets, fit_reverberation(_centred(signal, offsets), forced))


def joined(stages: Sequence[Deconvolution]) -> Deconvolution:
    """One after another, with the findings of all."""
    if not (used := [stage for stage in stages if not stage.unchanged]):
        return stages[-1]
    iterated = [stage for stage in used if stage.converged is not None]
    return replace(
        stages[-1],
        model=chained([stage.model for stage in used]),
        objective=iterated[-1].objective if iterated else (),
        converged=all(stage.converged for stage in iterated) if iterated else None,
        echoes=tuple(sorted((echo for stage in used for echo in stage.echoes), key=lambda echo: echo.channel)),
        hum_hz=used[0].hum_hz,
        hum_db=used[0].hum_db,
        unchanged=None,
    )


def _offsets(signal: Signal) -> Real:
    """To a filter an offset is a step at the start of the recording, so it is set aside."""
    return find_offsets(Excerpt.joining([_opening(signal)], signal.rate))


def _around(offsets: Real, fit: Deconvolution) -> Deconvolution:
    if fit.unchanged or not offsets.any():
        return fit
    return replace(fit, model=chained([Centring(offsets), fit.model, Centring(-offsets)]))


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
