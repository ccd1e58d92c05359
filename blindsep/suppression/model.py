"""A separation into sources, and the suppressor after it, as one model."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from blindsep.dsp.arrays import Real, unit_scale
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model, check_array
from blindsep.models.segmented import SHORTEST_SEGMENT_S, Cleaned, Segmented
from blindsep.suppression.sources import suppress_sources

NETWORKS_DOUBT = 1e-3  # of what was removed: the error that it expects even after a perfect filter


@dataclass(frozen=True, eq=False)
class SourceModel(Segmented):
    leakage: Real
    """For each source, about what part of the others' power the separation leaves in it."""
    add_up: bool
    """Whether the outputs must add up to their one microphone."""

    def __post_init__(self) -> None:
        check_array("leakage", self.leakage, 1)
        if len(self.leakage) != self.outputs or self.leakage.min() <= 0:
            raise ValueError("each source needs its leakage")
        super().__post_init__()

    is_gated: ClassVar[bool] = False
    """See `suppress_sources`."""

    @abstractmethod
    def images(self, signal: Signal, heard: Real, start: int) -> Real:
        """The separated sources, before the suppressor."""

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        images, scale = self.images(signal, heard, start), unit_scale(heard[:, ::61])
        if self.limit_db == 0 and not self.is_gated:
            return Cleaned(images.copy(), np.zeros(self.outputs))
        scaled, heard = (np.multiply(each, scale, dtype=np.float32) for each in (images, heard))
        cleaned, errors = suppress_sources(
            scaled,
            heard,
            self.microphones,
            self.rate,
            self.leakage.tolist(),
            add_up=self.add_up,
            gated=self.is_gated,
            limit_db=self.limit_db,
            denoise=self.denoise,
        )
        cleaned -= scaled  # what it leaves alone keeps all of its bits
        return Cleaned(images + cleaned * (1 / scale), errors / scale**2)


@dataclass(frozen=True, eq=False)
class Suppressed(SourceModel):
    separation: Model
    left: Real
    """For each source, the least error to expect, as a part of what was removed."""

    def __post_init__(self) -> None:
        check_array("left", self.left, 1)
        if not self.separation.outputs == len(self.left) == self.outputs:
            raise ValueError("each source needs its microphone")
        super().__post_init__()

    @property
    def inputs(self) -> int:
        return self.separation.inputs

    @property
    def segment_s(self) -> float:
        """It learns only the room's tone, so short ones serve, and save memory."""
        return SHORTEST_SEGMENT_S

    def images(self, signal: Signal, heard: Real, start: int) -> Real:
        return self.separation.applied_to(signal).read(start, start + heard.shape[1])

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        cleaned = super().clean(signal, heard, start)
        changes = (cleaned.samples - heard[list(self.microphones)]).var(1) * heard.shape[1]
        return replace(cleaned, errors=np.maximum(cleaned.errors - NETWORKS_DOUBT * changes, self.left * changes))

    def linear_stage(self) -> Model:
        return self.separation

    def portable(self) -> Model:
        return replace(self, separation=self.separation.portable())
