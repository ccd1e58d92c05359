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
    band: float = 1.0
    """The part of the spectrum that every channel holds."""
    dereverb: bool = False
    follow_movement: bool = False
