"""The paths from sources to microphones: gains, delays and echoes."""

from collections.abc import Sequence

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.models.taps import Taps

WORST_CONDITION = 3  # so that unmixing does not magnify the rounding of the samples
SINC_REACH = 64  # samples on each side of a fractional delay


def random_matrix(microphones: int, sources: int, rng: np.random.Generator) -> Real:
    """Well conditioned, no louder than its sources, and rounded so that it prints exactly."""
    if microphones == sources == 1:
        return np.ones((1, 1))
    left, strengths, right = np.linalg.svd(rng.uniform(-1, 1, (microphones, sources)), full_matrices=False)
    matrix = left * np.maximum(strengths, strengths[0] / WORST_CONDITION) @ right
    rounded: Real = np.round(matrix / np.linalg.norm(matrix, axis=1).max(), 3)
    return rounded


def delayed(gains: Real, delays: Real) -> Taps:
    """Paths (output, input, arrival), each with a gain and a delay in samples, which may be fractional."""
    delays = np.round(delays, 6)
    lead = SINC_REACH * bool((delays % 1).any())
    taps = np.zeros((*gains.shape[:2], int(delays.max()) + 2 * lead + 1))
    for path in np.ndindex(gains.shape):
        whole, fraction = divmod(float(delays[path]), 1)
        offsets = np.arange(-lead, lead + 1) - fraction
        pulse = np.sinc(offsets) * np.cos(np.pi * offsets / (2 * lead + 2)) ** 2
        taps[path[:2]][int(whole) :][: len(pulse)] += gains[path] * pulse
    return Taps(taps, lead)


def padded_together(responses: Sequence[Real]) -> Real:
    """Each source's (microphone, lag) as one (microphone, source, lag)."""
    longest = max(response.shape[1] for response in responses)
    return np.stack([np.pad(response, [(0, 0), (0, longest - response.shape[1])]) for response in responses], axis=1)
