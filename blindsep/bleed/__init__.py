"""Takes each track's sound out of the others: bleed between close microphones, and the echo of a call."""

from blindsep.bleed.canceller import Cancellation, cancel_bleed, leaks_between
from blindsep.bleed.echo import EchoCancellation, cancel_echo, find_untidy_echo
from blindsep.bleed.leaks import Leak

__all__ = [
    "Cancellation",
    "EchoCancellation",
    "Leak",
    "cancel_bleed",
    "cancel_echo",
    "find_untidy_echo",
    "leaks_between",
]
