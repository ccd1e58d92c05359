"""The look that all pictures share."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure

INK, ACCENT = "#3b0f70", "#de4968"


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """Sizes are in inches. Draw, and call `encoded`, inside the block."""
    style = {"font.size": 11, "axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
    with matplotlib.rc_context(style):  # type: ignore[arg-type, unused-ignore]
        yield Figure((width, height), dpi=140, layout="constrained")


def encoded(figure: Figure, form: str = "png") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=form)
    return file.getvalue()


def on_the_clock(seconds: float) -> str:
    """As a player shows it: 0:07, 12:30 or 1:02:03. A part of a second is kept to a tenth."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    rest = f"{tenths / 10:04.1f}".removesuffix(".0")
    return f"{minutes // 60}:{minutes % 60:02}:{rest}" if minutes >= 60 else f"{minutes}:{rest}"
