"""A coding model: the integer tables that encoder and decoder must share."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.ace.tables import SITES, TableTree
from blindsep.choices import TUNES
from blindsep.codec.container import TRANSFORM
from blindsep.codec.layout import SCALES
from blindsep.codec.symbols import (
    CLASSES,
    COEFFICIENT_LEAVES,
    COEFFICIENT_VARIANTS,
    ENVELOPE_LEAVES,
    ENVELOPE_VARIANTS,
    PRECISION,
    RAW_BITS,
    TOKENS,
)
from blindsep.dsp.arrays import Integers, Real

NOISE_UNITS = 256
"""The `noise` table holds the mean size of a coefficient that became zero, in these parts of a step."""
CORRECTED = 3
"""Values of 1, 2, and 3 or more steps each have a correction."""

_TREE = ("<i2", (COEFFICIENT_LEAVES - 1, SITES**2))
_FOR_EACH_TUNE = {
    "blocks": ("<u2", (SCALES, TOKENS)),
    "tree": _TREE,
    "counts": ("<u2", (COEFFICIENT_VARIANTS, CLASSES, TOKENS)),
    "corrections": ("<i1", (CLASSES, CORRECTED)),
}
TABLES: dict[str, tuple[str, tuple[int, ...]]] = {
    **{f"{tune}_{name}": form for tune in TUNES for name, form in _FOR_EACH_TUNE.items()},
    "envelope_tree": ("<i2", (ENVELOPE_LEAVES - 1, SITES**2)),
    "envelope_counts": ("<u2", (ENVELOPE_VARIANTS, CLASSES, TOKENS)),
    "noise": ("<u1", (CLASSES, SITES)),
}
"""Each table's type and shape, in the order in which they are hashed."""


@dataclass(frozen=True, eq=False)
class CodingModel:
    tables: Mapping[str, Integers]
    mode = TRANSFORM

    def __post_init__(self) -> None:
        """The kernels check no index, so they rely on this."""
        if set(self.tables) != set(TABLES):
            raise ValueError("tables are missing or unknown")
        for name, (kind, shape) in TABLES.items():
            table = self.tables[name]
            if table.dtype != kind or table.shape != shape:
                raise ValueError(f"{name} has the wrong type or shape")
            if kind == "<u2" and (not table.all() or (table.sum(-1) != 1 << PRECISION).any()):
                raise ValueError(f"{name} is not a set of histograms")

    @cached_property
    def hash(self) -> bytes:
        return hash_of(self.tables[name] for name in TABLES)

    @cached_property
    def prepared(self) -> dict[str, Integers]:
        """As the kernels take them: trees flat, and histograms cumulative."""
        return {
            name: _cumulative(table) if TABLES[name][0] == "<u2" else table.flatten()
            for name, table in self.tables.items()
        }

    def bits(self, name: str) -> Real:
        """What each token of a set of histograms costs."""
        bits: Real = PRECISION - np.log2(self.tables[name], dtype=np.float32)
        return bits

    def coefficient_bits(self, tune: str) -> Real:
        """(class, odd, token), with the sign and the raw bits."""
        bits = self.bits(f"{tune}_counts") + RAW_BITS + (np.arange(TOKENS) > 0)
        return np.ascontiguousarray(bits.transpose(1, 0, 2), np.float32)


def hash_of(tables: Iterable[Integers]) -> bytes:
    """By which a file names its model."""
    return hashlib.sha256(b"".join(table.tobytes() for table in tables)).digest()[:8]


def pack(tree: TableTree) -> Integers:
    """A tree whose terms are in eighths of a class, as a table of the model."""
    packed: Integers = (np.clip(np.round(tree.terms), -1024, 1023) * 32 + tree.events).astype("<i2")
    return packed


def unpack(packed: Integers) -> TableTree:
    return TableTree((packed & 31).astype(np.uint8), packed >> 5)


def _cumulative(counts: Integers) -> Integers:
    sums = np.zeros((*counts.shape[:-1], TOKENS + 1), np.int32)
    sums[..., 1:] = counts.cumsum(-1)
    return sums
