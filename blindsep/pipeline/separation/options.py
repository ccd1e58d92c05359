"""What is asked of a separation."""

from dataclasses import dataclass

from blindsep.bss.nonlinearities import LOGISTIC, Nonlinearity


@dataclass(frozen=True)
class SeparationOptions:
    method: str = "auto"
    """One of `choices.SEPARATION_METHODS`."""
    sources: int | None = None
    """By default they are counted."""
    reference: int | None = None
    """The channel at which all sources are heard. By default, each is heard where it is loudest."""
    tracks: bool = False
    """Gives one output for each channel."""
    nonlinearity: Nonlinearity = LOGISTIC
    groups: tuple[tuple[int, ...], ...] = ()
    """With `tracks`, the channels of each. By default each channel is one."""
    band: float = 1.0
    """The part of the spectrum that every channel holds."""
    dereverb: bool = False
    adaptive: bool = True
    """Whether the filter may change with time. Otherwise the model is one fixed filter, with no suppressor."""
    follow_movement: bool = False
    """Whether a fixed filter may be replaced along the timeline."""
    limit_db: float | None = None
    """How far the suppressor may turn things down. None for as far as the room's tone."""
    denoise: bool = False
