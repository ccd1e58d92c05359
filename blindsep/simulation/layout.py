"""Where `mix` seats its talkers and puts its microphones."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Channels, Signal, Stack
from blindsep.models.matrix import Matrix
from blindsep.simulation.paths import padded_together
from blindsep.simulation.room import Room, directions, ring
from blindsep.simulation.sway import swaying

ROOM_M = np.array([6.0, 5.0, 3.0])
HEIGHT_M = 1.3
ARRAY_RADIUS_M, DISTANCE_M = 0.1, 1.2
TABLE_RADIUS_M, SEAT_M = 0.75, 0.9  # a table grows once each would have less of its edge than this


@dataclass(frozen=True, eq=False)
class Layout:
    responses: Real
    """(microphone, source, lag)"""
    offsets: Real
    """(source, microphone, xyz): from each mouth, in metres"""

    @classmethod
    def in_a_room(
        cls,
        microphones: int,
        sources: int,
        rt60_s: float,
        rate: int,
        rng: np.random.Generator,
        close_m: float | None = None,
    ) -> "Layout":
        """A half circle of talkers round a small array or, with `close_m`, a full one with a microphone before each."""
        centre = np.append(ROOM_M[:2] / 2 + rng.uniform(-0.5, 0.5, 2), HEIGHT_M)
        if close_m is None:
            mouths = ring(sources, DISTANCE_M, np.pi * (np.arange(sources) + rng.uniform(0.3, 0.7, sources)) / sources)
            places = ring(microphones, ARRAY_RADIUS_M)
        else:
            radius = float(np.clip(sources * SEAT_M / (2 * np.pi), TABLE_RADIUS_M, ROOM_M[1] / 2 - 0.6))
            mouths, places = ring(sources, radius), ring(sources, radius - close_m)
        room = Room(ROOM_M, rt60_s)
        responses = padded_together([room.response(centre + mouth, centre + places, rate, rng) for mouth in mouths])
        return cls(responses / np.linalg.norm(responses, axis=2).max(), places - mouths[:, None])

    @classmethod
    def measured(cls, responses: Real, rng: np.random.Generator) -> "Layout":
        """Nothing is known of the places, so each source is taken to be a metre from a small array."""
        microphones, sources, _ = responses.shape
        return cls(responses, directions(sources, rng)[:, None] + ring(microphones, ARRAY_RADIUS_M))

    def with_sway(self, sources: Signal, gains: Real, sway_m: float, rng: np.random.Generator) -> Signal:
        """What the microphones hear. `gains` are (microphone, source)."""
        images = [
            swaying(Channels(sources, [k]), self.responses[:, k] * gains[:, k, None], offsets, sway_m, rng)
            for k, offsets in enumerate(self.offsets)
        ]
        return Matrix(np.tile(np.eye(len(gains)), len(images))).applied_to(Stack(images))
