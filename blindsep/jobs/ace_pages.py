"""The reports of the ace- commands. This module needs the `report` extra, so jobs import it only to draw a page."""

from collections.abc import Sequence

import numpy as np

from blindsep.ace.tables import SITES
from blindsep.ace.tree import families
from blindsep.anomaly.scoring import UNUSUAL, Scores, ScoringModel, Stretch
from blindsep.codec.model import CodingModel, unpack
from blindsep.codec.speech.codes import codes_of
from blindsep.codec.speech.model import LATTICE, ROOT_FRAMES, SpeechModel
from blindsep.codec.speech.packet import PACKET_FRAMES
from blindsep.codec.speech.vocoder import BAND_HZ, FRAME_S
from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.signal import Span
from blindsep.io.recording import Recording
from blindsep.jobs.ace_models import mixed_down, speech_model
from blindsep.jobs.result import Result
from blindsep.report.charts import Chart
from blindsep.report.clips import clips_of
from blindsep.report.drawing import ACCENT, INK, canvas, encoded
from blindsep.report.page import Column, render_page

MOST_ROWS = 200
LEAD_IN_S = 2
"""A clip starts this long before its moment."""
PATH_NODES = 16
"""A longer path would hide the map."""


def coding_page(
    recording: Recording, result: Result, model: CodingModel | SpeechModel, tune: str, with_map: bool
) -> str:
    assert result.signal is not None
    names = recording.channel_titles
    original, decoded = clips_of([(recording, names), (result.signal, names)])
    charts = [_maps(recording)] if with_map or isinstance(model, SpeechModel) else []
    if isinstance(model, CodingModel):
        caption = "Each square is a node: the site at which it fires for each pair of its children's sites."
        charts.append(_tree(unpack(model.tables[f"{tune}_tree"]).events.reshape(-1, SITES, SITES), caption))
    columns = [Column("Original", original), Column("Decoded", decoded)]
    return render_page("ace-encode", recording.title, result.summary, result.notes, columns, charts)


def scoring_page(
    recording: Recording,
    result: Result,
    model: ScoringModel,
    curve: Scores,
    table: Sequence[Sequence[str]],
    stretches: Sequence[Stretch],
) -> str:
    """It plays the most typical moment beside the least."""
    moments = {"Most typical": np.abs(curve.scores).argmin(), "Highest score": curve.scores.argmax()}
    columns = [
        Column(heading, clips_of([(recording, recording.channel_titles)], curve.times[at] - LEAD_IN_S)[0])
        for heading, at in moments.items()
    ]
    caption = "Each square is a node: how often each pair of its children's sites fired together in training."
    charts = [
        _scores(curve, stretches, result.evidence["threshold"]),
        _tree(np.sqrt(model.densities[0].joints), caption),
    ]
    return render_page(
        "ace-score", recording.title, result.summary, result.notes, columns, charts, table[: MOST_ROWS + 1]
    )


def _maps(recording: Recording) -> Chart:
    """The lattices of the highest layers of the speech tree, and the path of a lively moment through each."""
    model, mono = speech_model(), mixed_down(recording)
    seconds = PACKET_FRAMES * FRAME_S
    start = choose_stretches(mono, seconds, seconds)[0][0] / mono.rate // seconds * seconds
    packet = Span(mono, round(start * mono.rate), min(round((start + seconds) * mono.rate), mono.length))
    codes = codes_of(packet, model)
    first = (codes.pitches > 0).argmax() // ROOT_FRAMES * ROOT_FRAMES
    rows, columns = LATTICE.shape
    with canvas(14, 7.3) as figure:
        for axes, layer, sites in zip(
            figure.subplots(1, 2), model.tree(len(BAND_HZ)).layers, codes.layers, strict=False
        ):
            tiles = layer.codebook[:, layer.span // 2 :][:, : layer.span].repeat(ROOT_FRAMES // layer.span, 1)
            framed = np.pad(tiles, [(0, 0), (0, 1), (0, 2)], constant_values=np.nan)
            picture = framed.reshape(rows, columns, *framed.shape[1:]).transpose(0, 3, 1, 2)
            extent = -0.5, columns - 0.5, -0.5, rows - 0.5
            axes.imshow(picture.reshape(rows * framed.shape[2], -1), "bone", origin="lower", extent=extent)
            path = sites[first :: layer.span, 0][:PATH_NODES]
            axes.plot(path[:, 1], path[:, 0], "o-", color=ACCENT, linewidth=1.5)
            axes.plot(path[0, 1], path[0, 0], "o", color=ACCENT, markersize=14)
            axes.set_title(f"a step every {1000 * FRAME_S * layer.span:.0f} ms, from {start + first * FRAME_S:.1f} s")
        caption = (
            "The root's lattice, and that of its children. Each tile is what a site adds to the spectrogram, so "
            "neighbours sound alike. The line is this recording's path, from the large dot."
        )
        return Chart("The learnt map", caption, encoded(figure), wide=True)


def _scores(curve: Scores, stretches: Sequence[Stretch], threshold: float) -> Chart:
    with canvas(14, 3.6) as figure:
        axes = figure.subplots()
        axes.plot(curve.times, curve.scores, color=INK, linewidth=1)
        axes.axhline(threshold, color=ACCENT, linestyle="--")
        unusual = [(one.start_s, one.end_s - one.start_s) for one in stretches if one.name == UNUSUAL]
        axes.broken_barh(unusual, (0, 1), transform=axes.get_xaxis_transform(), color=ACCENT, alpha=0.15)
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="seconds", ylabel="score")
        caption = "0 is typical of the training sound. Stretches over the dashed line are unusual."
        return Chart("The score", caption, encoded(figure), wide=True)


def _tree(squares: Real, caption: str) -> Chart:
    """One (site, site) picture for each parent, above those of its children."""
    leaves = len(squares) + 1
    places = [np.array([leaf / 2, -1.0]) for leaf in range(leaves)]
    with canvas(14, 6) as figure:
        axes = figure.subplots()
        for square, (_, first, second) in zip(squares, families(leaves), strict=True):
            x, y = (places[first][0] + places[second][0]) / 2, max(places[first][1], places[second][1]) + 1
            places.append(np.array([x, y]))
            for child in places[first], places[second]:
                axes.plot([x, child[0]], [y, max(child[1], -0.6)], color="0.7", zorder=-1)
            axes.imshow(square, "magma", extent=(x - 0.4, x + 0.4, y - 0.4, y + 0.4), origin="lower")
        axes.set(xlim=(-0.5, leaves / 2), ylim=(-0.7, y + 0.5))
        axes.set_axis_off()
        return Chart("The ACE tree", caption, encoded(figure), wide=True)
