"""The one way in which results reach the disk: checked before the work, and published whole after it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from blindsep.dsp.arrays import Real, decibels
from blindsep.dsp.signal import Signal
from blindsep.errors import OptionError, require_extra
from blindsep.io.destination import Destination, is_folder
from blindsep.io.formats import check_holds, format_of
from blindsep.io.inputs import PathLike, is_stream, name_of
from blindsep.io.interrupts import Hold
from blindsep.io.mark import Mark, marked, read_mark
from blindsep.io.modelfile import write_model
from blindsep.io.pcm import ENCODINGS, Encoding
from blindsep.io.staging import Staging, open_output_stream, writing_to
from blindsep.io.stream import InputStream, OutputStream
from blindsep.io.writer import Track, write_audio
from blindsep.jobs.checks import check_choice
from blindsep.jobs.claim import Claim, MarkReader
from blindsep.jobs.result import Output, Result, as_output
from blindsep.words import and_list

Page = Callable[[Result], str]
"""Draws the HTML report of a result, when one was asked for."""


class Delivery:
    """Make one before the work starts: it refuses outputs that cannot be written.

    `names` and `endings` are those of a `Destination`. Without names the output is one file that is not audio, and
    `mark_of` reads the mark of such a file.
    """

    def __init__(
        self,
        command: str,
        output: Output | PathLike | None,
        inputs: Sequence[PathLike],
        names: str | Sequence[str] | None = None,
        mark_of: MarkReader | None = None,
        endings: Sequence[str] = (),
    ) -> None:
        self.output = as_output(output)
        path = self.output.path
        self._destination = None if path is None or names is None else Destination(path, names, endings)
        if self._destination:
            check_choice("--format", self.output.format, format_of(self._destination.files(1)[0]).encodings)
        if self.output.report:
            for module in ("jinja2", "matplotlib"):
                require_extra(module, "report", "--report")
        mark_of = mark_of or (read_mark if names else lambda _: None)
        self._attached: list[tuple[PathLike, Callable[[IO[bytes]], object]]] = []
        self._claim = Claim(command, self.output, inputs, self._destination, mark_of)

    @property
    def mark(self) -> Mark:
        return self._claim.mark

    @property
    def fills_folder(self) -> bool:
        return self._destination is not None and is_folder(self._destination.path)

    def attach(self, path: PathLike, write: Callable[[IO[bytes]], object]) -> None:
        """One of the output's `extras` is to be filled by `write`, and published with the rest."""
        self._attached.append((path, write))

    def check_holds(self, like: Signal, channels: int, encoding: Encoding) -> None:
        """Refuses at once a format that cannot hold so many channels of this rate and length."""
        if self._destination and not is_folder(path := self._destination.path):
            check_holds(path, like.rate, channels, like.length, self._chosen(path, encoding))

    def audio(
        self,
        result: Result,
        whole: Track,
        page: Page | None = None,
        apart: Sequence[Track] = (),
        conclude: Callable[[Result], Result] = lambda result: result,
    ) -> Result:
        """A file gets `whole`. A folder gets the tracks `apart` or, without them, a file for each channel.

        `conclude` adds to the result what is best found out once the audio is written.
        """
        destination, rate = self._destination, whole.signal.rate
        with Staging(self._claim.check) as staging:
            if destination:
                tracks = (apart or _channels_of(whole)) if self.fills_folder else [whole]
                paths = destination.files(len(tracks))
                staging.stale = partial(filter, self._claim.is_ours, _leftovers(destination, paths))
                files = {path: self._finished(path, track) for path, track in zip(paths, tracks, strict=True)}
                gains = write_audio(staging, files, self.output.progress, together=not apart)
            result = conclude(result)
            extras = self._stage_extras(staging, result, rate, page)
        if not destination:
            return replace(result, written=extras)
        notes = [f"removed {name_of(path)}, which an earlier run had left" for path in staging.removed]
        notes += [
            f"{name_of(path)} is no part of this result: left as it is" for path in _leftovers(destination, paths)
        ]
        written = (*(os.fspath(path) for path in paths), *extras)
        lowered = [name_of(path) for path, gain in gains.items() if gain < 1] if len(set(gains.values())) > 1 else []
        how = f"{and_list(lowered)} by {'up to ' * (len(lowered) > 1)}" if lowered else "by "
        return with_gain(replace(result, written=written, notes=(*result.notes, *notes)), min(gains.values()), how)

    def file(self, write: Callable[[IO[bytes]], Result], page: Page | None = None) -> Result:
        """Writes a result that is not audio, through a function that fills a seekable file."""
        path = self.output.path
        assert path is not None
        with Staging(self._claim.check) as staging:
            with staging.filling(path):
                result = write(staging.open(path))
            extras = self._stage_extras(staging, result, 0, page)
        return replace(result, written=(os.fspath(path), *extras))

    def extras(self, result: Result, page: Page | None = None) -> Result:
        """Writes only the extras, for a result that goes to no file."""
        with Staging(self._claim.check) as staging:
            return replace(result, written=self._stage_extras(staging, result, 0, page))

    def stream(
        self, blocks: Iterable[Real], source: InputStream, channels: int, hold: Hold, conclude: Callable[[], Result]
    ) -> Result:
        """Writes blocks as they come, under the final name, so that not even a power cut loses them.

        `conclude` gives the result, however the stream ended.
        """
        path = self.output.path
        if path is None or is_folder(path) or format_of(path).name != "WAV":
            raise OptionError("--live writes one stream. Give -o - for standard output, or -o and a .wav file.")
        if self.output.report or self.output.turns:
            raise OptionError("--live makes no --report and no --turns.")
        metadata = source.metadata if channels == source.channels else source.metadata.for_channels([])
        sink = OutputStream(source.rate, channels, self._chosen(path, source.encoding), metadata)
        self._claim.check()
        try:
            with writing_to(path), open_output_stream(path) as file:
                sink.write(file, blocks, hold, not is_stream(path))
        finally:
            result = conclude()
            with Staging(lambda: None) as staging:
                extras = self._stage_extras(staging, result, source.rate, None)
        return with_gain(replace(result, written=(os.fspath(path), *extras)), sink.lowest_gain, "by up to ")

    def _chosen(self, path: PathLike, encoding: Encoding) -> Encoding:
        return format_of(path).nearest(ENCODINGS[self.output.format] if self.output.format else encoding)

    def _finished(self, path: PathLike, track: Track) -> Track:
        encoding = self._chosen(path, track.encoding)
        check_holds(path, track.signal.rate, len(track.channels), track.length, encoding)
        return replace(track, encoding=encoding, metadata=marked(track.metadata, self.mark))

    def _stage_extras(self, staging: Staging, result: Result, rate: int, page: Page | None) -> tuple[str, ...]:
        written = []
        if (fit := result.fit) and (path := self.output.model):
            with staging.filling(path):
                write_model(staging.open(path), fit.model.portable(), rate, result.model_summary)
            written.append(os.fspath(path))
        if page and (path := self.output.report):
            text = page(result).encode()
            with staging.filling(path):
                staging.open(path).write(text)
            written.append(os.fspath(path))
        for path, write in self._attached:
            with staging.filling(path):
                write(staging.open(path))
            written.append(os.fspath(path))
        return tuple(written)


def _channels_of(whole: Track) -> list[Track]:
    if len(whole.channels) == 1:
        return [whole]
    return [replace(whole, channels=[k], metadata=whole.metadata.for_channels([k])) for k in whole.channels]


def _leftovers(destination: Destination, paths: Sequence[PathLike]) -> Iterable[Path]:
    """Numbered files that this result does not replace. Lazily, so that the folder is read when it is locked."""
    yield from (path for path in destination.numbered() if path not in paths)


def with_gain(result: Result, gain: float, how: str = "by ") -> Result:
    """With the gain that kept it from clipping, and a note if that is not 1."""
    gain_db = decibels(gain**2)
    note = f"turned down {how}{-gain_db:.2f} dB so as not to clip; --format float keeps the level"
    return replace(result, evidence={**result.evidence, "gain_db": gain_db}, notes=result.notes + (note,) * (gain < 1))
