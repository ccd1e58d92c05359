import numpy as np
import pytest

from blindsep.suppression.running_frames import RunningFrames
from blindsep.suppression.running_residual import AfterFilter
from blindsep.suppression.running_suppressor import Unwanted
from tests.conversations import gain_db, span, talk, tone
from tests.signals import RATE, convolved, room_response, snr

VOICES = talk(2, 0.7)[:, span(0, 8)]
LEFT = np.array(
    [convolved(voice, room_response([20], [0.1], seed, tail=0.003))[0] for seed, voice in enumerate(VOICES)]
)
OWN = VOICES + tone(VOICES.shape)
FILTERED = (OWN + LEFT[::-1] - LEFT).astype(np.float32)


def suppressed(leakage, **options):
    after, heard = AfterFilter(2, RATE, Unwanted.SOURCES, **options), FILTERED.sum(0)[None]
    hops = np.split(np.vstack([FILTERED, heard]), FILTERED.shape[1] // after.hop, 1)
    outputs = np.hstack([after.step(hop[:2], hop[[2, 2]], np.full(2, leakage)) for hop in hops])
    return np.hstack([outputs[:, after.hop :], FILTERED[:, -after.hop :]])


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_a_change_in_every_frame_comes_out_one_hop_later(rate):
    frames = RunningFrames(1, rate)
    noise = np.random.default_rng(0).standard_normal((1, 9 * frames.hop))
    output = np.hstack([frames.changed(-0.5 * frames.spectra(hop)) for hop in np.split(noise, 9, 1)])
    assert snr(output[:, frames.hop :], noise[:, : -frames.hop] / 2) > 100


def test_what_a_filter_leaves_of_the_other_source_goes():
    outputs, second_alone = suppressed(0.01), span(3.9, 5)
    assert gain_db(outputs[0], FILTERED[0], OWN[0]) > 1
    assert outputs[0, second_alone].std() < FILTERED[0, second_alone].std() / 3


def test_a_filter_that_leaves_nothing_is_followed_by_no_change():
    assert np.array_equal(suppressed(0), FILTERED)


def test_outputs_at_one_microphone_still_add_up_to_it():
    outputs = suppressed(0.01, add_up=True)
    assert gain_db(outputs[0], FILTERED[0], OWN[0]) > 1 and snr(outputs.sum(0), FILTERED.sum(0)) > 50
