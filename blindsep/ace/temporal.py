"""An ACE tree whose parents span time, as a measure of how well a sequence hangs together.

A leaf reads one frame of one sensor, and the first parents fuse the sensors (Luttrell 1997, section 4). Above them,
the parent in layer k reads the events of the layer below at frames t and t + 2^k. There is one at every frame, and
all of a layer share their tables. Each has its term of the cluster expansion,

    log [Pr(a, b) / (Pr(a) Pr(b))]

which is far below zero where two familiar things come together in a way that they never did.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.ace.lattice import Lattice, squared_distances
from blindsep.ace.node import Node, fit_node
from blindsep.ace.tree import families
from blindsep.dsp.arrays import TINY, Integers, Real
from blindsep.models.base import check_array

MOST_SITES, MOST_LAYERS = 256, 16
"""What a tree from a file may ask of the memory."""
LEAF_VECTORS = 4000
"""Enough to place a leaf's sites."""


@dataclass(frozen=True)
class TemporalTree:
    codebooks: Real
    """(sensor, site, dimension): the leaves."""
    events: Integers
    """(parent, site, site): a parent's event for each pair. Those that fuse come first, then one for each layer."""
    terms: Real
    """(parent, site, site): its term for each pair, in nats."""

    def __post_init__(self) -> None:
        check_array("codebooks", self.codebooks, 3)
        check_array("events", self.events, 3, "i")
        check_array("terms", self.terms, 3)
        sites = self.codebooks.shape[1]
        sound = (
            sites <= MOST_SITES
            and 1 <= self.layers <= MOST_LAYERS
            and self.events.shape == self.terms.shape == (len(self.terms), sites, sites)
            and 0 <= self.events.min() <= self.events.max() < sites
        )
        if not sound:
            raise ValueError("the parts of the tree do not agree")

    @property
    def layers(self) -> int:
        """The highest spans 2 to this power frames."""
        return len(self.terms) - len(self.codebooks) + 1

    def leaves(self, frames: Real) -> Integers:
        """The (frame, sensor) events for (frame, sensor, dimension)."""
        nearest = [squared_distances(frames[:, at], own).argmin(1) for at, own in enumerate(self.codebooks)]
        return np.stack(nearest, axis=1).astype(np.int16)

    def expansion(self, leaves: Integers) -> Real:
        """(frame, parent): the terms for a sequence of (frame, sensor) events, each where its children meet.

        A term is NaN where the parent would reach past an end, or over an event of -1, which marks a gap.
        """
        fired, terms = list(leaves.T), np.full((len(leaves), len(self.terms)), np.nan, np.float32)
        for parent, (first, second, lag) in enumerate(_wiring(len(self.codebooks), self.layers)):
            a, b = _pairs(fired[first], fired[second], lag)
            known = (a >= 0) & (b >= 0)
            terms[lag : lag + len(a), parent] = np.where(known, self.terms[parent][a, b], np.nan)
            fired.append(np.where(known, self.events[parent][a, b], -1))
        return terms


def fit_temporal_tree(
    sequences: Sequence[Real],
    lattice: Lattice,
    layers: int,
    *,
    leak: float = 0.3,
    prior: float = 0.15,
    dimensions: int = 24,
) -> TemporalTree:
    """Trains from the leaves up.

    Args:
        sequences: each (frame, sensor, dimension). At least one has 2 ** `layers` frames.
        lattice: the sites of every node.
        layers: of parents across time.
        leak: the leakage with which each leaf is fitted, in sites.
        prior: a count that is added to what was seen of a pair, and to what independence predicts.
        dimensions: how many principal components of a child's x'(y) its parent reads. In the paper it reads the
            coordinates of y, but a step on the lattice can be a slight change or a vast one.
    """
    sensors, sites = np.concatenate(sequences).swapaxes(0, 1), lattice.size
    nodes = [fit_node(own[:: 1 + len(own) // LEAF_VECTORS], lattice, leak) for own in sensors]
    ends = np.cumsum([len(sequence) for sequence in sequences])[:-1]
    fired = [
        np.split(squared_distances(own, node.codebook).argmin(1), ends)
        for node, own in zip(nodes, sensors, strict=True)
    ]
    events, terms = [], []
    for first, second, lag in _wiring(len(sensors), layers):
        pairs = [_pairs(*children, lag) for children in zip(fired[first], fired[second], strict=True)]
        counts = np.bincount(np.concatenate([a * sites + b for a, b in pairs]), minlength=sites**2)
        joint = counts.reshape(sites, sites)
        terms.append(np.log((joint + prior) / (np.outer(joint.sum(1), joint.sum(0)) / joint.sum() + prior)))
        left, right = (_principal(nodes[child].codebook, dimensions) for child in (first, second))
        every_pair = np.hstack([left.repeat(sites, 0), np.tile(right, (sites, 1))])
        nodes.append(_fit_parent(every_pair[counts > 0], counts[counts > 0], lattice))
        events.append(nodes[-1].encode(every_pair).reshape(sites, sites))
        fired.append([events[-1][pair] for pair in pairs])
    codebooks = np.array([node.codebook for node in nodes[: len(sensors)]], np.float32)
    return TemporalTree(codebooks, np.array(events, np.int16), np.array(terms, np.float32))


def _fit_parent(pairs: Real, counts: Real, lattice: Lattice, steps: int = 12) -> Node:
    """LBG, started as in k-means++. From an ordered sheet, distinct pairs share sites while others stay idle."""
    rng, chosen, nearest = np.random.default_rng(0), [int(counts.argmax())], np.full(len(pairs), np.inf)
    while len(chosen) < lattice.size:
        nearest = np.minimum(nearest, ((pairs - pairs[chosen[-1]]) ** 2).sum(1))
        chances = counts * nearest + TINY
        chosen.append(rng.choice(len(pairs), p=chances / chances.sum()))
    node = Node(lattice, pairs[chosen])
    for _ in range(steps):
        node = node.centred(pairs, node.encode(pairs), counts)
    return node


def _wiring(sensors: int, layers: int) -> list[tuple[int, int, int]]:
    """Each parent's two children, and by how many frames the second is later."""
    fused = 2 * sensors - 2
    return [(first, second, 0) for _, first, second in families(sensors)] + [
        (fused + layer, fused + layer, 1 << layer) for layer in range(layers)
    ]


def _pairs(first: Integers, second: Integers, lag: int) -> tuple[Integers, Integers]:
    return first[: max(len(first) - lag, 0)], second[lag:]


def _principal(points: Real, dimensions: int) -> Real:
    axes, sizes, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    components: Real = (axes * sizes)[:, :dimensions]
    return components
