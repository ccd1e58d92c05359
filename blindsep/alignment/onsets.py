"""Finds roughly where a stretch of one recording lies in another, from the moments at which sounds begin.

A change of level in a band does not depend on how loud a recorder hears a talker, nor much on its clock.
"""

from functools import cached_property

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, Real, fast_length, power
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import spread
from blindsep.dsp.stft import Stft

STEP_S = 0.016
WINDOW_S = 0.032
BAND_EDGES_HZ = 150, 350, 600, 900, 1300, 1800, 2400, 3100, 3600
PROBE_S = 12  # holds some forty syllables, and the fastest drift smears it by under two steps
STEPS_AT_ONCE = 2048
BLOCK_STEPS = 4096  # the search goes by overlap-save, so that its time follows the recording's length
LARGEST_RISE = 2.0  # in log power. A click counts no more than a syllable


class OnsetSearch:
    """In one channel."""

    def __init__(self, signal: Narrowed) -> None:
        self._signal, self._probe = signal, round(PROBE_S / STEP_S)

    def offset_of(self, other: Narrowed, start_s: float, stop_s: float, near_s: float) -> float:
        """The likeliest offset of the middle of a stretch of `other`. Of equals, as in a loop, the nearest one."""
        steps = min(self._probe, round((stop_s - start_s) / STEP_S))
        first = max(0, round((start_s + stop_s) / 2 / STEP_S) - steps // 2)
        probe = np.fft.rfft(_onsets(other, first, min(first + steps, _steps(other))), BLOCK_STEPS)
        scores = np.fft.irfft(np.einsum("kbf,bf->kf", self._blocks, probe.conj()))[:, : -self._probe].ravel()
        offsets = (np.arange(len(scores)) - self._probe - first) * STEP_S
        peaks = np.flatnonzero(scores >= scores.max() - 0.1 * abs(scores.max()))
        return float(offsets[peaks[np.abs(offsets[peaks] - near_s).argmin()]])

    @cached_property
    def _blocks(self) -> Complex:
        """(block, band, point): the spectra of the whole recording's onsets, after a probe's length of silence."""
        steps, hop = _steps(self._signal), BLOCK_STEPS - self._probe
        starts = range(0, steps, STEPS_AT_ONCE)
        parts = spread(lambda first: _onsets(self._signal, first, min(first + STEPS_AT_ONCE, steps)), starts)
        onsets = np.pad(np.hstack(parts), [(0, 0), (self._probe, 0)])
        return np.array(
            [np.fft.rfft(onsets[:, at:][:, :BLOCK_STEPS], BLOCK_STEPS) for at in range(0, onsets.shape[1], hop)]
        )


def _steps(signal: Narrowed) -> int:
    return max(1, int(signal.signal.seconds / STEP_S))


def _onsets(signal: Narrowed, first: int, stop: int) -> Real:
    """(band, step): the rise in log power at each step, less its mean."""
    size = fast_length(max(4, round(WINDOW_S * signal.exact_rate)))
    starts = np.round(np.arange(first - 1, stop) * STEP_S * signal.exact_rate).astype(int)
    samples = signal.read(int(starts[0]), int(starts[-1]) + size)[0]
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[starts - starts[0]] * Stft(size, size // 2).window
    bands = np.digitize(np.fft.rfftfreq(size, 1 / signal.exact_rate), BAND_EDGES_HZ) == np.arange(1, 9)[:, None]
    levels = bands.astype(np.float32) @ power(np.fft.rfft(frames, norm="ortho")).T
    rises = np.diff(np.log(levels + 1e-5 * levels.mean(1, keepdims=True) + TINY)).clip(0, LARGEST_RISE)
    centred: Real = (rises - rises.mean(1, keepdims=True)).astype(np.float32)
    return centred
