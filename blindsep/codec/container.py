"""The bytes of an .ace file around the packets. All of it is checked without loading a kernel or a model."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import IO

from blindsep.codec.layout import Layout, layout_at
from blindsep.codec.shaping import Shaping
from blindsep.errors import InputError
from blindsep.limits import MAX_CHANNELS, MAX_RATE

MAGIC = b"\x89ACE"
VERSION = 2
MARKER = b"\xacP"
_HEADER = struct.Struct("<4sBBIQ8s6B")
_SINCE_2 = struct.Struct("<B8sI")
_FRAME = struct.Struct("<2sII")
_CHECK = struct.Struct("<I")
SAMPLE_FORMATS = "pcm16", "pcm24", "pcm32", "float", "double"
MOST_METADATA_BYTES = 2**27
FRAME_BYTES = _FRAME.size + _CHECK.size
LOWEST_RATE = 1000
MOST_BYTES_EACH = 5
"""For each coefficient: a token of 16 bits, 15 raw bits, a sign, and a share of the envelope."""
_SEARCH_BYTES = 2**16


@dataclass(frozen=True)
class Header:
    channels: int
    rate: int
    length: int
    model: bytes
    shaping: Shaping
    sample_format: str = "pcm16"
    """What the decoded audio needs."""
    mark: bytes = bytes(8)
    """A fingerprint of the input."""
    metadata_bytes: int = 0
    version: int = VERSION

    @property
    def size(self) -> int:
        """With the metadata: where the packets start."""
        return len(self._fields) + _CHECK.size + self.metadata_bytes

    @property
    def layout(self) -> Layout:
        return layout_at(self.rate)

    @property
    def pairs(self) -> int:
        """The packets of one chunk: channels go two by two."""
        return -(-self.channels // 2)

    @property
    def chunks(self) -> int:
        return -(-self.length // self.layout.chunk)

    @property
    def packets(self) -> int:
        return self.chunks * self.pairs

    def channels_of(self, packet: int) -> range:
        first = 2 * (packet % self.pairs)
        return range(first, min(first + 2, self.channels))

    def samples_of(self, packet: int) -> range:
        """The last chunk runs on to a whole number of seams."""
        start, seam = packet // self.pairs * self.layout.chunk, self.layout.seam
        return range(start, min(start + self.layout.chunk, -(-self.length // seam) * seam))

    def seconds_at(self, packet: int) -> float:
        return min(self.samples_of(packet).start, self.length) / self.rate

    @cached_property
    def _fields(self) -> bytes:
        first = MAGIC, self.version, self.channels, self.rate, self.length, self.model, *astuple(self.shaping)
        later = SAMPLE_FORMATS.index(self.sample_format), self.mark, self.metadata_bytes
        return _HEADER.pack(*first) + _SINCE_2.pack(*later) * (self.version > 1)

    def to_bytes(self) -> bytes:
        return self._fields + _CHECK.pack(zlib.crc32(self._fields))

    def framed(self, packet: int, payload: bytes) -> bytes:
        """The checksum continues the header's, so a packet from another file does not pass."""
        body = _FRAME.pack(MARKER, packet, len(payload)) + payload
        return body + _CHECK.pack(zlib.crc32(body, zlib.crc32(self._fields)))


@dataclass(frozen=True)
class Contents:
    header: Header
    size: int
    places: dict[int, tuple[int, int]]
    """The offset and length of each intact packet's payload."""
    faults: tuple[str, ...]
    """What is wrong with the file, and where."""
    metadata: bytes


def packed_metadata(metadata: bytes) -> bytes:
    return metadata and zlib.compress(metadata, 9)


def read_header(file: IO[bytes], name: str) -> Header:
    file.seek(0)
    data = file.read(_HEADER.size + _SINCE_2.size + _CHECK.size)
    if not data.startswith(MAGIC):
        raise InputError(f"{name} is not an .ace file. ace-encode makes them.")
    if data[len(MAGIC) : len(MAGIC) + 1] > bytes([VERSION]):
        raise InputError(f"{name} is from a newer blindsep, or is damaged. Upgrade to read it.")
    is_first = data[len(MAGIC) : len(MAGIC) + 1] == b"\1"
    if len(data) < _HEADER.size + _SINCE_2.size * (not is_first) + _CHECK.size:
        raise InputError(f"{name} is cut short: it ends inside its header.")
    _, version, channels, rate, length, model, *shaping = _HEADER.unpack_from(data)
    form, mark, metadata_bytes = (0, bytes(8), 0) if is_first else _SINCE_2.unpack_from(data, _HEADER.size)
    sample_format = SAMPLE_FORMATS[form % len(SAMPLE_FORMATS)]
    header = Header(channels, rate, length, model, Shaping(*shaping), sample_format, mark, metadata_bytes, version)
    possible = 1 <= channels <= MAX_CHANNELS and LOWEST_RATE <= rate <= MAX_RATE and 0 < header.packets < 2**32
    if not (possible and version and metadata_bytes <= MOST_METADATA_BYTES and data.startswith(header.to_bytes())):
        raise InputError(f"{name} is damaged in its header, so nothing in it can be recovered.")
    return header


def read_contents(file: IO[bytes], name: str) -> Contents:
    """Checks every packet. After a bad one, it searches on for the next that is intact."""
    header, size = read_header(file, name), file.seek(0, os.SEEK_END)
    places: dict[int, tuple[int, int]] = {}
    faults: list[str] = []
    expected, end, metadata = 0, header.size, _read_metadata(file, header)
    if metadata is None:
        faults.append("damaged in its tags and timecode")
    for packet, offset, length in _intact(file, header, size):
        if packet > expected or offset > end:
            lost = f"{header.seconds_at(expected):.1f} s to {header.seconds_at(packet + header.pairs - 1):.1f} s"
            faults.append(f"damaged at byte {end}" + f", which holds {lost}" * (packet > expected))
        places[packet] = offset + _FRAME.size, length
        expected, end = packet + 1, offset + FRAME_BYTES + length
    if expected < header.packets:
        whole = f"{header.seconds_at(expected):.1f} s of {header.length / header.rate:.1f} s"
        faults.append(f"cut short or damaged at byte {end}: its sound ends after {whole}")
    elif end < size:
        faults.append(f"followed by other data from byte {end}")
    return Contents(header, size, places, tuple(faults), metadata or b"")


def _read_metadata(file: IO[bytes], header: Header) -> bytes | None:
    """None if it is damaged."""
    if not header.metadata_bytes:
        return b""
    file.seek(header.size - header.metadata_bytes)
    unpacker = zlib.decompressobj()
    with suppress(zlib.error):
        metadata = unpacker.decompress(file.read(header.metadata_bytes), MOST_METADATA_BYTES)
        return metadata if unpacker.eof else None
    return None


def _intact(file: IO[bytes], header: Header, size: int) -> Iterator[tuple[int, int, int]]:
    """(packet, offset, payload length), in rising order of packet."""
    largest = 2 * MOST_BYTES_EACH * header.layout.chunk
    patience = 8 * size + largest  # bounds the work on a file full of false markers
    expected, offset = 0, header.size
    while offset + FRAME_BYTES <= size and expected < header.packets and patience > 0:
        file.seek(offset)
        start = file.read(_FRAME.size)
        marker, packet, length = _FRAME.unpack(start)
        # Every packet before this one took some bytes, which keeps a tiny file from claiming days of silence.
        placed = expected <= packet < header.packets and packet * FRAME_BYTES <= offset
        if marker == MARKER and placed and length <= min(largest, size - offset - FRAME_BYTES):
            rest = file.read(length + _CHECK.size)
            if header.framed(packet, rest[:length]) == start + rest:
                yield packet, offset, length
                expected, offset = packet + 1, offset + FRAME_BYTES + length
                continue
            patience -= length
        offset = _next_marker(file, offset + 1)


def _next_marker(file: IO[bytes], offset: int) -> int:
    """Its offset, or one at the end of the file. Short reads come first, in case markers are dense."""
    reach = 64
    while True:
        file.seek(offset)
        data = file.read(reach)
        if (found := data.find(MARKER)) >= 0:
            return offset + found
        if len(data) < reach:
            return offset + len(data)
        offset, reach = offset + reach - 1, min(4 * reach, _SEARCH_BYTES)


def least_bytes(rate: int, channels: int, length: int) -> int:
    """The size of a file whose packets hold their fixed fields and next to nothing else."""
    header = Header(channels, rate, length, b"", Shaping())
    return header.size + header.packets * (FRAME_BYTES + 24 + header.layout.bands * (channels > 1))
