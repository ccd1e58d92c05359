"""A WAV's chunks inside a FLAC file, in the "riff" blocks of `flac --keep-foreign-metadata` and of field recorders."""

import os
from collections.abc import Iterator
from typing import IO

from blindsep.io import wav
from blindsep.io.metadata import Metadata, chunks_in

PADDING, APPLICATION, LAST = 1, 2, 0x80
LARGEST_BLOCK = 2**24 - 1


def _blocks(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """The kind and size of each metadata block. The file then stands at the block's body."""
    file.seek(0)
    place, is_last = 4, file.read(4) != b"fLaC"
    while not is_last and len(head := file.read(4)) == 4:
        size, is_last = int.from_bytes(head[1:]), head[0] >= LAST
        yield head[0] % LAST, size
        place = file.seek(place + 4 + size)


def read_chunks(file: IO[bytes]) -> Metadata:
    """Empty for any other kind of file."""
    bodies = [file.read(size) for kind, size in _blocks(file) if kind == APPLICATION]
    chunks = [chunk for body in bodies if body.startswith(b"riff") for chunk in chunks_in(body[4:])]
    return Metadata(wav.descriptive(chunk for chunk in chunks if chunk.name not in wav.SIGNATURES))


def riff_blocks(header: bytes) -> bytes:
    """A whole WAV header as the last blocks of a FLAC file: one for its start, and one for each chunk."""
    parts = [header[:12], *map(bytes, chunks_in(header[12:-8])), header[-8:]]
    parts = [b"riff" + part for part in parts if len(part) + 4 <= LARGEST_BLOCK]
    kinds = [APPLICATION] * (len(parts) - 1) + [APPLICATION + LAST]
    return b"".join(bytes([kind]) + len(part).to_bytes(3) + part for kind, part in zip(kinds, parts, strict=True))


def fill_padding(file: IO[bytes], blocks: bytes) -> None:
    """Writes blocks over the padding that ends the file's metadata, which is of just their size."""
    for kind, size in _blocks(file):
        if kind == PADDING and 4 + size == len(blocks):
            file.seek(-4, os.SEEK_CUR)
            file.write(blocks)
