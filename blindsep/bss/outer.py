"""The outer product x xᴴ of each frame, packed as real numbers: both heavy steps of a fit are then matrix products."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from blindsep.dsp.arrays import Complex, Integers, Real


@dataclass(frozen=True, eq=False)
class Outer:
    """Real or complex. Leading axes, such as bins, hold independent problems."""

    packed: Real
    """(..., entry, frame): the diagonal, the real parts above it and, for complex data, their imaginary parts"""
    channels: int

    @classmethod
    def of(cls, frames: Real | Complex) -> "Outer":
        """From (..., channel, frame), in the same precision."""
        *batch, channels, count = frames.shape
        rows, columns = _pairs(channels)
        is_complex = np.iscomplexobj(frames)
        packed = np.empty((*batch, channels + len(rows) * (1 + is_complex), count), frames.real.dtype)
        np.square(np.abs(frames), out=packed[..., :channels, :])
        for entry, (row, column) in enumerate(zip(rows, columns, strict=True), channels):
            product = frames[..., row, :] * frames[..., column, :].conj()
            packed[..., entry, :] = product.real
            if is_complex:
                packed[..., entry + len(rows), :] = product.imag
        return cls(packed, channels)

    @classmethod
    def of_tiles(cls, tiles: Real) -> "Outer":
        """From real (tile, channel, sample): each tile's mean product stands as one frame."""
        _, channels, size = tiles.shape
        rows, columns = (np.concatenate([np.arange(channels), index]) for index in _pairs(channels))
        return cls(np.ascontiguousarray((tiles @ tiles.swapaxes(1, 2))[:, rows, columns].T) / size, channels)

    @property
    def frames(self) -> int:
        return int(self.packed.shape[-1])

    @property
    def is_complex(self) -> bool:
        return bool(self.packed.shape[-2] > self.channels * (self.channels + 1) // 2)

    def __getitem__(self, index: slice | Integers) -> "Outer":
        """Some of the problems."""
        return Outer(self.packed[index], self.channels)

    def powers(self, demixing: Real | Complex) -> Real:
        """|W x|² as (..., source, frame), for W of (..., source, channel).

        The error is the precision times the power of the inputs, so a silent output may be slightly negative.
        """
        rows, columns = _pairs(self.channels)
        cross = 2 * demixing[..., rows] * demixing[..., columns].conj()
        parts = [np.abs(demixing) ** 2, cross.real, *([-cross.imag] if self.is_complex else [])]
        powers: Real = np.concatenate(parts, axis=-1, dtype=self.packed.dtype) @ self.packed
        return powers

    def quadratic_forms(self, matrices: Complex) -> Real:
        """xᴴ A x as (..., source, frame), for Hermitian A of (..., source, channel, channel)."""
        above = 2 * matrices[..., *_pairs(self.channels)]
        parts = [np.einsum("...ii->...i", matrices).real, above.real, above.imag]
        forms: Real = np.concatenate(parts, axis=-1, dtype=self.packed.dtype) @ self.packed
        return forms

    def covariances(self, weights: Real, loading: float = 0.0) -> Real | Complex:
        """The mean of weight · x xᴴ as (..., source, channel, channel), for weights of (..., source, frame).

        `loading` times its mean diagonal is added to each diagonal. The result has double precision.
        """
        sums = weights.astype(self.packed.dtype, copy=False) @ self.packed.swapaxes(-1, -2)
        return self.unpack(np.multiply(sums, 1 / self.frames, dtype=float), loading)

    def unpack(self, entries: Real, loading: float = 0.0) -> Real | Complex:
        """(..., entry) as Hermitian (..., channel, channel)."""
        channels, (rows, columns) = self.channels, _pairs(self.channels)
        diagonal, above = entries[..., :channels], entries[..., channels : channels + len(rows)]
        if self.is_complex:
            above = above + 1j * entries[..., channels + len(rows) :]
        matrices = np.empty((*entries.shape[:-1], channels, channels), above.dtype)
        matrices[..., rows, columns], matrices[..., columns, rows] = above, above.conj()
        loaded = diagonal + diagonal @ np.full((channels, 1), loading / channels)
        matrices[..., range(channels), range(channels)] = loaded
        return matrices


@cache
def _pairs(channels: int) -> tuple[Integers, Integers]:
    rows, columns = np.triu_indices(channels, 1)
    return rows, columns
