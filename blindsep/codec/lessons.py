"""Chooses the bounded excerpts that a coding model learns from, and a bit rate for each."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from blindsep.codec.layout import layout_at
from blindsep.codec.tuning import default_kbps
from blindsep.dsp.signal import Samples, Signal

MOST_VALUES = 2**23
THOROUGH = 3
"""Times as much, for a model that starts from nothing."""
SHARES_OF_DEFAULT = (1 / 2, 1 / 4, 1, 1 / 3, 2 / 3, 1 / 6, 2, 0.4, 1 / 8, 1.3, 4)
SHARES_OF_CHOSEN = (1, 0.75, 1.3)
MOST_RECORDINGS = 64


@dataclass(frozen=True)
class Lesson:
    signal: Signal
    kbps: float


def choose_lessons(signals: Iterable[Signal], count: int, kbps: float | None, thorough: bool = False) -> list[Lesson]:
    """Each of `count` signals gives an equal share, from all over. Of very many, some stand for the rest."""
    most_recordings = MOST_RECORDINGS * (THOROUGH if thorough else 1)
    chosen = set(np.linspace(0, count - 1, min(count, most_recordings)).round().tolist())
    allowance = MOST_VALUES * (THOROUGH if thorough else 1) // len(chosen)
    shares = SHARES_OF_CHOSEN if kbps else SHARES_OF_DEFAULT
    lessons: list[Lesson] = []
    for signal in (signal for index, signal in enumerate(signals) if index in chosen):
        size = min(layout_at(signal.rate).chunk, max(allowance // signal.channels, 1))
        pieces = -(-signal.length // size)
        wanted = min(pieces, max(1, allowance // (size * signal.channels)))
        for piece in ((2 * np.arange(wanted) + 1) * pieces // (2 * wanted)).tolist():
            samples = np.array(signal.read(piece * size, min((piece + 1) * size, signal.length)))
            if samples.any():
                usual = kbps or default_kbps(signal.rate, signal.channels)
                lessons.append(Lesson(Samples(samples, signal.rate), usual * shares[len(lessons) % len(shares)]))
    return lessons
