"""How loud each part of the spectrum is over a second, and how much it varies: one ACE node, and its distortion.

A density of single moments is highest for a smooth spectrum, so to a model of speech it makes white noise look more
normal than speech. What gives such a sound away is that it is too steady.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.ace.lattice import Lattice
from blindsep.ace.node import Node, fit_node
from blindsep.anomaly.features import LAST_SECOND, STEADIEST_DB, last_seconds
from blindsep.anomaly.scale import FOLDS, Scale
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import slices
from blindsep.models.base import check_array

GROUPS = 4
"""Of bands. In so few dimensions the nearest site is a fair judge."""
LATTICE = Lattice((8, 8))
AT_ONCE = 1024
"""Vectors whose windows are in memory together."""
LEAST_EDGE_DB = 3.0
"""The edge of normal lies at least this far out, however alike the training sound was."""
EDGE_FACTOR = 2.2
"""Times the usual edge. This score is for gross changes, and a pause longer than any in training is not one."""


def textures(windows: Real) -> Real:
    """(vector, dimension) in dB, from the windows of `last_seconds`."""
    means, spreads = (
        values.reshape(len(windows), -1, GROUPS, values.shape[2] // GROUPS).mean(3)
        for values in (windows.mean(3), windows.std(3))
    )
    return np.hstack([means, 20 * np.log10(spreads + STEADIEST_DB)]).reshape(len(windows), -1)


@dataclass(frozen=True)
class TextureModel:
    codebook: Real
    """(site, dimension)"""
    scale: Scale

    def __post_init__(self) -> None:
        check_array("textures", self.codebook, 2)
        if len(self.codebook) != LATTICE.size:
            raise ValueError("the codebook does not fill the lattice")

    def distances(self, windows: Real) -> Real:
        return _distances(Node(LATTICE, self.codebook), textures(windows))

    def scores(self, distances: Real) -> Real:
        """From the distances of a whole recording."""
        return self.scale(_least_over_each(distances))


def fit_texture(groups: Sequence[Real]) -> TextureModel:
    """From the (vector, channel, band) levels of each label, in their order."""
    vectors = np.concatenate(
        [textures(last_seconds(own[part])) for own in groups for part in slices(len(own), AT_ONCE)]
    )
    folds = np.arange(len(vectors)) * FOLDS // len(vectors)
    held_out = [_distances(fit_node(vectors[folds != fold], LATTICE), vectors[folds == fold]) for fold in range(FOLDS)]
    usual = Scale.of(_least_over_each(np.concatenate(held_out)), LEAST_EDGE_DB)
    scale = Scale(usual.typical, usual.typical + EDGE_FACTOR * (usual.edge - usual.typical))
    return TextureModel(fit_node(vectors, LATTICE).codebook, scale)


def _distances(node: Node, vectors: Real) -> Real:
    distances: Real = np.sqrt(np.abs(node.costs(vectors).min(1)))
    return distances


def _least_over_each(distances: Real) -> Real:
    """A moment is strange only if every second that holds it is, so a stretch starts and ends where its sound does."""
    least: Real = sliding_window_view(np.pad(distances, (0, LAST_SECOND - 1), "edge"), LAST_SECOND).min(1)
    return least
