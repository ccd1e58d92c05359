"""Compresses one recording into an .ace file."""

import math
import os
from typing import IO

from blindsep.choices import TUNES
from blindsep.codec.container import LOWEST_RATE, least_bytes, read_contents
from blindsep.codec.tuning import default_kbps, tuning_for
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, scratch_file
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.jobs.ace_models import read_coding_model
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery, one_blas_thread
from blindsep.jobs.result import Output, Result
from blindsep.limits import MAX_KBPS, MIN_KBPS
from blindsep.words import counted, describe_audio

SHORTEST_DEFAULT_BYTES = 400
"""Without --bitrate, a blip may take this much beyond its headers."""


@one_blas_thread()
def ace_encode(
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    bitrate: float | None = None,
    tune: str = "listening",
    model: PathLike | None = None,
) -> Result:
    """`bitrate` is a ceiling on the whole file, in kbit/s. The result's audio is what the file decodes to."""
    check_range("--bitrate", bitrate, MIN_KBPS, MAX_KBPS, " kbit/s")
    check_choice("--tune", tune, TUNES)
    delivery = Delivery(output, [*paths_of(audio), *filter(None, [model])])
    tables = read_coding_model(model)
    recording = open_recording(audio, rate)
    check_codable(recording)
    ceiling = bitrate or default_kbps(recording.rate, recording.channels)
    most_bytes = _most_bytes(recording, ceiling, chosen=bitrate is not None)
    tuning = tuning_for(tune, ceiling, recording)

    def page(result: Result) -> str:
        from blindsep.jobs.ace_pages import coding_page

        return coding_page(recording, result, tables, tune)

    def write(file: IO[bytes]) -> Result:
        from blindsep.codec.decoder import Decoded
        from blindsep.codec.encoder import encode

        file.writelines(encode(recording, tables, tuning, most_bytes, delivery.output.progress))
        file.flush()
        size = file.tell()
        kbps = size * 8 / recording.seconds / 1000
        described = f"{counted(recording.channels, 'channel')}, {describe_audio(recording.length, recording.rate)}"
        evidence = {"bytes": size, "kbps": kbps, "tune": tune, "model": tables.hash.hex()}
        written = os.fdopen(os.dup(file.fileno()), "rb")
        decoded = Decoded(written, recording.name, read_contents(written, recording.name), tables)
        return Result(f"{described}: {size:,} bytes, {kbps:.1f} kbit/s", evidence, recording.notes, signal=decoded)

    if delivery.output.path is not None:
        return delivery.file(write, page)
    with scratch_file() as file:
        result = write(file)
    file.close()
    return delivery.extras(result, page)


def check_codable(recording: Recording) -> None:
    if not recording.length:
        raise InputError(f"{recording.name} holds no samples.")
    if recording.rate < LOWEST_RATE:
        raise InputError(f"{recording.name} is at {recording.rate} Hz, and the codec starts at {LOWEST_RATE} Hz.")


def _most_bytes(recording: Recording, bitrate: float, chosen: bool) -> int:
    least = least_bytes(recording.rate, recording.channels, recording.length)
    most = int(bitrate * 125 * recording.seconds)
    if not chosen:
        return max(most, least + SHORTEST_DEFAULT_BYTES * recording.channels)
    if most < least:
        needed = math.ceil(least / recording.seconds / 12.5) / 10
        raise InputError(
            f"{recording.name} does not fit into --bitrate {bitrate:g}: its headers alone need {needed:g} kbit/s."
        )
    return most
