"""A shoebox room: mirror images for the first reflections (Allen and Berkley 1979), and then a diffuse tail."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real, fast_length, rotation

SOUND_M_S = 343
EARLY_S, BLEND_S = 0.025, 0.01  # after the direct sound, images give way to the tail
IMAGES = 3  # along each axis, which reaches past that time in any room over 2.4 m high
PLANE_WAVES = 24  # make up the tail, so that near microphones hear it alike
LEAD_M = 0.5  # room for the ripple before an arrival that falls between two samples
CROSSOVER_HZ = 2500  # between the tail's bass and its treble, which may decay faster


def directions(count: int, rng: np.random.Generator) -> Real:
    """Unit vectors, drawn evenly."""
    vectors = rng.standard_normal((count, 3))
    units: Real = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


@dataclass(frozen=True, eq=False)
class Room:
    size: Real
    """In metres."""
    rt60_s: float
    treble: float = 1.0
    """The treble's reverberation time, as a part of that."""

    def response(self, source: Real, microphones: Real, rate: int, rng: np.random.Generator) -> Real:
        """(microphone, lag), with a gain of 1 at a metre."""
        steps = np.stack(np.meshgrid(*[np.arange(-IMAGES, IMAGES + 1)] * 3), -1).reshape(-1, 3)
        images = steps * self.size + np.where(steps % 2, self.size - source, source)
        distances = np.linalg.norm(microphones - images[:, None], axis=2)
        tail_s = distances.mean(1).min() / SOUND_M_S + EARLY_S
        length = fast_length(round((distances.min(0).max() / SOUND_M_S + EARLY_S + self.rt60_s) * rate))
        hertz, times = np.fft.rfftfreq(length, 1 / rate), np.arange(length) / rate
        per_metre, volume = -2 * np.pi * hertz / SOUND_M_S, self.size.prod()
        absorbed = 0.161 * volume / (2 * self.size @ np.roll(self.size, 1) * self.rt60_s)  # Eyring's formula
        spectra = np.zeros((len(microphones), len(hertz)), np.complex64)
        for reflections, ways in zip(np.abs(steps).sum(1), distances[..., None], strict=True):
            if ways.mean() < tail_s * SOUND_M_S:
                spectra += rotation(per_metre * (ways + LEAD_M)) * (np.exp(-absorbed * reflections / 2) / ways)
        fade_in = ((times - tail_s) / BLEND_S + 0.5).clip(0, 1)
        onset = np.sqrt(4 * np.pi * SOUND_M_S / (volume * rate * PLANE_WAVES)) * fade_in
        decays = onset * 1e-3 ** (times / (self.rt60_s * np.array([[1], [self.treble]])))
        bass = 1 / (1 + (hertz / CROSSOVER_HZ) ** 2)
        for direction in directions(PLANE_WAVES, rng):
            low, high = np.fft.rfft(rng.standard_normal(length) * decays)
            ahead = (microphones - microphones.mean(0)) @ direction
            spectra += (low * bass + high * (1 - bass)).astype(np.complex64) * rotation(per_metre * ahead[:, None])
        return np.fft.irfft(spectra, length)


def ring(count: int, radius: float | Real, angles: Real | None = None) -> Real:
    """(place, xyz) around the origin, level with it. By default evenly spaced."""
    angles = 2 * np.pi * np.arange(count) / count if angles is None else angles
    places: Real = radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    return places
