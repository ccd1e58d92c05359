"""Tells music from talk. Prediction takes a held note for a room and a beat for an echo, and would remove them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, SMALL, Integers, Real, power, quantile, unit_scale
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

WINDOW_S, HOP_S = 0.064, 0.016  # parts the harmonics of a low note, and places an onset
HARMONICS = slice(8, 160)  # from 125 to 2500 Hz
OCTAVES = 2, 8, 16, 32, 64, 128  # the first bins of the bands in which onsets are found
HELD_S = 0.16  # a vowel's pitch has moved on by then, even with a room's tail on it
SHORTEST_BEAT_S, LONGEST_BEAT_S = 0.23, 3  # syllables come sooner, and a slow bar is no longer
CHANCE_BEAT = 0.35  # in one second of talk. It falls with the square root of the length
LENGTHS_S, MOST_REPETITION = (3, 11), (0.3, 0.56)
"""Talk reaches 0.54 in a hall, and nearly all music is over 0.65. A short clip shows no beat, so it gets the benefit of
the doubt."""
DRONE = 0.9  # a sound that changes so little is like itself at any delay


class Repetition(NamedTuple):
    """Two correlations, each near 0 for talk."""

    holding: float
    beat: float
    seconds: float

    @classmethod
    def of(cls, samples: Real, rate: int, echoes_s: Sequence[float] = ()) -> "Repetition":
        """Of one channel, at lags other than those of its suspected echoes."""
        stft = Stft.lasting(WINDOW_S, rate, round(WINDOW_S / HOP_S))
        powers = power(stft.by_frame(samples[None], unit_scale(samples))[0])
        return cls.in_powers(powers, stft.hop / rate, echoes_s)

    @classmethod
    def in_powers(cls, powers: Real, hop_s: float, echoes_s: Sequence[float] = ()) -> "Repetition":
        """The same from (frame, bin) powers, with a window of about that length."""
        powers, seconds = powers[:, : 2 * OCTAVES[-1]], len(powers) * hop_s
        silence, held = 1e-4 * powers.mean() + SILENT_POWER, round(HELD_S / hop_s)
        lags = np.arange(held, min(round(LONGEST_BEAT_S / hop_s), len(powers) // 2))
        for echo_s in echoes_s:
            lags = lags[np.abs(lags * hop_s - echo_s) > WINDOW_S]
        floor = 2 * quantile(moving_mean(powers, 9, 0), 0.1) + silence / 100
        beat = _beat(powers + floor, lags[lags * hop_s >= SHORTEST_BEAT_S]) - CHANCE_BEAT / seconds**0.5
        return cls(_holding(powers + silence, int(lags[0])) if len(lags) else 1, max(0, beat), seconds)

    @property
    def strength(self) -> float:
        return self.holding + 2 * self.beat

    @property
    def is_music(self) -> bool:
        return bool(self.strength > np.interp(self.seconds, LENGTHS_S, MOST_REPETITION))

    @property
    def is_drone(self) -> bool:
        return self.holding > DRONE


def _holding(powers: Real, lag: int) -> float:
    """How well the fine structure of a loud frame matches that of a later one."""
    logs = np.log(powers)
    fine = (logs - moving_mean(logs, 27))[:, HARMONICS]
    fine /= np.linalg.norm(fine, axis=1, keepdims=True) + SMALL
    levels = np.sqrt(powers.sum(1))
    weights = np.minimum(levels[lag:], levels[:-lag])
    return float(np.average(np.vecdot(fine[lag:], fine[:-lag]), weights=weights))


def _beat(powers: Real, lags: Integers) -> float:
    """The highest autocorrelation of the onsets."""
    edges = [edge for edge in OCTAVES if edge < powers.shape[1]]
    onsets = moving_mean(np.diff(np.log(np.add.reduceat(powers, edges, 1)), axis=0).clip(0), 3, 0)
    likeness = np.fft.irfft(power(np.fft.rfft(onsets - onsets.mean(0), 2 * len(onsets), axis=0)).sum(1))
    return float(likeness[lags].max(initial=0) / (likeness[0] + SMALL))
