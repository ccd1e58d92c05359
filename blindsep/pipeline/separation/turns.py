"""Who speaks when, from the levels of the separated outputs."""

from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import TINY, Mask, Real, quantile
from blindsep.dsp.smoothing import moving_mean

LONGEST_PAUSE_S = 1.0
SHORTEST_S = 0.2  # of sound in one turn: a syllable
ABOVE_THE_TONE, PEAK_ABOVE_THE_TONE = 4.0, 16.0
BELOW_THE_PEAKS = 3e-3  # speech spans 25 dB
BELOW_THE_OTHERS = 0.03  # what is left of another's voice is fainter than this
FAINTEST_TALKER = 1e-4


class Turn(NamedTuple):
    output: int
    start_s: float
    end_s: float


def find_turns(levels: Real, step_s: float) -> list[Turn]:
    """In the order of their starts, from (output, step) powers. Steady sound has none."""
    if not levels.size:
        return []
    smooth = moving_mean(levels, 3)
    tones = quantile(smooth.T, 0.05, smooth.T > 0)[:, None]
    peaks = np.maximum(np.sort(smooth)[:, -min(smooth.shape[1], round(1 / step_s))][:, None], 0)
    usual = quantile(smooth.T, 0.9, (smooth > BELOW_THE_PEAKS * peaks).T)[:, None] + TINY
    relative = smooth / np.maximum(usual, FAINTEST_TALKER * usual.max())
    sounding = (smooth > ABOVE_THE_TONE * tones) & (
        relative > np.maximum(BELOW_THE_PEAKS, BELOW_THE_OTHERS * relative.max(0))
    )
    clear = sounding & (smooth > PEAK_ABOVE_THE_TONE * tones) & (relative > 10 * BELOW_THE_PEAKS)
    turns = [
        Turn(output, start * step_s, stop * step_s)
        for output in range(len(levels))
        for start, stop in _bridged(sounding[output], round(LONGEST_PAUSE_S / step_s))
        if clear[output, start:stop].sum() * step_s >= SHORTEST_S
    ]
    return sorted(turns, key=lambda turn: turn.start_s)


def _bridged(sounding: Mask, longest_gap: int) -> list[tuple[int, int]]:
    steps = np.flatnonzero(sounding)
    runs = np.split(steps, np.flatnonzero(np.diff(steps) > longest_gap + 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
