"""The sigmoids of Bell and Sejnowski (1995). A sigmoid's slope is the density that it expects of a source."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real


class Nonlinearity(ABC):
    """Its argument u is (output, sample)."""

    @abstractmethod
    def log_slope(self, u: Real) -> Real:
        """log g'(u), whose mean is the output's entropy up to the filter's determinant."""

    @abstractmethod
    def score(self, u: Real) -> Real:
        """The derivative of `log_slope`: 1 - 2y for the logistic, -2y for tanh."""

    def adapted_to(self, u: Real) -> "Nonlinearity":
        """The sigmoid that suits these outputs, if it is of a kind that adapts."""
        return self


def _log_cosh(u: Real) -> Real:
    values: Real = np.logaddexp(u, -u) - np.log(2)
    return values


@dataclass(frozen=True)
class Logistic(Nonlinearity):
    """g' = y^p (1 - y)^r of the logistic y. Unequal exponents skew the density, and large ones sharpen it.

    The paper defines y by that differential equation, which has no closed solution. Here y stays the logistic of u,
    which gives the same rule, p (1 - y) - r y, and a proper density for every p and r.
    """

    p: float = 1.0
    r: float = 1.0

    def log_slope(self, u: Real) -> Real:
        values: Real = -self.p * np.logaddexp(0, -u) - self.r * np.logaddexp(0, u)
        return values

    def score(self, u: Real) -> Real:
        values: Real = (self.p - self.r) / 2 - (self.p + self.r) / 2 * np.tanh(u / 2)
        return values


@dataclass(frozen=True)
class Tanh(Nonlinearity):
    """g' = 1 - |y|^r of y = tanh(u). That is tanh's own slope at r = 2; a larger r flattens the top."""

    r: float = 2.0

    def log_slope(self, u: Real) -> Real:
        values: Real = np.log1p(-(np.abs(self._squash(u)) ** self.r))
        return values

    def score(self, u: Real) -> Real:
        y = self._squash(u)
        size = np.abs(y)
        values: Real = -self.r * np.sign(y) * size ** (self.r - 1) * (1 - y * y) / (1 - size**self.r)
        return values

    @staticmethod
    def _squash(u: Real) -> Real:
        """Short of ±1, where the slope would be 0 / 0."""
        values: Real = np.tanh(np.clip(u, -12, 12), dtype=float)
        return values


@dataclass(frozen=True)
class Exponential(Nonlinearity):
    """g' = exp(-|u|^r): Laplacian at r = 1, Gaussian at 2, and flat-topped above."""

    r: float = 1.0

    def log_slope(self, u: Real) -> Real:
        values: Real = -(np.abs(u) ** self.r)
        return values

    def score(self, u: Real) -> Real:
        values: Real = -self.r * np.sign(u) * np.abs(u) ** (self.r - 1)
        return values


@dataclass(frozen=True, eq=False)
class Extended(Nonlinearity):
    """Extended infomax (Lee et al. 1999): each output is peaked (+1) or flat (-1), as it shows."""

    signs: Real | float = 1.0

    def log_slope(self, u: Real) -> Real:
        values: Real = -(u**2) / 2 - self.signs * _log_cosh(u)
        return values

    def score(self, u: Real) -> Real:
        values: Real = -u - self.signs * np.tanh(u)
        return values

    def adapted_to(self, u: Real) -> Nonlinearity:
        y = np.tanh(u)
        stability = (1 - y * y).mean(1) * (u * u).mean(1) - (y * u).mean(1)
        return Extended(np.where(stability < 0, -1.0, 1.0)[:, None])


LOGISTIC = Logistic()
