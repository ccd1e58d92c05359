"""Compares models of one room on the same stretch of sound, with no reference."""

from dataclasses import replace

import numpy as np

from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft
from blindsep.models.base import Model
from blindsep.models.compound import Chain
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.result import Separation

WINDOW_S = 0.064
TOP_HZ = 4000
MOST_CONTRAST = 1e4


def _powers(samples: Real, rate: int) -> Real:
    """(bin, channel, frame)"""
    stft = Stft.lasting(WINDOW_S, rate)
    return power(stft.transform(samples, TOP_HZ * stft.size // rate)[2:])


def contrast(model: Model, signal: Signal, start: int, stop: int) -> Real:
    """For each frame: by how many dB the loudest output stands above the rest, averaged over bands by their level.

    Leakage lowers it. It also depends on who is talking, so it serves only to compare models on the same frames.
    """
    outputs = _powers(model.applied_to(signal).read(start, stop), signal.rate)
    total = outputs.sum(1) + TINY
    levels = total**0.25
    ratios = -10 * np.log10(1 - outputs.max(1) / total + 1 / MOST_CONTRAST)
    weighted: Real = (levels * ratios).sum(0) / levels.sum(0).mean()
    return weighted


def in_the_order_of(fit: Separation, earlier: Model, signal: Signal) -> Separation:
    """With its outputs reordered so that each carries the source that `earlier` puts there, on this short signal."""
    shares = []
    for model in (earlier, fit.model):
        outputs = _powers(model.applied_to(signal).whole(), signal.rate)
        total = outputs.sum(1, keepdims=True) + TINY
        share = outputs / total
        shares.append(((share - share.mean(2, keepdims=True)) * total**0.125).swapaxes(0, 1).reshape(model.outputs, -1))
    _, order = best_assignment(shares[0] @ shares[1].T)
    if (np.diff(order) > 0).all():
        return fit
    return replace(
        fit,
        model=Chain((fit.model, Matrix(np.eye(len(order))[order]))),
        microphones=tuple(fit.microphones[index] for index in order),
        quality_db=tuple(fit.quality_db[index] for index in order),
    )
