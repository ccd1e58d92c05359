"""Turns an .ace file, or some seconds of it, back into audio."""

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from blindsep.codec.container import Contents, Header, read_contents, read_header
from blindsep.codec.decoder import Decoded
from blindsep.errors import InputError, OptionError
from blindsep.io import wav
from blindsep.io.formats import format_of
from blindsep.io.inputs import PathLike, is_stream, name_of, open_seekable
from blindsep.io.mark import marked
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import ENCODINGS
from blindsep.io.staging import open_output_stream, writing_to
from blindsep.io.writer import Track, check_result
from blindsep.jobs.ace_models import model_for
from blindsep.jobs.delivery import Delivery, with_gain
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.words import counted, describe_audio

MOST_FAULTS_NAMED = 5


@one_blas_thread()
def ace_decode(
    path: PathLike,
    output: Output | PathLike | None = None,
    *,
    model: PathLike | None = None,
    salvage: bool = False,
    span: tuple[float | None, float | None] | None = None,
) -> Result:
    """With `salvage`, a damaged file gives its intact chunks in their places, with silence between them.

    `span` is the start and the end in seconds, where None is the file's own. Only their packets are decoded.
    """
    delivery, name = Delivery("ace-decode", output, [path, *filter(None, [model])], "decoded"), name_of(path)
    with ExitStack() as unless_decoded:
        file = unless_decoded.enter_context(open_seekable(path))
        header = read_header(file, name)
        start, stop = _samples_in(span, header, name)
        wanted = header.packets_for(start, stop)
        contents = read_contents(file, name, wanted)
        faults = contents.faults
        intact = _intact_until(contents, start, stop)
        is_damaged = intact < stop if span else bool(faults)
        streams = _can_stream(delivery.output, header)
        if is_damaged and not (contents.places and (salvage or (streams and intact > start))):
            raise _refusal(contents, name)
        stop = min(stop, contents.length) if salvage else intact
        if stop <= start:
            raise InputError(f"{name} is {faults[-1]}, which is before --span starts.")
        signal = Decoded(file, name, contents, model_for(header, model, name), salvage, start, stop)
        unless_decoded.pop_all()

    summary = f"{counted(signal.channels, 'channel')}, {describe_audio(signal.length, signal.rate)}"
    notes = faults[:MOST_FAULTS_NAMED]
    if is_damaged:
        notes += (
            f"salvaged {sum(packet in wanted for packet in contents.places)} of {counted(len(wanted), 'packet')}",
        )
    evidence = {"mode": header.mode, "tune": header.tune, "model": header.model.hex(), "damage": list(faults)}
    result, metadata = Result(summary, evidence, notes, signal=signal), Metadata.from_bytes(contents.metadata)
    if span:
        metadata = _within(metadata, header.rate, start, stop)
    track = Track.whole(signal, ENCODINGS[header.sample_format], metadata)
    if not streams:
        return delivery.audio(result, track)
    result = _streamed(delivery, result, track, header.peaks)
    if is_damaged and not salvage:
        raise _refusal(contents, name)
    return result


def _refusal(contents: Contents, name: str) -> InputError:
    cure = "--salvage recovers the intact parts." if contents.places else "No part of it is intact."
    return InputError(f"{name} is {contents.faults[0]}. {cure}")


def _samples_in(span: tuple[float | None, float | None] | None, header: Header, name: str) -> tuple[int, int]:
    """An end that lies past the file's is the file's."""
    first, last = span or (None, None)
    start_s, end_s, seconds = first or 0, math.inf if last is None else last, header.length / header.rate
    if not 0 <= start_s < end_s:
        raise OptionError(f"--span {start_s:g}:{end_s:g} must start at 0 or later, and end after it starts.")
    start, stop = (round(min(time, seconds) * header.rate) for time in (start_s, end_s))
    if start == stop:
        raise InputError(f"--span {start_s:g}:{end_s:g} holds no sample of {name}, which lasts {seconds:g} s.")
    return start, stop


def _intact_until(contents: Contents, start: int, stop: int) -> int:
    """The first sample from `start` on that lies in the chunk of a missing packet, or else `stop`."""
    header = contents.header
    for packet in header.packets_for(start, stop):
        first, last = (round(header.seconds_at(at) * header.rate) for at in (packet, packet + header.pairs))
        if packet not in contents.places and start < last:
            return min(max(first, start), stop)
    return stop


def _within(metadata: Metadata, rate: int, start: int, stop: int) -> Metadata:
    """The timecode moves to the span's start, and only the markers inside it stay."""
    inside = [marker for marker in metadata.markers if start <= marker.sample <= stop]
    if len(inside) < len(metadata.markers):
        metadata = metadata.with_markers(inside)
    return metadata.retimed(rate, rate, lambda sample: sample - start)


def _can_stream(output: Output, header: Header) -> bool:
    """The gain that avoids clipping must be known beforehand, and format 1 does not give the peaks."""
    is_piped = output.path is not None and is_stream(output.path) and format_of(output.path).name == "WAV"
    return is_piped and all(map(math.isfinite, header.peaks))


def _streamed(delivery: Delivery, result: Result, track: Track, peaks: tuple[float, float]) -> Result:
    """Sends each block on as soon as it is decoded."""
    path, signal, chosen = delivery.output.path, track.signal, delivery.output.format
    assert path is not None
    encoding = ENCODINGS[chosen] if chosen else track.encoding
    overshoot = encoding.overshoot(np.array(peaks))
    gain = 1 if overshoot <= 1 else 0.999 / overshoot
    metadata = marked(track.metadata, delivery.mark)
    with writing_to(path), open_output_stream(path) as stream:
        stream.write(wav.make_header(signal.rate, signal.channels, encoding, signal.length, metadata))
        for block in signal.blocks():
            check_result(encoding.overshoot(block))
            stream.write(encoding.encode(block, gain))
        stream.write(bytes(signal.length * signal.channels * encoding.size % 2))
    return with_gain(replace(result, written=(str(path),)), gain)
