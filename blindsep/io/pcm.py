"""Samples to and from interleaved bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import Real


@dataclass(frozen=True)
class Encoding:
    bits: int
    is_float: bool = False
    width: int = 0
    """Bytes that a sample takes up, where that is more than its bits need."""
    order: str = "<"
    is_high: bool = False
    """Whether the bits then lie at the top of those bytes."""

    def as_in(self, data: bytes) -> "Encoding":
        """Of 4 bytes, ALSA fills the low 3 and the standard the high 3, under one header. Only the samples tell."""
        words = np.frombuffer(data, f"{self.order}i4", len(data) // 4)
        return replace(self, is_high=bool(self.width) and not (words & 255).any())

    @property
    def size(self) -> int:
        return self.width or self.bits // 8

    @property
    def name(self) -> str:
        return {32: "float", 64: "double"}[self.bits] if self.is_float else f"pcm{self.bits}"

    @property
    def full_scale(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def precision(self) -> type[np.floating]:
        """The smallest float that holds every sample exactly."""
        return np.float64 if self.bits > (32 if self.is_float else 24) else np.float32

    def decode(self, data: bytes, channels: int) -> Real:
        """(channel, sample), with full scale at 1."""
        count, scale = len(data) // (self.size * channels) * channels, 1 / self.full_scale
        values: Real
        if self.is_float:
            values, scale = np.frombuffer(data, f"{self.order}f{self.size}", count), 1
        elif self.bits == 8:
            values = (np.frombuffer(data, np.uint8, count) ^ 128).view(np.int8)
        elif self.bits == 24:
            # Each sample is read as 32 bits with one stray byte, which is then shifted or masked away.
            words = np.ndarray(count, f"{self.order}i4", data + b"\0", strides=self.size)
            is_high = self.is_high if self.width else self.order == ">"
            values, scale = words & -256 if is_high else words << 8, scale / 256
        else:
            values = np.frombuffer(data, f"{self.order}i{self.size}", count)
        samples = values.reshape(-1, channels).T.astype(self.precision, order="C")
        if scale != 1:
            samples *= scale
        return samples

    def quantise(self, samples: Real, gain: float = 1) -> Real:
        """(sample, channel) in this encoding's number type: integers are rounded, and must fit."""
        values = np.empty(
            samples.shape[::-1], f"<f{self.size}" if self.is_float else f"<i{2 if self.bits == 16 else 4}"
        )
        for index, channel in enumerate(samples):
            if not self.is_float:
                channel = np.multiply(channel, gain * self.full_scale, dtype=np.result_type(channel, self.precision))
                np.rint(channel, out=channel)
            values[:, index] = channel
        return values

    def encode(self, samples: Real, gain: float = 1) -> bytes:
        values = self.quantise(samples, gain)
        if self.bits != 24:
            return values.tobytes()
        words = values.ravel()
        packed = np.empty(len(words), [("low", "<u2"), ("high", "u1")])
        packed["low"], packed["high"] = words.view("<u2")[::2], words.view("u1")[2::4]
        return packed.tobytes()

    def overshoot(self, samples: Real) -> float:
        """By what factor the samples pass what this encoding holds: at most 1 when they fit."""
        highest, lowest = float(samples.max(initial=0)), float(samples.min(initial=0))
        if not np.isfinite(highest - lowest):
            return np.inf
        return 0 if self.is_float else max(highest * self.full_scale / (self.full_scale - 1), -lowest)


ENCODINGS = {
    encoding.name: encoding
    for encoding in (Encoding(16), Encoding(24), Encoding(32), Encoding(32, True), Encoding(64, True))
}


def finest(encodings: Iterable[Encoding]) -> Encoding:
    return max(encodings, key=lambda encoding: (encoding.is_float, encoding.bits))
