"""Finds, as a stream goes by, which track leaks into which, and how late.

Generalised cross-correlation (Knapp and Carter 1976) shows which tracks share a sound in the latest block. No gain is
known, so it takes more than level to say whose that sound is. Of two tracks, it belongs to

- the earlier, if the other has it later than sound crosses a room;
- the one on whose side of the midpoint the ratio of their levels lies, once that has shown an extreme for each owner;
- until then, the one that has it both first and louder;
- the earlier, if the other is known to leak into it. Sound that crosses a room one way crosses it the other way too.

With no delay, only a ratio that shows an extreme for each owner is a leak: a desk's crosstalk.
A track that wins against all that share its sound leaks into them. In any doubt there is no leak.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from blindsep.bleed.leaks import SAME_PATH_S
from blindsep.bleed.midpoints import TWO_OWNERS
from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, fast_length, power
from blindsep.dsp.delay_track import ACOUSTIC_S
from blindsep.dsp.stft import Stft

LATEST_S = 1.0
LOW_HZ, TOP_HZ = 110, 4000  # above rumble, and as far up as a sway leaves the phase alone
BLOCK_FRAMES = 12  # a syllable shows a leak
PAIRS_A_FRAME = 9  # each frame that a leak goes unseen is heard, but many tracks cannot afford a look in every one
SIGNIFICANT = 7.5  # in standard deviations. Higher finds a leak later, and lower finds chance matches
OVER_TONE = 8.0  # cells under this multiple of the tone count less, so that a fan is no source
LEAST_POWER = 0.02  # added to a whitened block's, which is near 1, so that silence matches nothing
STRONG = 0.4  # a correlation that unrelated voices do not reach. Theirs stay near 0.3 or under
PURE = 0.8  # the correlation above which two tracks hold one sound and nothing else
HELD_FRAMES, CHANGES = 3, 4  # of one lag, and one more for each 4 in which it changed: held notes match at any lag
SURE_FRAMES = 17  # for one that is late or the wrong way round. A chance match lasts as long as one block
INSTANT_S, APART_S = 1.5e-4, 1e-3  # a lag through a wire, and the least between close microphones: 34 cm of air
TABLE_S = 0.008  # 2.7 m. Few chance matches fall within this
# Levels are natural logarithms of power.
LOUDER = 0.7  # 3 dB, which the microphones of an array seldom differ by
MUCH_LOUDER = 2.3, 6.0  # 10 to 26 dB: a close microphone's own talker, whose first match is believed
USUAL_COUPLING = 0.1  # a first block may hold double talk, and too high a guess would cost the target its voice
LIKE_THE_FIRST = 0.5  # the least that a further leak into a track is taken to be, as a part of its first
MOST_RATIO = 14.0  # 60 dB, past which a leak is under any tone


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

    def __init__(self, match: Match, step: int) -> None:
        self.latest, self.held, self.changes, self._step = match, -step, 0, step
        self.extremes: list[Match] = []
        self.owners: set[int] = set()
        """Those that leak across the room."""

    def hear(self, match: Match) -> int:
        """1 if the sound is the first track's, -1 if it is the second's, and 0 in doubt."""
        self.held = self.held + self._step if abs(match.lag_s - self.latest.lag_s) < SAME_PATH_S[0] else 0
        self.changes += self._step * (not self.held)
        self.latest, earlier = match, int(np.sign(match.lag_s))
        if abs(match.lag_s) > ACOUSTIC_S:
            needed = HELD_FRAMES + self.changes // CHANGES if match.correlation > STRONG else SURE_FRAMES
            return earlier * (self.held >= min(needed, SURE_FRAMES))
        is_apart = abs(match.lag_s) > APART_S
        is_close = abs(match.lag_s) < TABLE_S and MUCH_LOUDER[0] < earlier * match.ratio < MUCH_LOUDER[1]
        is_plain = is_apart and (is_close or -earlier in self.owners)
        if self.held < min(HELD_FRAMES * (not is_plain) + self.changes // CHANGES, SURE_FRAMES):
            return 0
        # A known leak is cancelled before the search, so later ratios on its side mean nothing.
        sides = ((-1, min), (1, max))
        low, high = self.extremes = [
            self.extremes[side > 0] if side in self.owners else extreme([*self.extremes, match])
            for side, extreme in sides
        ]
        if is_apart and -earlier in self.owners:
            return earlier
        # A voice over a leak moves the ratio too, but not the lag.
        if high.lag_s - low.lag_s > APART_S and high.ratio - low.ratio > TWO_OWNERS:
            owner = 1 if match.ratio > (low.ratio + high.ratio) / 2 else -1
            return owner * (owner == earlier or self.held >= SURE_FRAMES)
        return earlier * (is_apart and earlier * match.ratio > LOUDER)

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
        self._wired: dict[tuple[int, int], tuple[float, float]] = {}  # the extreme ratios of sounds with no delay
        self._couplings: dict[int, float] = {}  # of the first near leak into each track
        self._frames, self._step = 0, min(-(-(tracks**2) // PAIRS_A_FRAME), BLOCK_FRAMES // 2)
        self.joined: set[tuple[int, int]] = set()
        """Pairs, both ways round, that hold one sound at one instant as a copy or a mixdown does. None leaks."""

    def hear(self, spectra: Complex, tone: Real) -> dict[tuple[int, int], Heard]:
        """From one frame's (track, bin) spectra: each (source, target) leak that is heard just now."""
        stft = self._stft
        cells, tone = spectra[:, : stft.bins], tone[:, : stft.bins]
        powers = power(cells)
        powers[:, : self._lowest] = 0
        powers[tone.max(1) <= SILENT_POWER] = 0  # until the tone is known, it would pass for a sound
        cells = cells * (np.sqrt(powers) / (powers + OVER_TONE * tone + SILENT_POWER))
        self._whitened[:, : -stft.hop] = self._whitened[:, stft.hop :]
        self._whitened[:, -stft.hop :] = 0
        self._whitened[:, -stft.size :] += np.fft.irfft(cells, norm="ortho") * stft.dual_window
        self._levels = np.vstack([powers.sum(1), self._levels[:-1]])
        self._frames += 1
        is_all_known = sum(len(pair.owners) for pair in self._pairs.values()) == len(cells) * (len(cells) - 1)
        return {} if self._frames % (BLOCK_FRAMES if is_all_known else self._step) else self._leaks()

    def _leaks(self) -> dict[tuple[int, int], Heard]:
        won, doubted, crosstalk = {}, set(), dict[tuple[int, int], Heard]()
        for tracks, match in self._matches().items():
            if abs(match.lag_s) < INSTANT_S and match.correlation > PURE:
                crosstalk |= self._hear_wired(tracks, match.ratio)
            if tracks in self._wired:
                continue
            pair = self._pairs.setdefault(tracks, _Pair(match, self._step))
            if owner := pair.hear(match):
                source, target = tracks[::owner]
                won[source, target] = Heard(owner * match.lag_s, pair.coupling(owner))
                doubted.add(target)
            else:
                doubted.update(tracks)
        leaks = {way: heard for way, heard in won.items() if way[0] not in doubted}
        for (source, target), heard in leaks.items():
            if heard.delay_s <= ACOUSTIC_S:
                # A track that is being cleaned shows too little of a new leak, and its filter would then never learn.
                least = self._couplings.setdefault(target, min(heard.coupling, USUAL_COUPLING)) * LIKE_THE_FIRST
                leaks[source, target] = heard._replace(coupling=max(heard.coupling, least))
                self._pairs[min(source, target), max(source, target)].owners.add(1 if source < target else -1)
        return leaks | crosstalk

    def _hear_wired(self, tracks: tuple[int, int], ratio: float) -> dict[tuple[int, int], Heard]:
        """A copy or a mixdown keeps one ratio. A desk's crosstalk has one for each owner, who is the louder."""
        low, high = self._wired.get(tracks, (ratio, ratio))
        low, high = self._wired[tracks] = min(low, ratio), max(high, ratio)
        ways = {tracks: high, (tracks[1], tracks[0]): -low}
        if min(ways.values()) < LOUDER:
            self.joined |= ways.keys()
            return {}
        self.joined -= ways.keys()
        return {way: Heard(0, float(np.exp(-min(lead, MOST_RATIO)))) for way, lead in ways.items()}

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
