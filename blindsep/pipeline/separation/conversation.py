"""Fits people who take turns in a room, and decides which filter serves them."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from blindsep.bss.microphones import order_sources
from blindsep.bss.whitening import principal_axes, select_channels, whitening_onto
from blindsep.dsp.arrays import SMALL, TINY, Complex, Integers, Mask, Real, power
from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Channels, Samples, Signal
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft
from blindsep.meeting.covariances import JUDGED_BINS, activity, loaded, meeting_stft
from blindsep.meeting.diarisation import Miscount
from blindsep.meeting.model import Meeting
from blindsep.meeting.signatures import speech_weights
from blindsep.meeting.talkers import find_talkers
from blindsep.models.base import Model
from blindsep.models.compound import Chain
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Filter, Separation
from blindsep.pipeline.separation.room import assessed, fit_fixed_filter
from blindsep.pipeline.separation.room_frames import spectra_of
from blindsep.suppression.sources import MASKED_LEAKAGE

SHORTEST_S, LOWEST_RATE = 5, 6000
TAKING_TURNS, SURELY = 0.84, 0.9
"""The leading talker's median share beside an average rival's: 0.86 to 1 in turns, 0.6 to 0.82 if all talk at once."""
CLOSE = 20.0  # 13 dB between two talkers' balance at their two microphones: each is 6 dB louder at their own
MANY_CLOSE = 4
"""Across so many close microphones, a head that sways shows as several places. Each microphone then counts as one."""
MOST_FOR_A_FIXED_FILTER = 3  # with more talkers it is slow to fit, and seldom the better
TOLERABLE_LEAKAGE = 0.05  # a fixed filter that leaves less beats the turns, once the suppressor has followed both
ALONE = 0.9
MOST_CHANNELS = 8  # of an array's. Sixteen part the voices no better, and take three times as long


@dataclass(frozen=True, eq=False)
class Conversation:
    covariances: Complex
    """See `Talkers`."""
    miscount: Miscount | None
    balances: Real
    """(talker, channel): how each one's power is shared among the channels"""
    alone: Mask
    """(talker, frame) in the excerpt"""
    purity: float
    """See `TAKING_TURNS`."""
    stft: Stft


def find_conversation(signal: Signal, excerpt: Excerpt, sources: int | None) -> Conversation | None:
    """None unless two or more take turns. The channels must be distinct, and `excerpt` the `room_excerpt`."""
    if signal.seconds < SHORTEST_S or signal.rate < LOWEST_RATE or sources == 1:
        return None
    levels = excerpt.gains * excerpt.levels.max()
    balanced = Matrix(np.diag(1 / levels)).applied_to(signal)
    talkers = find_talkers(balanced, sources)
    count = len(talkers.solos)
    if count < 2:
        return None
    covariances = talkers.covariances(balanced)
    stft = Stft(meeting_stft(signal.rate).size, 2 * meeting_stft(signal.rate).hop)
    spectra = spectra_of(excerpt, stft)[: covariances.shape[1]]
    weights = speech_weights(spectra)[1]
    shares = moving_mean(activity(spectra, weights, covariances) * weights.mean(0), 9) + SMALL
    sounding = weights.mean(0) > 0.2 * weights.mean()
    leading = (shares.max(0) / shares.sum(0))[sounding]
    purity = float(np.median(leading / (leading + (1 - leading) / (count - 1)))) if len(leading) else 0
    if purity < TAKING_TURNS:
        return None
    alone = sounding & (shares > ALONE * shares.sum(0))
    return Conversation(covariances, talkers.miscount, _balances(covariances, spectra), alone, purity, stft)


def fit_conversation(signal: Signal, excerpt: Excerpt, found: Conversation, options: SeparationOptions) -> Separation:
    balances, stft, count = found.balances, found.stft, len(found.covariances)
    order, heard_at = order_sources(balances * excerpt.gains**2, options.reference)
    if options.reference is None and (own := close_microphones(balances, is_count_given=bool(options.sources))):
        return _fit_close_microphones(signal, own, options)
    if count <= min(signal.channels, MOST_FOR_A_FIXED_FILTER):
        fit = assessed(fit_fixed_filter(excerpt, count, options.reference), excerpt)
        outputs = fit.model.applied_to(Samples(excerpt.balanced(), excerpt.rate)).whole()
        leakage = _leakage(power(stft.spectra(outputs)).sum(0), found.alone)
        if leakage < TOLERABLE_LEAKAGE or (count == 2 and found.purity < SURELY and not fit.doubt):
            return replace(fit, takes_turns=True)
    microphones, used = tuple(heard_at.tolist()), _telling_channels(found.covariances, np.unique(heard_at).tolist())
    covariances = found.covariances[order][..., used[:, None], used]
    model = Meeting(
        signal.rate,
        tuple(np.searchsorted(used, heard_at).tolist()),
        options.limit_db,
        options.denoise,
        np.full(count, MASKED_LEAKAGE),
        options.reference is not None,
        covariances / np.einsum("sfmm->sf", covariances).real[..., None, None],
        excerpt.gains[used],
    )
    window_s = stft.size / signal.rate
    return Separation(
        _on_channels(model, used.tolist(), signal),
        method="room",
        filter=Filter.TURNS,
        sources=count,
        microphones=microphones,
        window_s=window_s,
        takes_turns=True,
    )


def _telling_channels(covariances: Complex, needed: list[int]) -> Integers:
    """Those that are needed, and those that tell the talkers apart best."""
    count = max(MOST_CHANNELS, len(needed))
    if covariances.shape[-1] <= count:
        return np.arange(covariances.shape[-1])
    _, colouring = whitening_onto(*principal_axes(loaded(covariances[:, JUDGED_BINS].sum(0))), count)
    return select_channels(colouring, needed)


def _on_channels(model: Model, channels: list[int], signal: Signal) -> Model:
    return Chain((Matrix(np.eye(signal.channels)[channels]), model)) if len(channels) < signal.channels else model


def _balances(covariances: Complex, spectra: Complex) -> Real:
    strengths = np.sqrt(power(spectra[JUDGED_BINS]).mean((1, 2)))
    balances: Real = np.einsum("sfmm,f->sm", covariances[:, JUDGED_BINS].real, strengths / strengths.sum()) + SMALL
    return balances


def close_microphones(balances: Real, is_count_given: bool) -> list[int]:
    """Each talker's own, if everyone has one. `balances` are those of a `Conversation`."""
    loudest = np.unique(balances.argmax(1))
    if len(loudest) >= MANY_CLOSE and not is_count_given:
        candidates = balances[np.unique(balances[:, loudest].argmax(0))]
    else:
        candidates = balances
    if len(candidates) > balances.shape[1]:
        return []
    own = best_assignment(np.log(candidates))[1]
    heard, pairs = candidates[:, own], combinations(range(len(own)), 2)
    least = CLOSE if len(own) == 2 else CLOSE / 2  # a dummy head can part two talkers so well, but never three
    are_close = all(heard[a, a] * heard[b, b] > least * heard[a, b] * heard[b, a] for a, b in pairs)
    return sorted(own.tolist()) if are_close else []


def _fit_close_microphones(signal: Signal, own: list[int], options: SeparationOptions) -> Separation:
    from blindsep.pipeline.separation.tracks import fit_tracks

    fit = fit_tracks(Channels(signal, own), replace(options, groups=()))
    model = _on_channels(fit.model, own, signal)
    return replace(fit, model=model, sources=len(own), microphones=tuple(own), takes_turns=True)


def _leakage(outputs: Real, alone: Mask) -> float:
    """The part of the worst talker's sound that often comes out elsewhere, from (output, frame) and (talker, frame)."""
    shares = outputs / (outputs.sum(0) + TINY)
    own = best_assignment(alone @ shares.T)[1]
    each = [1 - np.quantile(shares[output, at], 0.3) if at.any() else 1 for output, at in zip(own, alone, strict=True)]
    return float(max(each))
