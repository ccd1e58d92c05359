"""Chooses the bounded excerpts that a coding model learns from, and a bit rate for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from blindsep.codec.layout import layout_at
from blindsep.codec.tuning import default_kbps
from blindsep.dsp.excerpt import read_stretches
from blindsep.dsp.signal import Samples, Signal

MOST_VALUES = 2**23
"""Samples in all: about 9 minutes at 16 kHz, which take under half a minute to learn from."""
THOROUGH = 3
"""Times as much, for a model that starts from nothing."""
SHARES_OF_DEFAULT = (1 / 2, 1 / 4, 1, 1 / 3, 2 / 3, 1 / 6, 2, 0.4, 1 / 8, 1.3, 4)
SHARES_OF_CHOSEN = (1, 0.75, 1.3)
"""Clips take these multiples of the bit rate in turn, since a chunk's own rate strays from its file's."""
MOST_RECORDINGS = 64
"""So that each still gives a whole chunk."""


@dataclass(frozen=True)
class TrainingClip:
    signal: Signal
    kbps: float


def choose_training_set(
    signals: Iterable[Signal], count: int, kbps: float | None, thorough: bool = False
) -> list[TrainingClip]:
    """Each of `count` signals gives an equal share, from all over. Of very many, some stand for the rest."""
    most_recordings = MOST_RECORDINGS * (THOROUGH if thorough else 1)
    chosen = set(np.linspace(0, count - 1, min(count, most_recordings)).round().tolist())
    allowance = MOST_VALUES * (THOROUGH if thorough else 1) // len(chosen)
    shares = cycle(SHARES_OF_CHOSEN if kbps else SHARES_OF_DEFAULT)
    clips: list[TrainingClip] = []
    for signal in (signal for index, signal in enumerate(signals) if index in chosen):
        chunk, usual = layout_at(signal.rate).chunk, kbps or default_kbps(signal.rate, signal.channels)
        for stretch in read_stretches(signal, allowance / signal.channels / signal.rate, chunk / signal.rate):
            pieces = filter(np.any, np.split(stretch, range(chunk, stretch.shape[1], chunk), axis=1))
            clips += [TrainingClip(Samples(piece.copy(), signal.rate), usual * next(shares)) for piece in pieces]
    return clips
