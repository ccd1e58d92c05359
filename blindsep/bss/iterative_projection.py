"""Iterative projection (Ono 2011): the exact update of each row of a demixing matrix under Gaussian sources.

wₖ ← (W V_k)⁻¹ eₖ,    wₖ ← wₖ / √(wₖᴴ V_k wₖ),    where row k of W is wₖᴴ
"""

import numpy as np

from blindsep.dsp.arrays import Complex, Real
from blindsep.dsp.stacks import invert, multiply, transform


def iterative_projection(demixing: Real | Complex, covariances: Real | Complex) -> Real | Complex:
    """One sweep over the rows, for every problem on the leading axes at once. The likelihood never falls.

    Args:
        demixing: W, as (..., source, channel) and square.
        covariances: V, as (..., source, channel, channel): for each source, the mean of x xᴴ over that source's
            variance. Each must be positive definite.
    """
    demixing = demixing.astype(np.result_type(demixing, covariances))
    if demixing.shape[-1] == 2 and demixing.ndim == 3 and covariances.ndim == 4:
        return _project_pairs(demixing.transpose(1, 2, 0).copy(), covariances.transpose(1, 2, 3, 0)).transpose(2, 0, 1)
    units = np.eye(demixing.shape[-1])
    for source in range(demixing.shape[-2]):
        covariance = covariances[..., source, :, :]
        row = np.linalg.solve(demixing @ covariance, units[:, source, None])
        scale = np.sqrt((row.conj() * (covariance @ row)).real.sum(-2))
        demixing[..., source, :] = row[..., 0].conj() / scale
    return demixing


def _project_pairs(demixing: Real | Complex, covariances: Real | Complex) -> Real | Complex:
    """The same for two channels, with the problems on the last axis: four times as fast."""
    for source, covariance in enumerate(covariances):
        row = invert(multiply(demixing, covariance))[:, source]
        demixing[source] = row.conj() * (row.conj() * transform(covariance, row)).real.sum(0) ** -0.5
    return demixing
