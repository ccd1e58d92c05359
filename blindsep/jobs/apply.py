"""Runs a saved model on another recording."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike, name_of
from blindsep.io.modelfile import read_model
from blindsep.io.recording import Audio, files_of_recording, open_recording, paths_of, with_channels
from blindsep.io.stream import InputStream
from blindsep.io.writer import Track
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.live import player_of, run_live
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.jobs.timeline import align
from blindsep.models.base import Fit, Model
from blindsep.models.live import Running
from blindsep.words import counted, describe_audio


@one_blas_thread()
def apply(
    model: PathLike | Model,
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    channels: Sequence[int] | None = None,
    live: bool = False,
) -> Result:
    """`model` is from `separate` or `deconvolve`: a saved file, or a result's `fit.model`, whose rate is not checked.

    `audio` comes from the same microphones and place.
    """
    if isinstance(model, Model):
        saved, saved_rate, files, called = model.portable(), None, [], "the model"
        found = Result.of(Fit(saved), "applied a model", {})
    else:
        (saved, saved_rate, summary), files, called = read_model(model), [model], f"the model {name_of(model)}"
        found = Result.of(Fit(saved), f"applied {name_of(model)} ({summary})", {"model": os.fspath(model)})

    def check(name: str, count: int, own_rate: int) -> None:
        if count != saved.inputs:
            raise InputError(f"{name} has {counted(count, 'channel')}, and {called} takes {saved.inputs}.")
        if saved_rate not in (own_rate, None) and saved.reach:  # a plain matrix holds at any rate
            raise InputError(f"{name} is at {own_rate} Hz, and {called} at {saved_rate}. Resample it.")

    def begin(stream: InputStream) -> tuple[Running[Fit], Callable[[Fit], Result]]:
        check(stream.name, stream.channels, stream.rate)
        return player_of(saved, stream.rate), lambda _: found

    if live and channels is not None:
        raise OptionError("--live does not go with --channels.")
    if live:
        return run_live(audio, output, begin, files)
    audio = files_of_recording(audio)
    delivery = Delivery("apply", output, [*files, *paths_of(audio)], "source")
    recording = open_recording(audio, rate)
    timeline = align(recording, call=_is_for_a_call(saved))
    signal, _ = with_channels(timeline.signal, channels)
    check(recording.name, signal.channels, signal.rate)
    heard = f"{counted(signal.channels, 'microphone')}, {describe_audio(signal.length, signal.rate)}"
    applied = saved.run(signal, delivery.output.progress).signal
    notes = recording.notes + recording.conversions + timeline.notes
    keeps_channels = applied.channels == recording.channels and channels is None
    metadata = recording.metadata if keeps_channels else recording.metadata.for_channels([])
    result = replace(found, summary=f"{heard}: {found.summary}", notes=notes, signal=applied)
    return delivery.audio(result, Track.whole(applied, recording.encoding, metadata))


def _is_for_a_call(model: Model) -> bool:
    if model.is_fixed:  # spares these the import
        return False
    from blindsep.bleed.model import Debleed

    return isinstance(model, Debleed) and model.is_late
