import numpy as np

import blindsep
from tests.pipeline.deconvolution.scenes import in_room
from tests.signals import RATE, voices, worst_si_sdr


def test_sources_come_out_apart_and_dry_and_the_model_can_be_saved(folder):
    images, early = zip(*(in_room(2, talker=talker) for talker in range(2)), strict=True)
    heard, truths = sum(images), np.array(early)[:, 0]
    wet = blindsep.separate(heard, rate=RATE, reference=1, sources=2)
    dry = blindsep.separate(heard, blindsep.Output(model="m.npz"), rate=RATE, reference=1, sources=2, dereverb=True)
    assert dry.evidence["dereverberated"]
    assert worst_si_sdr(dry.audio, truths) > max(8, worst_si_sdr(wet.audio, truths) + 3)
    assert np.allclose(blindsep.apply("m.npz", heard, rate=RATE).audio, dry.audio, atol=1e-5)


def test_a_dry_mixture_is_only_separated():
    heard = np.array([[1, 0.6], [0.5, 1]]) @ voices(2, 5)
    result = blindsep.separate(heard, rate=RATE, dereverb=True)
    assert np.array_equal(result.audio, blindsep.separate(heard, rate=RATE).audio)
    assert result.notes == ("there was no reverberation to remove",)
