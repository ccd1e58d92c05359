"""The small network that turns local ratios of power into gains. `training/` makes its weights.

It is convolutional over time and over groups of bands, and sees no absolute level, so it has little room to learn
what a voice sounds like, and serves instruments too.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.bands import GROUP

DILATIONS = 1, 2, 5
REACH = sum(DILATIONS)
"""Frames on either side that have a say."""
POOLED_GROUPS = 10  # those under 8 kHz, so that the treble of a higher rate changes nothing below it


@dataclass(frozen=True, eq=False)
class Network:
    weights: Mapping[str, Real]
    """Matrices are (input, output), and those of a convolution (tap, input, output)."""

    def __call__(self, features: Real) -> Real:
        """From (frame, band, feature) to (frame, band, output)."""
        frames, bands, _ = features.shape
        groups, weights = bands // GROUP, self.weights
        # A silent group ends each frame, so that a step in time or in frequency is a shift of whole rows.
        state = np.zeros((frames, groups + 1, len(weights["in_bias"])), np.float32)
        state[:, :groups] = (features.reshape(frames * groups, -1) @ weights["in"]).reshape(frames, groups, -1)
        state += weights["in_bias"]
        for block, dilation in enumerate(DILATIONS):
            active = _rectified(state)
            hidden = _convolved(active, weights[f"time{block}"], dilation * (groups + 1))
            overall = active[:, : min(groups, POOLED_GROUPS)].mean(1) @ weights[f"overall{block}"]
            hidden += (overall + weights[f"time{block}_bias"])[:, None]
            state += _convolved(_rectified(hidden), weights[f"frequency{block}"], 1)
            state += weights[f"frequency{block}_bias"]
        outputs = np.maximum(state[:, :groups], 0).reshape(frames * groups, -1) @ weights["out"] + weights["out_bias"]
        shaped: Real = outputs.reshape(frames, bands, -1)
        return shaped


def _rectified(values: Real) -> Real:
    active: Real = np.maximum(values, 0)
    active[:, -1] = 0
    return active


def _convolved(values: Real, taps: Real, shift: int) -> Real:
    rows = values.reshape(-1, values.shape[2])
    total = rows @ taps[1]
    total[shift:] += rows[:-shift] @ taps[0]
    total[:-shift] += rows[shift:] @ taps[2]
    shaped: Real = total.reshape(values.shape)
    return shaped


def read_network(path: Path) -> Network:
    with np.load(path) as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored})


@cache
def built_in_network(name: str) -> Network:
    """`bleed`, `sources` or `room`: each has learnt what one kind of linear stage leaves."""
    return read_network(Path(__file__).with_name("weights") / f"{name}.npz")
