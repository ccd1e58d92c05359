"""Refines a drift until a fixed filter can cancel by 50 dB, which takes a hundredth of a sample over the recording.

It climbs the likelihood of the two channels' separation by Bell and Sejnowski's delay rule, Δd ∝ score(u) · w · ẋ,
with Newton's step.
"""

from dataclasses import replace

import numpy as np

from blindsep.alignment.clock import Clock
from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.outer import Outer
from blindsep.dsp.arrays import SILENT_POWER, power, rotation
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft

WINDOW_S, TOP_HZ = 0.256, 3000
MOST_FRAMES = 240
STEPS = 8
LARGEST_SLIP_S = 2e-4  # the matches are surer than this, so a larger correction follows a sway


def refined(clock: Clock, first: Signal, second: Signal) -> Clock:
    """Both signals are one channel at one rate. It learns from the clock's longest piece."""
    stft, rate = Stft.lasting(WINDOW_S, first.rate), first.rate
    start, stop, offset = max(clock.pieces(second.seconds), key=lambda piece: piece[1] - piece[0])
    low = max(0, offset + start / (1 + clock.drift)) * rate
    high = min(first.seconds, offset + stop / (1 + clock.drift)) * rate - stft.size
    if (count := min(MOST_FRAMES, int((high - low) // stft.hop))) < 8:
        return clock
    starts = np.linspace(low, high, count).astype(int)
    own = (starts + stft.hop - offset * rate) * (1 + clock.drift) - stft.hop
    pairs = (first, starts), (second, np.round(own).astype(int))
    frames = [signal.read(at, at + stft.size)[0] for signal, places in pairs for at in places.tolist()]
    spectra = stft.transform(np.array(frames), stft.bins_under(TOP_HZ, rate)).reshape(-1, 2, count)
    radians = 2 * np.pi * np.arange(len(spectra))[:, None] / stft.size
    spectra[:, 1] *= rotation(radians * (own - np.round(own)))
    spectra /= np.sqrt(power(spectra).mean(2, keepdims=True)) + np.float32(SILENT_POWER)
    leverage, change = radians * (starts - starts.mean()), 0.0
    demixing = np.tile(np.eye(2, dtype=complex), (len(spectra), 1, 1))
    for _ in range(STEPS):
        outer = Outer.of(spectra)
        weights = 1 / (outer.powers(demixing).mean(0) + 1e-3)
        demixing = iterative_projection(demixing, outer.covariances(weights, 1e-5) + 1e-9 * np.eye(2))
        # Only the product of an output's two terms depends on the delay between them.
        cross = ((demixing[..., 0].conj() * demixing[..., 1]) @ weights) * spectra[:, 0].conj() * spectra[:, 1]
        if (curvature := -(leverage**2 * cross.real).sum()) <= 0:
            break
        step = float((leverage * cross.imag).sum() / curvature)
        spectra[:, 1] *= rotation(step * leverage)
        change += step
    if abs(change) * (high - low) > LARGEST_SLIP_S * rate:
        return clock
    drift = clock.drift + change
    moved = (start + stop) / 2 * (1 / (1 + clock.drift) - 1 / (1 + drift))
    return replace(clock, offsets=tuple(each + moved for each in clock.offsets), drift=drift)
