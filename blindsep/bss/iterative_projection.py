"""Iterative projection (Ono 2011): the exact update of each row of an unmixing matrix under Gaussian sources."""

import numpy as np

from blindsep.dsp.arrays import Complex, Real
from blindsep.dsp.stacks import invert, multiply, transform


def project_rows(unmixing: Real | Complex, covariances: Real | Complex) -> Real | Complex:
    """One sweep over the rows, for every problem on the leading axes at once. The likelihood never falls.

    unmixing is (..., source, channel) and square. covariances is (..., source, channel, channel): for each source,
    the mean of x xᴴ over that source's variance. Each must be positive definite.
    """
    unmixing = unmixing.astype(np.result_type(unmixing, covariances))
    if unmixing.shape[-1] == 2 and unmixing.ndim == 3 and covariances.ndim == 4:
        return _project_pairs(unmixing.transpose(1, 2, 0).copy(), covariances.transpose(1, 2, 3, 0)).transpose(2, 0, 1)
    units = np.eye(unmixing.shape[-1])
    for source in range(unmixing.shape[-2]):
        covariance = covariances[..., source, :, :]
        row = np.linalg.solve(unmixing @ covariance, units[:, source, None])
        scale = np.sqrt((row.conj() * (covariance @ row)).real.sum(-2))
        unmixing[..., source, :] = row[..., 0].conj() / scale
    return unmixing


def _project_pairs(unmixing: Real | Complex, covariances: Real | Complex) -> Real | Complex:
    """The same for two channels, with the problems on the last axis: four times as fast."""
    for source, covariance in enumerate(covariances):
        row = invert(multiply(unmixing, covariance))[:, source]
        unmixing[source] = row.conj() * (row.conj() * transform(covariance, row)).real.sum(0) ** -0.5
    return unmixing
