"""An ACE tree for sequences that is read from the root down, and can stop at any node.

In `Tree` a parent quantises the events of its children, so errors add up towards the root and only one layer can be
decoded. Here the cluster expansion is of the vector itself: every node that fires adds a term,

    x ≈ Σ_nodes x'(y_node)

so a child quantises what its ancestors leave, as in multi-stage vector quantisation (Juang and Gray 1982). The nodes
are those of Luttrell 1997: their sites lie on a lattice that leakage orders (section 2), and they are self-supervised,
each choosing its event for the distortion of the whole tree (section 3).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.ace.lattice import Lattice
from blindsep.ace.node import fit_node, tally
from blindsep.dsp.arrays import Integers, Real

SILENT = -1
"""The event of a node that does not fire. It adds nothing."""
ORDERING_VECTORS = 40
"""For each site: enough to lay out a lattice, which later rounds refine on all the vectors."""

Events = list[Integers]
"""For each layer, (place in time, cluster)."""


@dataclass(frozen=True, eq=False)
class Layer:
    """Nodes that each cover `span` frames of one cluster of dimensions. Those of a cluster share a codebook."""

    span: int
    edges: tuple[int, ...]
    """Cluster c is the dimensions from `edges[c]` up to `edges[c + 1]`."""
    codebook: Real
    """(site, frame, dimension). A term reaches `span // 2` frames past each end of its node, so terms join smoothly."""

    @cached_property
    def terms(self) -> list[Real]:
        """For each cluster, (site, frame × dimension), with a last row of zeros that `SILENT` picks."""
        padded = np.pad(self.codebook.astype(np.float32), [(0, 1), (0, 0), (0, 0)])
        return [padded[:, :, low:high].reshape(len(padded), -1) for low, high in pairwise(self.edges)]

    @cached_property
    def energies(self) -> list[Real]:
        return [(terms**2).sum(1) for terms in self.terms]

    def patches(self, padded: Real, margin: int) -> Iterator[tuple[Real, slice, int]]:
        """Writable (node, frame, dimension) views of what the nodes reach, with their places and their cluster.

        Odd and even nodes come apart, so that no two in a view overlap.
        """
        first = margin - self.span // 2
        windows = sliding_window_view(padded[first : len(padded) - first], self.codebook.shape[1], 0, writeable=True)
        for cluster, (low, high) in enumerate(pairwise(self.edges)):
            for parity in range(min(2, len(windows))):
                view = windows[parity * self.span :: 2 * self.span, low:high].swapaxes(1, 2)
                yield view, slice(parity, None, 2), cluster


@dataclass(frozen=True, eq=False)
class ResidualTree:
    """Layers from the root down. A sequence is (frame, dimension), and its frames fill a whole number of roots."""

    lattice: Lattice
    layers: tuple[Layer, ...]

    @property
    def span(self) -> int:
        """The frames under one root."""
        return self.layers[0].span

    def encode(self, sequence: Real, price: float | Real = 0.0, *, sweeps: int = 3) -> Events:
        """The events of least squared error plus `price` for each bit. At no price, every node fires.

        The first sweep goes down the tree greedily. In each later one every node chooses again, knowing all others.
        Given a price for each frame, a node pays the lowest of those that it spans.
        """
        return self._search(sequence, price, sweeps)[0]

    def decode(self, events: Events) -> Real:
        """The sequence, from the events of all layers or of only the highest ones."""
        padded = np.zeros(((len(events[0]) + 2) * self.span, self.layers[0].codebook.shape[2]), np.float32)
        for layer, fired in zip(self.layers, events, strict=False):
            for view, places, cluster in layer.patches(padded, self.span):
                view += layer.terms[cluster][fired[places, cluster]].reshape(view.shape)
        return padded[self.span : -self.span]

    def narrowed(self, dimensions: int) -> "ResidualTree":
        """The same tree for sequences that have only the first dimensions. Each cluster must keep one."""
        layers = (
            Layer(layer.span, (*layer.edges[:-1], dimensions), layer.codebook[..., :dimensions])
            for layer in self.layers
        )
        return replace(self, layers=tuple(layers))

    def _search(self, sequence: Real, price: float | Real, sweeps: int) -> tuple[Events, Real]:
        """The events, and what they leave of the sequence, with a root's span more at each end."""
        residual = np.pad(sequence.astype(np.float32), [(self.span, self.span), (0, 0)], "edge")
        events = [np.full((len(sequence) // layer.span, len(layer.edges) - 1), SILENT) for layer in self.layers]
        for sweep in range(sweeps):
            for layer, fired in zip(self.layers, events, strict=True):
                # Saying that a node fires costs more bits, the fewer of its layer did in the last sweep.
                firing = np.count_nonzero(fired != SILENT)
                odds = (fired.size - firing + 0.5) / (firing + 0.5) if sweep else 1.0
                own = np.broadcast_to(price, len(sequence)).reshape(-1, layer.span).min(1)
                penalties = np.where(own > 0, own * np.log2(self.lattice.size * odds), -np.inf)
                for view, places, cluster in layer.patches(residual, self.span):
                    terms = layer.terms[cluster]
                    wanted = view + terms[fired[places, cluster]].reshape(view.shape)
                    gains = wanted.reshape(len(view), terms.shape[1]) @ terms.T
                    gains -= layer.energies[cluster] / 2
                    gains[:, SILENT] = penalties[places] / 2
                    best = gains.argmax(1)
                    view[:] = wanted - terms[best].reshape(view.shape)
                    fired[places, cluster] = np.where(best == self.lattice.size, SILENT, best)
        return events, residual


def fit_residual_tree(
    sequences: Sequence[Real],
    shape: Sequence[tuple[int, tuple[int, ...]]],
    lattice: Lattice,
    *,
    prices: Sequence[float] = (0.0,),
    leak: float = 0.27,
    self_supervision: int = 6,
) -> ResidualTree:
    """Trains each layer on what those above it leave, then all of them together.

    Args:
        sequences: each (frame, dimension), in whole roots.
        shape: each layer's `span` and `edges`, from the root down. Every span divides the root's.
        lattice: the sites of every node.
        prices: those at which the tree will encode. The sequences take them in turn.
        leak: the width of the leakage that keeps the lattices in order, in sites.
        self_supervision: the rounds of training together.
    """
    tree = ResidualTree(lattice, ())
    whole = np.concatenate(sequences)
    for span, edges in shape:
        left = whole - tree.decode(tree.encode(whole, sweeps=1)) if tree.layers else whole
        tree = replace(tree, layers=(*tree.layers, _ordered_layer(left, span, edges, lattice, leak)))
    for turn in range(self_supervision):
        tree = _centred(tree, sequences, np.resize(np.roll(prices, turn), len(sequences)), leak)
    return tree


def _ordered_layer(sequence: Real, span: int, edges: tuple[int, ...], lattice: Lattice, leak: float) -> Layer:
    """Fitted to patches that fade out where they overlap their neighbours."""
    reach = span + span // 2 * 2
    fade = np.sin(np.pi * (np.arange(reach) + 0.5) / reach) ** 2
    windows = sliding_window_view(sequence, reach, 0)
    patches = (windows[:: max(1, len(windows) // (ORDERING_VECTORS * lattice.size))] * fade).swapaxes(1, 2)
    nodes = (fit_node(patches[..., low:high].reshape(len(patches), -1), lattice, leak) for low, high in pairwise(edges))
    return Layer(span, edges, np.concatenate([node.codebook.reshape(lattice.size, reach, -1) for node in nodes], 2))


def _centred(tree: ResidualTree, sequences: Sequence[Real], prices: Real, leak: float) -> ResidualTree:
    """Encodes the sequences, then moves each layer's terms in turn to the centroids of what they should have been."""
    searches = [tree._search(sequence, price, 3) for sequence, price in zip(sequences, prices.tolist(), strict=True)]
    leakage, sites, layers = tree.lattice.leakage(leak), tree.lattice.size, []
    for depth, layer in enumerate(tree.layers):
        patches = [
            (view, events[depth][places, cluster], cluster)
            for events, residual in searches
            for view, places, cluster in layer.patches(residual, tree.span)
        ]
        moves = np.zeros(layer.codebook.shape)
        for cluster, (low, high) in enumerate(pairwise(layer.edges)):
            own = [(view[fired != SILENT], fired[fired != SILENT]) for view, fired, at in patches if at == cluster]
            errors, fired = map(np.concatenate, zip(*own, strict=True))
            terms = layer.terms[cluster][:sites]
            counts, sums = tally(errors.reshape(len(errors), terms.shape[1]), fired, sites)
            # One more vector, at the term itself, holds a site that nothing reaches.
            centroids = (leakage.T @ (sums + counts[:, None] * terms) + terms) / (counts @ leakage + 1)[:, None]
            moves[..., low:high] = (centroids - terms).reshape(sites, -1, high - low)
        moved = replace(layer, codebook=moves)
        for view, fired, cluster in patches:
            view -= moved.terms[cluster][fired].reshape(view.shape)
        layers.append(replace(layer, codebook=layer.codebook + moves))
    return replace(tree, layers=tuple(layers))
