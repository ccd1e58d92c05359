"""What a separation found, or why there could be none."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.models.base import Fit
from blindsep.pipeline.prepare import Redundancy

if TYPE_CHECKING:
    from blindsep.meeting.diarisation import Miscount


class Doubt(Enum):
    """The likeliest reason why a separation is poor."""

    # Of a matrix:
    DELAYS = auto()
    GAUSSIAN_SOURCES = auto()
    SUB_GAUSSIAN_SOURCE = auto()
    SAME_SOUNDS = auto()
    MUCH_LEAKAGE = auto()
    NOT_CONVERGED = auto()
    # Of a room:
    TOO_LITTLE_SOUND = auto()
    TOO_MUCH_OVERLAP = auto()
    STEADY_NOISE = auto()
    UNEXPLAINED = auto()


class Filter(Enum):
    """What parts the sources."""

    FIXED = auto()
    BEAMFORMER = auto()
    """For one talker in noise."""
    CROWDED = auto()
    """A Wiener filter for more sources than microphones, all at once."""
    FOLLOWING = auto()
    """The canceller, between tracks or close microphones."""
    TURNS = auto()
    """Each moment among the few who speak in it."""

    @property
    def is_adaptive(self) -> bool:
        return self in (Filter.FOLLOWING, Filter.TURNS)


@dataclass(frozen=True, kw_only=True)
class Separation(Fit):
    method: str
    """One of matrix, infomax and room; or none, in a stream that has learnt nothing yet."""
    sources: int
    filter: Filter = Filter.FIXED
    takes_turns: bool = False
    microphones: tuple[int, ...] = ()
    """The channel at which each output is heard."""
    quality_db: tuple[float | None, ...] = ()
    """The estimated improvement of each output, or None where there is no estimate to trust."""
    doubt: Doubt | None = None
    miscount: "Miscount | None" = None
    learnt_from_s: float = 0.0
    """The length of the excerpt."""
    window_s: float = 0.0
    """That of a room's STFT."""
    panned: bool = False
    """Whether more sources than channels were found in a mix with no delays."""
    redundancy: Redundancy | None = None
    mixdowns: tuple[int, ...] = ()
    """The channels that are mixed from other tracks."""
    findings: tuple[object, ...] = ()
    """Those of the model's run."""
    changes_s: tuple[float, ...] = ()
    """When a talker or a microphone moved."""
    unseparated_s: tuple[tuple[float, float], ...] = ()
    """The spans in which too little was recorded together."""
    dereverberated: bool | None = None
    """None unless that was asked for."""
    late_db: float | None = None
    hum_hz: float | None = None
    hum_db: float | None = None
    """For these three, see `Deconvolution`."""

    def run(self, signal: Signal, progress: Progress | None = None) -> tuple["Separation", Signal]:
        """This fit with what its model measured on the way, and the output."""
        done = self.model.run(signal, progress)
        # An estimate takes each output for one whole source, and cannot see that it is two, or half of one.
        quality_db = (None,) * done.signal.channels if self.miscount else done.gains_db or self.quality_db
        return replace(self, quality_db=quality_db, findings=done.findings), done.signal


class Obstacle(Enum):
    TOO_SHORT = auto()
    SILENT = auto()
    ONE_CHANNEL = auto()
    SILENT_REFERENCE = auto()
    MORE_SOURCES_THAN_CHANNELS = auto()
    TOO_MANY_SOURCES = auto()
    TOO_MANY_MICROPHONES = auto()


@dataclass(eq=False)
class InseparableError(InputError):
    obstacle: Obstacle
    count: int = 0
    """The samples, sources or distinct channels that there are, where the obstacle is their number."""
    needed: float = 0
    """The samples that it would take."""
    redundancy: Redundancy | None = None
