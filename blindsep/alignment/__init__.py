"""Finds the offset and the sample-rate offset between two recorders, from the sound that they share."""

from blindsep.alignment.clocks import Clock, find_clock

__all__ = ["Clock", "find_clock"]
