"""One encoder and decoder, which is a topographic vector quantiser: section 2 of Luttrell 1997.

    D  = 2 E Σ_y Pr(y|x) ‖x - x'(y)‖²                  the distortion (equations 1 and 2)
    Pr(y'|x) = Σ_y Pr(y'|y) Pr(y|x)                    leakage, which orders the lattice (equation 3)
    D ≤ D₁ + D₂                                        with n firing events (equations 4 and 5), where
    D₁ = (2 / n) E Σ_y Pr(y|x) ‖x - x'(y)‖²
    D₂ = (2 (n - 1) / n) E ‖x - Σ_y Pr(y|x) x'(y)‖²

Vectors are (vector, dimension).
"""

from dataclasses import dataclass, replace

import numpy as np

from blindsep.ace.lattice import Lattice, squared_distances
from blindsep.dsp.arrays import Integers, Real

NARROWEST_LEAK = 0.25  # narrower than this, under a thousandth reaches the next site


@dataclass(frozen=True)
class Node:
    """Encodes a vector x as a firing event y on a lattice, and decodes it as x'(y), a row of `codebook`."""

    lattice: Lattice
    codebook: Real
    """(site, dimension)"""
    leak: float = 0.0
    """The width of the leakage, in sites."""
    prototypes: Real | None = None
    """The vectors by which it encodes, where they are not those of the codebook."""

    def costs(self, vectors: Real) -> Real:
        """The squared error to expect from firing at each site, once the event has leaked: (vector, site)."""
        leakage = self.lattice.leakage(self.leak)
        points = self.codebook if self.prototypes is None else self.prototypes
        blurred = leakage @ points
        scatter = leakage @ (points**2).sum(1) - (blurred**2).sum(1)
        costs: Real = squared_distances(vectors, blurred) + scatter
        return costs

    def encode(self, vectors: Real) -> Integers:
        """Hard encoding: the site of least cost."""
        events: Integers = self.costs(vectors).argmin(1)
        return events

    def decode(self, events: Integers) -> Real:
        """From one event for each vector, or the mean over (vector, n) events."""
        decoded: Real = self.codebook[events] if events.ndim == 1 else self.codebook[events].mean(1)
        return decoded

    def firing(self, vectors: Real, softness: float = 0.0) -> Real:
        """Soft encoding: Pr(y|x) after leakage, as (vector, site). `softness` is each neuron's variance."""
        leakage = self.lattice.leakage(self.leak)
        if softness == 0:
            return leakage[self.encode(vectors)]
        costs = self.costs(vectors)
        chances = np.exp((costs.min(1, keepdims=True) - costs) / (2 * softness))
        firing: Real = chances / chances.sum(1, keepdims=True) @ leakage
        return firing

    def fire(self, vectors: Real, events: int, softness: float, rng: np.random.Generator) -> Integers:
        """Draws independent firing events: (vector, events)."""
        reach = self.firing(vectors, softness).cumsum(1)[:, None, :-1]
        drawn: Integers = (rng.random((len(vectors), events, 1)) >= reach).sum(2)
        return drawn

    def bound(self, vectors: Real, events: int = 1, softness: float = 0.0) -> tuple[float, float]:
        """D1 and D2, whose sum bounds the distortion with this many events. With one, D1 is the distortion."""
        firing = self.firing(vectors, softness)
        alone = (firing * squared_distances(vectors, self.codebook)).sum(1).mean()
        together = ((vectors - firing @ self.codebook) ** 2).sum(1).mean()
        return float(2 / events * alone), float(2 * (events - 1) / events * together)

    def centred(self, vectors: Real, events: Integers, weights: Real | None = None) -> "Node":
        """With the codebook of least distortion for these events. A site that nothing reaches stays as it is."""
        leakage = self.lattice.leakage(self.leak)
        counts, sums = tally(vectors, events, self.lattice.size, weights)
        mass = (counts @ leakage)[:, None]
        centroids = leakage.T @ sums / np.maximum(mass, 1e-300)
        return replace(self, codebook=np.where(mass > 1e-200, centroids, self.codebook))

    def cooperating(self, vectors: Real, events: int, softness: float) -> "Node":
        """With the codebook of least D1 + D2 for the present Pr(y|x), which stays as it is."""
        firing = self.firing(vectors, softness)
        gram = np.diag(firing.sum(0)) + (events - 1) * firing.T @ firing
        change = np.linalg.lstsq(gram, events * firing.T @ vectors - gram @ self.codebook)[0]
        prototypes = self.codebook if self.prototypes is None else self.prototypes
        return replace(self, codebook=self.codebook + change, prototypes=prototypes)


def tally(vectors: Real, events: Integers, sites: int, weights: Real | None = None) -> tuple[Real, Real]:
    """How many vectors fired at each site, and their sum there."""
    weighted = vectors if weights is None else vectors * weights[:, None]
    sums = np.stack([np.bincount(events, column, sites) for column in weighted.T], axis=1)
    return np.bincount(events, weights, sites), sums


def fit_node(
    vectors: Real,
    lattice: Lattice,
    leak: float = 0.0,
    weights: Real | None = None,
    *,
    ordering_steps: int = 20,
    settling_steps: int = 10,
) -> Node:
    """Minimises the distortion while the leakage narrows. With none left, that is the LBG algorithm (k-means).

    Args:
        vectors: (vector, dimension).
        lattice: the sites.
        leak: the width at which the leakage ends, in sites.
        weights: (vector,), how much each counts.
        ordering_steps: Lloyd's steps while the leakage narrows from a quarter of the lattice.
        settling_steps: further steps at `leak`.
    """
    node = Node(lattice, _principal_sheet(vectors, lattice, weights))
    narrowest = max(leak, NARROWEST_LEAK)
    narrowing = np.geomspace(max(max(lattice.shape) / 4, narrowest), narrowest, ordering_steps)
    for width in [*narrowing.tolist(), *[leak] * settling_steps]:
        node = replace(node, leak=width)
        node = node.centred(vectors, node.encode(vectors), weights)
    return node


def _principal_sheet(vectors: Real, lattice: Lattice, weights: Real | None) -> Real:
    """The lattice laid out along the principal axes: a start that is already in order, and needs no random draw."""
    covariance = np.atleast_2d(np.cov(vectors.T, aweights=weights, bias=True))
    variances, axes = np.linalg.eigh(covariance)
    axes = (axes * np.sqrt(np.abs(variances))).T[::-1][: len(lattice.shape)]
    axes *= np.where(axes.sum(1, keepdims=True) < 0, -1, 1)
    places = (2 * lattice.coordinates + 1) / lattice.shape - 1
    sheet: Real = np.average(vectors, 0, weights) + 1.5 * places[:, : len(axes)] @ axes
    return sheet
