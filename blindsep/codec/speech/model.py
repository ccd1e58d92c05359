"""The shape of the speech mode's tree, and its codebooks as the integer tables of a model file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.ace.lattice import Lattice
from blindsep.ace.residual import Layer, ResidualTree
from blindsep.codec.container import SPEECH
from blindsep.codec.model import hash_of
from blindsep.codec.speech.vocoder import BAND_HZ
from blindsep.dsp.arrays import Integers

SPEECH_KIND = "ace-speech"
"""The kind of its model file."""
LATTICE = Lattice((16, 16))
"""A site is one byte. Four times as many fitted the training voices better, and others no better."""
_WHOLE, _HALVES, _QUARTERS = (0, len(BAND_HZ)), (0, 12, len(BAND_HZ)), (0, 6, 12, 18, len(BAND_HZ))
SHAPE = ((16, _WHOLE), (8, _WHOLE), (4, _WHOLE), (4, _HALVES), (2, _HALVES), (2, _QUARTERS), (1, _QUARTERS))
"""Each layer's frames and bands. Every node has two children, which halve it in time or in frequency."""
ROOT_FRAMES = SHAPE[0][0]
UNITS = 256
"""The tables hold terms times this. A byte then holds the largest, and its rounding is lost in the error."""


@dataclass(frozen=True, eq=False)
class SpeechModel:
    tables: Mapping[str, Integers]
    """`layer0` and so on: int8 (site, frame, band)."""
    mode = SPEECH

    @classmethod
    def of(cls, tree: ResidualTree) -> "SpeechModel":
        rounded = (np.round(layer.codebook * UNITS).clip(-128, 127).astype(np.int8) for layer in tree.layers)
        return cls({f"layer{depth}": table for depth, table in enumerate(rounded)})

    @cached_property
    def hash(self) -> bytes:
        return hash_of(self._in_order)

    def tree(self, bands: int) -> ResidualTree:
        layers = (Layer(*form, table / np.float32(UNITS)) for form, table in zip(SHAPE, self._in_order, strict=True))
        return ResidualTree(LATTICE, tuple(layers)).narrowed(bands)

    @property
    def _in_order(self) -> list[Integers]:
        return [self.tables[f"layer{depth}"] for depth in range(len(SHAPE))]
