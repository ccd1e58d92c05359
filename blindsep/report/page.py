"""Puts the page together. The template escapes everything, so a file name stays text."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from blindsep.report.charts import Chart
from blindsep.report.clips import Clip
from blindsep.report.drawing import on_the_clock
from blindsep.report.lanes import Lanes


@dataclass(frozen=True)
class Column:
    """One side of the switch. The clips at the same place in two columns share a player."""

    heading: str
    clips: Sequence[Clip]


def _data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def render_page(
    command: str,
    name: str,
    summary: str,
    notes: Sequence[str],
    columns: Sequence[Column],
    charts: Sequence[Chart],
    table: Sequence[Sequence[str]] = (),
    lanes: Lanes | None = None,
) -> str:
    """`table` starts with its headings."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("blindsep.report", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"data_url": _data_url, "clock": on_the_clock}
    # The page's policy lets this one script run, and no other.
    script = files("blindsep.report").joinpath("switch.js").read_text("utf-8")
    templates.globals |= {
        "script": script,
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return templates.get_template("page.html").render(
        command=command,
        name=name,
        summary=summary,
        notes=notes,
        columns=columns,
        charts=charts,
        table=table,
        lanes=lanes,
    )
