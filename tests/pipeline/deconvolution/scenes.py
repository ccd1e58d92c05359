"""Echoes and rooms with known truth, made without blindsep's code."""

import numpy as np
import soxr

import blindsep
from blindsep.dsp.signal import Samples
from blindsep.jobs.deconvolve_wording import describe_deconvolution
from blindsep.pipeline.deconvolution.choose import fit_deconvolution
from tests.signals import RATE, convolved, room_response, voices


def echoed(dry, echoes, repeating=False, cutoff_hz=np.inf, rate=RATE):
    """`echoes` is {delay in ms: gain}."""
    size = 1 << (dry.shape[-1] + 6 * rate).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / rate)
    path = sum(gain * np.exp(-2j * np.pi * hertz * ms / 1000) for ms, gain in echoes.items())
    path = path / (1 + 1j * hertz / cutoff_hz)
    return np.fft.irfft(np.fft.rfft(dry, size) * (1 / (1 - path) if repeating else 1 + path))[..., : dry.shape[-1]]


def speech_without_repeats(seconds):
    """Each stretch at another speed, since a piece that came twice would be an echo."""
    pieces = [soxr.resample(voices(3)[index % 3], 1, 0.85 + 0.02 * index) for index in range(int(seconds) // 7 + 1)]
    return np.concatenate(pieces)[: int(seconds * RATE)]


def in_room(mics, seconds=9.0, talker=0):
    """What the microphones hear of one talker, and its first 50 ms."""
    voice = voices(talker + 1, seconds)[talker]
    response = room_response(
        [3 * mic + 7 * talker * (mics - 2 * mic) + 20 for mic in range(mics)], [1] * mics, talker, rt60=0.5, tail=0.04
    )
    return convolved(voice, response), convolved(voice, response[:, : RATE // 20])


def deconvolved(audio, rate=RATE, **options):
    signal = Samples(np.atleast_2d(audio).astype(np.float32), rate)
    fit = fit_deconvolution(signal, **options)
    return fit.model.applied_to(signal).whole().astype(float), describe_deconvolution(fit, signal.seconds)


def restored(heard, rate=RATE, **options):
    """The first channel after the whole job, and its result."""
    result = blindsep.deconvolve(np.atleast_2d(heard).astype(np.float32), rate=rate, **options)
    return result.audio[0].astype(float), result


def delays(found, channel=1):
    return [echo["delay_ms"] for echo in found.evidence["echoes"] if echo["channel"] == channel]
