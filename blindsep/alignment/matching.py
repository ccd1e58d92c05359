"""Matches each second of one recording with another, by GCC-PHAT (Knapp and Carter 1976).

From any second that matches, a walk goes both ways and follows the offset. Where it loses the trail, as after a pause,
the onsets give a new start.
"""

from collections import deque
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blindsep.alignment.onsets import OnsetSearch
from blindsep.dsp.arrays import SMALL, TINY, Complex, Real, decibels, fast_length, power
from blindsep.dsp.narrow import Narrowed
from blindsep.limits import MAX_DRIFT_PPM

BLOCK_S, REACH_S = 1.0, 0.25
BAND_HZ = 120, 3400
SIGNIFICANT = 6.5  # in standard deviations. Of 4,000 unrelated lags the highest is near 4
UNMISTAKABLE = 60.0
AGREEING_S = 1e-3
RECENT_MATCHES = 8
DRIFT_STEP = 2e-4  # half of this smears a block by a third of the highest frequency's period
LOST_BLOCKS = 40  # after so many that match nothing, a walk ends
FRUITLESS_SEARCHES = 12
END_BLOCKS, END_STEPS = 16, 5  # so many more blocks lie within so many even steps of each end


class Match(NamedTuple):
    time: float
    """The middle of a block, on the second recording."""
    offset: float
    """How much later that moment is on the first."""
    strength: float
    balance_db: float
    """The second's level over the first's. With the offset, it tells one talker from another."""


class Matcher:
    """Both signals are one channel, near 8 kHz."""

    def __init__(self, first: Narrowed, second: Narrowed, search: OnsetSearch) -> None:
        self.first, self.second, self._search, self.rate = first, second, search, first.exact_rate
        self.size, self._reach = round(BLOCK_S * self.rate), round(REACH_S * self.rate)
        self._points = fast_length(self.size + 2 * self._reach)
        hertz = np.fft.rfftfreq(self._points, 1 / self.rate)
        self._band = ((BAND_HZ[0] < hertz) & (hertz < min(BAND_HZ[1], 0.45 * second.rate))).astype(np.float32)
        self.drift: float | None = None
        """Roughly, once anything has matched."""

    def matches(self, most: int) -> list[Match]:
        """For about `most` blocks, in order."""
        times = _block_times(self.second.signal.seconds, most)
        found: dict[int, Match] = {}
        tried, failures, offset = set[int](), 0, 0.0
        self._start_from(times, len(times) // 2, offset, found)
        while failures < FRUITLESS_SEARCHES:
            runs = (
                list(run) for known, run in groupby(range(len(times)), lambda k: k in found or k in tried) if not known
            )
            if len(longest := max(runs, key=len, default=[])) < min(4, len(times)):
                break
            tried.add(index := longest[len(longest) // 2])
            offset = found[min(found, key=lambda k: abs(k - index))].offset if found else 0
            # Only the unmatched stretch is sought, or its neighbours would outvote a short piece before a gap.
            count, stretch = len(found), (times[longest[0]] - BLOCK_S / 2, times[longest[-1]] + BLOCK_S / 2)
            self._start_from(times, index, self._search.offset_of(self.second, *stretch, offset), found)
            failures = failures + 1 if len(found) < count + 2 else 0
        return [found[index] for index in sorted(found)]

    def _start_from(self, times: list[float], index: int, offset: float, found: dict[int, Match]) -> None:
        if self.drift is None:
            self.drift = self._rough_drift(times[index], offset)
        if self.drift is not None:
            for way in (range(index, len(times)), range(index - 1, -1, -1)):
                self._walk(times, way, Match(times[index], offset, 0, 0), self.drift, found)
            self.drift = self.drift if found else None

    def _rough_drift(self, time: float, offset: float) -> float | None:
        """That at which a few blocks around this moment match best. A fast one lets none match without it."""
        apart = BLOCK_S * np.arange(-3, 4)
        blocks = [(self._heard(time + step + offset), self.stretch(time + step, 1.01 * BLOCK_S)) for step in apart]
        most, merits = round(MAX_DRIFT_PPM * 1e-6 / DRIFT_STEP), {}
        for drift in sorted((DRIFT_STEP * np.arange(-most, most + 1)).tolist(), key=abs):
            lags, strengths, _ = np.array([self._peak(heard, own, drift) for heard, own in blocks]).T
            levels = lags + drift * apart
            agreeing = (np.abs(levels - levels[:, None]) < AGREEING_S) @ (strengths > SIGNIFICANT).astype(int) > 1
            merits[drift] = float((agreeing * (strengths - SIGNIFICANT).clip(0)).sum())
            if merits[drift] > UNMISTAKABLE and not drift:
                break
        best = max(merits, key=merits.__getitem__)
        return best if merits[best] else None

    def _walk(self, times: list[float], way: range, last: Match, drift: float, found: dict[int, Match]) -> None:
        """A match counts once a recent one agrees with it, which chance rarely brings about."""
        misses, recent = 0, deque[tuple[int, Match]](maxlen=RECENT_MATCHES)
        for index in way:
            expected = last.offset - (times[index] - last.time) * drift
            if index in found and abs(found[index].offset - expected) < REACH_S:
                last, misses = found[index], 0
                continue
            heard, own = self._heard(times[index] + expected), self.stretch(times[index], 1.01 * BLOCK_S)
            lag, strength, balance_db = self._peak(heard, own, drift)
            start = round((times[index] + expected) * self.rate) / self.rate
            match, misses = Match(times[index], start + lag - times[index], strength, balance_db), misses + 1
            if strength > SIGNIFICANT:
                for place, other in (pair for pair in recent if _agree(match, pair[1], drift)):
                    for key, each in (place, other), (index, match):
                        found[key] = max(found.get(key, each), each, key=lambda one: one.strength)
                    last, misses = match, 0
                recent.append((index, match))
            if misses == LOST_BLOCKS:
                return

    def _heard(self, middle_s: float) -> Complex:
        start = round(middle_s * self.rate) - self.size // 2 - self._reach
        return np.fft.rfft(self.first.read(start, start + self._points)[0], norm="ortho")

    def stretch(self, middle_s: float, seconds: float) -> tuple[Real, Real]:
        """The second recording around a moment: the time of each sample from that moment, and the samples."""
        rate = self.second.exact_rate
        start, stop = int((middle_s - seconds / 2) * rate), int((middle_s + seconds / 2) * rate) + 2
        return np.arange(start, stop) / rate - middle_s, self.second.read(start, stop)[0]

    def _peak(self, heard: Complex, stretch: tuple[Real, Real], drift: float) -> tuple[float, float, float]:
        """The lag in seconds, the strength and the balance."""
        samples = np.interp((np.arange(self.size) - self.size // 2) * (1 + drift) / self.rate, *stretch)
        # A taper, or the block's edges would match any click.
        own = np.fft.rfft((samples * _taper(self.size)).astype(np.float32), self._points, norm="ortho") * self._band
        cross = heard * own.conj()
        sizes = np.abs(cross)
        scores = np.abs(
            np.fft.irfft(cross / (sizes + 0.01 * np.median(sizes[self._band > 0]) + TINY), 2 * self._points)
        )
        best = int(scores[1 : 4 * self._reach].argmax()) + 1
        before, peak, after = scores[best - 1 : best + 2].tolist()
        shift = (before - after) / (2 * min(before - 2 * peak + after, -SMALL))
        balance_db = decibels(power(own).sum() / (power(heard * self._band).sum() + TINY))
        return (
            ((best + shift) / 2 - self._reach) / self.rate,
            peak / (float(np.sqrt(np.mean(scores**2))) + TINY),
            balance_db,
        )


def _block_times(seconds: float, most: int) -> list[float]:
    """Spread evenly, and ever closer toward each end, where a gap may leave only a short piece."""
    every = np.linspace(BLOCK_S / 2, seconds - BLOCK_S / 2, max(3, int(seconds / BLOCK_S)))
    last = len(every) - 1
    even = np.linspace(0, last, min(most, len(every)))
    near = np.geomspace(1, min(last, END_STEPS * even[1]), END_BLOCKS)
    times: list[float] = every[np.unique(np.round([*even, *near, *(last - near)]).astype(int))].tolist()
    return times


def _agree(one: Match, other: Match, drift: float) -> bool:
    elapsed = one.time - other.time
    return abs(one.offset - other.offset + drift * elapsed) < AGREEING_S + DRIFT_STEP * abs(elapsed)


def _taper(size: int) -> Real:
    ramps: Real = np.minimum(1, 40 * np.minimum(np.arange(size), np.arange(size)[::-1]) / size)
    return ramps
