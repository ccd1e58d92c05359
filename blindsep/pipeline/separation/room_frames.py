"""The excerpt that a room is learnt from, and the frames in which it is looked at."""

from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import Complex, Integers, Real, fast_length
from blindsep.dsp.excerpt import excerpt
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Samples, Signal
from blindsep.dsp.stft import Stft

EXCERPT_S, PER_CHANNEL_S, STRETCH_S = 30, 8, 5
MOST_VALUES = 2**24
DENSE_VALUES = 2**21
PIECE_VALUES = 2**19
PIECES = 6
UNIT_S = 0.064
WINDOW_UNITS = 8
LEAST_WINDOWS = 15  # with fewer in a recording, the order of the bins cannot be told


@dataclass(frozen=True)
class Study:
    samples: Real
    """(channel, sample), each channel centred and at unit level"""
    gains: Real
    """Each channel's true level, as a part of the loudest's."""
    rate: int

    @classmethod
    def of(cls, signal: Signal) -> "Study":
        seconds = min(max(EXCERPT_S, PER_CHANNEL_S * signal.channels), MOST_VALUES / (signal.rate * signal.channels))
        stretches = excerpt(signal, seconds, min(STRETCH_S, seconds / signal.channels))
        samples = np.empty((signal.channels, sum(stretch.shape[1] for stretch in stretches)), np.float32)
        gains = np.empty(signal.channels)
        for channel in range(signal.channels):
            wave = np.concatenate([stretch[channel] for stretch in stretches], dtype=float)
            wave -= wave.mean()
            gains[channel] = wave.std() + 1e-300
            samples[channel] = wave / gains[channel]
        return cls(samples, np.maximum(gains / gains.max(), 1e-6), signal.rate)

    def only(self, channels: Integers) -> "Study":
        return replace(self, samples=self.samples[channels], gains=self.gains[channels])

    def shortened(self, sources: int) -> "Study":
        """For work that grows with sources times channels: even pieces, as many as the limit allows."""
        channels, length = self.samples.shape
        excess = length * sources * channels / MOST_VALUES
        if excess <= 1:
            return self
        pieces = np.array_split(self.samples, PIECES, axis=1)
        return replace(self, samples=np.hstack([piece[:, : int(piece.shape[1] / excess)] for piece in pieces]))

    @property
    def seconds(self) -> float:
        return float(self.samples.shape[1] / self.rate)

    @property
    def unit(self) -> int:
        """Samples of which every window and filter is a whole number, so that their spectra share a grid."""
        return 2 * fast_length(max(1, round(self.rate * min(UNIT_S, self.seconds / 2 / LEAST_WINDOWS) / 2)))

    def stft(self, overlap: int, least_windows: int = LEAST_WINDOWS, most_units: int = WINDOW_UNITS) -> Stft:
        """The longest window that leaves enough frames."""
        size = self.unit * int(np.clip(self.samples.shape[1] // (least_windows * self.unit), 2, most_units))
        return Stft(size, size // overlap)

    def stft_to_unmix(self, sources: int) -> Stft:
        """Up to twice as long where each source has frames enough. Frames overlap more where they are few."""
        units = np.clip(self.samples.shape[1] // (LEAST_WINDOWS * sources * self.unit), WINDOW_UNITS, 2 * WINDOW_UNITS)
        return self.stft(4 if self.samples.size <= DENSE_VALUES else 2, most_units=int(units))

    def spectra(self, stft: Stft, top_hz: float = np.inf) -> Complex:
        signal = Samples(self.samples, self.rate)
        frames, bins = stft.frames_over(0, signal.length), int(min(stft.bins, top_hz * stft.size / self.rate + 1))
        spectra = np.empty((bins, signal.channels, len(frames)), np.complex64)

        def fill(part: slice) -> None:
            spectra[..., part] = stft.analyse(signal, frames[part], bins)

        spread(fill, slices(len(frames), max(8, PIECE_VALUES // (stft.size * signal.channels))))
        return spectra
