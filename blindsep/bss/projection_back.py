"""Projection back (Murata et al. 2001): gives each source the scale and phase that it has at a microphone.

wₖ ← A[m, k] wₖ,    A = W⁻¹
"""

import numpy as np

from blindsep.dsp.arrays import Complex, Integers, Real


def projection_back(
    demixing: Real | Complex, microphones: Integers | int = 0, mixing: Real | Complex | None = None
) -> Real | Complex:
    """Scales each row so that its output is its source as a microphone hears it.

    Args:
        demixing: (..., source, channel).
        microphones: one channel for all sources, or one for each.
        mixing: (..., channel, source). By default, the pseudo-inverse of `demixing`.
    """
    mixing = np.linalg.pinv(demixing) if mixing is None else mixing
    scaled: Real | Complex = mixing[..., microphones, np.arange(demixing.shape[-2])][..., None] * demixing
    return scaled
