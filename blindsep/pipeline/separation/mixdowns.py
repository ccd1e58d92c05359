"""Finds the channels that are mixed from the others, as a field recorder's first two often are."""

from collections.abc import Sequence

import numpy as np

from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.stft import Stft
from blindsep.pipeline.separation.survey import Survey

EXACT, ROUGH = 1e-3, 0.1
"""The part of a mixdown that fixed faders leave unexplained: after a lossy coder, and if the faders were ridden."""
CONTRIBUTION = 0.01  # of its power, for a track to count as one of its parts
MOST_CANCELLING = 1.2  # the parts' power over the whole's. Tracks add up in a mix, and do not cancel each other
ERASED = 0.03  # of a track's power. If the canceller leaves less, the track has no sound of its own
DIRECT_STFT = Stft(64, 32)  # 8 ms in a survey: it holds an equaliser's response, and no reflection


def find_mixdowns(excerpt: Excerpt, tracks: Sequence[Sequence[int]]) -> dict[int, Real]:
    """For each such channel, the weight of every channel in it. All are 0 where they do not give it exactly."""
    if sum(map(bool, tracks)) < 3:
        return {}
    changes = np.diff(excerpt.samples).astype(float)  # in the bass, any neighbouring microphones hear much the same
    covariance = changes @ changes.T
    track_of = {channel: index for index, track in enumerate(tracks) for channel in track}
    found: dict[int, Real] = {}
    while True:
        fits = {
            channel: _mixed_from(covariance, channel, [k for k in track_of if track_of[k] != own and k not in found])
            for channel, own in track_of.items()
            if channel not in found
        }
        parts = {k: weights**2 * np.diag(covariance) / (covariance[k, k] + TINY) for k, (weights, _) in fits.items()}
        mixed = [
            k
            for k in fits
            if fits[k][1] < ROUGH
            and parts[k].sum() < MOST_CANCELLING
            and len({track_of[part] for part in np.flatnonzero(parts[k] > CONTRIBUTION).tolist()}) > 1
        ]
        if not mixed:
            return found
        channel = min(mixed, key=lambda k: fits[k][1])
        weights, unexplained = fits[channel]
        weights = weights * excerpt.levels[channel] / excerpt.levels * (unexplained < EXACT)
        for earlier in found.values():  # one side of a mix may have been explained with the other's help
            earlier += earlier[channel] * weights
            earlier[channel] = 0
        found[channel] = weights


def find_processed_mixdowns(survey: Survey) -> list[int]:
    """The channels of each track that holds nothing but two or more others, delayed or equalised, as a guide does.

    The canceller would erase it. An idle microphone holds only others too, but with the sound of the room.
    """
    if survey.is_array:  # where each microphone is much like a mix of its neighbours
        return []
    found: list[int] = []
    for target, channels in enumerate(survey.tracks):
        leaks = {source: leak for (source, into), leak in survey.leaks.items() if into == target}
        if len(leaks) < 2:
            continue
        heard, left = (np.diff(samples[list(channels)]) for samples in (survey.heard, survey.cancelled.samples))
        if left.var() < ERASED * heard.var():
            parts = [survey.delayed(k, leak) for source, leak in leaks.items() for k in survey.tracks[source]]
            if _indirect_part(heard, np.diff(parts)) < ROUGH:  # 0.04 after a compressor, and 0.2 in a dead room
                found += channels
    return found


def _indirect_part(mixed: Real, parts: Real) -> float:
    """What least squares in each bin leaves unexplained."""
    wanted, known = (DIRECT_STFT.transform(samples).astype(complex) for samples in (mixed, parts))
    gains = wanted @ known.conj().mT @ np.linalg.pinv(known @ known.conj().mT, hermitian=True)
    return float(power(wanted - gains @ known).sum() / power(wanted).sum())


def _mixed_from(covariance: Real, channel: int, others: list[int]) -> tuple[Real, float]:
    """Least squares with no weight below 0, by dropping the worst in turn; and the part that it leaves unexplained."""
    weights = np.zeros(len(covariance))
    while others:
        found = np.linalg.lstsq(covariance[np.ix_(others, others)], covariance[others, channel], rcond=1e-9)[0]
        if found.min() >= 0:
            weights[others] = found
            break
        others = np.delete(others, found.argmin()).tolist()
    return weights, float(1 - weights @ covariance[channel] / (covariance[channel, channel] + TINY))
