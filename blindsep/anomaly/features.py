"""What the scorer hears: the power in mel bands, averaged over an eighth of a second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import Real, power
from blindsep.dsp.parallel import slices, spread_lazily
from blindsep.dsp.signal import BLOCK_VALUES, Signal
from blindsep.dsp.stft import Stft

BANDS = 64
"""Narrow enough for a whine to stand out in one."""
TOP = 0.45
"""Of the sample rate. Above it, what is left depends on the resampler or the recorder's filter."""
WINDOW_S = 0.064
"""It resolves the lowest bands."""
FRAMES_AVERAGED, FRAMES_APART = 8, 4
"""Averaging steadies the levels of noise. A vector every 64 ms is still quick enough to follow a beat."""
LAST_SECOND = 17
"""The vectors in about a second: odd, so that they have a median."""
STEADIEST_DB = 0.3
"""Nothing is taken to vary by less, or a hum that never changed would make any change look vast."""


@dataclass(frozen=True)
class MelBands:
    """`filters` is (band, bin). Vector v covers `span` samples from `v * step`."""

    filters: Real

    @classmethod
    def at(cls, rate: int) -> "MelBands":
        """Triangles of equal area on Slaney's mel scale. librosa makes the same, but loads numba and scipy first."""
        hertz = np.fft.rfftfreq(1 << max(9, round(np.log2(WINDOW_S * rate))), 1 / rate)
        # The scale is linear up to 1 kHz, which is 15 mels. Above that, 27 mels make a factor of 6.4.
        top, step = TOP * rate / 1000, np.log(6.4) / 27
        mels = np.linspace(0, 15 * top if top < 1 else 15 + np.log(top) / step, BANDS + 2)
        corners = sliding_window_view(1000 * np.where(mels < 15, mels / 15, np.exp(step * (mels - 15))), 3)
        return cls(np.array([np.interp(hertz, own, [0, 2 / (own[2] - own[0]), 0]) for own in corners], np.float32))

    @property
    def stft(self) -> Stft:
        size = 2 * (self.filters.shape[1] - 1)
        return Stft(size, size // 4)

    @property
    def step(self) -> int:
        return FRAMES_APART * self.stft.hop

    @property
    def span(self) -> int:
        return self.stft.size + (FRAMES_AVERAGED - 1) * self.stft.hop

    def middles(self, signal: Signal) -> Real:
        """The time of each vector. None reaches past the signal's ends, where the silence would look unusual."""
        count = max(0, (signal.length - self.span) // self.step + 1)
        return (np.arange(count) * self.step + self.span / 2) / signal.rate

    def powers(self, signal: Signal) -> Iterator[Real]:
        """Consecutive blocks of (vector, channel, band)."""
        stft, count = self.stft, len(self.middles(signal))

        def block(vectors: slice) -> Real:
            samples = signal.read(vectors.start * self.step, (vectors.stop - 1) * self.step + self.span)
            bands = np.tensordot(power(stft.transform(samples)), self.filters, (0, 1)).astype(float)
            means: Real = sliding_window_view(bands, FRAMES_AVERAGED, axis=1)[:, ::FRAMES_APART].mean(3)
            return means.swapaxes(0, 1)

        at_once = max(1, BLOCK_VALUES // signal.channels // self.step)
        return spread_lazily(block, slices(count, at_once) if count else [])


def last_seconds(levels: Real, before: Real | None = None) -> Real:
    """For each of some (vector, channel, band) levels, the second up to it: (vector, channel, band, `LAST_SECOND`).

    `before` are the levels that came just before these. Vectors with less than a second behind them get the first.
    """
    known = levels if before is None else np.concatenate([before[1 - LAST_SECOND :], levels])
    filled = np.pad(known, [(0, max(LAST_SECOND - len(known), 0)), (0, 0), (0, 0)], "symmetric")
    starts = np.arange(len(known) - len(levels), len(known)) + 1 - LAST_SECOND
    windows: Real = sliding_window_view(filled.astype(np.float32), LAST_SECOND, axis=0)[np.maximum(starts, 0)]
    return windows
