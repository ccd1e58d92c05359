"""Generated machines, in order and out of it."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common.material import RATE


def machine(rng, seconds):
    """A motor that changes between three loads, with its hum, the rush of its fan and a regular tick."""
    count = round(seconds * RATE)
    states = np.repeat(np.concatenate([rng.permutation(3) for _ in range(int(seconds))]), 3 * RATE)[:count]
    sound, base = np.zeros(count), rng.uniform(40, 120)
    for state in range(3):
        fan = coloured(rng.normal(0, 4, 12) - 2 * np.arange(12), rng.standard_normal(count))
        wander = np.interp(
            np.arange(count), np.arange(0, count, RATE // 2), rng.normal(1, 0.004, -(-2 * count // RATE))
        )
        phase = 2 * np.pi * np.cumsum(wander) * base * (1 + 0.3 * state) / RATE
        hum = sum(rng.random() / order * np.sin(order * phase) for order in range(1, 25))
        tick = 1 + 2 * np.exp(-40 * (phase / (2 * np.pi * 17) % 1))
        ramp = np.cumsum((states == state) - np.append(np.zeros(800), states[:-800] == state)) / 800
        sound += ramp * (1 + 0.4 * state) * (tick * fan + hum / hum.std())
    return 0.05 * sound / sound.std()


def coloured(decibels, noise):
    """The noise with these gains from the lowest frequency to the highest, at a power of one."""
    octaves = np.log1p(np.fft.rfftfreq(len(noise), 1 / RATE) / 100)
    gains = 10 ** (np.interp(octaves, np.linspace(0, 4.4, len(decibels)), decibels) / 20)
    filtered = np.fft.irfft(np.fft.rfft(noise) * gains, len(noise))
    return filtered / filtered.std()


@dataclass(frozen=True)
class Cycle:
    """A machine that makes a few strokes in turn. Each varies a little in time and level, and has ended by the next."""

    strokes: list
    """Functions from a generator to a sound."""
    gaps: np.ndarray
    """Seconds from each stroke to the next."""

    @classmethod
    def drawn(cls, rng, count, sounds=()):
        """Its strokes are bursts of noise with a ring, or else some of these recorded sounds."""
        time = np.arange(round(0.15 * RATE)) / RATE
        fade = np.minimum(1, 30 * time[::-1])

        def burst():
            colour, pitch, decay = rng.normal(0, 8, 10), rng.uniform(200, 3000), rng.uniform(8, 30)
            ring = np.sin(2 * np.pi * pitch * time)
            return lambda own: (coloured(colour, own.standard_normal(len(time))) + ring) * np.exp(-decay * time) * fade

        def recorded():
            sound = sounds[rng.integers(len(sounds))]
            start = np.clip(np.abs(sound).argmax() - RATE // 50, 0, len(sound) - len(time))
            return lambda _: 0.7 * sound[start:][: len(time)] * fade / sound[start:][: len(time)].std()

        return cls([recorded() if sounds else burst() for _ in range(count)], rng.uniform(0.45, 0.8, count))

    def played(self, rng, seconds, fault=None):
        """A fault changes the list of (stroke, gap) once, at the step that is nearest to the middle."""
        turns = (rng.integers(len(self.gaps)) + np.arange(int(seconds / 0.4) + 4)) % len(self.gaps)
        steps = [(self.strokes[turn], self.gaps[turn]) for turn in turns]
        if fault:
            at = np.searchsorted(self.gaps[turns].cumsum(), seconds / 2 - 1)
            steps[at : at + 2] = fault(*steps[at], *steps[at + 1])
        sound, time = np.zeros(round((seconds + 2) * RATE)), rng.uniform(0, 0.4)
        for stroke, gap in steps:
            if stroke and time < seconds:
                made = stroke(rng) * rng.normal(1, 0.1)
                sound[round(time * RATE) :][: len(made)] += made
            time += gap * rng.normal(1, 0.02)
        return sound[: round(seconds * RATE)]


ORDER_FAULTS = {
    "two strokes swapped": lambda one, gap, other, next_gap: [(other, gap), (one, next_gap)],
    "a missed beat": lambda one, gap, other, next_gap: [(one, gap), (None, next_gap)],
    "a late beat": lambda one, gap, other, next_gap: [(one, gap + 0.25), (other, next_gap)],
    "a repeated stroke": lambda one, gap, other, next_gap: [(one, gap), (one, gap), (other, next_gap)],
    "a stall of 1.5 s": lambda one, gap, other, next_gap: [(one, gap + 1.5), (other, next_gap)],
}
