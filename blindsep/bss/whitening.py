"""Whitening by principal component analysis, which every method starts from."""

from collections.abc import Sequence

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Integers, Real, power

RANK_FLOOR = 1e-9  # an axis 90 dB under the strongest holds only rounding
BIN_RANGE = 1e-6  # whitening lifts no axis of a bin by over 60 dB against another, as the fits run in float32
BIN_FLOOR = 1e-14  # the power of float32's rounding at unit level


def principal_axes(covariance: Real | Complex) -> tuple[Real, Real | Complex]:
    """The power along each axis, strongest first, and the axes as (..., channel, axis)."""
    strengths, axes = np.linalg.eigh(covariance)
    return strengths[..., ::-1].clip(0), axes[..., ::-1]


def rank_of(strengths: Real, most: int | None = None) -> int:
    """How many axes hold more than rounding, up to `most`."""
    if not strengths[0] > TINY:
        raise ValueError("the samples are constant, so there is nothing to separate")
    return int((strengths[:most] > RANK_FLOOR * strengths[0]).sum())


def whitening_onto(strengths: Real, axes: Real | Complex, count: int) -> tuple[Real | Complex, Real | Complex]:
    """The (..., count, channel) matrix that whitens the strongest axes, and the colouring that undoes it."""
    scales = np.sqrt(strengths[..., None, :count])
    return (axes[..., :count] / scales).conj().mT, axes[..., :count] * scales


def whiten_bins(spectra: Complex, count: int) -> tuple[Complex, Complex]:
    """`whitening_onto` each bin's own axes. It is safe in bins that are silent."""
    strengths, axes = principal_axes((spectra @ spectra.conj().mT).astype(complex) / spectra.shape[2])
    return whitening_onto(strengths + BIN_RANGE * strengths[:, :1] + BIN_FLOOR, axes, count)


def select_channels(colouring: Complex, needed: Sequence[int] = ()) -> Integers:
    """One channel for each axis of a (bin, channel, axis) colouring, by Gram-Schmidt with pivoting.

    After those `needed`, each is the one that hears the most of what those before it do not.
    """
    rest, chosen = colouring / np.linalg.norm(colouring, axis=(1, 2), keepdims=True), list(needed)
    for turn in range(colouring.shape[2]):
        unheard = power(rest).sum(2) + SILENT_POWER
        if turn == len(chosen):
            merits = np.log(unheard).mean(0)
            merits[chosen] = -np.inf
            chosen.append(int(merits.argmax()))
        axis = rest[:, chosen[turn], None]
        rest = rest - axis * np.vecdot(axis, rest)[..., None] / unheard[:, chosen[turn], None, None]
    return np.sort(chosen)
