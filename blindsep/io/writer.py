"""Writes signals into audio files: rounded, never clipped, never NaN, and the same bytes every time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal
from blindsep.errors import BlindsepError
from blindsep.io import wav
from blindsep.io.formats import format_of
from blindsep.io.inputs import PathLike
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import Encoding
from blindsep.io.staging import Staging


@dataclass(frozen=True)
class Track:
    """What one file is to hold: the first `length` samples of some channels of a signal that others may share."""

    signal: Signal
    channels: Sequence[int]
    length: int
    encoding: Encoding
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def whole(cls, signal: Signal, encoding: Encoding, metadata: Metadata | None = None) -> "Track":
        return cls(signal, range(signal.channels), signal.length, encoding, metadata or Metadata())


@dataclass(frozen=True)
class _Sink:
    """`prepare` runs on any thread and gives a row for each sample. `write` takes its results in order."""

    prepare: Callable[[Real, float], Integers]
    write: Callable[[Any], object]


def write_audio(
    staging: Staging, tracks: Mapping[PathLike, Track], progress: Progress | None = None, together: bool = True
) -> dict[PathLike, float]:
    """Returns the gain that kept each file from clipping. If they belong `together`, all get the same."""
    files = {path: staging.open(path) for path in tracks}

    def write_all(gains: Mapping[PathLike, float]) -> dict[PathLike, float]:
        overshoots: dict[PathLike, float] = {}
        for signal in dict.fromkeys(tracks[path].signal for path in gains):
            paths, sinks = [path for path in gains if tracks[path].signal is signal], []
            with ExitStack() as stack:
                for path in paths:
                    stack.enter_context(staging.filling(path))
                    sinks.append(
                        (tracks[path], stack.enter_context(_open_sink(files[path], path, tracks[path])), gains[path])
                    )
                overshoots.update(zip(paths, _write_pass(signal, sinks, progress), strict=True))
        return overshoots

    unity = dict.fromkeys(tracks, 1.0)
    overshoots = write_all(unity)
    overshoots = dict.fromkeys(tracks, max(overshoots.values())) if together else overshoots
    lowered = {path: 0.999 / overshoot for path, overshoot in overshoots.items() if overshoot > 1}
    write_all(lowered)
    return unity | lowered


def check_result(overshoot: float) -> float:
    if overshoot == np.inf:
        raise BlindsepError(
            "The result holds NaN or infinity, so it was not written. Is the model meant for this audio?"
        )
    return overshoot


def _write_pass(signal: Signal, sinks: Sequence[tuple[Track, _Sink, float]], progress: Progress | None) -> list[float]:
    """Writes each track at its gain until a block would clip, and from there only looks for its peak."""

    def prepare(block: Real) -> tuple[int, list[tuple[float, Integers | None]]]:
        parts = []
        for track, sink, gain in sinks:
            rows = _rows(block, track.channels)
            overshoot = check_result(track.encoding.overshoot(rows))
            parts.append((overshoot, sink.prepare(rows, gain) if overshoot * gain <= 1 else None))
        return block.shape[1], parts

    worst, done = [0.0] * len(sinks), 0
    for count, parts in signal.map_blocks(prepare):
        for index, ((track, sink, gain), (overshoot, part)) in enumerate(zip(sinks, parts, strict=True)):
            worst[index] = max(worst[index], overshoot)
            if part is not None and worst[index] * gain <= 1 and done < track.length:
                sink.write(part[: track.length - done])
        done += count
        if progress:
            progress(done, signal.length)
    return worst


def _rows(block: Real, channels: Sequence[int]) -> Real:
    is_run = list(channels) == list(range(channels[0], channels[-1] + 1))
    return block[channels[0] : channels[-1] + 1] if is_run else block[list(channels)]


@contextmanager
def _open_sink(file: IO[bytes], path: PathLike, track: Track) -> Iterator[_Sink]:
    file.seek(0)
    file.truncate()
    form, encoding, rate, channels = format_of(path).name, track.encoding, track.signal.rate, len(track.channels)

    def as_bytes(samples: Real, gain: float) -> Integers:
        return np.frombuffer(encoding.encode(samples, gain), np.uint8).reshape(-1, channels * encoding.size)

    def as_words(samples: Real, gain: float) -> Integers:
        return encoding.quantise(samples, gain).astype(np.int32) << (32 - encoding.bits)

    if form == "WAV":
        file.write(wav.make_header(rate, channels, encoding, track.length, track.metadata))
        yield _Sink(as_bytes, file.write)
        file.write(bytes(file.tell() % 2))
        return
    from blindsep.io.encoder import encoding_to

    with encoding_to(file, form, rate, channels, track.length, encoding, track.metadata) as write:
        yield _Sink(as_words, write)
