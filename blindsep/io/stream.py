"""WAV in and out as it happens, for live use."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from typing import IO

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.errors import InputError
from blindsep.io import wav
from blindsep.io.audiofile import check_finite, check_layout, output_encoding
from blindsep.io.inputs import PathLike, name_of, open_stream
from blindsep.io.interrupts import Hold, StoppedError
from blindsep.io.mark import unmarked
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import Encoding
from blindsep.io.writer import check_result

RELEASE_DB_PER_S = 6
"""How fast the level comes back after a peak: slowly enough not to pump."""


class InputStream:
    def __init__(self, path: PathLike) -> None:
        self._file, self.name = open_stream(path), name_of(path)
        header = wav.read_header(self._file.read)
        if not header or not header.encoding:
            self._file.close()
            raise InputError(
                f"{self.name} is empty or not plain WAV, which live use needs. Try: ffmpeg -i INPUT -f wav -"
            )
        check_layout(self.name, header.rate, header.channels)
        self.rate, self.channels, self.length = header.rate, header.channels, 0
        self._header, self._stored, self.metadata = header, header.encoding, unmarked(header.metadata)
        self.encoding = output_encoding(header.encoding)
        self.fault: InputError | None = None
        """What ended the stream early."""

    def blocks(self, size: int, hold: Hold) -> Iterator[Real]:
        """Up to the end, a signal, or a sample that is no number."""
        frame_bytes, is_known, rest = self._stored.size * self.channels, False, b""
        with self._file, suppress(StoppedError):
            for piece in self._pieces(size * frame_bytes, hold):
                data = rest + piece
                rest = data[len(data) - len(data) % frame_bytes :]
                if not is_known and data.strip(b"\0"):
                    self._stored, is_known = self._stored.as_in(data), True
                try:
                    block = check_finite(self.name, self._stored.decode(data, self.channels), self.rate, self.length)
                except InputError as error:
                    self.fault = error
                    return
                self.length += block.shape[1]
                yield block

    def _pieces(self, size: int, hold: Hold) -> Iterator[bytes]:
        """The stated length ends the stream only if no samples follow it."""

        def read(count: int) -> bytes:
            with hold.waiting():
                return self._file.read(count)

        if (left := self._header.data_bytes) is not None:
            while piece := read(min(size, left)):
                left -= len(piece)
                yield piece
            if not wav.samples_go_on(self._header, following := read(wav.TRAILER_BYTES)):
                return
            yield following
        while piece := read(size):
            yield piece


class OutputStream:
    """Sends each block on at once. A file that has a name gets its true length at the end, however that comes."""

    def __init__(self, rate: int, channels: int, encoding: Encoding, metadata: Metadata) -> None:
        self._rate, self._channels, self._encoding, self._metadata = rate, channels, encoding, metadata
        self._gain, self._length = 1.0, 0
        self.lowest_gain = 1.0

    def write(self, file: IO[bytes], blocks: Iterable[Real], hold: Hold, is_named: bool) -> None:
        file.write(self._header(None, is_named))
        try:
            for block in blocks:
                data = self._encoding.encode(self._limited(block))
                with nullcontext() if is_named else hold.waiting():  # a pipe's reader may have stalled
                    file.write(data)
                    file.flush()
                self._length += block.shape[1]
        except StoppedError:
            return
        finally:
            if is_named:
                file.write(bytes(file.tell() % 2))
                file.seek(0)
                file.write(self._header(self._length, is_named))
                file.flush()
                os.fsync(file.fileno())

    def _header(self, length: int | None, growing: bool) -> bytes:
        return wav.make_header(self._rate, self._channels, self._encoding, length, self._metadata, growing)

    def _limited(self, block: Real) -> Real:
        """The peak to come is unknown, so the gain falls whenever a block would clip, and then recovers."""
        overshoot, count, earlier = check_result(self._encoding.overshoot(block)), block.shape[1], self._gain
        if earlier == 1 and overshoot <= 1:
            return block
        recovered = earlier * 10 ** (RELEASE_DB_PER_S * count / self._rate / 20)
        self._gain = min(1, recovered, 0.999 / max(overshoot, 1e-9))
        self.lowest_gain = min(self.lowest_gain, self._gain)
        # Gliding down until the first sample that would clip avoids a click.
        reached = int((np.abs(block).max(0) * earlier > 0.999).argmax()) if self._gain < earlier else count
        limited: Real = block * np.interp(np.arange(count), [-1, reached], [earlier, self._gain])
        return limited
