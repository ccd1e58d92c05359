"""The bytes of an .ace file around the packets. All of it is checked without loading a kernel or a model."""

import math
import os
import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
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
_SINCE_2 = struct.Struct("<B8sIB2f")
_FRAME = struct.Struct("<2sII")
_CHECK = struct.Struct("<I")
SAMPLE_FORMATS = "pcm16", "pcm24", "pcm32", "float", "double"
MODES = TRANSFORM, SPEECH = "transform", "speech"
NARROW_RATE, WIDE_RATE = 8000, 16000
"""The rates at which the speech mode works."""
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
    shaping: Shaping = Shaping()  # noqa: RUF009 (it is frozen)
    sample_format: str = "pcm16"
    """To decode to: 16 bits, unless the sound is very quiet."""
    mark: bytes = bytes(8)
    """A fingerprint of the input."""
    metadata_bytes: int = 0
    mode: str = TRANSFORM
    peaks: tuple[float, float] = (-math.inf, math.inf)
    """No decoded sample lies outside these, so a decoder knows before it starts whether any will clip."""
    version: int = VERSION

    @property
    def tune(self) -> str:
        return "listening" if self.mode == SPEECH else self.shaping.tune

    @property
    def coded_rate(self) -> int:
        """The rate of the samples that the packets hold."""
        if self.mode == TRANSFORM:
            return self.rate
        return NARROW_RATE if self.rate <= NARROW_RATE else WIDE_RATE

    @property
    def coded_length(self) -> int:
        return -(-self.length * self.coded_rate // self.rate)

    @property
    def size(self) -> int:
        """With the metadata: where the packets start."""
        return len(self._fields) + _CHECK.size + self.metadata_bytes

    @property
    def layout(self) -> Layout:
        return layout_at(self.coded_rate)

    @property
    def pairs(self) -> int:
        """The packets of one chunk: channels go two by two."""
        return -(-self.channels // 2)

    @property
    def chunks(self) -> int:
        return -(-self.coded_length // self.layout.chunk)

    @property
    def packets(self) -> int:
        return self.chunks * self.pairs

    def channels_of(self, packet: int) -> range:
        first = 2 * (packet % self.pairs)
        return range(first, min(first + 2, self.channels))

    def samples_of(self, packet: int) -> range:
        """At the coded rate. The last chunk runs on to a whole number of seams."""
        start, seam = packet // self.pairs * self.layout.chunk, self.layout.seam
        return range(start, min(start + self.layout.chunk, -(-self.coded_length // seam) * seam))

    def packets_over(self, start: int, stop: int) -> range:
        """Those that have a part in these coded samples. Chunks overlap by a seam."""
        chunk, half = self.layout.chunk, self.layout.seam // 2
        first, last = max(start - half, 0) // chunk, min((stop + half - 1) // chunk, self.chunks - 1)
        return range(first * self.pairs, (last + 1) * self.pairs)

    def packets_for(self, start: int, stop: int) -> range:
        """The same for samples at the file's own rate."""
        return self.packets_over(start * self.coded_rate // self.rate, stop * self.coded_rate // self.rate)

    def seconds_at(self, packet: int) -> float:
        return min(self.samples_of(packet).start / self.coded_rate, self.length / self.rate)

    @cached_property
    def _fields(self) -> bytes:
        first = MAGIC, self.version, self.channels, self.rate, self.length, self.model, *astuple(self.shaping)
        later = SAMPLE_FORMATS.index(self.sample_format), self.mark, self.metadata_bytes, MODES.index(self.mode)
        return _HEADER.pack(*first) + _SINCE_2.pack(*later, *self.peaks) * (self.version > 1)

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

    @property
    def coded_length(self) -> int:
        """Up to the end of the last packet in `places`."""
        return min(self.header.coded_length, self.header.samples_of(max(self.places)).stop)

    @property
    def length(self) -> int:
        """The same at the file's own rate."""
        return min(self.header.length, -(-self.coded_length * self.header.rate // self.header.coded_rate))


def file_of(header: Header, metadata: bytes, payloads: Iterable[bytes]) -> Iterator[bytes]:
    """The bytes of a whole file, from its packed metadata and a payload for each packet."""
    yield header.to_bytes() + metadata
    yield from (header.framed(*packet) for packet in enumerate(payloads))


def packed_metadata(metadata: bytes) -> bytes:
    return metadata and zlib.compress(metadata, 9)


def read_header(file: IO[bytes], name: str) -> Header:
    file.seek(0)
    data = file.read(_HEADER.size + _SINCE_2.size + _CHECK.size)
    if not data.startswith(MAGIC):
        raise InputError(f"{name} is not an .ace file. ace-encode makes them.")
    if data[len(MAGIC) : len(MAGIC) + 1] > bytes([VERSION]):
        raise InputError(f"{name} is from a newer blindsep, or is damaged. Upgrade to read it.")
    is_version_1 = data[len(MAGIC) : len(MAGIC) + 1] == b"\1"
    if len(data) < _HEADER.size + _SINCE_2.size * (not is_version_1) + _CHECK.size:
        raise InputError(f"{name} is cut short: it ends inside its header.")
    _, version, channels, rate, length, model, *shaping = _HEADER.unpack_from(data)
    first = channels, rate, length, model, Shaping(*shaping)
    header = Header(*first, version=version)
    if not is_version_1:
        form, mark, metadata_bytes, mode, lowest, highest = _SINCE_2.unpack_from(data, _HEADER.size)
        # A number that names nothing wraps round, and then fails the comparison below.
        form, mode = SAMPLE_FORMATS[form % len(SAMPLE_FORMATS)], MODES[mode % len(MODES)]
        header = Header(*first, form, mark, metadata_bytes, mode, (lowest, highest), version)
    if not (_is_possible(header) and data.startswith(header.to_bytes())):
        raise InputError(f"{name} is damaged in its header, so nothing in it can be recovered.")
    return header


def _is_possible(header: Header) -> bool:
    return (
        header.version > 0
        and 1 <= header.channels <= (1 if header.mode == SPEECH else MAX_CHANNELS)
        and LOWEST_RATE <= header.rate <= MAX_RATE
        and 0 < header.packets < 2**32
        and header.metadata_bytes <= MOST_METADATA_BYTES
        and header.peaks[0] <= 0 <= header.peaks[1]
    )


def read_contents(file: IO[bytes], name: str, wanted: range | None = None) -> Contents:
    """Checks every packet, or only the `wanted` and their neighbours. After a bad one, it searches for the next."""
    header, size = read_header(file, name), file.seek(0, os.SEEK_END)
    wanted = wanted or range(header.packets)
    places: dict[int, tuple[int, int]] = {}
    faults: list[str] = []
    # Synthesis reads a little past a span's ends.
    expected, end = _last_intact_before(wanted.start - header.pairs, file, header, size)
    metadata = _read_metadata(file, header)
    if metadata is None:
        faults.append("damaged in its tags and timecode")
    for packet, offset, length in _intact(file, header, size, end):
        if packet > expected or offset > end:
            lost = f"{header.seconds_at(expected):.1f} s to {header.seconds_at(packet + header.pairs - 1):.1f} s"
            faults.append(f"damaged at byte {end}" + f", which holds {lost}" * (packet > expected))
        places[packet] = offset + _FRAME.size, length
        expected, end = packet + 1, offset + FRAME_BYTES + length
        if wanted.stop + header.pairs <= expected < header.packets:
            break
    else:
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


def _last_intact_before(packet: int, file: IO[bytes], header: Header, size: int) -> tuple[int, int]:
    """Its number and offset, or else those of packet 0. Packets carry their numbers, so bisection needs no index."""

    def next_from(offset: int) -> int:
        return next((found for found, _, _ in _intact(file, header, size, offset)), header.packets)

    past = bisect_left(range(size), packet, header.size, key=next_from) if packet > 0 else header.size
    return (next_from(past - 1), past - 1) if past > header.size else (0, header.size)


def _intact(file: IO[bytes], header: Header, size: int, offset: int) -> Iterator[tuple[int, int, int]]:
    """(packet, offset, payload length) from this offset on, in rising order of packet."""
    largest = 2 * MOST_BYTES_EACH * header.layout.chunk
    budget = 8 * size + largest  # bounds the work on a file full of false markers
    expected = 0
    while offset + FRAME_BYTES <= size and expected < header.packets and budget > 0:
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
            budget -= length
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


def least_bytes(header: Header) -> int:
    """The size of a file whose packets hold their fixed fields and next to nothing else."""
    return header.size + header.packets * (FRAME_BYTES + 24 + header.layout.bands * (header.channels > 1))
