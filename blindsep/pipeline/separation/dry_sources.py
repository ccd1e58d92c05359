"""Separates and dereverberates together.

A room is easier to unmix once it is drier, and a source's reverberation is easier to predict once its own variance,
and not the mixture's, weighs the frames. So the steps are: dry the microphones, separate, and predict again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model
from blindsep.models.compound import Chain, SideBySide
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.choose import fit_deconvolution
from blindsep.pipeline.deconvolution.overview import FITTED_S, STRETCH_S
from blindsep.pipeline.deconvolution.prediction import WpeFrames, WpeSettings
from blindsep.pipeline.deconvolution.reverberation import MOST_MICROPHONES
from blindsep.pipeline.separation.result import Separation

DRY_DB = -26.0  # with less late energy than this, prediction would do more harm than good
SOURCE_FLOORS = (1e-3, 1e-3)  # a separated source still holds some of the others, so its variance has a higher floor


def fit_dry_sources(signal: Signal, separate: Callable[[Signal], Separation]) -> Separation:
    drying = fit_deconvolution(signal, "room")
    if drying.late_db is None or drying.late_db < DRY_DB:
        return replace(separate(signal), dereverberated=False)
    fit = separate(drying.model.applied_to(signal))
    model: Model = Chain((drying.model, fit.model))
    if signal.channels <= MOST_MICROPHONES and not fit.filter.is_adaptive:
        model = _less(model, _reverberation_left(signal, model.applied_to(signal)))
    return replace(fit, model=model, dereverberated=True, late_db=drying.late_db)


def _reverberation_left(heard: Signal, sources: Signal) -> Real:
    """The (source, microphone, lag) taps that predict it."""
    settings = WpeSettings.suiting(heard.channels)._replace(floors=SOURCE_FLOORS)
    frames = WpeFrames.of(heard, choose_stretches(heard, FITTED_S, STRETCH_S), settings)
    targets = np.split(frames.spectra_of(sources), sources.channels, axis=1)
    return np.concatenate([frames.dereverberate(target).as_taps(frames.stft) for target in targets])


def _less(model: Model, taps: Real) -> Model:
    """The model's output, less what these taps make of its input."""
    inputs, outputs = np.eye(model.inputs), np.eye(model.outputs)
    twice, difference = Matrix(np.vstack([inputs, inputs])), Matrix(np.hstack([outputs, -outputs]))
    return Chain((twice, SideBySide((model, Taps(taps))), difference))
