"""Pictures of what a fit learnt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import TINY, Real
from blindsep.models.base import Fit
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.result import Deconvolution, FoundEcho
from blindsep.pipeline.separation.result import Filter, Separation
from blindsep.report.drawing import ACCENT, INK, canvas, encoded

MOST_FILTERS = 6  # a side of the grid: more would be too small to read
STRONG_TAP = 0.02  # of its path's peak: the time axis spans these
FAINTEST_PATH = 1e-3  # of the strongest. A closer look would show only rounding
MOST_NUMBERED = 8  # rows or columns whose cells still hold a number
LONGEST_S = 2  # of a response, either side of the click


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    png: bytes
    wide: bool = False


def charts_of(fit: Fit, rate: int) -> list[Chart]:
    model, charts = fit.model.portable().linear_stage(), []
    if isinstance(fit, Deconvolution):
        if fit.unchanged:
            return []
        if fit.echoes:
            charts.append(_echoes(fit.echoes))
    is_wiener = isinstance(fit, Separation) and fit.filter is Filter.CROWDED  # it changes with every frame
    if model.is_fixed and not is_wiener:
        response = Taps.imitating(model, rate, LONGEST_S * rate, LONGEST_S * rate)
        charts.append(_filters(response, rate) if response.reach else _matrix(response.taps[..., 0]))
    if len(fit.objective) > 1:
        charts.append(_convergence(fit.objective))
    return charts


def _matrix(weights: Real) -> Chart:
    with canvas(7, 3.6) as figure:
        axes, limit = figure.subplots(), np.abs(weights).max()
        extent = 0.5, weights.shape[1] + 0.5, len(weights) + 0.5, 0.5
        figure.colorbar(axes.imshow(weights, "PuOr_r", vmin=-limit, vmax=limit, extent=extent, aspect="auto"))
        if max(weights.shape) <= MOST_NUMBERED:
            for (row, column), weight in np.ndenumerate(weights):
                colour = "white" if abs(weight) > 0.6 * limit else "black"
                axes.text(column + 1, row + 1, f"{weight:.2f}", ha="center", va="center", color=colour)
        axes.set(xlabel="microphone", ylabel="source")
        axes.locator_params(integer=True, min_n_ticks=1)
        return Chart("The unmixing matrix", "Each source is the microphones, weighted by its row.", encoded(figure))


def _filters(response: Taps, rate: int) -> Chart:
    """Each path has a scale of its own: beside a track's own click, the paths that cancel bleed would be flat lines."""
    taps = response.taps[:MOST_FILTERS, :MOST_FILTERS]
    peaks = np.abs(taps).max(2, keepdims=True)
    scales = np.maximum(peaks, FAINTEST_PATH * peaks.max() + TINY)
    strong = np.flatnonzero((np.abs(taps) >= STRONG_TAP * scales).any((0, 1)))
    first, last = (strong[0], strong[-1]) if len(strong) else (0, response.reach)
    margin = max(4, (last - first) // 15)
    shown = slice(max(0, first - margin), last + margin)
    times = (np.arange(taps.shape[2])[shown] - response.lead) * 1000 / rate
    wide = max(taps.shape[:2]) > 2
    with canvas(14 if wide else 7, max(3.6, 1.2 * len(taps))) as figure:
        grid = figure.subplots(*taps.shape[:2], sharex=True, squeeze=False)
        for (row, column), axes in np.ndenumerate(grid):
            axes.plot(times, taps[row, column, shown], color=INK, linewidth=1)
            axes.set_ylim(-1.1 * scales[row, column, 0], 1.1 * scales[row, column, 0])
            axes.tick_params(labelsize=9)
            if grid.size > 1:
                axes.set_title(f"in {column + 1} to out {row + 1}", fontsize=9, pad=2)
        figure.supxlabel("delay in ms", fontsize=11)
        caption = "What comes out of the linear filter when one click goes in."
        caption += " Each path has its own scale." * (grid.size > 1)
        caption += f" Channels past {MOST_FILTERS} are left out." * (taps.shape != response.taps.shape)
        return Chart("The filter", caption, encoded(figure), wide)


def _echoes(echoes: Sequence[FoundEcho]) -> Chart:
    first = [echo for echo in echoes if echo.channel == echoes[0].channel]
    with canvas(7, 3.6) as figure:
        axes = figure.subplots()
        arrivals = [(0.0, 1.0, "direct", INK)]
        arrivals += [
            (1000 * e.delay_s, 10 ** (e.gain_db / 20), f"{1000 * e.delay_s:.1f} ms\n{e.gain_db:.1f} dB", ACCENT)
            for e in first
        ]
        for delay, gain, words, colour in arrivals:
            axes.plot([delay, delay], [0, gain], color=colour, marker="o", markevery=[1], linewidth=2.5)
            axes.annotate(words, (delay, gain), (0, 8), textcoords="offset points", ha="center")
        axes.margins(0.12, 0.25)
        axes.set(xlabel="delay in ms", ylabel="gain", ylim=(0, None))
        return Chart("The echoes", f"The arrivals that were found in channel {first[0].channel + 1}.", encoded(figure))


def _convergence(objective: Sequence[float]) -> Chart:
    with canvas(7, 3.6) as figure:
        axes = figure.subplots()
        axes.plot(objective, color=INK, marker="o", markersize=3)
        axes.set(xlabel="step", ylabel="log-likelihood")
        axes.locator_params("x", integer=True)
        return Chart("Convergence", "The objective, step by step.", encoded(figure))
