"""Turns a measure of surprise into a score, on which 0 is typical and 1 is the edge of normal."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.models.base import check_array

SMOOTHING = 7
"""Scores are means over this many vectors: about half a second."""
RUN = 4 * SMOOTHING
"""Vectors that training keeps or holds out together, so that they can be smoothed."""
FOLDS = 4
"""Training holds out each of so many parts in turn, to learn how surprising normal sound can be."""
RECURRING = 4
"""Runs. One event can reach into three, since its scores are smoothed across the joins of a fold."""
SPREADS, HEADROOM = 8, 1.5
"""The edge lies this many standard deviations out, and this many times as far as the highest surprise that recurs.
Then hours of normal sound stay under it, though training heard only minutes."""


@dataclass(frozen=True)
class Scale:
    typical: float
    edge: float

    def __post_init__(self) -> None:
        if not -np.inf < self.typical < self.edge < np.inf:
            raise ValueError("the edge of normal must lie past what is typical")

    @classmethod
    def of(cls, held_out: Real, least: float) -> "Scale":
        """From the smoothed surprise of normal sound. The edge lies at `least` past the median, or further.

        An event must recur to count as normal, or one slammed door would deafen the model.
        """
        low, typical, rare = np.quantile(held_out, [0.16, 0.5, 0.999]).tolist()
        peaks = np.sort(np.maximum.reduceat(held_out, np.arange(0, len(held_out), RUN)))
        highest = min(rare, float(peaks[-RECURRING:][0]))
        return cls(typical, typical + max(SPREADS * (typical - low), HEADROOM * (highest - typical), least))

    @classmethod
    def from_array(cls, numbers: Real) -> "Scale":
        check_array("scale", numbers, 1)
        return cls(*numbers.tolist())

    def __call__(self, surprise: Real) -> Real:
        return (surprise - self.typical) / (self.edge - self.typical)


def smoothed(values: Real, width: int = SMOOTHING) -> Real:
    """A moving mean down the first axis. Near an end the window stays whole, so no score is noisier than the rest."""
    width = min(width, len(values))
    means = np.lib.stride_tricks.sliding_window_view(values, width, axis=0).mean(-1)
    return np.pad(means, [(width // 2, (width - 1) // 2)] + [(0, 0)] * (values.ndim - 1), "edge")
