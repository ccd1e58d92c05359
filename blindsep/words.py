"""Numbers and tables in words for the user."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def and_list(items: Sequence[str], conjunction: str = "and") -> str:
    """As a, b and c."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def describe_audio(length: int, rate: int) -> str:
    return f"{length / rate:.1f} s at {rate / 1000:g} kHz"


def as_table(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """Columns of text on the left, and of numbers on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * text_columns + ">" * len(widths)
    return "\n".join("  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in rows)


class FileName(str):
    """Text from the command line that names a file, and so depends on the working folder."""


def clock_time(samples: int, rate: int) -> str:
    """As 01:02:03.456."""
    minutes, milliseconds = divmod(round(1000 * samples / rate), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def describe_hum(hertz: float, level_db: float) -> str:
    return f"cancelled mains hum at {hertz:.1f} Hz, which lay {abs(level_db):.0f} dB under the whole sound"
