"""The source model that the methods share: a zero-mean Gaussian whose variance λ changes over time and frequency.

λ is estimated from the source's own power |y|², pooled over nearby cells. How far it is pooled decides the method:
over all bins it is IVA's spherical model (Ono 2011), and over a few it is a local Gaussian model (Duong et al. 2010).

    λ = (local mean of |y|² + b · mean over all bins of |y|² + floor) / (1 + b)
    contrast  G(λ) = log λ, or (2 / β) λ^(β / 2) for a generalised Gaussian of shape β
    weight    G'(λ) = λ^(β / 2 - 1), which is 1 / λ at β = 0
"""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.smoothing import moving_mean


@dataclass(frozen=True)
class SourceModel:
    """Powers are (bin, ..., frame). A subclass may estimate `variance` in any other way."""

    bins: int | None = 1
    """How many neighbouring bins share a variance. None is all of them."""
    frames: int = 1
    """How many neighbouring frames do."""
    broadband: float = 0.0
    """b, the weight of the mean over all bins, which ties the bins of a local model together."""
    shape: float = 0.0
    """β, from 0 up to 2: 0 is the time-varying Gaussian, and 1 is Laplace's distribution."""

    def variance(self, powers: Real, floor: Real | float) -> Real:
        """λ, with one row if all bins share it."""
        powers = moving_mean(powers, self.frames)
        local = powers.mean(0, keepdims=True) if self.bins is None else moving_mean(powers, self.bins, 0)
        if not self.broadband:
            return local + floor
        variance: Real = local + (self.broadband * powers.mean(0) + floor)
        variance *= 1 / (1 + self.broadband)
        return variance

    def contrast(self, variance: Real) -> Real:
        """G(λ): the negative log-likelihood of each cell, up to a constant."""
        values: Real = variance ** (self.shape / 2) * (2 / self.shape) if self.shape else np.log(variance)
        return values

    def weights(self, variance: Real) -> Real:
        """G'(λ): how much each cell counts in a weighted least-squares step."""
        values: Real = variance ** (self.shape / 2 - 1) if self.shape else 1 / variance
        return values
