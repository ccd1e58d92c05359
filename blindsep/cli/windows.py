"""What a Unix shell does for a program, and cmd.exe and PowerShell leave to it."""

import glob
import os
import re
from collections.abc import Iterable, Iterator


def expanded(words: Iterable[str]) -> Iterator[str]:
    """Expands ~/, and * and ?, which no name on Windows holds. A pattern that matches nothing stays.

    click's own expansion also takes [1] and $x in a name for patterns, and leaves the order to the disk.
    """
    for word in words:
        word = os.path.expanduser(word) if re.match(r"~[/\\]", word) else word  # noqa: PTH111
        matches = glob.glob(word.replace("[", "[[]")) if re.search(r"[*?]", word) else []  # noqa: PTH207
        yield from sorted(matches, key=str.casefold) or [word]
