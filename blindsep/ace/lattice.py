"""The lattice on which a node's neurons sit, and the leakage between them (Luttrell 1997, equation 3)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.dsp.arrays import Real


@dataclass(frozen=True)
class Lattice:
    """A line, grid or box of sites, numbered in row-major order. `Lattice((4, 4))` has 16."""

    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        if not self.shape or min(self.shape) < 1:
            raise ValueError("a lattice needs at least one site")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def coordinates(self) -> Real:
        """(site, axis)"""
        return np.indices(self.shape, float).reshape(len(self.shape), -1).T

    def leakage(self, width: float) -> Real:
        """Pr(y'|y) as (y, y'): a Gaussian of `width` sites. At zero nothing leaks."""
        if width == 0:
            return np.eye(self.size)
        spread = np.exp(-squared_distances(self.coordinates, self.coordinates) / (2 * width**2))
        leakage: Real = spread / spread.sum(1, keepdims=True)
        return leakage


def squared_distances(vectors: Real, points: Real) -> Real:
    """(vector, point)"""
    distances: Real = vectors @ (-2 * points.T)
    distances += (points**2).sum(1)
    distances += (vectors**2).sum(1, keepdims=True)
    return distances
