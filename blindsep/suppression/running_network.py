"""The network of `suppression.network` for a stream: its convolutions reach back in time, and never ahead."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.bands import GROUP
from blindsep.suppression.network import DILATIONS, POOLED_GROUPS


class RunningNetwork:
    def __init__(self, weights: Mapping[str, Real]) -> None:
        self._weights = weights
        self._past = [deque[Real](maxlen=2 * dilation + 1) for dilation in DILATIONS]

    def __call__(self, features: Real) -> Real:
        """From the next frame's (channel, band, feature) to (channel, band, output)."""
        channels, bands, _ = features.shape
        weights = self._weights
        state = features.reshape(channels, bands // GROUP, -1) @ weights["in"] + weights["in_bias"]
        for block, (dilation, past) in enumerate(zip(DILATIONS, self._past, strict=True)):
            active, time, across = np.maximum(state, 0), weights[f"time{block}"], weights[f"frequency{block}"]
            past.extend([active] * (1 if past else 2 * dilation + 1))
            hidden = past[0] @ time[0] + past[dilation] @ time[1] + active @ time[2]
            overall = active[:, :POOLED_GROUPS].mean(1, keepdims=True) @ weights[f"overall{block}"]
            hidden = np.maximum(hidden + (overall + weights[f"time{block}_bias"]), 0)
            state += hidden @ across[1] + weights[f"frequency{block}_bias"]
            state[:, 1:] += hidden[:, :-1] @ across[0]
            state[:, :-1] += hidden[:, 1:] @ across[2]
        outputs: Real = np.maximum(state, 0) @ weights["out"] + weights["out_bias"]
        return outputs.reshape(channels, bands, -1)
