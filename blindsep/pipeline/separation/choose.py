"""Looks at a recording, and fits the method that suits it."""

from dataclasses import replace

import numpy as np

from blindsep.bss import gaussian_ica as matrix
from blindsep.dsp.arrays import Real, fast_length
from blindsep.dsp.excerpt import excerpt
from blindsep.dsp.signal import Channels, Signal
from blindsep.dsp.stft import Stft
from blindsep.errors import InputError, OptionError
from blindsep.limits import MAX_ROOM_CHANNELS, MIN_SEPARATION_S
from blindsep.models.base import Fit, Model
from blindsep.models.compound import SideBySide, chained
from blindsep.models.matrix import Centring, Matrix
from blindsep.models.treble import Treble
from blindsep.pipeline.prepare import Census
from blindsep.pipeline.separation.delays import DELAYED, phase_evidence
from blindsep.pipeline.separation.matrix import as_fit
from blindsep.pipeline.separation.movement import follow_movement
from blindsep.pipeline.separation.options import Request
from blindsep.words import counted

EXCERPT_S, STRETCH_S, MOST_VALUES = 24, 2, 2**23
TREBLE_HOP_S = 0.012
NOTABLE_OFFSET = 0.05
"""Of a channel's level."""
NEEDS_TWO = "Separation needs at least two microphones that recorded at the same time."


def check_microphones(name: str, count: int) -> None:
    if count == 1:
        raise InputError(f"{name} has one channel. {NEEDS_TWO}")


def fit_separation(signal: Signal, request: Request) -> Fit:
    """Sets aside what is no microphone of its own, fits the rest, and returns a model for all the channels."""
    check_microphones(request.name, signal.channels)
    if signal.length < (least := max(MIN_SEPARATION_S * signal.rate, 2 * matrix.STFT.size, 40 * signal.channels)):
        raise InputError(
            f"{request.name} is too short: {counted(signal.length, 'sample')}. "
            f"Separation needs at least {least / signal.rate:.2f} s, and does better with several seconds."
        )
    samples, offsets = _centred_excerpt(signal)
    covariance = samples @ samples.T / samples.shape[1]
    covariance *= np.diag(covariance).max() > 1e-24 * (offsets**2).max()  # a constant leaves only rounding
    census = _take_census(covariance, request)
    levels = np.sqrt(np.diag(covariance))

    stages: list[Model] = []
    if (np.abs(offsets) > NOTABLE_OFFSET * levels)[census.distinct].any():
        stages.append(Centring(offsets))
        signal = stages[0].applied_to(signal)
    distinct = signal if len(census.distinct) == signal.channels else Channels(signal, census.distinct)
    reference = None if request.reference is None else int(np.abs(census.rebuild[request.reference]).argmax())
    fit = _fit_over_time(distinct, samples[census.distinct], replace(request, reference=reference))
    stages += [fit.model] if distinct is signal else _on_all_channels(fit.model, census, request)
    return replace(
        fit,
        model=chained(stages),
        evidence={**fit.evidence, **_per_output(fit, census, request), "converged": fit.converged},
        notes=census.remarks(request.numbers) + fit.notes,
    )


def with_treble(fit: Fit, request: Request, rate: int) -> Fit:
    """Extends a fit over the band that some channels lack, if there is one."""
    if request.band == 1:
        return fit
    hop = fast_length(round(TREBLE_HOP_S * rate))
    microphones = tuple(map(request.numbers.index, fit.evidence["microphones"]))
    return replace(fit, model=Treble(fit.model, Stft(2 * hop, hop), max(1, int(request.band * hop)), microphones))


def _centred_excerpt(signal: Signal) -> tuple[Real, Real]:
    """And the offsets that were taken away."""
    seconds = min(EXCERPT_S, MOST_VALUES / (signal.rate * signal.channels))
    samples = np.concatenate(excerpt(signal, seconds, seconds * STRETCH_S / EXCERPT_S), axis=1, dtype=float)
    offsets = samples.mean(1)
    samples -= offsets[:, None]
    return samples, offsets


def _take_census(covariance: Real, request: Request) -> Census:
    census = Census.of(covariance)
    if not census.distinct:
        raise InputError(f"{request.name} is silent: there is nothing to separate.")
    if len(census.distinct) == 1:
        raise InputError(
            f"{request.name} is one channel in effect: {'; '.join(census.remarks(request.numbers))}. {NEEDS_TWO}"
        )
    if request.reference in census.dead:
        raise OptionError(f"--reference {request.numbers[request.reference or 0]} is a silent channel. Choose another.")
    return census


def _on_all_channels(model: Model, census: Census, request: Request) -> list[Model]:
    """With --tracks a copy gets its original's result, and a dead track comes back as it is."""
    channels = np.eye(len(census.rebuild))
    if not request.tracks:
        gain = 1 if request.reference is None else census.rebuild[request.reference].sum()
        return [Matrix(gain * channels[census.distinct]), model]
    if census.dead:
        model = SideBySide((model, Matrix(np.eye(len(census.dead)))))
    return [
        Matrix(channels[census.distinct + census.dead]),
        model,
        Matrix(np.hstack([census.rebuild, channels[:, census.dead]])),
    ]


def _per_output(fit: Fit, census: Census, request: Request) -> dict[str, object]:
    """The evidence that has an entry for each output, in the user's numbering."""
    if request.tracks:
        own = dict(zip(census.distinct, fit.evidence["quality_db"], strict=True))
        originals = (census.copies.get(channel, channel) for channel in range(len(request.numbers)))
        return {"microphones": request.numbers, "quality_db": list(map(own.get, originals))}
    heard_at = [
        census.distinct[number - 1] if request.reference is None else request.reference
        for number in fit.evidence["microphones"]
    ]
    return {"microphones": [request.numbers[channel] for channel in heard_at]}


def _fit_over_time(signal: Signal, samples: Real, request: Request) -> Fit:
    fit = _fit_distinct(signal, samples, request)
    if request.origin is None or request.method == "infomax" or fit.evidence["sources"] > signal.channels:
        return fit
    counting = replace(request, sources=None, method=fit.evidence["method"])

    def refit(part: Signal) -> Fit:
        return _fit_distinct(part, _centred_excerpt(part)[0], counting)

    return follow_movement(signal, fit, refit, request.origin, request.tracks)


def _fit_distinct(signal: Signal, samples: Real, request: Request) -> Fit:
    if not (peak := max(samples.max(), -samples.min())):
        raise InputError(f"{request.name} is silent: there is nothing to separate.")
    samples = np.multiply(samples, 1 / peak, dtype=np.float32)
    method, sources = request.method, request.sources
    crowded = (sources or 0) > signal.channels
    if crowded and method in ("matrix", "infomax"):
        raise OptionError(f"--method {method} finds at most as many sources as microphones: {signal.channels} here.")
    if method == "infomax":
        unmixing = matrix.unmix_as_published(samples, sources, request.band, request.nonlinearity)
        return as_fit(unmixing, request)
    if method != "room" and not crowded:
        unmixing = matrix.unmix(samples, sources, request.band)
        witnesses = unmixing.rows.astype(np.float32) @ samples if len(unmixing.rows) > 1 else samples
        delayed = phase_evidence(witnesses[:MAX_ROOM_CHANNELS], signal.rate, request.band) > DELAYED
        if method == "matrix" and delayed:
            unmixing = replace(unmixing, doubt="the channels differ by delays, as in a room; leave out --method matrix")
        if method == "matrix" or not delayed:
            return as_fit(unmixing, request)
    if signal.channels > MAX_ROOM_CHANNELS:
        raise InputError(
            f"{request.name} has {signal.channels} microphones in a room, and the limit is {MAX_ROOM_CHANNELS}. "
            "Choose some with --channels."
        )
    from blindsep.pipeline.separation.room import fit_room

    return fit_room(signal, sources, request.reference, request.tracks)
