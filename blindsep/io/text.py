"""Text that users type or export: a matrix, Audacity labels, a list of inputs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, name_of, open_stream
from blindsep.limits import MAX_TEXT_BYTES


@dataclass(frozen=True)
class Label:
    start_s: float
    end_s: float
    text: str


def _read_text(path: PathLike, errors: str = "strict") -> str:
    with open_stream(path) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{name_of(path)} is over {MAX_TEXT_BYTES >> 20} MB, the limit for a text file.")
    try:
        text = data.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{name_of(path)} is not UTF-8 text. Save it as UTF-8.")
    return text


def _lines(text: str, is_kept: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[int, str]]:
    """Numbered lines, without comments and those that hold only separators."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip(",;").strip() and (not re.match(r"\s*#(\s|$)", line) or is_kept(line.strip())):
            yield number, line.strip()


def _number(word: str, where: str) -> float:
    try:
        value = float(word.strip("\"'").replace("−", "-"))
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        raise InputError(f"{where}: {word!r} is not a number. Write numbers as 0.5, with no titles.")
    return value


def _refuse_decimal_commas(numbers: str, where: str) -> None:
    """Where blanks or semicolons part the numbers, a comma between two digits may be a decimal point, or may not."""
    if (found := re.search(r"\d+,\d+", numbers)) and re.search(r"[\d\"](\s+|\s*;\s*)[-+.\d\"]", numbers):
        raise InputError(f"{where}: {found[0]!r} could be one number or two. Use a decimal point, as in 0.5.")


def parse_matrix(text: str, name: str = "--matrix") -> Real:
    """Rows end at line ends or, in a single line, at semicolons."""
    lines = list(_lines(re.sub(r"\]\s*,?\s*\[", "]\n[", text).replace("[", " ").replace("]", " ")))
    if len(lines) == 1:
        lines = list(_lines(lines[0][1].replace(";", "\n")))
    rows = []
    for number, line in lines:
        _refuse_decimal_commas(line, where := f"{name}, row {number}")
        rows.append([_number(word, where) for word in re.split(r"\s*[,;]\s*|\s+", line.strip(",; \t"))])
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"{where}: the matrix has {len(rows[-1])} numbers here and {len(rows[0])} in its first row."
            )
    if not rows:
        raise InputError(f"{name}: the matrix is empty.")
    return np.array(rows)


def read_matrix(path: PathLike) -> Real:
    return parse_matrix(_read_text(path), name_of(path))


def read_labels(path: PathLike) -> list[Label]:
    """Audacity's label export: start, end and text on each line."""
    labels = []
    for number, line in _lines(_read_text(path)):
        if line.startswith("\\"):  # the frequency range of the label above
            continue
        where = f"{name_of(path)}, line {number}"
        # Audacity writes times in the user's language, and parts its fields by tabs: then a comma is a decimal point.
        line = re.sub(r"^\d+,\d+[\t;]\d+,\d+(?=[\t;]|$)", lambda times: times[0].replace(",", "."), line)
        if found := re.match(r"\"?(\d+,\d+)\"?[\s;]+\"?\d", line):
            raise InputError(f"{where}: {found[1]!r} could be one number or two. Use a decimal point, as in 0.5.")
        start, end, text = [*re.split(r"\s*[,;]\s*|\s+", line.lstrip(",;"), maxsplit=2), "", ""][:3]
        label = Label(_number(start, where), _number(end, where), " ".join(text.strip(",; \t").strip('"').split()))
        if not 0 <= label.start_s <= label.end_s:
            raise InputError(f"{where}: a label starts at 0 s or later, and ends no earlier than it starts.")
        labels.append(label)
    return labels


def read_list(path: PathLike) -> list[str]:
    """File names, one to a line. A line that names no file may name several, apart by commas, tabs or spaces."""
    names: list[str] = []
    for _, line in _lines(_read_text(path, "surrogateescape"), is_kept=_exists):  # a file may be called "# 1.wav"
        readings = [[line], [line.strip(",;\t").strip('"')], _fields(line, ",;\t"), _fields(line, r",;\s")]
        names += max(readings, key=lambda reading: sum(map(_exists, reading)))
    return names


def _fields(line: str, separators: str) -> list[str]:
    return [field.strip().strip('"') for field in re.findall(rf'\s*"[^"]*"|[^{separators}]+', line) if field.strip()]


def _exists(name: str) -> bool:
    try:
        return bool(name) and Path(name).exists()
    except OSError:  # a whole line of names can be too long for one
        return False
