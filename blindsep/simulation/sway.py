"""A talker who does not keep still.

When the mouth has moved by d, sound that leaves it in the direction u arrives u·d / c earlier. The direct sound leaves
toward its microphone, and each short slice of the reflections in one of a few other directions.
"""

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.models.taps import Taps
from blindsep.simulation.room import SOUND_M_S, directions

REFLECTION_DIRECTIONS = 6
DIRECT_S, SLICE_S = 0.0015, 0.002
WAVES = 24
SLOWEST_HZ, DRIFT_HZ, NOD_HZ = 0.01, 0.1, 1.5  # a head drifts over some seconds, and nods within one
KNOT_S = 0.01  # the path is straight between knots: short beside a nod
OVERSAMPLING, MARGIN = 8, 256  # fine enough for linear interpolation, and past the reach of soxr's filter


class Wander:
    """A slow random path through any number of dimensions, at a root-mean-square distance of 1."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        self.hertz = np.exp(rng.uniform(np.log(SLOWEST_HZ), np.log(2 * NOD_HZ), (dimensions, WAVES, 1)))
        sizes = np.sqrt(self.hertz / (1 + (self.hertz / DRIFT_HZ) ** 2)) / (1 + (self.hertz / NOD_HZ) ** 2)
        self.sizes, self.phases = sizes * np.sqrt(2 / (sizes**2).sum()), rng.uniform(0, 2 * np.pi, sizes.shape)

    def at(self, times: Real) -> Real:
        """(dimension, time), for times that rise."""
        knots = KNOT_S * np.arange(times[0] // KNOT_S, times[-1] // KNOT_S + 2)
        path = (self.sizes * np.sin(2 * np.pi * self.hertz * knots + self.phases)).sum(1)
        return np.array([np.interp(times, knots, own) for own in path])


class _Departures(Signal):
    """One channel, as it leaves a moving mouth in each of some directions."""

    def __init__(self, source: Signal, ways: Real, distances: Real, sway_m: float, wander: Wander) -> None:
        self.source, self.ways, self.distances, self.sway_m, self.wander = source, ways, distances, sway_m, wander
        self.rate, self.channels, self.length = source.rate, len(ways), source.length

    def _within(self, start: int, stop: int) -> Real:
        import soxr

        places = np.arange(start, stop)
        nearer = self.sway_m * self.ways @ self.wander.at(places / self.rate)
        margin = MARGIN + round(np.abs(nearer).max() * self.rate / SOUND_M_S)
        fine = soxr.resample(self.source.read(start - margin, stop + margin)[0], 1, OVERSAMPLING)
        whole, part = np.divmod(OVERSAMPLING * (places - start + margin + nearer * self.rate / SOUND_M_S), 1)
        before, after = fine[whole.astype(int)], fine[whole.astype(int) + 1]
        moved: Real = (before + part * (after - before)) * np.exp(np.tanh(nearer / self.distances[:, None]))
        return moved.astype(np.float32)


def swaying(source: Signal, response: Real, offsets: Real, sway_m: float, rng: np.random.Generator) -> Signal:
    """One channel through a (microphone, lag) response. `offsets` are (microphone, xyz) from the mouth, in metres."""
    lags, distances = np.arange(response.shape[1]) / source.rate, np.linalg.norm(offsets, axis=1)
    direct = ((lags[np.abs(response).argmax(1), None] + DIRECT_S - lags) / (DIRECT_S / 3)).clip(0, 1)
    owners = rng.integers(REFLECTION_DIRECTIONS, size=int(lags[-1] / SLICE_S) + 2)
    slices = [np.interp(lags / SLICE_S, np.arange(len(owners)), owners == k) for k in range(REFLECTION_DIRECTIONS)]
    shares = np.concatenate([np.eye(len(response))[..., None] * direct[:, None], (1 - direct)[:, None] * slices], 1)
    ways = np.vstack([offsets / distances[:, None], directions(REFLECTION_DIRECTIONS, rng)])
    departures = _Departures(
        source, ways, np.append(distances, [np.inf] * REFLECTION_DIRECTIONS), sway_m, Wander(3, rng)
    )
    return Taps((response[:, None] * shares).astype(np.float32)).applied_to(departures)
