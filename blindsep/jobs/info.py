"""Describes an audio file, a model or an .ace file."""

from typing import IO, Any

import numpy as np

from blindsep.codec.container import MAGIC
from blindsep.dsp.arrays import Real, decibels
from blindsep.io.inputs import PathLike, name_of, open_seekable
from blindsep.io.modelfile import FILTER, build_model, parse_archive
from blindsep.io.reader import read_streams
from blindsep.io.recording import Recording
from blindsep.jobs.description import describe_metadata
from blindsep.jobs.live import player_of
from blindsep.jobs.result import Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.pipeline.prepare import find_redundancy
from blindsep.words import as_table

CLIPPED = 0.999
"""Three samples in a row at one level at least this high have been clipped."""


@one_blas_thread()
def info(path: PathLike) -> Result:
    """The description is the result's evidence."""
    file, name, notes = open_seekable(path), name_of(path), tuple[str, ...]()
    magic = file.read(4)
    file.seek(0)
    if magic == MAGIC:
        from blindsep.jobs.ace_models import describe_ace_file

        with file:
            facts = describe_ace_file(file, name)
    elif magic.startswith(b"PK"):
        with file:
            facts = _describe_model(file, name)
    else:
        audio = Recording([read_streams(file, name)])
        facts, notes = _describe_audio(audio), audio.notes
    rows = [[f"  {key.replace('_', ' ')}", _in_words(value)] for key, value in facts.items()]
    return Result("", facts, notes, table=f"{name}\n{as_table(rows, text_columns=2)}")


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name_of(key)}: {_in_words(item)}" for key, item in value.items() if item != "") + ")"
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value)) or "none"
    return f"{value:.6g}" if isinstance(value, float) else name_of(str(value))


def _describe_model(file: IO[bytes], name: str) -> dict[str, Any]:
    header, arrays = parse_archive(file, name)
    if header["kind"] != FILTER:
        from blindsep.jobs.ace_models import describe_ace_model

        return describe_ace_model(header, arrays, name)
    model, rate, found = build_model(header, arrays, name)
    return {
        "kind": "model",
        "version": header["version"],
        "found": found,
        "rate": rate,
        "inputs": model.inputs,
        "outputs": model.outputs,
        "lookahead_ms": round(1000 * player_of(model, rate).delay / rate, 1),
    }


def _describe_audio(audio: Recording) -> dict[str, Any]:
    facts = {
        "kind": "audio",
        "format": ", ".join(dict.fromkeys(file.form for file in audio.files)),
        "rate": audio.rate,
        "channels": audio.channels,
    }
    facts |= {"samples": audio.length, "seconds": audio.seconds}
    facts |= describe_metadata(audio.metadata, audio.rate, audio.channels)
    if len(audio.files) > 1:
        facts["tracks"] = [
            {"name": file.title, "channels": file.channels, "rate": file.rate, "seconds": file.seconds}
            for file in audio.files
        ]
    if not audio.length:
        return facts
    peaks, clipped, sums, products = np.zeros(audio.channels), np.zeros(audio.channels, int), 0, 0
    for block_peaks, block_clipped, block_sums, block_products in audio.map_blocks(_measure):
        peaks, clipped = np.maximum(peaks, block_peaks), clipped + block_clipped
        sums, products = sums + block_sums, products + block_products
    means = np.divide(sums, audio.length)
    redundancy = find_redundancy(np.divide(products, audio.length) - np.outer(means, means))
    return facts | {
        "peak_dbfs": [round(decibels(peak**2), 1) for peak in peaks],
        "rms_dbfs": [round(decibels(energy / audio.length), 1) for energy in np.diag(products)],
        "dc_offset": [round(mean, 4) + 0.0 for mean in means.tolist()],
        "clipped_samples": clipped.tolist(),
        "dead_channels": [channel + 1 for channel in redundancy.dead],
        "doubled_channels": [f"{copy + 1} = {original + 1}" for copy, original in sorted(redundancy.copies.items())],
    }


def _measure(block: Real) -> tuple[Any, Any, Any, Any]:
    """Each channel's peak, clipped samples and sum, and the sums of the channels' products."""
    peaks, precise = np.maximum(block.max(1), -block.min(1)), block.astype(float)
    clipped = [_count_clipped(channel) if peak >= CLIPPED else 0 for channel, peak in zip(block, peaks, strict=True)]
    return peaks, clipped, precise.sum(1), precise @ precise.T


def _count_clipped(samples: Real) -> int:
    middle = samples[1:-1]
    flat = np.pad((np.abs(middle) >= CLIPPED) & (middle == samples[2:]) & (middle == samples[:-2]), 2)
    return int(np.count_nonzero(flat[:-2] | flat[1:-1] | flat[2:]))
