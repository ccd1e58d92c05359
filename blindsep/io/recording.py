"""The channels of one or more files, or of an array, as one signal."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Channels, Signal, Stack
from blindsep.errors import InputError, OptionError
from blindsep.io.audiofile import ArrayFile, AudioFile, check_finite, check_layout
from blindsep.io.formats import AUDIO_ENDINGS
from blindsep.io.inputs import PathLike, is_standard_stream, name_of
from blindsep.io.mark import read_mark
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import ENCODINGS, finest
from blindsep.io.reader import open_streams
from blindsep.limits import MAX_CHANNELS

Audio = Real | PathLike | Sequence[PathLike] | Sequence[Real]
"""A (channel, sample) or (sample,) array, a file, or several of either."""
LOWEST_ARRAY_RATE = 400
"""An array's rate under this is surely in kilohertz."""


class Recording(Stack):
    """It has the highest rate, the longest length and the finest sample format among its files."""

    def __init__(self, streams: Sequence[Sequence[AudioFile]]) -> None:
        """`streams` are those of each input."""
        self.streams, self.files = streams, (files := [file for own in streams for file in own])
        self.name = ", ".join(dict.fromkeys(file.name for file in files))
        rate = max(file.rate for file in files)
        check_layout(self.name, rate, sum(file.channels for file in files))
        super().__init__([resampled(file, rate) for file in files])
        self.encoding = finest(file.encoding for file in files)
        self.notes = tuple(note for file in files for note in file.notes)

    @property
    def metadata(self) -> Metadata:
        """For a result on this timeline that has the same channels: the first file's."""
        first = self.files[0]
        metadata = first.metadata.retimed(first.rate, self.rate)
        return metadata if len(self.files) == 1 else metadata.for_channels(range(first.channels))

    @property
    def conversions(self) -> tuple[str, ...]:
        """Notes for a result that has one rate for all."""
        slower = [file for file in self.files if file.rate != self.rate]
        return tuple(f"{file.name} was resampled from {file.rate} to {self.rate} Hz" for file in slower)

    @property
    def channel_names(self) -> list[str]:
        return [
            f"{file.name}:{number}" if file.channels > 1 else file.name
            for file in self.files
            for number in range(1, file.channels + 1)
        ]

    @property
    def title(self) -> str:
        """Its name without folders, for a page that may be passed on."""
        return ", ".join(Path(file.name).name for file in self.files)

    @property
    def channel_titles(self) -> list[str]:
        return [Path(name).name for name in self.channel_names]


def _array_file(array: Real, rate: int, name: str) -> AudioFile:
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or array.dtype in (np.int16, np.int32)):
        raise InputError("Audio must be an array of floats, int16 or int32, shaped (channel, sample).")
    samples = np.atleast_2d(array)
    if len(samples) > max(MAX_CHANNELS, samples.shape[1]):
        raise InputError(f"The array is {array.shape}, and blindsep takes (channel, sample). Pass its transpose.")
    check_layout(name, rate, len(samples))
    full_scale = -float(np.iinfo(array.dtype).min) if array.dtype.kind == "i" else 1
    samples = np.ascontiguousarray(samples, np.result_type(samples, np.float32))
    samples = check_finite(name, samples / full_scale if full_scale != 1 else samples, rate)
    return ArrayFile(samples, rate, name, ENCODINGS["pcm16" if array.dtype == np.int16 else "float"])


def arrays_of(audio: Audio) -> list[Real]:
    """The arrays that it holds: none for files."""
    items = audio if isinstance(audio, list | tuple) else [audio]
    return [item for item in items if isinstance(item, np.ndarray)]


def paths_of(audio: Audio) -> list[PathLike]:
    """The files that it names: none for arrays."""
    items = [audio] if isinstance(audio, str | os.PathLike | np.ndarray) else list(audio)
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if len(items) not in (len(paths), len(arrays_of(audio))):
        raise OptionError("Give a file, a (channel, sample) array, or a list of either.")
    return paths


def files_of_recording(audio: Audio) -> Audio:
    """A folder stands for the audio files in it, in the order of their names, with numbers in them read as numbers."""
    files: list[PathLike] = []
    for path in paths_of(audio):
        if is_standard_stream(path) or not Path(path).is_dir():
            files.append(path)
            continue
        found = [file for file in Path(path).glob("[!.]*") if file.suffix.lower() in AUDIO_ENDINGS]
        if not found:
            raise InputError(f"{name_of(path)} is a folder with no audio files in it.")
        found = [file for file in found if not _is_result(file)] or found
        files += sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))
    return files or audio


def _is_result(file: Path) -> bool:
    """Sources that were written beside their recording are no microphones of it."""
    return bool(re.fullmatch(r"source\d+\.wav", file.name) and read_mark(file))


def with_channels(signal: Signal, numbers: Sequence[int] | None) -> tuple[Signal, list[int]]:
    """The channels with these numbers, which count from 1, or else all; and their numbers."""
    available = range(1, signal.channels + 1)
    if numbers is None:
        return signal, list(available)
    if not set(numbers) <= set(available) or not 0 < len(set(numbers)) == len(numbers):
        raise OptionError(f"--channels takes different numbers from 1 to {signal.channels}.")
    return Channels(signal, [number - 1 for number in numbers]), list(map(int, numbers))


def open_recording(audio: Audio, rate: int | None = None) -> Recording:
    paths = paths_of(audio)
    if arrays := arrays_of(audio):
        if rate is None or not rate >= LOWEST_ARRAY_RATE or rate % 1:
            raise OptionError("An array needs its sample rate, in whole hertz: pass, for one, rate=16000.")
        names = ["the array"] if len(arrays) == 1 else [f"array {number + 1}" for number in range(len(arrays))]
        return Recording([[_array_file(array, int(rate), name)] for array, name in zip(arrays, names, strict=True)])
    if not paths:
        raise OptionError("Name at least one input.")
    if rate is not None:
        raise OptionError("rate= is for arrays. A file states its own.")
    if sum(map(is_standard_stream, paths)) > 1:
        raise OptionError("Standard input (-) can be read only once.")
    if len(paths) > MAX_CHANNELS:
        raise InputError(
            f"{len(paths)} files are too many for one recording, which has at most {MAX_CHANNELS} channels."
        )
    return Recording([open_streams(path) for path in paths])
