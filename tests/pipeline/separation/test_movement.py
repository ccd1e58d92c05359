import numpy as np
import pytest

import blindsep
from tests.signals import RATE, convolved, room_response, snr, voices

SECONDS, MOVED_S = 100, 55


def images(sources, far_delay, seed):
    first = convolved(sources[0], room_response([10, far_delay], [1, 0.45], seed, tail=0.003))
    return np.array([first, convolved(sources[1], room_response([50, 10], [0.4, 1], 0, tail=0.003))])


def test_a_talker_who_moves_is_followed_in_the_same_file(folder):
    sources = voices(2, SECONDS)
    still = images(sources, 50, 1)
    moved = np.where(np.arange(SECONDS * RATE) < MOVED_S * RATE, still, images(sources, 63, 2))
    unmoved = blindsep.separate(still.sum(0), rate=RATE)
    followed = blindsep.separate(moved.sum(0), blindsep.Output(model="m.npz"), rate=RATE)
    assert "changes_s" not in unmoved.evidence and followed.evidence["changes_s"] == [pytest.approx(MOVED_S, abs=1.5)]
    floor_db = min(25, snr(unmoved.audio, np.einsum("iit->it", still)) - 3)
    assert snr(followed.audio, np.einsum("iit->it", moved)) > floor_db
    late = blindsep.apply("m.npz", still.sum(0), rate=RATE).audio[:, 60 * RATE :]
    assert snr(late, np.einsum("iit->it", still)[:, 60 * RATE :]) > floor_db - 3  # the saved model has no timeline


def test_sources_keep_their_files_when_they_trade_places_in_a_matrix():
    sources, cut = voices(2, SECONDS), MOVED_S * RATE
    first, second = np.array([[1, 0.9], [0.2, 0.8]]), np.array([[0.7, 1], [0.1, 0.6]])
    mix = np.hstack([first @ sources[:, :cut], second @ sources[:, cut:]])
    result = blindsep.separate(mix, rate=RATE, reference=1)
    for part, gains in ((slice(cut - 2 * RATE), first[0]), (slice(cut + 2 * RATE, None), second[0])):
        assert snr(result.audio[:, part], gains[:, None] * sources[:, part]) > 50
