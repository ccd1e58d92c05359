"""Where one track's sound ends and another's begins, on the ratio of their levels.

No gain is known, so level alone cannot say whose a sound is. But between two tracks the ratio has two extremes, one for
each owner, and their midpoint parts them. A sound that only one of them holds, such as a tune that was mixed in or a
hand on the microphone, would make a false extreme. So only the moments in which they share their sound count.

Levels are natural logarithms of power, so 1 is 4.3 dB.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from blindsep.bleed.track import Track
from blindsep.dsp.arrays import SMALL, TINY, Complex, Mask, Real, quantile
from blindsep.dsp.bands import VOICE
from blindsep.dsp.smoothing import moving_mean

LOUD = -5.0  # beside a band's peaks
PHASE_BINS, APART = slice(8, 200, 2), 3  # to 2.8 kHz, between frames that do not overlap
SYLLABLE_FRAMES = 9
CHANCE, WELL_SHARED = 0.1, 0.5
"""Unrelated tracks' phases agree by less than the first. The second is a part of the most that a pair's do."""
TWO_OWNERS = 2.8  # 12 dB. With less between two extremes, level hardly tells whose a sound is
NEARBY = 0.5  # about the scatter of one talker's syllables
FEWEST_FRAMES = 5  # of each owner: a word

Pair = tuple[int, int]


class Midpoint(NamedTuple):
    """Of the first track's level over the second's."""

    ratios: Real
    """For each band, that above which a sound is the first's."""
    gap: float
    """Between the extremes of all their sound. It is wide for close microphones."""

    def at(self, ratio: float) -> "Midpoint":
        return Midpoint(np.full_like(self.ratios, ratio), self.gap)


def find_midpoints(tracks: Sequence[Track], muted: Sequence[Mask], known: Mapping[Pair, float]) -> dict[Pair, Midpoint]:
    """For each two tracks in order. Those `known` from the rest of the recording serve where an owner is silent."""
    midpoints, advances = {}, [_phase_advances(track) for track in tracks]
    for (a, first), (b, second) in combinations(enumerate(tracks), 2):
        ratios, loud = moving_mean(first.logs - second.logs, 3), np.maximum(first.loudness, second.loudness) > LOUD
        loud &= ~(muted[a] | muted[b])[:, None]
        lowest, highest = quantile(ratios, 0.05, loud), quantile(ratios, 0.95, loud)
        gap = float(np.median((highest - lowest)[VOICE]))
        agreement = moving_mean(np.vecdot(advances[a], advances[b]).real, SYLLABLE_FRAMES) / advances[a].shape[1]
        is_shared = agreement > max(CHANCE, WELL_SHARED * quantile(agreement, 0.95))
        if owners := _owners(ratios, loud, is_shared, known.get((a, b))):
            lowest, highest = quantile(ratios, 0.1, loud & owners[1]), quantile(ratios, 0.9, loud & owners[0])
            highest = np.where((loud & owners[0]).any(0) & (loud & owners[1]).any(0), highest, lowest)
        midpoint = Midpoint(_middles(lowest, highest), gap)
        midpoints[a, b] = midpoint if owners or (a, b) not in known else midpoint.at(known[a, b])
    return midpoints


def _owners(ratios: Real, loud: Mask, is_shared: Mask, known: float | None) -> tuple[Mask, Mask] | None:
    """(frame, 1): each owner's, if both have some. A guest who hardly speaks then counts as much as the host."""
    sums, counts = (moving_mean(each[:, VOICE].sum(1, np.float32), SYLLABLE_FRAMES) for each in (ratios * loud, loud))
    overall, is_shared = sums / (counts + SMALL), is_shared & (counts > 1)
    ordered = np.sort(overall[is_shared])
    if len(ordered) < 2 * FEWEST_FRAMES:
        return None
    low, high = ordered[FEWEST_FRAMES], ordered[-FEWEST_FRAMES]
    # Few syllables lie between two owners. The known ratio fails that test where a gain was turned a long way.
    tried = [known, (low + high) / 2] if known is not None and low < known < high else [(low + high) / 2]
    is_firsts = overall > min(tried, key=lambda ratio: np.count_nonzero(np.abs(ordered - ratio) < NEARBY))
    firsts, seconds = is_shared & is_firsts, is_shared & ~is_firsts
    are_apart = quantile(overall, 0.5, firsts) - quantile(overall, 0.5, seconds) > TWO_OWNERS
    return (firsts[:, None], seconds[:, None]) if are_apart and firsts.any() and seconds.any() else None


def _phase_advances(track: Track) -> Complex:
    """(frame, bin) at unit size. One sound turns each bin's phase alike on two tracks, whatever its path."""
    cells = track.spectra[track.loudest, :, PHASE_BINS]
    advances: Complex = cells * np.roll(cells, APART, 0).conj()
    advances *= 1 / (np.abs(advances) + TINY)
    return advances


def _middles(lowest: Real, highest: Real) -> Real:
    """A band that only one of them sounds in has one extreme, and takes its midpoint from the bands that have two."""
    trust = ((highest - lowest) / (np.quantile(highest - lowest, 0.7) + SMALL)).clip(0.05, 1) ** 6
    middles = (lowest + highest) / 2
    overall = 1e-2 * trust @ middles / trust.sum()
    smooth: Real = (moving_mean(trust * middles, 7) + overall) / (moving_mean(trust, 7) + 1e-2)
    return smooth.astype(np.float32)
