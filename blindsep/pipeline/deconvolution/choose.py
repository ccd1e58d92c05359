"""Fits the fixed filters of deconvolution: for exact echoes, for a room, and Bell and Sejnowski's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blindsep.bss.nonlinearities import LOGISTIC, Nonlinearity
from blindsep.dereverb.causal_infomax import causal_infomax
from blindsep.dsp.excerpt import read_stretches
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Channels, Signal
from blindsep.models.base import Fit
from blindsep.models.compound import chained, side_by_side
from blindsep.models.matrix import Centring, Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.echoes import fit_combs, fit_echoes
from blindsep.pipeline.deconvolution.overview import FITTED_S, Overview, means_and_levels
from blindsep.pipeline.deconvolution.result import Deconvolution, Unchanged, untouched
from blindsep.pipeline.deconvolution.reverberation import fit_reverberation

DEFAULT_DELAY_MS = 2000.0  # longer than the echo of a hall or a call; the search reads more for a longer one
TAPS = 15  # as in Bell and Sejnowski's experiment on whitening
LEAST_SAMPLES, SAMPLES_PER_TAP = 2**18, 32  # that their filter learns from: 16 s of talk at 16 kHz, or more
SHORTEST_S = 0.5  # a few syllables
LOWEST_RATE = 4000  # the search for echoes needs the band up to 2 kHz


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
    overview = Overview.of(signal)
    if method == "infomax":
        return _fit_causal_filters(signal, overview, taps, nonlinearity)
    if method == "room":
        return room(signal, overview, forced=True)
    exact = exact_echoes(signal, overview, max_delay_ms)
    return exact if method == "echo" else joined([exact, room(exact.output(signal), overview, forced=False)])


def obstacle(signal: Signal, causal_taps: int | None = None) -> Unchanged | None:
    """Why nothing can be learnt from the signal, if so."""
    if signal.seconds < SHORTEST_S or signal.length < 4 * (causal_taps or 0):
        return Unchanged.TOO_SHORT
    if signal.rate < LOWEST_RATE and not causal_taps:
        return Unchanged.RATE_TOO_LOW
    return None if any((block != block[:, :1]).any() for block in signal.blocks()) else Unchanged.SILENT


def exact_echoes(signal: Signal, overview: Overview, max_delay_ms: float) -> Deconvolution:
    """A comb goes first, since its cepstrum has peaks at every multiple of its delay."""
    centred = overview.centred(signal)
    combs = fit_combs(centred, overview.stretches)
    fit = joined([combs, fit_echoes(combs.output(centred), max_delay_ms)])
    if overview.offsets.any() and not fit.unchanged:
        # An effect that echoed the offset too has left steps at the start, which go only if the offset stays in.
        opening = [(0, min(signal.length, FITTED_S * signal.rate))]
        without, with_it = (means_and_levels(fit.output(each), opening)[1] for each in (centred, signal))
        overview = replace(overview, offsets=np.where(without <= with_it, overview.offsets, 0))
    return overview.around(fit)


def room(signal: Signal, overview: Overview, forced: bool) -> Deconvolution:
    """The overview may be from before echoes were removed. That changes an offset, but makes none."""
    overview = Overview.of(signal, overview.stretches) if overview.offsets.any() else overview
    return overview.around(fit_reverberation(overview.centred(signal), overview.stretches, forced))


def joined(stages: Sequence[Deconvolution]) -> Deconvolution:
    """The stages' filters one after another, with the findings of all."""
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


def _fit_causal_filters(signal: Signal, overview: Overview, taps: int, nonlinearity: Nonlinearity) -> Deconvolution:
    def learn(channel: int) -> Fit:
        seconds = max(LEAST_SAMPLES, SAMPLES_PER_TAP * taps) / signal.rate
        pieces = [piece[0] for piece in read_stretches(Channels(signal, [channel]), seconds, seconds / 4)]
        if not any(np.ptp(piece) for piece in pieces):
            return Fit(Matrix(np.eye(1)))
        learnt = causal_infomax(pieces, taps, nonlinearity=nonlinearity)
        return Fit(Taps(learnt.taps[None, None]), learnt.objective, learnt.converged)

    fits = spread(learn, range(signal.channels))
    model, slowest = side_by_side([fit.model for fit in fits]), max(fits, key=lambda fit: len(fit.objective))
    model = chained([Centring(overview.offsets), model]) if overview.offsets.any() else model
    return Deconvolution(model, slowest.objective, slowest.converged, causal_taps=taps)
