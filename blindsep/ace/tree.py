"""The adaptive cluster expansion network: sections 3 and 4 of Luttrell 1997.

With n leaves, nodes 0 to n - 1 are the leaves, node n + i is the parent of nodes 2i and 2i + 1, and the last is the
root. Events are (vector, node).

A parent's input is the lattice coordinates of its children's events (equation 7), and the objective is the sum of all
nodes' distortions (equation 6). Minimising that sum as a whole is self-supervision (equations 8 and 9).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.ace.lattice import Lattice, squared_distances
from blindsep.ace.node import Node, fit_node, tally
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import slices, spread

JOINT_SEARCH_VALUES = 2**19  # of one batch of the search, which then stays in the cache


def families(leaves: int) -> list[tuple[int, int, int]]:
    """(parent, first child, second child), with children before their parents."""
    return [(leaves + index, 2 * index, 2 * index + 1) for index in range(leaves - 1)]


def even_clusters(dimensions: int, count: int) -> tuple[Integers, ...]:
    """Neighbouring dimensions in `count` clusters."""
    return tuple(np.array_split(np.arange(dimensions), count))


def fuse(channels: Sequence[Real], clusters_each: int = 1) -> tuple[Real, tuple[Integers, ...]]:
    """Vectors and clusters for data fusion: no leaf spans two sensors, and the root holds one code for them all.

    Args:
        channels: for each sensor, (vector, dimension).
        clusters_each: leaves for each sensor.
    """
    offsets = np.cumsum([0, *(channel.shape[1] for channel in channels)])
    parts = (even_clusters(channel.shape[1], clusters_each) for channel in channels)
    return np.hstack(channels), tuple(start + one for start, part in zip(offsets, parts, strict=False) for one in part)


@dataclass(frozen=True)
class Tree:
    """Leaves read clusters of the input. A parent reads the lattice coordinates of its children's events."""

    clusters: tuple[Integers, ...]
    nodes: tuple[Node, ...]
    link: float = 1.0
    """What a parent's distortion, in squared lattice steps, counts for beside a leaf's, in the input's units."""

    @property
    def lattice(self) -> Lattice:
        return self.nodes[0].lattice

    def input_of(self, node: int, vectors: Real, events: Integers) -> Real:
        """What one node sees."""
        if node < len(self.clusters):
            return vectors[:, self.clusters[node]]
        first = 2 * (node - len(self.clusters))
        return self.lattice.coordinates[events[:, first : first + 2]].reshape(len(events), -1)

    def encode(self, vectors: Real) -> Integers:
        """Each node in turn makes the choice that is best for itself."""
        events = np.zeros((len(vectors), len(self.nodes)), np.intp)
        for index, node in enumerate(self.nodes):
            events[:, index] = node.encode(self.input_of(index, vectors, events))
        return events

    def encode_jointly(self, vectors: Real) -> Integers:
        """Self-supervision: the events of least summed distortion, so that a child pays for what it causes above."""
        batches = slices(len(vectors), max(1, JOINT_SEARCH_VALUES // self.lattice.size**2))
        links = self._links()
        return np.concatenate(spread(lambda batch: self._search(vectors[batch], links), batches))

    def decode(self, events: Integers) -> Real:
        """The input, from the (vector, m) events of the m nodes in `layer(m)`."""
        leaves = len(self.clusters)
        known = dict(zip(self.layer(events.shape[1]), events.T, strict=True))
        sites = Node(self.lattice, self.lattice.coordinates)
        for parent, *children in reversed(families(leaves)):
            if parent in known:
                halves = np.split(self.nodes[parent].codebook, 2, axis=1)
                known |= {
                    child: sites.encode(half)[known[parent]] for child, half in zip(children, halves, strict=True)
                }
        vectors = np.zeros((len(events), sum(map(len, self.clusters))))
        for leaf, cluster in enumerate(self.clusters):
            vectors[:, cluster] = self.nodes[leaf].decode(known[leaf])
        return vectors

    def layer(self, width: int) -> range:
        """The `width` nodes that between them cover the input once: 1 is the root alone."""
        first = 2 * (len(self.clusters) - width)
        return range(first, first + width)

    def distortion(self, vectors: Real, events: Integers) -> float:
        """The sum of every node's D."""
        total = 0.0
        for index, node in enumerate(self.nodes):
            costs = np.take_along_axis(node.costs(self.input_of(index, vectors, events)), events[:, [index]], 1)
            total += 2 * costs.mean() * (1 if index < len(self.clusters) else self.link)
        return total

    def centred(self, vectors: Real, events: Integers) -> "Tree":
        """With every codebook at its best for these events."""
        nodes = (node.centred(self.input_of(at, vectors, events), events[:, at]) for at, node in enumerate(self.nodes))
        return replace(self, nodes=tuple(nodes))

    def _links(self) -> list[Real]:
        """A parent's cost splits into one (parent's site, child's site) table for each child."""
        return [
            self.link * replace(parent, codebook=half).costs(self.lattice.coordinates).T
            for parent in self.nodes[len(self.clusters) :]
            for half in np.split(parent.codebook, 2, axis=1)
        ]

    def _search(self, vectors: Real, links: list[Real]) -> Integers:
        """Dynamic programming: costs go up the tree and choices come down."""
        costs = [node.costs(vectors[:, cluster]) for node, cluster in zip(self.nodes, self.clusters, strict=False)]
        for _, *children in families(len(self.clusters)):
            costs.append(np.add(*((costs[child][:, :, None] + links[child].T).min(1) for child in children)))
        events = np.zeros((len(vectors), len(self.nodes)), np.intp)
        events[:, -1] = costs[-1].argmin(1)
        for parent, *children in reversed(families(len(self.clusters))):
            for child in children:
                events[:, child] = (costs[child] + links[child][events[:, parent]]).argmin(1)
        return events


def fit_tree(
    vectors: Real,
    clusters: Sequence[Integers],
    lattice: Lattice,
    leak: float = 0.5,
    link: float = 1.0,
    self_supervision: int = 0,
    teacher: Real | None = None,
) -> Tree:
    """Trains from the leaves up, then all nodes together for `self_supervision` rounds.

    Args:
        vectors: (vector, dimension).
        clusters: the dimensions that each leaf reads, as from `even_clusters` or `fuse`.
        lattice: the sites of every node.
        leak: the width of the leakage, in sites. A parent can only make sense of children that are in order.
        link: the weight of a parent's distortion beside a leaf's.
        self_supervision: rounds of `Tree.encode_jointly` and `Tree.centred`.
        teacher: external supervision, as (vector, any): what every node should also tell from its event. Its squared
            error is added to the distortion, so its scale sets its weight. The finished tree needs no teacher.
    """
    tree = Tree(tuple(clusters), (fit_node(vectors[:, clusters[0]], lattice, leak),), link)
    events = np.zeros((len(vectors), 2 * len(clusters) - 1), np.intp)
    for index in range(events.shape[1]):
        seen = tree.input_of(index, vectors, events)
        node = fit_node(seen, lattice, leak) if index else tree.nodes[0]
        node = node if teacher is None else _taught(node, seen, teacher)
        events[:, index] = node.encode(seen)
        tree = replace(tree, nodes=(*tree.nodes[:index], node))
    for _ in range(self_supervision):
        tree = tree.centred(vectors, tree.encode_jointly(vectors))
    return tree


def _taught(node: Node, vectors: Real, teacher: Real, steps: int = 30) -> Node:
    """Descends the gradient of the node's distortion plus the teacher's, with soft encoding to make it smooth."""
    sites = node.lattice.size
    spread_within = squared_distances(vectors, node.codebook).min(1).mean()
    softness = max(spread_within / vectors.shape[1], 1e-12) / 2
    for _ in range(steps):
        firing = replace(node, leak=0.0).firing(vectors, softness)
        mass = firing.sum(0)[:, None] + 1e-9
        counts, sums = tally(teacher, firing.argmax(1), sites)
        errors = squared_distances(teacher, sums / np.maximum(counts, 1)[:, None])
        regret = errors - (firing * errors).sum(1, keepdims=True)
        # A neuron is drawn to the vectors that it would explain better than its rivals, and driven from the others.
        pull = firing * (1 - regret / (2 * softness))
        change = (pull.T @ vectors - pull.sum(0)[:, None] * node.codebook) / (np.abs(pull).sum(0)[:, None] + mass)
        node = replace(node, codebook=node.codebook + change)
    return node
