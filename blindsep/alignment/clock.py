"""How one recorder's timeline lies on another's. All times are in seconds."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from blindsep.dsp.arrays import Real


@dataclass(frozen=True)
class Clock:
    """A moment at `own` seconds into this recording lies at `offset + own / (1 + drift)` on the other."""

    offsets: tuple[float, ...] = (0.0,)
    """One for each piece. The first is when the recorder started, and a step up is time that it missed."""
    cuts: tuple[float, ...] = ()
    """The own times at which the later pieces start."""
    drift: float = 0.0
    """The sample-rate offset: it takes 1 + drift samples for each of the other's."""
    is_mutual: bool = field(default=False, compare=False)
    """Whether each recorder has a talker near it whom the other hears too, as in one room."""

    def place(self, own: Real | float) -> Real:
        places: Real = np.take(self.offsets, np.searchsorted(self.cuts, own, "right")) + np.divide(own, 1 + self.drift)
        return places

    def pieces(self, seconds: float) -> list[tuple[float, float, float]]:
        """The own start, own stop and offset of each piece of a recording of this length.

        Where the other recorder missed some time, the start of the next piece has no place, and is left out.
        """
        pieces, reached = [], -np.inf
        for (start, stop), offset in zip(pairwise((0, *self.cuts, seconds)), self.offsets, strict=True):
            start = max(start, (reached - offset) * (1 + self.drift))
            if start < stop:
                pieces.append((start, stop, offset))
                reached = offset + stop / (1 + self.drift)
        return pieces

    def through(self, guide: "Clock") -> "Clock":
        """If this clock is against a guide, and `guide` is that one's against a third: this one's against the third."""
        edges = list(pairwise((-np.inf, *self.cuts, np.inf)))
        inherited = [
            own
            for cut in guide.cuts
            for (start, stop), offset in zip(edges, self.offsets, strict=True)
            if max(start, 0) < (own := (cut - offset) * (1 + self.drift)) < stop
        ]
        cuts, drift = sorted([*self.cuts, *inherited]), (1 + self.drift) * (1 + guide.drift) - 1
        inside = np.array([0, *cuts]) + 1e-6
        return Clock(
            tuple((guide.place(self.place(inside)) - inside / (1 + drift)).tolist()), tuple(cuts), drift, self.is_mutual
        )
