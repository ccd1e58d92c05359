"""Scores estimated sources against the true ones."""

from typing import Any

import numpy as np

from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Channels, Span, Stack
from blindsep.errors import InputError
from blindsep.io.recording import Audio, Recording, arrays_of, open_recording
from blindsep.jobs.result import Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.limits import MAX_SCORED_SOURCES
from blindsep.metrics.ratios import Correlations
from blindsep.words import as_table

HEADINGS = {"si_sdr": "SI-SDR", "sdr": "SDR", "sir": "SIR", "sar": "SAR", "si_sdr_improvement": "improvement"}


@one_blas_thread()
def score(estimates: Audio, truth: Audio, mixture: Audio | None = None, *, rate: int | None = None) -> Result:
    """Pairs estimates with true sources for the highest mean SI-SDR. The figures, in dB, are in the result's evidence.

    With a `mixture`, each source also gets its improvement over the mixture's first channel.
    """

    def opened(audio: Audio) -> Recording:
        return open_recording(audio, rate if arrays_of(audio) else None)

    true, found = opened(truth), opened(estimates)
    recordings = [true, found] + ([] if mixture is None else [opened(mixture)])
    signals = [resampled(recording, true.rate) for recording in recordings]
    signals[2:] = [Channels(signal, [0]) for signal in signals[2:]]
    length = min(signal.length for signal in signals)
    if not length:
        raise InputError(f"{min(recordings, key=lambda recording: recording.length).name} holds no audio.")
    notes = [note for recording in recordings for note in recording.notes + recording.conversions]
    notes += [
        f"{other.name} was resampled to the truth's {true.rate} Hz" for other in recordings if other.rate != true.rate
    ]
    if length < max(signal.length for signal in signals):
        notes.append(f"the lengths differ: scored the first {length / true.rate:.2f} s")

    correlations = Correlations.of(Span(Stack(signals), 0, length), true.channels)
    for name, energy, level in zip(
        true.channel_names, correlations.centred_energies, correlations.energies, strict=False
    ):
        if energy <= 1e-12 * level:
            raise InputError(f"{name} is silent, so nothing can be scored against it.")
    sources = _scored_sources(correlations, true, found, mixture is not None)
    if found.channels < true.channels:
        notes.append(f"{true.channels - found.channels} of the true sources have no estimate, and are not in the mean")
    if true.channels > MAX_SCORED_SOURCES:
        notes.append(f"SIR and SAR are left out above {MAX_SCORED_SOURCES} sources")

    keys = [key for key in HEADINGS if any(key in source for source in sources)]
    means = {key: float(np.mean([source[key] for source in sources if key in source])) for key in keys}
    rows = [
        [source["truth"], source["estimate"] or "-", *(f"{source[key]:.1f}" if key in source else "-" for key in keys)]
        for source in [*sources, {"truth": "mean (dB)", "estimate": " ", **means}]
    ]
    table = as_table([["truth", "estimate", *(HEADINGS[key] for key in keys)], *rows], text_columns=2)
    evidence = {f"mean_{key}": value for key, value in means.items()} | {"sources": sources}
    return Result("", evidence, tuple(notes), table=table)


def _scored_sources(
    correlations: Correlations, true: Recording, found: Recording, with_mixture: bool
) -> list[dict[str, Any]]:
    si_sdr = correlations.si_sdr()
    pairs = best_assignment(si_sdr[:, true.channels :][:, : found.channels])
    truths, channels = pairs[0], pairs[1] + true.channels
    figures = {"si_sdr": si_sdr[truths, channels]}
    figures |= correlations.bss_eval(truths, channels, true.channels <= MAX_SCORED_SOURCES)
    if with_mixture:
        figures["si_sdr_improvement"] = figures["si_sdr"] - si_sdr[truths, -1]
    sources: list[dict[str, Any]] = [{"truth": name, "estimate": None} for name in true.channel_names]
    for index, (truth, estimate) in enumerate(zip(*pairs, strict=True)):
        sources[truth]["estimate"] = found.channel_names[estimate]
        sources[truth] |= {key: float(values[index]) for key, values in figures.items()}
    return sources
