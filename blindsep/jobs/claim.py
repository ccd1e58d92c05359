"""Decides, before the work and again before publishing, whether a job may write its outputs."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from blindsep.errors import OptionError, UpToDateError
from blindsep.io.destination import Destination, is_folder
from blindsep.io.formats import AUDIO_ENDINGS
from blindsep.io.inputs import PathLike, is_stream, name_of
from blindsep.io.mark import UNKNOWN, Mark, read_mark
from blindsep.io.staging import check_no_input, check_writable
from blindsep.jobs.result import Output

MarkReader = Callable[[PathLike], Mark | None]


class Claim:
    """`destination` is where the audio goes. Without one, the output is one file that is not audio."""

    def __init__(
        self,
        command: str,
        output: Output,
        inputs: Sequence[PathLike],
        destination: Destination | None,
        mark_of: MarkReader = read_mark,
    ) -> None:
        self._command, self._output, self._inputs, self._destination = command, output, inputs, destination
        self._mark_of = mark_of
        self._check_names()
        path = output.path or "."
        folder = Path() if is_stream(path) else Path(path) if is_folder(path) else Path(path).parent
        # Reading all of the input takes a while, and can go on beside the fit.
        worker = ThreadPoolExecutor(1)
        self._mark = worker.submit(Mark.of, command, inputs if output.path else (), folder)
        worker.shutdown(wait=False)
        self.check()

    @property
    def mark(self) -> Mark:
        return self._mark.result()

    def check(self) -> None:
        output = self._output
        claimed = self._destination.claimed() if self._destination else [output.path] if output.path else []
        force = output.force
        if output.skip_existing and claimed and all(Path(path).is_file() and not is_stream(path) for path in claimed):
            check_no_input(claimed, self._inputs)
            force = self._is_outdated(claimed) or force
        check_writable([*claimed, *output.extras], self._inputs, force)

    def is_ours(self, path: PathLike) -> bool:
        """Whether this command wrote the file."""
        mark = self._mark_of(path)
        return mark is not None and mark.command == self._command

    def _is_outdated(self, results: Sequence[PathLike]) -> bool:
        """Whether these came from our input as it once was. Raises `UpToDateError` if from the input as it is."""
        marks, ours = set(map(self._mark_of, results)), self.mark
        if ours.content == UNKNOWN or not all(Path(path).exists() for path in self._inputs):
            return False
        if marks == {None}:
            if min(Path(path).stat().st_mtime for path in results) >= max(map(os.path.getmtime, self._inputs)):
                raise UpToDateError("its result exists, and is newer")
            return False
        found = [mark for mark in marks if mark]
        if all(mark._replace(names=ours.names) == ours for mark in found):
            raise UpToDateError("its result exists")
        return None not in marks and all(mark._replace(content=ours.content) == ours for mark in found)

    def _check_names(self) -> None:
        """A shell's glob can put a recording where the name of a model or a page should stand."""
        path, extras = self._output.path, self._output.extras
        for other in [*extras, *([path] if path and not self._destination else [])]:
            if Path(other).suffix.lower() in AUDIO_ENDINGS:
                raise OptionError(
                    f"{name_of(other)} is the name of a recording, and what would be written there is not audio. "
                    "Is an option's value missing?"
                )
        names = [os.fspath(other) for other in (path, *extras) if other]
        streams = [name for name in names if is_stream(name) and name != os.devnull]
        if len(set(streams)) < len(streams):
            raise OptionError("Two outputs cannot share one stream. Name a file for one of them.")
