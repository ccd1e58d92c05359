"""The whole recording at a glance: a lane for each track, with its turns and its gain over time.

The template draws them as SVG, so that names stay text and a long recording can be stretched.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Real
from blindsep.dsp.meter import Metered
from blindsep.pipeline.separation.turns import Turn

FINEST_S = 0.2  # a syllable
MOST_POINTS = 7200  # two a second for an hour, at about 5 bytes each
TOP_DB, BOTTOM_DB = 10, -50
TICKS_S = 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600
MOST_TICKS = 12
POINTS_PER_SCREEN = 600


@dataclass(frozen=True)
class Lane:
    name: str
    turns: Sequence[Turn]
    gains_db: Sequence[int]
    """One for each point."""
    in_turns_db: int | None
    """The gain over all of its turns."""
    outside_db: int | None

    @property
    def talk_s(self) -> float:
        return sum(turn.end_s - turn.start_s for turn in self.turns)


@dataclass(frozen=True)
class Lanes:
    lanes: Sequence[Lane]
    seconds: float
    point_s: float
    top_db: int = TOP_DB
    bottom_db: int = BOTTOM_DB

    @property
    def screens(self) -> int:
        """The width at which every point can be seen."""
        return max(1, round(self.seconds / self.point_s / POINTS_PER_SCREEN))

    def ticks_s(self, screens: int) -> range:
        step = next((step for step in TICKS_S if step * MOST_TICKS * screens >= self.seconds), TICKS_S[-1])
        return range(0, int(self.seconds - step / 2 + 1), step)


def lanes_of(before: Metered, after: Metered, speakers: Mapping[str, Sequence[int]], turns: Iterable[Turn]) -> Lanes:
    """`before` has each output's microphone, and `speakers` the name and the outputs of each source or track."""
    heard, made, step_s = before.levels(), after.levels(), after.step / after.rate
    count, turns = min(heard.shape[1], made.shape[1]), list(turns)
    size = max(round(FINEST_S / step_s), -(-count // MOST_POINTS))
    lanes = []
    for index, (name, channels) in enumerate(speakers.items()):
        powers = np.array([levels[list(channels), :count].sum(0, float) for levels in (heard, made)])
        own, talking = [turn for turn in turns if turn.output == index], np.zeros(count, bool)
        for turn in own:
            talking[round(turn.start_s / step_s) : round(turn.end_s / step_s)] = True
        gains = _gain_db(np.add.reduceat(powers, np.arange(0, count, size), 1)).clip(BOTTOM_DB, TOP_DB)
        totals = (int(_gain_db(powers[:, at].sum(1))) if at.any() else None for at in (talking, ~talking))
        lanes.append(Lane(name, own, gains.astype(int).tolist(), *totals))
    return Lanes(lanes, after.seconds, size * step_s)


def _gain_db(powers: Real) -> Real:
    """From the powers before and after, to the nearest dB. Silence that stays silent has a gain of 0."""
    gain: Real = np.round(10 * np.log10((powers[1] + SILENT_POWER) / (powers[0] + SILENT_POWER)))
    return gain
