"""Finds, as a stream goes by, which track leaks into which, and how late.

Generalised cross-correlation (Knapp and Carter 1976) shows which tracks share a sound in the latest block. No gain is
known, so it takes more than level to say whose that sound is. Of two tracks, it belongs to

- the earlier, if the other has it later than sound crosses a room;
- the one on whose side of the midpoint the ratio of their levels lies, once that has shown an extreme for each owner;
- until then, the one that has it both first and louder.

A track that wins against all that share its sound leaks into them. In any doubt there is no leak.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from blindsep.bleed.leaks import SAME_PATH_S
from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, fast_length, power
from blindsep.dsp.delay_track import ACOUSTIC_S
from blindsep.dsp.stft import Stft

LATEST_S = 1.0
LOW_HZ, TOP_HZ = 110, 4000  # above rumble, and as far up as a sway leaves the phase alone
BLOCK_FRAMES, STEP_FRAMES = 16, 4  # a syllable shows a leak, and each step that it goes unseen is heard
SIGNIFICANT = 7.5  # in standard deviations. Higher finds a leak later, and lower finds chance matches
OVER_TONE = 8.0  # cells under this multiple of the tone count less, so that a fan is no source
LEAST_POWER = 0.02  # added to a whitened block's, which is near 1, so that silence matches nothing
PURE = 0.8  # the correlation above which two tracks hold one sound and nothing else
LEAST_REPEATS, CHANGES = 2, 4  # of a lag, and one more for each 4 changes of it: held notes match at any lag
SURE_REPEATS = 6  # for one that is late or the wrong way round. A chance match lasts as long as one block
INSTANT_S, APART_S = 1.5e-4, 1e-3  # a lag through a wire, and the least between close microphones: 34 cm of air
# Levels are natural logarithms of power.
LOUDER = 0.7  # 3 dB, which the microphones of an array seldom differ by
USUAL_COUPLING = 0.1  # a first block may hold double talk, and too high a guess would cost the target its voice
MOST_RATIO = 14.0  # 60 dB, past which a leak is under any tone
TWO_OWNERS = 2.8  # 12 dB between the extremes, or level hardly tells the owner.


class Match(NamedTuple):
    """A sound that two tracks shared in one block."""

    ratio: float
    """The first's level over the second's."""
    lag_s: float
    """How much later the second had it."""
    correlation: float


class Heard(NamedTuple):
    """A leak."""

    delay_s: float
    coupling: float
    """A cautious guess at its power over its source's."""


class _Pair:
    """What two tracks have shown so far."""

    def __init__(self, match: Match) -> None:
        self.latest, self.repeats, self.changes = match, 0, 0
        self.extremes: list[Match] = []

    def hear(self, match: Match) -> int:
        """1 if the sound is the first track's, -1 if it is the second's, and 0 in doubt."""
        self.repeats = self.repeats + 1 if abs(match.lag_s - self.latest.lag_s) < SAME_PATH_S[0] else 1
        self.changes += self.repeats == 1
        self.latest, earlier = match, int(np.sign(match.lag_s))
        if abs(match.lag_s) > ACOUSTIC_S:
            return earlier * (self.repeats >= SURE_REPEATS)
        if self.repeats < min(LEAST_REPEATS + self.changes // CHANGES, SURE_REPEATS):
            return 0
        low, high = self.extremes = [extreme([*self.extremes, match]) for extreme in (min, max)]
        # A voice over a leak moves the ratio too, but not the lag.
        if high.lag_s - low.lag_s > APART_S and high.ratio - low.ratio > TWO_OWNERS:
            owner = 1 if match.ratio > (low.ratio + high.ratio) / 2 else -1
            return owner * (owner == earlier or self.repeats >= SURE_REPEATS)
        return earlier * (abs(match.lag_s) > APART_S and earlier * match.ratio > LOUDER)

    def coupling(self, owner: int) -> float:
        """Of the latest match. Unknown gains raise a near leak by as much as they lower the one that goes back."""
        ratio = owner * self.latest.ratio
        if abs(self.latest.lag_s) <= ACOUSTIC_S:
            back = max(-owner * match.ratio for match in self.extremes)
            ratio = max(ratio, -2 * np.log(USUAL_COUPLING) - back if back > 0 else -np.log(USUAL_COUPLING))
        return float(np.exp(-np.clip(ratio, -MOST_RATIO, MOST_RATIO)))


class LeakFinder:
    def __init__(self, tracks: int, stft: Stft, rate: int) -> None:
        hop = min(stft.hop, fast_length(max(1, round(2 * TOP_HZ * stft.hop / rate))))
        self._stft, self._rate = Stft(stft.overlap * hop, hop), hop * rate / stft.hop
        self._lowest, self._block = stft.bins_under(LOW_HZ, rate), BLOCK_FRAMES * hop
        frames = BLOCK_FRAMES + round(LATEST_S * rate / stft.hop)
        self._whitened = np.zeros((tracks, fast_length(frames * hop)), np.float32)
        self._levels = np.zeros((frames + 2 * BLOCK_FRAMES, tracks))
        self._pairs: dict[tuple[int, int], _Pair] = {}
        self._frames = 0
        self.joined: set[tuple[int, int]] = set()
        """Pairs, both ways round, that have held one sound at one instant, as a copy or a mixdown does. None leaks."""

    def hear(self, spectra: Complex, tone: Real) -> dict[tuple[int, int], Heard]:
        """From one frame's (track, bin) spectra: each (source, target) leak that is heard just now."""
        stft = self._stft
        cells, tone = spectra[:, : stft.bins], tone[:, : stft.bins]
        powers = power(cells)
        powers[:, : self._lowest] = 0
        cells = cells * (np.sqrt(powers) / (powers + OVER_TONE * tone + SILENT_POWER))
        self._whitened[:, : -stft.hop] = self._whitened[:, stft.hop :]
        self._whitened[:, -stft.hop :] = 0
        self._whitened[:, -stft.size :] += np.fft.irfft(cells, norm="ortho") * stft.dual_window
        self._levels = np.vstack([powers.sum(1), self._levels[:-1]])
        self._frames += 1
        return {} if self._frames % STEP_FRAMES else self._leaks()

    def _leaks(self) -> dict[tuple[int, int], Heard]:
        won, doubted = {}, set()
        for tracks, match in self._matches().items():
            if abs(match.lag_s) < INSTANT_S and match.correlation > PURE:
                self.joined |= {tracks, (tracks[1], tracks[0])}
            if tracks in self.joined:
                continue
            pair = self._pairs.setdefault(tracks, _Pair(match))
            if owner := pair.hear(match):
                source, target = tracks[::owner]
                won[source, target] = Heard(owner * match.lag_s, pair.coupling(owner))
                doubted.add(target)
            else:
                doubted.update(tracks)
        return {way: heard for way, heard in won.items() if way[0] not in doubted}

    def _matches(self) -> dict[tuple[int, int], Match]:
        size, block = self._whitened.shape[1], self._whitened[:, -self._block :]
        past = np.fft.rfft(self._whitened, norm="ortho")
        present = np.fft.rfft(block, size, norm="ortho").conj()
        energies = np.cumsum(np.square(self._whitened[:, ::-1], dtype=float), 1)
        energies = (energies[:, self._block - 1 :] - np.pad(energies, [(0, 0), (1, 0)])[:, : -self._block]).astype("f")
        peaks, lags, correlations = np.zeros((3, len(block), len(block)))
        for source, spectrum in enumerate(past):
            products = np.fft.irfft(spectrum * present, norm="ortho")[:, size - self._block :: -1] * size**0.5
            scales = np.sqrt(energies[source] + LEAST_POWER * self._block) * np.sqrt(
                energies[:, :1] + LEAST_POWER * self._block
            )
            scores = np.abs(products) / scales
            spread = np.sqrt(np.mean(scores**2, 1)).clip(self._block**-0.5)
            lags[source], correlations[source] = scores.argmax(1) / self._rate, scores.max(1)
            peaks[source] = correlations[source] / spread
        matches = {}
        for first, second in combinations(range(len(block)), 2):
            sign = 1 if correlations[first, second] >= correlations[second, first] else -1
            early, late = way = (first, second)[::sign]
            if peaks[way] > SIGNIFICANT:
                ratio = self._level(early, lags[way]) - self._level(late, 0)
                matches[first, second] = Match(sign * ratio, sign * float(lags[way]), correlations[way])
        return matches

    def _level(self, track: int, ago_s: float) -> float:
        frames = self._levels[round(ago_s * self._rate / self._stft.hop) :][:BLOCK_FRAMES]
        return float(np.log(frames[:, track].sum() + TINY))
