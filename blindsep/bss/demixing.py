"""Demixing and mixing matrices: what a linear method returns, and how to read them from a fitted model."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Complex, Real
from blindsep.models.base import Model
from blindsep.models.taps import Taps
from blindsep.models.wiener import Wiener


@dataclass(frozen=True, eq=False)
class Demixing:
    """y = W x and x ≈ A y, with a leading axis of bins for spectra. For the sources' scale see `projection_back`."""

    demixing: Real | Complex
    """W, as (..., source, channel)"""
    mixing: Real | Complex
    """A, as (..., channel, source). W A is the identity."""
    objective: tuple[float, ...]
    """The mean log-likelihood as the fit went on, up to a constant."""
    converged: bool


def frequency_response(model: Model, size: int) -> Complex:
    """A fitted filter at the frequencies of an FFT of `size` samples, as (bin, output, input).

    For the model of a separation this is the demixing matrix of each bin, already projected back. Of a model that
    changes along its recording, it is that of the part which a model file would keep. A suppressor is left out.
    """
    model = model.portable().linear_stage()
    if not model.is_fixed or _has_wiener_filter(model):
        raise ValueError("a Wiener filter, or one that follows its talkers, has no single frequency response")
    impulse = Taps.imitating(model, 1, model.reach, model.reach)
    # Lags that are `size` apart have the same phase in every bin, so wrapping a longer filter round is exact.
    wrapped = np.zeros((size, model.outputs, model.inputs))
    np.add.at(wrapped, (np.arange(impulse.reach + 1) - impulse.lead) % size, impulse.taps.transpose(2, 0, 1))
    return np.fft.rfft(wrapped, axis=0)


def estimate_mixing(demixing: Complex, spectra: Complex) -> Complex:
    """How each channel hears each output of (bin, source, channel) matrices, as (bin, channel, source).

    It is the least-squares fit of the mixture's spectra by the outputs, A = X Y⁺. For a square W that is W⁻¹, and
    with spare channels it is right where the pseudo-inverse of W is not.
    """
    mixing: Complex = spectra @ np.linalg.pinv(demixing @ spectra)
    return mixing


def _has_wiener_filter(model: Model) -> bool:
    return isinstance(model, Wiener) or any(map(_has_wiener_filter, model.parts()))
