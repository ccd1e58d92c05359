"""One stream of audio from a file, as a signal."""

from typing import IO, Any

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import slices
from blindsep.dsp.shared_file import SharedFile
from blindsep.dsp.signal import Samples, Signal
from blindsep.errors import InputError
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import ENCODINGS, Encoding
from blindsep.limits import MAX_CHANNELS, MAX_RATE, MAX_SAMPLE

DECODED_VALUES = 2**20  # at a time, since decoding makes three copies


class AudioFile(Signal):
    name: str
    form: str
    """The container and coding, in words."""
    encoding: Encoding
    """What an output needs in order to lose nothing of this file."""
    metadata = Metadata()
    title = ""
    """What a container calls this stream."""
    start_s = 0.0
    """A stream that starts after its container has silence up to here."""
    notes: tuple[str, ...] = ()


def check_layout(name: str, rate: int, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{name} has {channels} channels. blindsep takes 1 to {MAX_CHANNELS}.")
    if not 1 <= rate <= MAX_RATE:
        raise InputError(f"{name} has a sample rate of {rate} Hz. blindsep takes up to {MAX_RATE}.")


def check_finite(name: str, samples: Real, rate: int, start: int = 0) -> Real:
    if not -MAX_SAMPLE < samples.min(initial=0) <= samples.max(initial=0) < MAX_SAMPLE:
        sample, channel = np.argwhere(~(np.abs(samples.T) < MAX_SAMPLE))[0]
        raise InputError(
            f"{name} holds NaN or a value too large for audio ({samples[channel, sample]:g}) in channel {channel + 1} "
            f"at {(start + sample) / rate:.3f} s. Export it again."
        )
    return samples


def output_encoding(stored: Encoding) -> Encoding:
    return ENCODINGS.get(stored.name, ENCODINGS["pcm16" if stored.bits < 16 else "double"])


class ArrayFile(Samples, AudioFile):
    """Samples in memory, standing in for a file."""

    def __init__(self, samples: Real, rate: int, name: str, encoding: Encoding) -> None:
        super().__init__(samples, rate)
        self.name, self.form, self.encoding = name, str(samples.dtype), encoding


class RawFile(AudioFile):
    """Interleaved samples in a range of a file's bytes. It takes over the file."""

    def __init__(self, file: IO[bytes], name: str, rate: int, channels: int, stored: Encoding, where: range) -> None:
        self._bytes, self._stored, self._offset = SharedFile(file), stored, where.start
        check_layout(name, rate, channels)
        self.name, self.rate, self.channels = name, rate, channels
        self.form, self.encoding = f"WAV, {stored.name}", output_encoding(stored)
        self._frame_bytes = stored.size * channels
        self.length = len(where) // self._frame_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the samples themselves: the file may have no name."""
        return ArrayFile, (self.whole(), self.rate, self.name, self.encoding), {"metadata": self.metadata}

    def _within(self, start: int, stop: int) -> Real:
        parts = slices(stop - start, DECODED_VALUES // self.channels)
        if len(parts) == 1:
            return self._piece(start, stop)
        samples = np.empty((self.channels, stop - start), self._stored.precision)
        for part in parts:
            samples[:, part] = self._piece(start + part.start, start + part.stop)
        return samples

    def _piece(self, start: int, stop: int) -> Real:
        count = (stop - start) * self._frame_bytes
        data = self._bytes.read(self._offset + start * self._frame_bytes, count)
        if len(data) < count:
            raise InputError(f"{self.name} became shorter while it was being read.")
        samples = self._stored.decode(data, self.channels)
        return check_finite(self.name, samples, self.rate, start) if self._stored.is_float else samples
