"""Compresses one recording into an .ace file."""

import math
import shutil
from typing import IO

from blindsep.choices import TUNES
from blindsep.codec.container import LOWEST_RATE, least_bytes, packed_metadata, read_contents
from blindsep.codec.tuning import default_kbps, tuning_for
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, scratch_file
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.jobs.ace_models import MARK, mark_of_ace_file, read_coding_model
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.limits import MAX_KBPS, MIN_KBPS
from blindsep.words import counted, describe_audio

SHORTEST_DEFAULT_BYTES = 400
"""Without --bitrate, a blip may take this much beyond its headers."""
NOTABLE_METADATA = 0.05
QUIET = 0.01
"""Sound that peaks under this (-40 dBFS) would lose to 16 bits what the codec has kept."""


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
    delivery = Delivery("ace-encode", output, [*paths_of(audio), *filter(None, [model])], mark_of=mark_of_ace_file)
    tables = read_coding_model(model)
    recording = open_recording(audio, rate)
    check_codable(recording)
    ceiling = bitrate or default_kbps(recording.rate, recording.channels)
    metadata = packed_metadata(bytes(recording.metadata))
    most_bytes = _most_bytes(recording, len(metadata), ceiling, chosen=bitrate is not None)
    tuning = tuning_for(tune, ceiling, recording)
    notes = recording.notes + recording.conversions
    if bitrate and len(metadata) > NOTABLE_METADATA * most_bytes:
        notes += (f"tags and pictures take {len(metadata):,} of the {most_bytes:,} bytes that --bitrate allows",)

    def page(result: Result) -> str:
        from blindsep.jobs.ace_pages import coding_page

        return coding_page(recording, result, tables, tune)

    def write(file: IO[bytes]) -> Result:
        from blindsep.codec.decoder import Decoded
        from blindsep.codec.encoder import encode

        mark = MARK.pack(delivery.mark.names, delivery.mark.content)
        file.writelines(
            encode(
                recording,
                tables,
                tuning,
                most_bytes,
                delivery.output.progress,
                sample_format=_sample_format(recording),
                mark=mark,
                metadata=metadata,
            )
        )
        file.flush()
        size = file.tell()
        kbps = size * 8 / recording.seconds / 1000
        described = f"{counted(recording.channels, 'channel')}, {describe_audio(recording.length, recording.rate)}"
        evidence = {"bytes": size, "kbps": kbps, "tune": tune, "model": tables.hash.hex()}
        file.seek(0)
        with scratch_file() as written:  # a copy, since Windows renames no file that is open
            shutil.copyfileobj(file, written)
        decoded = Decoded(written, recording.name, read_contents(written, recording.name), tables)
        return Result(f"{described}: {size:,} bytes, {kbps:.1f} kbit/s", evidence, notes, signal=decoded)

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


def _sample_format(recording: Recording) -> str:
    is_quiet = recording.encoding.name != "pcm16" and all(abs(block).max() < QUIET for block in recording.blocks())
    return recording.encoding.name if is_quiet else "pcm16"


def _most_bytes(recording: Recording, metadata_bytes: int, bitrate: float, chosen: bool) -> int:
    least = least_bytes(recording.rate, recording.channels, recording.length)
    most = int(bitrate * 125 * recording.seconds)
    if not chosen:
        return max(most, least + SHORTEST_DEFAULT_BYTES * recording.channels) + metadata_bytes
    if most < least + metadata_bytes:
        needed = math.ceil((least + metadata_bytes) / recording.seconds / 12.5) / 10
        raise InputError(
            f"{recording.name} does not fit into --bitrate {bitrate:g}: "
            f"its headers{' and tags' * bool(metadata_bytes)} alone need {needed:g} kbit/s."
        )
    return most
