"""The short-time Fourier transform, on a grid of frames that is fixed to the signal's timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import Complex, Real, fast_length
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import BLOCK_VALUES, Samples, Signal
from blindsep.limits import MAX_WINDOW

CACHED_VALUES = 2**17  # frames are transformed in pieces of this size
LEAST_FRAMES = 16  # numpy transforms several side by side
LEAST_HOP = 8  # so that there are some bins at any rate


@dataclass(frozen=True)
class Stft:
    """Hann windows of `size` samples. Frame t ends at sample (t + 1) * hop. Spectra are (bin, channel, frame)."""

    size: int
    hop: int

    def __post_init__(self) -> None:
        if not 0 < 2 * self.hop <= self.size <= min(MAX_WINDOW, 16 * self.hop) or self.size % self.hop or self.size % 2:
            raise ValueError("the window must be even, and 2 to 16 whole hops")

    @classmethod
    def lasting(cls, seconds: float, rate: int, overlap: int = 2) -> "Stft":
        """Windows of about `seconds`, rounded up to a fast size, of which `overlap` cover each sample."""
        hop = fast_length(max(LEAST_HOP, round(seconds * rate / overlap)))
        return cls(overlap * hop, hop)

    @property
    def bins(self) -> int:
        return self.size // 2 + 1

    @property
    def overlap(self) -> int:
        return self.size // self.hop

    @cached_property
    def window(self) -> Real:
        return (np.sin(np.pi * (np.arange(self.size) + 0.5) / self.size) ** 2).astype(np.float32)

    @cached_property
    def dual_window(self) -> Real:
        """The synthesis window with which analysis is undone exactly."""
        summed = (self.window**2).reshape(self.overlap, self.hop).sum(0)
        dual: Real = self.window / np.tile(summed, self.overlap)
        return dual

    def frames_over(self, start: int, stop: int) -> range:
        """The frames that touch these samples."""
        return range(start // self.hop, (stop - 1) // self.hop + self.overlap)

    def frames(self, samples: Real) -> Real:
        """A (..., frame, sample) view of every whole frame that lies inside a (..., sample) array."""
        return sliding_window_view(samples, self.size, axis=-1)[..., :: self.hop, :]

    def transform(self, samples: Real, bins: int | None = None) -> Complex:
        """The lowest `bins` of every whole frame that lies inside a (channel, sample) array.

        A (sample,) array gives (bin, frame).
        """
        frames = self.frames(samples.astype(np.float32, copy=False))
        if samples.ndim == 1:
            return self._transformed(frames).T[:bins]
        channels, count, _ = frames.shape
        spectra = np.empty((len(range(self.bins)[:bins]), channels, count), np.complex64)
        at_once = max(LEAST_FRAMES, CACHED_VALUES // self.size)
        for rows, part in product(slices(channels, -(-at_once // count)), slices(count, at_once)):
            spectra[:, rows, part] = self._transformed(frames[rows, part]).transpose(2, 0, 1)[:bins]
        return spectra

    def _transformed(self, frames: Real) -> Complex:
        # Without a norm numpy transforms float32 in double precision, at a third of the speed.
        return np.fft.rfft(frames * self.window, norm="ortho")

    def spectra(self, samples: Real) -> Complex:
        """Of every frame that touches a (channel, sample) array. `synthesise(spectra, 0, length)` undoes it."""
        return self.analyse(Samples(samples, 1))

    def analyse(self, signal: Signal, frames: range | None = None, bins: int | None = None) -> Complex:
        """The spectra of some frames of a signal, by default of all."""
        frames = frames or self.frames_over(0, signal.length)
        return self.transform(signal.read((frames.start + 1) * self.hop - self.size, frames.stop * self.hop), bins)

    def analyse_runs(self, signal: Signal, runs: Sequence[range], bins: int) -> Complex:
        """The spectra of several long runs of frames, end to end. They are made in pieces, on all cores."""
        size = max(LEAST_FRAMES, max(BLOCK_VALUES // signal.channels, 4 * signal.reach) // self.size)
        pieces = [run[part] for run in runs for part in slices(len(run), size)]
        edges = np.cumsum([0, *map(len, pieces)])
        spectra = np.empty((bins, signal.channels, edges[-1]), np.complex64)

        def fill(index: int) -> None:
            spectra[..., edges[index] : edges[index + 1]] = self.analyse(signal, pieces[index], bins)

        spread(fill, range(len(pieces)))
        return spectra

    def synthesise(self, spectra: Complex, start: int, stop: int) -> Real:
        """Samples `start` to `stop`, from the spectra of `frames_over(start, stop)`. Missing top bins are silent."""
        first = self.size - self.hop + start % self.hop
        return self.overlap_add(spectra, self.dual_window)[..., first : first + stop - start]

    def overlap_add(self, spectra: Complex, window: Real) -> Real:
        """Every frame back in time under this window, from the start of the first to the end of the last."""
        frames = np.fft.irfft(np.ascontiguousarray(np.moveaxis(spectra, 0, -1)), self.size, norm="ortho")
        frames *= window
        *channels, count, _ = frames.shape
        hops = np.zeros((*channels, count + self.overlap - 1, self.hop), frames.dtype)
        for part in reversed(range(self.overlap)):
            hops[..., part : part + count, :] += frames[..., part * self.hop : (part + 1) * self.hop]
        return hops.reshape(*channels, -1)

    def by_frame(self, samples: Real, gain: float = 1.0) -> Complex:
        """The same frames as `spectra`, laid out as (channel, frame, bin). `from_frames` undoes it.

        A `gain` in either spares a copy of the samples.
        """
        signal, window = Samples(samples, 1), self.window * np.float32(gain)
        spectra: Complex = np.empty((len(samples), len(self.frames_over(0, signal.length)), self.bins), np.complex64)
        for part in slices(spectra.shape[1], max(1, CACHED_VALUES // self.size)):
            piece = signal.read((part.start + 1) * self.hop - self.size, part.stop * self.hop)
            np.fft.rfft(self.frames(piece.astype(np.float32, copy=False)) * window, norm="ortho", out=spectra[:, part])
        return spectra

    def from_frames(self, spectra: Complex, length: int, gain: float = 1.0) -> Real:
        channels, count, _ = spectra.shape
        samples, window = np.zeros((channels, (count + self.overlap - 1) * self.hop), np.float32), self.dual_window
        for part in slices(count, max(1, CACHED_VALUES // self.size)):
            piece = self.overlap_add(spectra[:, part].transpose(2, 0, 1), window * np.float32(gain))
            samples[:, part.start * self.hop :][:, : piece.shape[1]] += piece
        return samples[:, self.size - self.hop :][:, :length]

    def bins_under(self, top_hz: float, rate: int) -> int:
        """How many bins lie at or below a frequency."""
        return int(min(self.bins, top_hz * self.size / rate + 1))
