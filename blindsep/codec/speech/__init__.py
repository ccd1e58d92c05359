"""Speech from 0.5 to 3 kbit/s: a vocoder whose spectral envelope is quantised by an ACE tree. It needs no numba."""
