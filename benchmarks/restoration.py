"""`deconvolve` on one microphone as people bring it: a talker who moves, noise, hum and untidy echoes.

The parts are rooms, echoes and spared.
"""

import numpy as np
from scipy import ndimage, signal

from benchmarks.common import peers, scenes
from benchmarks.common.material import RATE, Material, parser, resampled
from benchmarks.common.scores import si_sdr, snr
from benchmarks.common.tables import heading, row
from benchmarks.deconvolution import CLIPS, SECONDS, deconvolved, early_part
from blindsep.dsp.signal import Samples
from blindsep.simulation.sway import swaying

CALLS, CALL_S = 3, 40


def restored(heard, **options):
    return deconvolved(heard, **options)[0]


def beside(sound, unwanted, decibels):
    return sound + unwanted * sound.std() / unwanted.std() * 10 ** (decibels / 20)


def rooms(material):
    from pesq import pesq

    def moving(fan_db):
        def make(index, rng):
            voice = Samples(material.speech(1, SECONDS, rng).astype(np.float32), RATE)
            (response,), seed = material.room(index, 1, 1, rng), rng.integers(2**32)
            wet, truth = (
                swaying(voice, part, np.array([[1.5, 0, 0]]), 0.02, np.random.default_rng(seed)).whole()[0]
                for part in (response, early_part(response))
            )
            return beside(wet, signal.lfilter([1, -0.6], [1, -0.95], rng.standard_normal(len(wet))), fan_db), truth

        return make

    def buzzing(_, rng):
        (voice,) = material.speech(1, SECONDS, rng)
        hertz = rng.choice([50, 60]) + 0.05 * np.sin(0.3 * np.arange(len(voice)) / RATE + rng.uniform(0, 7))
        turns = 2 * np.pi * np.cumsum(hertz) / RATE
        return beside(voice, sum(np.sin(k * turns + rng.uniform(0, 7)) / k for k in range(1, 30)), -20), voice

    cases = {
        "2 cm of sway, a fan 40 dB down": (moving(-40), False),
        "a fan 20 dB down, --denoise": (moving(-20), True),
        "a fan 10 dB down, --denoise": (moving(-10), True),
        "no room, buzz 20 dB down, --denoise": (buzzing, True),
    }
    heading("PESQ", "case", "input", "nara_wpe", "--suppress 0", "blindsep")
    for name, (make, denoise) in cases.items():
        scores = []
        for heard, truth in (make(index, material.draw(name, index)) for index in range(CLIPS)):
            ours = restored(heard, suppress=0), restored(heard, denoise=denoise)
            results = heard, peers.wpe(1024, 40, 4, heard[None], RATE)[0], *ours
            scores.append([pesq(RATE, truth, result, "wb") for result in results])
        row(name, *np.mean(scores, 0), digits=2)


def echoes(material):
    def one_side(through_a_room):
        def make(index, rng):
            voices = scenes.taking_turns(material.speech(2, CALL_S, rng), rng)
            back = ndimage.shift(voices[1], rng.uniform(0.15, 0.4) * RATE, order=0)
            if through_a_room:
                thin = signal.sosfilt(signal.butter(4, 250, "highpass", fs=RATE, output="sos"), back)
                back = scenes.images_of(np.tanh(thin / thin.std() / 4)[None], material.room(index, 1, 1, rng))[0, 0]
            return beside(voices.sum(0), back, -11), voices.sum(0)

        return make

    def drifting(_, rng):
        (voice,) = material.speech(1, CALL_S, rng)
        slower = resampled(np.pad(voice, (0, RATE))[None], RATE, RATE * (1 + rng.uniform(2e-5, 1e-4)))[0]
        return voice + 0.6 * ndimage.shift(slower, rng.uniform(0.04, 0.2) * RATE, order=0)[: len(voice)], voice

    def comb(_, rng):
        (voice,) = material.speech(1, SECONDS, rng)
        return scenes.echoed(voice, {rng.uniform(0.6, 2.5): 0.8}), voice

    cases = {
        "of one talker in two": one_side(False),
        "the same through a loudspeaker in a room": one_side(True),
        "drifting by 20 to 100 ppm": drifting,
        "0.6 to 2.5 ms, gain 0.8": comb,
    }
    heading("Untidy echoes, SI-SDR", "echo", "input", "--suppress 0", "blindsep")
    for name, make in cases.items():
        scores = [
            [si_sdr(result, truth) for result in (heard, restored(heard, suppress=0), restored(heard))]
            for heard, truth in (make(index, material.draw(name, index)) for index in range(CALLS))
        ]
        row(name, *np.mean(scores, 0))


def spared(material):
    heading("--denoise with nothing added: dB from unchanged", "material", "median", "worst")
    for name, source in (("speech", material.speech), ("music", material.music)):
        scores = [snr(restored(clip, denoise=True), clip) for clip in source(10, SECONDS, material.draw(name))]
        row(name, np.median(scores), min(scores))


def main():
    args = parser(__doc__).parse_args()
    for part in (rooms, echoes, spared):
        if args.only in part.__name__:
            part(Material.chosen(args))


if __name__ == "__main__":
    main()
