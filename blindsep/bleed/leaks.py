"""Finds which track leaks into which, and how late.

No gain is known, so level alone cannot say whose a sound is. But between two tracks the ratio of levels has two
extremes, one for each owner, and their midpoint parts them. With one sound on both tracks there is no midpoint:
see `direction.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from blindsep.bleed.direction import is_mixed_into, is_original
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import SMALL, TINY, Mask, Real, logistic, power, quantile
from blindsep.dsp.bands import VOICE
from blindsep.dsp.delay_track import ACOUSTIC_S, DelayTrack, track_delay
from blindsep.dsp.parallel import spread
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

LONGEST_S = 2.25
LONGEST_IN_ONE_ROOM_S = 0.5  # between tracks that are known to hear each other. It allows for lost samples
SEARCH = Stft(576, 192)  # the suppressor's frames at 8 kHz
RUMBLE_BINS = 8
SIGNIFICANT = 8.0  # twice what unrelated tracks reach
# Levels are natural logarithms of power, so 1 is 4.3 dB.
LOUD = -5.0
SHARPNESS = 1.5
PLAINLY, MISSED_FRAMES = 2.5, 10  # 11 dB, for a syllable
CLEAR_GAP = 4.6  # 20 dB. The ratio of levels of one moving source spans less
SAME_PATH_S = 5e-4, 1e-2  # there and back, a path takes time. If it takes less than this, near or far, both are one


@dataclass(frozen=True, eq=False)
class Leak:
    delays_s: Real
    """For each frame."""
    gap: float
    """Between the extremes of the two tracks' ratio of levels. It is wide for close microphones."""
    ratio: float
    """The source's level over the target's, while both are loud."""
    midpoint: Real
    """For each band, the ratio above which a sound is the source's."""
    is_heard: Mask
    """The frames in which the target is not muted."""

    @property
    def delay_s(self) -> float:
        return float(np.median(self.delays_s))

    @property
    def is_near(self) -> bool:
        return abs(self.delay_s) < ACOUSTIC_S


Leaks = Mapping[tuple[int, int], Leak]
"""By (source, target)."""
Thresholds = Sequence[tuple[int, int, float]]
"""Two tracks in order, and the ratio of the first's level over the second's above which a sound is the first's."""


def find_leaks(tracks: Sequence[Track], thresholds: Thresholds | None = None) -> Leaks:
    """`thresholds` are known from elsewhere. They decide where only one of two talkers speaks here."""
    if len(tracks) < 2:
        return {}
    never = np.zeros(len(tracks[0].levels), bool)
    leaks = _search(tracks, thresholds, [never] * len(tracks))
    # A mute would pass for an extreme of two tracks' ratio. But a call's far end and a gated track fall silent too,
    # so it counts as one only if, without it, each of the two leaks into the other.
    near = {pair[::way] for pair in _near_pairs(leaks) for way in (1, -1)}
    doubted = {(muted, other) for muted, other in near if _misses(tracks[muted], tracks[other])}
    while suspects := {muted for muted, _ in doubted}:
        found = _search(tracks, thresholds, [t.is_resting if k in suspects else never for k, t in enumerate(tracks)])
        doubted = {pair for pair in doubted if {pair, pair[::-1]} <= _near_pairs(found)}
        if suspects == {muted for muted, _ in doubted}:
            return found
    return leaks


def _near_pairs(leaks: Leaks) -> set[tuple[int, int]]:
    return {pair for pair, leak in leaks.items() if leak.is_near}


def _misses(track: Track, other: Track) -> bool:
    """Whether it rests at times when, to judge by the others, it should hear the other track well."""
    own, theirs, loudness = (levels[:, VOICE].mean(1) for levels in (track.logs, other.logs, other.loudness))
    heard = (loudness > LOUD) & ~track.is_resting
    expected = theirs + quantile(own - theirs, 0.02, heard)  # the least, since faint bleed comes and goes
    return bool(heard.any() and (track.is_resting & (expected > own + PLAINLY)).sum() > MISSED_FRAMES)


def _search(tracks: Sequence[Track], thresholds: Thresholds | None, muted: Sequence[Mask]) -> Leaks:
    midpoints, gaps = _midpoints(tracks, muted)
    known = {frozenset(pair): ratio for *pair, ratio in thresholds or ()}

    def whiten(index: int) -> tuple[Real, Real]:
        track = tracks[index]
        leads = [track.logs - other.logs - midpoints[index, k] for k, other in enumerate(tracks) if k != index]
        owned = logistic(SHARPNESS * np.min(leads, 0))
        return whitened(track, owned * moving_mean(owned[:, VOICE].mean(1, keepdims=True), 5, 0))

    whole, own = zip(*spread(whiten, range(len(tracks))), strict=True)
    hop_s, pairs = tracks[0].hop_s, list(permutations(range(len(tracks)), 2))
    times = (np.arange(len(tracks[0].levels)) + 1.5) * hop_s

    def follow(pair: tuple[int, int]) -> DelayTrack | None:
        sought, unheard = own[pair[0]], muted[pair[1]]
        if unheard.any():
            sought = sought * np.interp(np.arange(len(sought)) / SEARCH.hop * hop_s, times, ~unheard).astype(np.float32)
        longest_s = LONGEST_IN_ONE_ROOM_S if frozenset(pair) in known else LONGEST_S
        return track_delay(sought, whole[pair[1]], SEARCH.hop / hop_s, longest_s)

    found = spread(follow, pairs)
    leaks = {}
    for (source, target), path in zip(pairs, found, strict=True):
        if path and path.significance > SIGNIFICANT:
            delays_s = path.at(times - path.at(times))
            ratio = _ratio(tracks[source], tracks[target], float(np.median(delays_s)))
            gap, midpoint = float(gaps[source, target]), midpoints[source, target]
            leaks[source, target] = Leak(delays_s, gap, ratio, midpoint, ~muted[target])
    # A fader that moves gives the ratio of levels two extremes, as if each track had a sound of its own.
    for (into, bed), leak in list(leaks.items()):
        if abs(leak.delay_s) < SAME_PATH_S[0] / 2 and is_mixed_into(tracks[bed], tracks[into]):
            del leaks[into, bed]
            leaks.setdefault((bed, into), Leak(-leak.delays_s, leak.gap, -leak.ratio, -leak.midpoint, ~muted[into]))
    for first, second in combinations(range(len(tracks)), 2):
        there, back = leaks.get((first, second)), leaks.get((second, first))
        are_mono = len(tracks[first].spectra) == len(tracks[second].spectra) == 1
        if there and back and _are_one_sound(there, back, are_mono):
            if (threshold := known.get(frozenset((first, second)))) is None:
                is_firsts = is_original(tracks[first], tracks[second], there.delays_s, there.is_near)
            else:
                is_firsts = there.ratio > threshold
            del leaks[(second, first) if is_firsts else (first, second)]
    return leaks


def thresholds_of(leaks: Leaks) -> Thresholds:
    """What these leaks tell `find_leaks` about other parts of the recording."""
    return tuple(
        (source, target, float(np.median(leak.midpoint[VOICE])))
        for (source, target), leak in leaks.items()
        if source < target and (target, source) in leaks and leak.is_near
    )


def ownership(tracks: Sequence[Track], leaks: Leaks, index: int) -> Real:
    """(frame, band): a first guess, from levels alone, at the share of a track that is its own."""
    track = tracks[index]
    owned = np.ones_like(track.levels)
    for (source, target), leak in leaks.items():
        if target != index:
            continue
        if leak.is_near and (target, source) in leaks:
            lead = track.logs - tracks[source].logs + leak.midpoint
        else:  # the ratio is lowest where there is nothing but the leak
            late = delayed(tracks[source].logs, leak.delays_s / track.hop_s)
            ratios = track.logs - late
            lead = ratios - moving_mean(quantile(ratios, 0.15, late > quantile(late, 0.97) - 4), 5) - 2.5
        owned = np.minimum(owned, logistic(SHARPNESS * lead) * track.levels / (track.levels + 2 * track.floor))
    return owned


def delayed(values: Real, frames: Real | float) -> Real:
    """Each row from the nearest whole number of frames earlier."""
    rows: Real = values[(np.arange(len(values)) - np.round(frames).astype(int)).clip(0, len(values) - 1)]
    return rows


def _midpoints(tracks: Sequence[Track], muted: Sequence[Mask]) -> tuple[Real, Real]:
    midpoints = np.zeros((len(tracks), len(tracks), tracks[0].bands.count), np.float32)
    gaps = np.zeros(midpoints.shape[:2])
    for (a, first), (b, second) in combinations(enumerate(tracks), 2):
        ratios, loud = moving_mean(first.logs - second.logs, 3), np.maximum(first.loudness, second.loudness) > LOUD
        loud &= ~(muted[a] | muted[b])[:, None]
        lowest, highest = quantile(ratios, 0.05, loud), quantile(ratios, 0.95, loud)
        # A band that only one of them sounds in has one extreme, and takes its midpoint from the bands that have two.
        trust = ((highest - lowest) / (np.quantile(highest - lowest, 0.7) + SMALL)).clip(0.05, 1) ** 6
        middles = (lowest + highest) / 2
        overall = 1e-2 * trust @ middles / trust.sum()
        midpoints[a, b] = (moving_mean(trust * middles, 7) + overall) / (moving_mean(trust, 7) + 1e-2)
        midpoints[b, a], gaps[a, b], gaps[b, a] = -midpoints[a, b], *[np.median((highest - lowest)[VOICE])] * 2
    return midpoints, gaps


def whitened(track: Track, owned: Real) -> tuple[Real, Real]:
    """At 8 kHz, with every cell above the noise at one level: all of it, and the part that it owns."""
    cells = track.spectra[track.loudest, :, : SEARCH.bins]
    cells = cells * (power(cells) + 2 * track.noise.spectrum[: cells.shape[1]] + TINY) ** -0.5
    cells[:, :RUMBLE_BINS] = 0
    kept = track.bands.at_bins(owned * track.levels / (track.levels + 3 * track.floor), cells.shape[1])
    whole, own = (SEARCH.overlap_add(spectra.T, SEARCH.dual_window) for spectra in (cells, cells * kept))
    return whole, own


def _ratio(source: Track, target: Track, delay_s: float) -> float:
    """The source's level over the target's, where both are loud."""
    frames = delay_s / source.hop_s
    ratios = (delayed(source.logs, frames) - target.logs)[:, VOICE]
    both = np.minimum(delayed(source.loudness, frames), target.loudness)[:, VOICE]
    return float(ratios[both >= quantile(both, 0.9)].mean())


def _are_one_sound(there: Leak, back: Leak, are_mono: bool) -> bool:
    """Crosstalk takes no time either way. But what is in a stereo track with no delay was mixed into it."""
    is_crosstalk = are_mono and there.gap > CLEAR_GAP and abs(there.delay_s) < SAME_PATH_S[0] / 2
    return abs(np.median(there.delays_s + back.delays_s)) < SAME_PATH_S[not there.is_near] and not is_crosstalk
