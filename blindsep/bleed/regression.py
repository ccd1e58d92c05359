"""The gains at which known sounds were mixed into others, by iteratively reweighted least squares.

Each cell counts by the inverse of what is left in it, so the wanted sound's pauses decide, and the result is exact.
"""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Real, power
from blindsep.dsp.smoothing import moving_mean

STEPS = 10
FLOOR = 1e-9  # of the target's mean power


def mixing_gains(target: Complex, sources: Complex) -> Real:
    """One real gain for each source, from (frame, bin) and (source, frame, bin) spectra."""
    gains, rest = np.zeros(len(sources)), target
    rows, floor = sources.reshape(len(sources), -1).astype(complex), FLOOR * power(target).mean() + SILENT_POWER
    for _ in range(STEPS):
        weighted = rows.conj() / (moving_mean(power(rest), 9) + floor).ravel()
        gains = np.linalg.lstsq((weighted @ rows.T).real, (weighted @ target.ravel()).real)[0]
        rest = target - (gains @ rows).reshape(target.shape)
    return gains
