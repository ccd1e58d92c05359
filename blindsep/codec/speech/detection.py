"""Tells speech by its pitch, which glides and often stops. A note holds its pitch, and noise has none."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.codec.container import NARROW_RATE
from blindsep.codec.speech.pitch import UNVOICED
from blindsep.codec.speech.resampling import at_rate
from blindsep.codec.speech.vocoder import COMPRESSION, vocoder_at
from blindsep.dsp.excerpt import read_stretches
from blindsep.dsp.signal import Samples, Signal

HEARD_S, STRETCH_S = 24, 3
PITCH_PRICE = 0.005
"""As at a middling bit rate."""
RUN, LEAP = 5, 4
"""A run is 80 ms of voiced frames, in which the pitch never moves by this many steps at once."""
LEAST_GLIDES = 0.04
"""Of all frames that sound. Speech has 0.2 to 0.4, and still about 0.1 in noise as loud as itself."""
GLIDING, BARELY_GLIDING, GAPS_DB = 0.6, 0.4, 18
"""Shares of the runs. Speech has 0.8, and most instruments under 0.3. A band with a singer has about 0.5. So has
speech in a hall, but there the level still falls this far between words."""
LEAST_UNVOICED = 0.1
"""Speech has about 0.4. A song or a violin also glides, but hardly stops."""


def is_speech(signal: Signal) -> bool:
    """Of a mono signal. Silence counts as speech, since it suits either mode."""
    vocoder = vocoder_at(NARROW_RATE)
    heard = at_rate(Samples(np.hstack(read_stretches(signal, HEARD_S, STRETCH_S)), signal.rate), NARROW_RATE)
    frames = vocoder.analyse(heard, range(heard.length // vocoder.frame + RUN), PITCH_PRICE)
    if not (sounding := np.count_nonzero(frames.levels.any(1))):
        return True
    windows = sliding_window_view(frames.pitches, RUN)
    runs = windows[(windows != UNVOICED).all(1) & (np.abs(np.diff(windows)) < LEAP).all(1)]
    glides, voiced = np.count_nonzero(runs[:, 0] != runs[:, -1]), np.count_nonzero(frames.pitches != UNVOICED)
    quiet, loud = np.quantile(frames.levels.mean(1), [0.1, 0.9])
    gliding = BARELY_GLIDING if loud > quiet * 10 ** (COMPRESSION * GAPS_DB / 10) else GLIDING
    return bool(
        glides >= max(LEAST_GLIDES * sounding, gliding * len(runs)) and voiced <= (1 - LEAST_UNVOICED) * sounding
    )
