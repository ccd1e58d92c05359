"""What the user asks of a separation."""

from dataclasses import dataclass

from blindsep.bss.nonlinearities import Logistic, Nonlinearity


@dataclass(frozen=True)
class Request:
    name: str
    numbers: list[int]
    """What the user calls each channel."""
    method: str = "auto"
    sources: int | None = None
    reference: int | None = None
    """An index into the channels."""
    tracks: bool = False
    nonlinearity: Nonlinearity = Logistic()  # noqa: RUF009
    band: float = 1.0
    """The part of the spectrum that every channel holds."""
    origin: int | None = None
    """Where in the recording the signal starts. Without it, movement is not followed."""
