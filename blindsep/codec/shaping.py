"""Noise shaping: how the envelope sets the quantiser's step. Exponents are eighths of an octave of amplitude."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Integers

PIVOT_STEP = 40
"""The exponent of a step as large as the packet's pivot."""
LEVEL_HEIGHT = 48
"""The height of an envelope as large as its step."""
LOUDEST_BANDS = 4


@dataclass(frozen=True)
class Shaping:
    """Each field is a byte of the file's header. With no spacing there is no envelope, and the noise is white."""

    spacing: int = 0
    """Between the envelope's levels, as an exponent."""
    depth: int = 0
    """How far level 1 lies under the pivot. Level 0 is silence."""
    by_block: int = 0
    """In 32nds: how far the step follows the level of the block,"""
    by_band: int = 0
    """and that of the band within the block."""
    tilt: int = 0
    """In 32nds of an exponent: the step's rise from one band to the next."""
    fill: int = 0
    """In 32nds: the gain of the noise that stands in for coefficients that became zero."""

    @property
    def tune(self) -> str:
        return "listening" if self.spacing else "waveform"

    @property
    def freedom(self) -> float:
        """How far the steps move when the envelope's reference does."""
        return 1 - self.by_block / 32

    def envelope(self, levels: Integers) -> Integers:
        """Each band's r.m.s. over the pivot, as an exponent."""
        envelope: Integers = (levels.astype(np.int32) - 1) * self.spacing - self.depth
        return envelope

    def steps(self, envelope: Integers) -> Integers:
        """Both are (block, channel, band). The step is over the pivot, as an exponent."""
        masking = envelope.copy()
        masking[:, 1:] = np.maximum(envelope[:, 1:], (envelope[:, :1] + envelope[:, 1:]) >> 1)
        loudest = np.sort(masking, axis=2)[..., -LOUDEST_BANDS:]
        level = loudest.sum(2, keepdims=True) // loudest.shape[2]
        shaped = self.by_block * level + self.by_band * (masking - level) + self.tilt * np.arange(envelope.shape[2])
        steps: Integers = (shaped + 16) >> 5
        return steps
