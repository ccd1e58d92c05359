"""WAV headers. Decoders trust their lengths, which pipes and interrupted recorders leave wrong."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from blindsep.io.metadata import LARGEST_CHUNK, Chunk, Metadata
from blindsep.io.pcm import Encoding

INTEGER, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
UNKNOWN = 0xFFFFFFFF
SIGNATURES = b"RIFF", b"RIFX", b"RF64", b"BW64"
TRAILER_BYTES = 1024
"""Less than this after the stated samples is padding, and this much tells metadata from more samples."""
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_MOST_CHUNKS = 4096
# Structure, padding, and what describes the very samples (peaks, overviews, checksums), which a result makes untrue.
_NOT_METADATA = {b"fmt ", b"ds64", b"data", b"fact", b"JUNK", b"junk", b"PAD ", b"FLLR", b"filr", b"Fake"}
_NOT_METADATA |= {b"PEAK", b"levl", b"MD5 ", b"DGDA", b"ovwf", b"\0\0\0\0"}


@dataclass(frozen=True)
class Header:
    rate: int
    channels: int
    encoding: Encoding | None
    """None where the samples are compressed."""
    data_offset: int = 0
    data_bytes: int | None = None
    """None where the writer left a placeholder."""
    riff_end: int = 0
    """Where the header says that the last chunk ends."""
    metadata: Metadata = field(default_factory=Metadata)
    """What lies before the samples."""


def read_header(read: Callable[[int], bytes]) -> Header | None:
    """Reads up to the first sample and never seeks. None if this is no WAV that holds samples."""
    start = read(12)
    if start[:4] not in SIGNATURES or start[8:] != b"WAVE":
        return None
    order, offset, head = ">" if start[:4] == b"RIFX" else "<", 12, b""
    (riff_bytes,) = struct.unpack(f"{order}I", start[4:8])
    found = Metadata()
    while len(head := head + read(8 - len(head))) == 8 and len(found.chunks) < _MOST_CHUNKS:
        name, size = struct.unpack(f"{order}4sI", head)
        offset += 8
        if name == b"data" and len(form := found.body(b"fmt ")) >= 16:
            stated: int | None = None if _is_placeholder(size) else size
            if len(sizes := found.body(b"ds64")) >= 16:
                riff_bytes, stated = struct.unpack("<QQ", sizes[:16])
            rate, channels, encoding, mask = _parse_format(form, order)
            metadata = Metadata(descriptive(found.chunks) if order == "<" else (), mask)
            return Header(rate, channels, encoding, offset, stated, 8 + riff_bytes, metadata)
        if offset + size > LARGEST_CHUNK:
            break
        found = found.plus(Chunk(name, read(size)))
        pad = read(size % 2)
        head = pad if pad.isalpha() else b""  # some writers leave the pad byte out
        offset += size + len(pad) - len(head)
    return None


def descriptive(chunks: Iterable[Chunk]) -> tuple[Chunk, ...]:
    """The chunks that hold for a processed copy of the sound too."""
    return tuple(chunk for chunk in chunks if chunk.name not in _NOT_METADATA)


def samples_go_on(header: Header, following: bytes) -> bool:
    """Whether the `TRAILER_BYTES` after the stated samples are more samples, as an interrupted recorder leaves."""
    if len(following) < TRAILER_BYTES:
        return False
    room = header.riff_end - header.data_offset - (header.data_bytes or 0)
    for head in (following, following[1:]):  # with a pad byte, or without
        size, named = int.from_bytes(head[4:8], "little"), head[:4].replace(b" ", b"").replace(b"_", b"").isalnum()
        if head.startswith((b"ID3", b"TAG", b"APETAGEX", *SIGNATURES)) or (named and size < max(room, 2**24)):
            return False
    return True


def _is_placeholder(size: int) -> bool:
    """ffmpeg writes the largest number, and sox and arecord one at or just under half of it."""
    return size >= UNKNOWN - 0x100 or 0x7FFFE000 <= size <= 0x80000000


def _parse_format(chunk: bytes, order: str) -> tuple[int, int, Encoding | None, int]:
    tag, channels, rate, _, frame_bytes, bits = struct.unpack(f"{order}HHIIHH", chunk[:16])
    mask = 0
    if tag == EXTENSIBLE and len(chunk) >= 28:
        mask, tag = struct.unpack(f"{order}II", chunk[20:28])
    bits = -(-bits // 8) * 8
    if bits not in {INTEGER: (8, 16, 24, 32), FLOAT: (32, 64)}.get(tag, ()):
        return rate, channels, None, mask
    width = 4 if bits == 24 and frame_bytes == 4 * channels else 0
    return rate, channels, Encoding(bits, tag == FLOAT, width, order), mask


def make_header(
    rate: int,
    channels: int,
    encoding: Encoding,
    length: int | None,
    metadata: Metadata | None = None,
    growing: bool = False,
) -> bytes:
    """RF64 past 4 GiB. With no length, the placeholder that ffmpeg, sox and aplay read to the end.

    The header of a `growing` file has one size at any length, so that the true one can be written over it.
    """
    metadata = metadata or Metadata()
    frame_bytes, tag = channels * encoding.size, FLOAT if encoding.is_float else INTEGER
    layout = struct.pack("<HIIHH", channels, rate, rate * frame_bytes, frame_bytes, encoding.bits)
    implied = metadata.channel_mask in (0, {1: 0x4, 2: 0x3}.get(channels))  # centre, or left and right
    if (channels > 2 and not encoding.is_float) or not implied:
        extension = struct.pack("<HHIH", 22, encoding.bits, metadata.channel_mask, tag) + _GUID_TAIL
        form = struct.pack("<H", EXTENSIBLE) + layout + extension
    else:
        form = struct.pack("<H", tag) + layout + bytes(2 * encoding.is_float)
    chunks = b"".join(map(bytes, [Chunk(b"fmt ", form), *metadata.chunks]))
    data_bytes = (length or 0) * frame_bytes
    riff_bytes = 4 + len(chunks) + 8 + data_bytes + data_bytes % 2
    sizes = Chunk(b"ds64", struct.pack("<QQQI", riff_bytes + 36, data_bytes, length or 0, 0))
    is_huge = riff_bytes + 36 >= UNKNOWN - 0x100
    if is_huge or growing:
        chunks, riff_bytes = bytes(sizes if is_huge else Chunk(b"JUNK", bytes(28))) + chunks, riff_bytes + 36
    if is_huge or length is None:
        riff_bytes = data_bytes = UNKNOWN
    start = (b"RF64" if is_huge else b"RIFF") + struct.pack("<I", riff_bytes) + b"WAVE"
    return start + chunks + b"data" + struct.pack("<I", data_bytes)
