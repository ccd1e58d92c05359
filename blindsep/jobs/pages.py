"""What each command's report shows. This module needs the `report` extra, so jobs import it only to draw a page."""

from collections.abc import Mapping, Sequence

from blindsep.dsp.meter import Metered
from blindsep.dsp.signal import Channels, Signal
from blindsep.io.inputs import name_of
from blindsep.jobs.result import Result
from blindsep.pipeline.separation.result import Separation
from blindsep.pipeline.separation.turns import Turn
from blindsep.report.charts import charts_of
from blindsep.report.clips import clips_of
from blindsep.report.lanes import Lanes, lanes_of
from blindsep.report.page import Column, render_page


def filter_page(
    command: str,
    name: str,
    before: Signal,
    names: Sequence[str],
    result: Result,
    outputs: Sequence[str],
    table: Sequence[Sequence[str]] = (),
    lanes: Lanes | None = None,
) -> str:
    """For a command that makes an output of each channel of `before`. `names` and `outputs` label the two."""
    assert result.signal is not None and result.fit is not None
    heard, made = clips_of([(before, names), (result.signal, outputs)])
    columns, charts = [Column("Before", heard), Column("After", made)], charts_of(result.fit, before.rate)
    return render_page(command, name, result.summary, result.notes, columns, charts, table, lanes)


def separation_page(
    name: str,
    before: Signal,
    titles: Mapping[int, str],
    result: Result,
    outputs: Sequence[str],
    speakers: Mapping[str, Sequence[int]],
) -> str:
    """Each output beside its microphone. `titles` has each microphone's number, and `speakers` each lane's outputs."""
    assert isinstance(result.fit, Separation) and isinstance(result.signal, Metered)
    heard = Channels(before, result.fit.microphones)
    names = [list(titles.values())[microphone] for microphone in result.fit.microphones]
    turns = [Turn(turn["source"] - 1, turn["start_s"], turn["end_s"]) for turn in result.evidence["turns"]]
    leaks = result.evidence.get("leaks", ())
    rows = [(titles[leak["from"]], titles[leak["to"]], f"{leak['delay_ms']:.1f}") for leak in leaks]
    table = [("bleed from", "into", "delay in ms"), *rows] if rows else []
    lanes = lanes_of(Metered(heard), result.signal, {name_of(key): own for key, own in speakers.items()}, turns)
    return filter_page("separate", name, heard, names, result, outputs, table, lanes)
