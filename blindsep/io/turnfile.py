"""Writes who spoke when: as NIST's RTTM, or as Audacity's labels."""

import re
from collections.abc import Sequence
from pathlib import Path

from blindsep.errors import OptionError
from blindsep.io.inputs import PathLike, is_stream, name_of
from blindsep.io.text import Label


def check_turns_name(path: PathLike) -> None:
    if not is_stream(path) and Path(path).suffix.lower() not in (".rttm", ".txt"):
        raise OptionError(f"--turns writes an .rttm file or Audacity's labels as .txt, and {name_of(path)} is neither.")


def format_turns(path: PathLike, recording: str, turns: Sequence[Label]) -> bytes:
    """A stream gets RTTM. Blanks part its fields, so names lose theirs."""
    if Path(path).suffix.lower() == ".txt":
        lines = (f"{turn.start_s:.3f}\t{turn.end_s:.3f}\t{name_of(turn.text)}\n" for turn in turns)
    else:
        lines = (
            f"SPEAKER {_word(recording)} 1 {turn.start_s:.3f} {turn.end_s - turn.start_s:.3f} "
            f"<NA> <NA> {_word(turn.text)} <NA> <NA>\n"
            for turn in turns
        )
    return "".join(lines).encode()


def _word(name: str) -> str:
    return re.sub(r"\s", "_", name_of(name))
