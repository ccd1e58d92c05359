"""The mark inside an output, which says what it was made from. It holds no time, so runs give the same bytes."""

import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from blindsep.io import wav
from blindsep.io.inputs import PathLike, is_stream
from blindsep.io.metadata import Chunk, Metadata, listed

# In a WAV it is a list of its own: programs skip those without a warning, and do not copy them into edits.
_KIND = b"bsep"
_TEXT = re.compile(r"blindsep ([a-z-]+) ([0-9a-f]{8})([0-9a-f]{8})")
UNKNOWN = 0


class Mark(NamedTuple):
    command: str
    names: int
    """A checksum of the inputs' paths, as seen from the output's folder."""
    content: int
    """A checksum of their bytes: `UNKNOWN` for a pipe or an array."""

    @classmethod
    def of(cls, command: str, inputs: Sequence[PathLike], folder: Path) -> "Mark":
        if not inputs or any(map(is_stream, inputs)):
            return cls(command, UNKNOWN, UNKNOWN)
        names, content = 0, 1
        for path in inputs:
            names = zlib.crc32(os.fsencode(_seen_from(folder, Path(path).resolve())) + b"\0", names)
            with suppress(OSError), Path(path).open("rb") as file:  # the job itself reports an unreadable input
                while block := file.read(2**20):
                    content = zlib.crc32(block, content)
        return cls(command, names, content)

    @classmethod
    def parse(cls, text: str) -> "Mark | None":
        found = _TEXT.search(text)
        return found and cls(found[1], int(found[2], 16), int(found[3], 16))

    def __str__(self) -> str:
        return f"blindsep {self.command} {self.names:08x}{self.content:08x}"


def _seen_from(folder: Path, path: Path) -> str:
    """The path from the folder, so that marks still fit when a project is moved, even to another system."""
    folder = folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def marked(metadata: Metadata, mark: Mark) -> Metadata:
    return unmarked(metadata).plus(listed(_KIND, [Chunk(b"made", str(mark).encode())]))


def unmarked(metadata: Metadata) -> Metadata:
    return metadata.without(_KIND)


def mark_in(metadata: Metadata) -> Mark | None:
    return Mark.parse(metadata.body(_KIND).decode("latin-1"))


def read_mark(path: PathLike) -> Mark | None:
    """Of an audio file. None if it has none, or is no audio."""
    with suppress(OSError), Path(path).open("rb") as file:
        if header := wav.read_header(file.read):
            return mark_in(header.metadata)
        from blindsep.io.tags import all_text

        return Mark.parse(all_text(file))
    return None
