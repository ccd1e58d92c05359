"""Turns what follows `-o` into the files of a result."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blindsep.errors import OptionError
from blindsep.io.formats import FORMATS
from blindsep.io.inputs import PathLike, folded, is_stream, name_of


def is_folder(path: PathLike) -> bool:
    """A folder exists as one, ends in a slash, or has no ending such as .wav."""
    if is_stream(path):
        return False
    has_ending = re.fullmatch(r"\.[A-Za-z][A-Za-z0-9]{1,3}", Path(path).suffix)
    return Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep)) or not has_ending


@dataclass(frozen=True)
class Destination:
    """One file or stream for all channels, or a folder with a file for each source or track."""

    path: PathLike
    names: str | Sequence[str]
    """The files in a folder: a stem to number, or the stem of each."""
    endings: Sequence[str] = ()
    """One for each of these stems. Without them, all are .wav."""

    def __post_init__(self) -> None:
        if not (is_folder(self.path) or is_stream(self.path) or Path(self.path).suffix.lower() in FORMATS):
            raise OptionError(
                f"{name_of(self.path)}: an output ends in {', '.join(FORMATS)}, or in a slash if it is a folder."
            )

    def files(self, count: int) -> list[PathLike]:
        """`count` is how many to number."""
        if not is_folder(self.path):
            return [self.path]
        names = self.names
        if isinstance(names, str):
            names = [f"{names}{number:0{len(str(count))}}" for number in range(1, count + 1)]
        endings = self.endings or [".wav"] * len(names)
        return [Path(self.path, name + ending) for name, ending in zip(names, endings, strict=True)]

    def claimed(self) -> list[PathLike]:
        """Every file that the result could replace or make stale, whatever its number of channels."""
        return [*self.numbered()] or self.files(1)

    def numbered(self) -> list[Path]:
        """The files that are named like an earlier result's. Where case is ignored, Source2.WAV is source2.wav."""
        if not (is_folder(self.path) and isinstance(self.names, str)):
            return []
        pattern = re.compile(rf"{re.escape(self.names)}\d{{1,2}}\.wav")
        names = sorted({folded(path.name) for path in Path(self.path).glob("*")})
        return [path for name in names if pattern.fullmatch(name) and (path := Path(self.path, name)).exists()]
