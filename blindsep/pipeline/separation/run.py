"""Separates a whole recording: takes out any hum, fits, and runs the model."""

from dataclasses import replace

from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal, Span
from blindsep.models.compound import Chain
from blindsep.pipeline.separation.absences import Spans, separate_around_absences
from blindsep.pipeline.separation.choose import fit_separation
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Separation


def run_separation(
    signal: Signal, spans: Spans, options: SeparationOptions, fit_on: tuple[int, int] | None, progress: Progress | None
) -> tuple[Separation, Signal]:
    """The fit, and the output. `fit_on` are the samples to learn from, if the user has chosen them."""
    hum = None
    if options.denoise:
        from blindsep.pipeline.mains import without_hum

        hum = without_hum(signal)
    signal = hum.signal if hum else signal
    if fit_on:
        fit, output = fit_separation(Span(signal, *fit_on), options).run(signal, progress)
    else:
        fit, output = separate_around_absences(signal, spans, replace(options, follow_movement=True), progress)
    if hum:
        fit = replace(fit, model=Chain((hum.model, fit.model)), hum_hz=hum.hertz, hum_db=hum.level_db)
    return fit, output
