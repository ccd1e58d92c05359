"""Finds how a second recorder's timeline lies on the first one's: when it started, and how its clock drifts."""

from dataclasses import dataclass

import numpy as np

from blindsep.alignment.onsets import likely_starts
from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.outer import Outer
from blindsep.bss.source_model import SourceModel
from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, power
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft
from blindsep.limits import MAX_DRIFT_PPM

WINDOW_S = 0.256
TOP_HZ = 3000
MOST_FRAMES = 240
FIRST_SPAN_S = 20
WIDENING = 6
SHORTEST_OVERLAP_S = 2
COHERENT = 1.6
"""Unrelated recordings reach a coherence of about 1.1."""
ACOUSTIC_S = 0.03
"""An offset up to this may be sound crossing the room, and demixing copes with it."""
LEAST_SLIP_S = 2e-5
LEAST_GAIN = 1.02
REFINEMENTS = 8


@dataclass(frozen=True)
class Clock:
    start: float = 0.0
    """The first recorder's sample at which this one started."""
    drift: float = 0.0
    """It takes 1 + drift samples for each of the first one's."""

    def own_sample(self, sample: Real | float) -> Real:
        return np.asarray((sample - self.start) * (1 + self.drift))

    def steered(self, pivot: float, more_drift: float) -> "Clock":
        """With another drift, and the same own sample at `pivot`."""
        drift = self.drift + more_drift
        return Clock(pivot - float(self.own_sample(pivot)) / (1 + drift), drift)


class _Pair:
    """One channel of each recorder, compared in frames that a clock says were taken at the same moment."""

    def __init__(self, first: Signal, second: Signal) -> None:
        self.first, self.second, self.rate = first, second, first.rate
        self.stft = Stft.lasting(WINDOW_S, self.rate)
        bins = min(self.stft.bins, round(TOP_HZ * self.stft.size / self.rate))
        self.radians = 2 * np.pi * np.arange(bins)[:, None] / self.stft.size

    def overlap(self, clock: Clock) -> tuple[float, float]:
        return max(0, clock.start), min(self.first.length, clock.start + self.second.length)

    def times(self, clock: Clock, centre: float = 0, span: float = np.inf, most: int = MOST_FRAMES) -> Real:
        """Where the frames start. Far apart they are irregular, or two drifts could turn their phases alike."""
        low, high = self.overlap(clock)
        low = max(low, min(centre - span / 2, high - span))
        high = min(high, low + span) - self.stft.size
        count = max(2, min(most, int((high - low) // self.stft.hop)))
        step = (high - low) / count
        jitter = np.random.default_rng(0).random(count) * max(0, step - self.stft.hop)
        return np.asarray(low + step * np.arange(count) + jitter).astype(int)

    def spectra(self, clock: Clock, times: Real) -> Complex:
        """(bin, recorder, frame)"""
        own = clock.own_sample(times + self.stft.hop) - self.stft.hop
        whole = np.round(own).astype(int)
        frames = [
            signal.read(start, start + self.stft.size)[0]
            for signal, starts in ((self.first, times), (self.second, whole))
            for start in starts.tolist()
        ]
        spectra = self.stft.transform(np.array(frames), len(self.radians)).reshape(len(self.radians), 2, -1)
        spectra[:, 1] *= self.advance(own - whole)
        return spectra

    def advance(self, samples: Real) -> Complex:
        angles = (self.radians * samples).astype(np.float32)
        turns: Complex = np.cos(angles) + 1j * np.sin(angles)
        return turns

    def phases(self, clock: Clock, times: Real) -> Complex:
        """(bin, frame): the second recorder's phase against the first's, or 0 where either is silent."""
        spectra = self.spectra(clock, times)
        cross = spectra[:, 1] * spectra[:, 0].conj()
        unit: Complex = cross / (np.abs(cross) + np.float32(1e-6 * np.abs(cross).mean() + TINY))
        return unit


def _coherence(phases: Complex) -> float:
    """How much better than by chance each band keeps one phase through the frames."""
    return float(power(phases.sum(1)).sum() / (power(phases).sum() + TINY))


def find_clock(first: Signal, second: Signal) -> Clock | None:
    """Both are one channel. `Clock()` if they are in step already, and None if they share no sound."""
    pair = _Pair(first, second)
    if min(first.seconds, second.seconds) < SHORTEST_OVERLAP_S or _plainly_in_step(pair):
        return Clock()
    middle = min(first.length, second.length) / 2
    clock, coherence = _lock(pair, Clock(), min(middle, FIRST_SPAN_S * pair.rate))
    if coherence < 2 * COHERENT:
        guesses = spread(lambda guess: _lock(pair, Clock(guess[0]), guess[1]), likely_starts(first, second))
        clock, coherence = max([(clock, coherence), *guesses], key=lambda locked: locked[1])
    if coherence < COHERENT:
        return None
    times = pair.times(clock)
    centre = float(times.mean())
    clock = _refine_drift(pair, _centred(pair, clock, times), times)
    steady = clock.steered(centre, -clock.drift)
    gain = _coherence(pair.phases(clock, times)) / _coherence(pair.phases(steady, times))
    if gain > LEAST_GAIN and abs(clock.drift) * np.ptp(times) > LEAST_SLIP_S * pair.rate:
        return clock
    return Clock(round(steady.start)) if abs(steady.start) > ACOUSTIC_S * pair.rate else Clock()


def _plainly_in_step(pair: _Pair) -> bool:
    """A quick way out for a plain mixture, whose channels are in phase or opposed from start to end."""
    squared = (pair.phases(Clock(), pair.times(Clock(), most=12)) ** 2).real[len(pair.radians) // 4 :]
    return all(half.mean() > 0.1 for half in np.array_split(squared, 2, axis=1))


def _lock(pair: _Pair, clock: Clock, anchor: float) -> tuple[Clock, float]:
    """The drift that makes the bands most coherent: roughly on a short span, then more finely on ever longer ones."""
    low, high = pair.overlap(clock)
    if high - low < SHORTEST_OVERLAP_S * pair.rate:
        return clock, 0
    span, doubt = FIRST_SPAN_S * pair.rate, MAX_DRIFT_PPM * 1e-6
    while True:
        times = pair.times(clock, anchor, span)
        centre = float(times.mean())
        step = pair.rate / (2 * TOP_HZ * (np.ptp(times) + pair.stft.size))
        reach = int(doubt / step) + 1
        phases = pair.phases(clock, times) * pair.advance(-reach * step * (times - centre))
        turn, sums = pair.advance(step * (times - centre)), np.empty(2 * reach + 1)
        for index in range(len(sums)):
            sums[index] = power(phases.sum(1)).sum()
            phases *= turn
        clock = clock.steered(centre, (int(sums.argmax()) - reach) * step)
        if span >= high - low:
            return clock, float(sums.max() / (power(phases).sum() + TINY))
        span, doubt = span * WIDENING, 3 * step


def _centred(pair: _Pair, clock: Clock, times: Real) -> Clock:
    """Talkers on either side lead on either recorder. The true offset is taken to lie midway between them."""
    phases = pair.phases(clock, times)
    correlation = np.abs(np.fft.fftshift(np.fft.irfft(phases.mean(1), pair.stft.size)))
    strongest = int(correlation.argmax())
    near = np.abs(np.arange(len(correlation)) - strongest) < ACOUSTIC_S * pair.rate
    strong = np.flatnonzero(near & (correlation > 0.6 * correlation[strongest]))
    lag = (strong[0] + strong[-1]) / 2 - pair.stft.hop
    return Clock(clock.start - lag, clock.drift)


def _refine_drift(pair: _Pair, clock: Clock, times: Real) -> Clock:
    """Climbs the separation's own likelihood by the paper's delay rule, Δd ∝ score(u) · w · ẋ, with Newton's step."""
    centre = float(times.mean())
    spectra = pair.spectra(clock, times)
    spectra /= np.sqrt(power(spectra).mean(2, keepdims=True)) + np.float32(SILENT_POWER)
    elapsed, more_drift = times - centre, 0.0
    demixing = np.tile(np.eye(2, dtype=complex), (len(spectra), 1, 1))
    for _ in range(REFINEMENTS):
        outer = Outer.of(spectra)
        weights = 1 / SourceModel(bins=None).variance(outer.powers(demixing), 1e-3)[0]
        demixing = iterative_projection(demixing, outer.covariances(weights, 1e-5) + 1e-9 * np.eye(2))
        # Only the product of an output's two terms depends on the delay between them.
        gains = demixing[..., 0].conj() * demixing[..., 1]
        cross = (gains @ weights) * spectra[:, 0].conj() * spectra[:, 1]
        leverage = pair.radians * elapsed
        curvature = -(leverage**2 * cross.real).sum()
        if curvature <= 0:
            break
        step = float((leverage * cross.imag).sum() / curvature)
        spectra[:, 1] *= pair.advance(step * elapsed)
        more_drift += step
    return clock.steered(centre, more_drift)
