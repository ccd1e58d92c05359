"""Finds which track leaks into which, and how late.

`midpoints.py` says whose each sound is. With only one sound on two tracks there is no midpoint: see `direction.py`.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from blindsep.bleed.direction import is_mixed_into, is_original
from blindsep.bleed.midpoints import LOUD, Midpoint, Pair, find_midpoints
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import TINY, Mask, Real, logistic, power, quantile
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
SHARPNESS = 1.5
PLAINLY, MISSED_FRAMES = 2.5, 10  # 11 dB, for a syllable
STRAYING = 1.0  # a midpoint that moves by less would find the same leaks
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
    is_known: bool
    """Whether each of the two is known to leak into the other elsewhere in the recording."""

    @property
    def delay_s(self) -> float:
        return float(np.median(self.delays_s))

    @property
    def is_near(self) -> bool:
        return abs(self.delay_s) < ACOUSTIC_S

    def reversed(self, is_heard: Mask) -> "Leak":
        """The same path from its other end."""
        return Leak(-self.delays_s, self.gap, -self.ratio, -self.midpoint, is_heard, self.is_known)


Leaks = Mapping[Pair, Leak]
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


def _near_pairs(leaks: Leaks) -> set[Pair]:
    """With the way back, where that is known from elsewhere."""
    near = {pair for pair, leak in leaks.items() if leak.is_near}
    return near | {(target, source) for source, target in near if leaks[source, target].is_known}


def _misses(track: Track, other: Track) -> bool:
    """Whether it rests at times when, to judge by the others, it should hear the other track well."""
    own, theirs, loudness = (levels[:, VOICE].mean(1) for levels in (track.logs, other.logs, other.loudness))
    heard = (loudness > LOUD) & ~track.is_resting
    expected = theirs + quantile(own - theirs, 0.02, heard)  # the least, since faint bleed comes and goes
    return bool(heard.any() and (track.is_resting & (expected > own + PLAINLY)).sum() > MISSED_FRAMES)


def _search(tracks: Sequence[Track], thresholds: Thresholds | None, muted: Sequence[Mask]) -> Leaks:
    known = {(first, second): ratio for first, second, ratio in thresholds or ()}
    midpoints = find_midpoints(tracks, muted, known)
    leaks = _correlate(tracks, known, muted, midpoints)
    # Two idle microphones hear two others' voices as if each had one. But neither then leaks into the other.
    strays = [pair for pair in known if abs(np.median(midpoints[pair].ratios[VOICE]) - known[pair]) > STRAYING]
    if mended := {pair: midpoints[pair].at(known[pair]) for pair in strays if not _are_mutual(leaks, pair)}:
        leaks = _correlate(tracks, known, muted, midpoints | mended)
    return _each_way_once(leaks, tracks, known, muted)


def _are_mutual(leaks: Leaks, pair: Pair) -> bool:
    there, back = leaks.get(pair), leaks.get((pair[1], pair[0]))
    return bool(there and back and there.delay_s + back.delay_s > SAME_PATH_S[0])


def _correlate(
    tracks: Sequence[Track], known: Container[Pair], muted: Sequence[Mask], found: Mapping[Pair, Midpoint]
) -> Leaks:
    """Seeks what each track seems to own in each other track."""
    midpoints = {**found, **{(b, a): each._replace(ratios=-each.ratios) for (a, b), each in found.items()}}

    def is_known(pair: Pair) -> bool:
        return (min(pair), max(pair)) in known

    def whiten(index: int) -> tuple[Real, Real]:
        track = tracks[index]
        leads = [track.logs - other.logs - midpoints[index, k].ratios for k, other in enumerate(tracks) if k != index]
        owned = logistic(SHARPNESS * np.min(leads, 0))
        return whitened(track, owned * moving_mean(owned[:, VOICE].mean(1, keepdims=True), 5, 0))

    whole, own = zip(*spread(whiten, range(len(tracks))), strict=True)
    hop_s, pairs = tracks[0].hop_s, list(permutations(range(len(tracks)), 2))
    times = (np.arange(len(tracks[0].levels)) + 1.5) * hop_s

    def follow(pair: Pair) -> DelayTrack | None:
        sought, unheard = own[pair[0]], muted[pair[1]]
        if unheard.any():
            sought = sought * np.interp(np.arange(len(sought)) / SEARCH.hop * hop_s, times, ~unheard).astype(np.float32)
        longest_s = LONGEST_IN_ONE_ROOM_S if is_known(pair) else LONGEST_S
        return track_delay(sought, whole[pair[1]], SEARCH.hop / hop_s, longest_s)

    leaks = {}
    for (source, target), path in zip(pairs, spread(follow, pairs), strict=True):
        if path and path.significance > SIGNIFICANT:
            delays_s = path.at(times - path.at(times))
            ratio = _ratio(tracks[source], tracks[target], float(np.median(delays_s)), muted[source] | muted[target])
            midpoint, gap = midpoints[source, target]
            leaks[source, target] = Leak(delays_s, gap, ratio, midpoint, ~muted[target], is_known((source, target)))
    return leaks


def _each_way_once(found: Leaks, tracks: Sequence[Track], known: Mapping[Pair, float], muted: Sequence[Mask]) -> Leaks:
    """Settles whose a sound is, where two tracks share only one."""
    leaks = dict(found)
    # A fader that moves gives the ratio of levels two extremes, as if each track had a sound of its own.
    for (into, bed), leak in found.items():
        if abs(leak.delay_s) < SAME_PATH_S[0] / 2 and is_mixed_into(tracks[bed], tracks[into]):
            del leaks[into, bed]
            leaks.setdefault((bed, into), leak.reversed(~muted[into]))
    # A leak that comes before its source may be the other way round.
    for (source, target), leak in list(leaks.items()):
        if leak.is_near and leak.delay_s < -SAME_PATH_S[0]:
            leaks.setdefault((target, source), leak.reversed(~muted[source]))
    for first, second in combinations(range(len(tracks)), 2):
        there, back = leaks.get((first, second)), leaks.get((second, first))
        are_mono = len(tracks[first].spectra) == len(tracks[second].spectra) == 1
        if there and back and _are_one_sound(there, back, are_mono):
            if (threshold := known.get((first, second))) is None:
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
        if leak.is_near and (leak.is_known or (target, source) in leaks):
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


def whitened(track: Track, owned: Real) -> tuple[Real, Real]:
    """At 8 kHz, with every cell above the noise at one level: all of it, and the part that it owns."""
    cells = track.spectra[track.loudest, :, : SEARCH.bins]
    cells = cells * (power(cells) + 2 * track.noise.spectrum[: cells.shape[1]] + TINY) ** -0.5
    cells[:, :RUMBLE_BINS] = 0
    kept = track.bands.at_bins(owned * track.levels / (track.levels + 3 * track.floor), cells.shape[1])
    whole, own = (SEARCH.overlap_add(spectra.T, SEARCH.dual_window) for spectra in (cells, cells * kept))
    return whole, own


def _ratio(source: Track, target: Track, delay_s: float, muted: Mask) -> float:
    """The source's level over the target's, where both are loud."""
    frames = delay_s / source.hop_s
    ratios = (delayed(source.logs, frames) - target.logs)[:, VOICE]
    both = np.minimum(delayed(source.loudness, frames), target.loudness)[:, VOICE]
    both = np.where(muted[:, None], -np.inf, both)
    return float(ratios[both >= quantile(both, 0.9, ~muted[:, None])].mean()) if not muted.all() else 0.0


def _are_one_sound(there: Leak, back: Leak, are_mono: bool) -> bool:
    """Crosstalk takes no time either way. But what is in a stereo track with no delay was mixed into it."""
    is_crosstalk = are_mono and there.gap > CLEAR_GAP and abs(there.delay_s) < SAME_PATH_S[0] / 2
    return abs(np.median(there.delays_s + back.delays_s)) < SAME_PATH_S[not there.is_near] and not is_crosstalk
