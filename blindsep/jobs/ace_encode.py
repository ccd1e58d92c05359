"""Compresses one recording into an .ace file."""

import io
import math
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np

from blindsep.choices import TUNES
from blindsep.codec.container import (
    LOWEST_RATE,
    SPEECH,
    Header,
    file_of,
    least_bytes,
    packed_metadata,
    read_contents,
)
from blindsep.codec.decoder import Decoded
from blindsep.codec.model import CodingModel
from blindsep.codec.speech.codes import Codes, codes_of
from blindsep.codec.speech.detection import is_speech
from blindsep.codec.speech.encoder import encode_speech
from blindsep.codec.speech.model import SpeechModel
from blindsep.codec.tuning import default_kbps, tuning_for
from blindsep.dsp.parallel import Progress
from blindsep.dsp.scratch import scratch_file
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.jobs.ace_codes import codes_writer
from blindsep.jobs.ace_models import MARK, mark_of_ace_file, mixed_down, read_coding_model, speech_model
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result, as_output
from blindsep.jobs.threads import one_blas_thread
from blindsep.limits import MAX_KBPS, MAX_SPEECH_KBPS, MIN_KBPS, MIN_SPEECH_KBPS
from blindsep.words import counted, describe_audio

SHORTEST_DEFAULT_BYTES = 400
"""Without --bitrate, a blip may take this much beyond its headers."""
NOTABLE_METADATA = 0.05
"""Of the file. More leaves the sound measurably fewer bits."""
QUIET = 0.01
"""Sound that peaks under this (-40 dBFS) would lose to 16 bits what the codec has kept."""


@dataclass(frozen=True)
class Encoded(Result):
    codes: Codes | None = None


@one_blas_thread()
def ace_encode(
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    bitrate: float | None = None,
    tune: str = "listening",
    model: PathLike | None = None,
    codes: PathLike | bool | None = None,
) -> Encoded:
    """`bitrate` is a ceiling on the whole file, in kbit/s. The result's audio is what the file decodes to.

    With `codes` the result holds the tree's tokens, which also go into a file if that is a name.
    """
    check_range("--bitrate", bitrate, MIN_SPEECH_KBPS, MAX_KBPS, " kbit/s")
    check_choice("--tune", tune, TUNES)
    codes_files = () if codes is None or isinstance(codes, bool) else (codes,)
    output, inputs = replace(as_output(output), others=codes_files), [*paths_of(audio), *filter(None, [model])]
    codes_writers = {path: codes_writer(path) for path in codes_files}
    delivery = Delivery("ace-encode", output, inputs, mark_of=mark_of_ace_file)
    own_model = None if model is None else read_coding_model(model)
    recording = open_recording(audio, rate)
    check_codable(recording)
    kbps = bitrate or default_kbps(recording.rate, recording.channels)
    tables = _chosen_model(recording, kbps, tune, own_model)
    metadata = packed_metadata(bytes(recording.metadata))
    header = _header(recording, tables, MARK.pack(delivery.mark.names, delivery.mark.content), len(metadata))
    most_bytes = _most_bytes(recording, header, kbps, chosen=bitrate is not None)
    notes = recording.notes + recording.conversions
    if bitrate and len(metadata) > NOTABLE_METADATA * most_bytes:
        notes += (f"tags and pictures take {len(metadata):,} of the {most_bytes:,} bytes that --bitrate allows",)

    def page(result: Result) -> str:
        from blindsep.jobs.ace_pages import coding_page

        return coding_page(recording, result, tables, tune, with_map=bool(codes))

    with scratch_file() as file:  # the result reads from it, and Windows would not rename an output that is open
        if isinstance(tables, SpeechModel):
            file.writelines(_as_speech(recording, header, metadata, tables, most_bytes, output.progress))
        else:
            from blindsep.codec.encoder import encode  # loads numba

            tuning = tuning_for(tune, kbps, recording)
            header = replace(header, shaping=tuning.shaping)
            payloads = encode(recording, header, tables, tuning, most_bytes, output.progress)
            file.writelines(file_of(header, metadata, payloads))
    size = file.tell()
    decoded = Decoded(file, recording.name, read_contents(file, recording.name), tables)
    if tokens := codes_of(mixed_down(recording), speech_model()) if codes else None:
        for path, write_codes in codes_writers.items():
            delivery.attach(path, partial(write_codes, tokens))

    used = size * 8 / recording.seconds / 1000
    evidence = {"bytes": size, "kbps": used, "mode": header.mode, "tune": tune, "model": tables.hash.hex()}
    described = f"{counted(recording.channels, 'channel')}, {describe_audio(recording.length, recording.rate)}"
    how = f"{used:.2f} kbit/s in the speech mode" if header.mode == SPEECH else f"{used:.1f} kbit/s"
    result = Encoded(f"{described}: {size:,} bytes, {how}", evidence, notes, signal=decoded, codes=tokens)

    def write(target: IO[bytes]) -> Result:
        file.seek(0)
        shutil.copyfileobj(file, target)
        return result

    delivered = delivery.extras(result, page) if output.path is None else delivery.file(write, page)
    return replace(result, written=delivered.written)


def check_codable(recording: Recording) -> None:
    if not recording.length:
        raise InputError(f"{recording.name} holds no samples.")
    if recording.rate < LOWEST_RATE:
        raise InputError(f"{recording.name} is at {recording.rate} Hz, and the codec starts at {LOWEST_RATE} Hz.")


def _chosen_model(recording: Recording, kbps: float, tune: str, own: CodingModel | None) -> CodingModel | SpeechModel:
    """The model decides the mode."""
    refusal = f"Under {MIN_KBPS} kbit/s only mono speech is coded"
    if tune != "listening" or own:
        if kbps < MIN_KBPS:
            raise OptionError(f"{refusal}, with --tune listening and no --model. Raise --bitrate.")
    elif kbps <= MAX_SPEECH_KBPS and recording.channels == 1 and is_speech(recording):
        return speech_model()
    elif kbps < MIN_KBPS:
        cause = "does not sound like speech" if recording.channels == 1 else f"has {recording.channels} channels"
        raise InputError(f"{refusal}, and {recording.name} {cause}. Raise --bitrate.")
    return own or read_coding_model(None)


def _header(recording: Recording, model: CodingModel | SpeechModel, mark: bytes, metadata_bytes: int) -> Header:
    """With the recording's own peaks: clipping the decoded sound to them can only lower its error."""
    peaks = _peaks(recording)
    return Header(
        recording.channels,
        recording.rate,
        recording.length,
        model.hash,
        sample_format=recording.encoding.name if max(map(abs, peaks)) < QUIET else "pcm16",
        mark=mark,
        metadata_bytes=metadata_bytes,
        mode=model.mode,
        peaks=peaks,
    )


def _peaks(signal: Signal) -> tuple[float, float]:
    extremes = np.array([*signal.map_blocks(lambda block: (block.min(initial=0), block.max(initial=0)))])
    return float(extremes.min()), float(extremes.max())


def _as_speech(
    signal: Signal, header: Header, metadata: bytes, model: SpeechModel, most_bytes: int, progress: Progress | None
) -> Iterable[bytes]:
    """A vocoder makes a waveform of its own, so its peaks are found by decoding. An hour takes 1.4 MB at most."""
    payloads = list(encode_speech(signal, header, model, most_bytes, progress))
    draft = io.BytesIO(b"".join(file_of(replace(header, peaks=(-math.inf, math.inf)), metadata, payloads)))
    peaks = _peaks(Decoded(draft, "", read_contents(draft, ""), model))
    return file_of(replace(header, peaks=peaks), metadata, payloads)


def _most_bytes(recording: Recording, header: Header, bitrate: float, chosen: bool) -> int:
    least, most, tags = least_bytes(header), int(bitrate * 125 * recording.seconds), header.metadata_bytes
    if not chosen:
        return max(most + tags, least + SHORTEST_DEFAULT_BYTES * recording.channels)
    if most < least:
        needed = math.ceil(least / recording.seconds / 12.5) / 10
        raise InputError(
            f"{recording.name} does not fit into --bitrate {bitrate:g}: "
            f"its headers{' and tags' * bool(tags)} alone need {needed:g} kbit/s."
        )
    return most
