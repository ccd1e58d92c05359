"""What a job is told about its output, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal
from blindsep.errors import BlindsepError
from blindsep.io.inputs import STANDARD_STREAM, PathLike
from blindsep.models.base import Fit

STANDARD_OUTPUT = (STANDARD_STREAM, "/dev/stdout")


@dataclass(frozen=True)
class Output:
    """Where a job writes. A plain path stands for `Output(path)`."""

    path: PathLike | None = None
    """A folder, a file, or "-" for standard output."""
    force: bool = False
    format: str | None = None
    """pcm16, pcm24, pcm32 or float. By default, the input's."""
    model: PathLike | None = None
    report: PathLike | None = None
    progress: Progress | None = None
    skip_existing: bool = False
    """Raise `UpToDateError` if the result is there and its input is unchanged; make it again if that has changed."""
    turns: PathLike | None = None
    """Who spoke when: .rttm, or .txt for Audacity's labels."""
    others: tuple[PathLike, ...] = ()
    """Further files that the job writes."""

    @property
    def extras(self) -> list[PathLike]:
        """All that is written beside the result itself."""
        return [path for path in (self.model, self.report, self.turns, *self.others) if path]


def as_output(output: Output | PathLike | None) -> Output:
    output = output if isinstance(output, Output) else Output(output)
    return replace(output, path=STANDARD_STREAM) if output.path in STANDARD_OUTPUT else output


@dataclass(frozen=True)
class Result:
    summary: str
    """What was found or done, in a line or two."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """The same as JSON values."""
    notes: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    table: str = ""
    """For a job whose result is text: that text."""
    signal: Signal | None = None
    """The resulting audio, computed as it is read."""
    fit: Fit | None = None
    model_summary: str = ""
    """What the fit found, as its model file says it."""

    @classmethod
    def of(cls, fit: Fit, summary: str, evidence: Mapping[str, Any], notes: tuple[str, ...] = ()) -> "Result":
        """A fit in words, to which a job then adds what it knows of the recording."""
        return cls(summary, evidence, notes, fit=fit, model_summary=summary)

    @cached_property
    def audio(self) -> Real:
        """All of the resulting audio, as (channel, sample)."""
        if self.signal is None:
            raise BlindsepError("This result holds no audio.")
        return self.signal.whole()
