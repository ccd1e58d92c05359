"""The bytes of an .ace file around the packets. All of it is checked without loading a kernel or a model."""

import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import IO

from blindsep.codec.layout import Layout, layout_at
from blindsep.codec.shaping import Shaping
from blindsep.errors import InputError
from blindsep.limits import MAX_CHANNELS, MAX_RATE

MAGIC = b"\x89ACE"
VERSION = 1
MARKER = b"\xacP"
_HEADER = struct.Struct("<4sBBIQ8s6B")
_FRAME = struct.Struct("<2sII")
_CHECK = struct.Struct("<I")
HEADER_BYTES = _HEADER.size + _CHECK.size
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
        return _HEADER.pack(MAGIC, VERSION, self.channels, self.rate, self.length, self.model, *astuple(self.shaping))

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


def read_header(file: IO[bytes], name: str) -> Header:
    file.seek(0)
    data = file.read(HEADER_BYTES)
    if not data.startswith(MAGIC):
        raise InputError(f"{name} is not an .ace file. ace-encode makes them.")
    if data[len(MAGIC) : len(MAGIC) + 1] > bytes([VERSION]):
        raise InputError(f"{name} is from a newer blindsep, or is damaged. Upgrade to read it.")
    if len(data) < HEADER_BYTES:
        raise InputError(f"{name} is cut short: it ends inside its header.")
    _, _, channels, rate, length, model, *shaping = _HEADER.unpack_from(data)
    header = Header(channels, rate, length, model, Shaping(*shaping))
    possible = 1 <= channels <= MAX_CHANNELS and LOWEST_RATE <= rate <= MAX_RATE and 0 < header.packets < 2**32
    if not possible or header.to_bytes() != data:
        raise InputError(f"{name} is damaged in its header, so nothing in it can be recovered.")
    return header


def read_contents(file: IO[bytes], name: str) -> Contents:
    """Checks every packet. After a bad one, it searches on for the next that is intact."""
    header, size = read_header(file, name), file.seek(0, os.SEEK_END)
    places: dict[int, tuple[int, int]] = {}
    faults: list[str] = []
    expected, end = 0, HEADER_BYTES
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
    return Contents(header, size, places, tuple(faults))


def _intact(file: IO[bytes], header: Header, size: int) -> Iterator[tuple[int, int, int]]:
    """(packet, offset, payload length), in rising order of packet."""
    largest = 2 * MOST_BYTES_EACH * header.layout.chunk
    patience = 8 * size + largest  # bounds the work on a file full of false markers
    expected, offset = 0, HEADER_BYTES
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
    return HEADER_BYTES + header.packets * (FRAME_BYTES + 24 + header.layout.bands * (channels > 1))
