"""Lines up recorders by the sound that they share: late starts, drifting clocks, lost samples and pauses."""

from blindsep.alignment.clock import Clock
from blindsep.alignment.placement import find_clock, place_all
from blindsep.alignment.retiming import Retiming

__all__ = ["Clock", "Retiming", "find_clock", "place_all"]
