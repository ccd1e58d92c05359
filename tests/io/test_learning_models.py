"""Files of the models that go on learning: the canceller, a meeting, and a filter with its suppressor."""

import io
from functools import cache

import numpy as np
import pytest

import blindsep
from blindsep.io.modelfile import build_model, parse_archive, write_model
from tests.conversations import gain_db, meeting, podcast, recorded, span
from tests.pipeline.separation.room import scenes
from tests.signals import RATE, read, snr, write

SCENES = {
    "debleed": (lambda: recorded(podcast()), {"tracks": True, "suppress": 20}),
    "meeting": (lambda: recorded(meeting()), {"reference": 1}),
    "suppressed": (lambda: scenes.recorded(scenes.images(2, 2)), {"denoise": True}),
}


@cache
def saved(part):
    """The recording, its result, and the bytes of its model."""
    heard, file = SCENES[part][0](), io.BytesIO()
    result = blindsep.separate(heard, rate=RATE, **SCENES[part][1])
    write_model(file, result.fit.model.portable(), RATE, "")
    return heard, result, file.getvalue()


@pytest.mark.parametrize("part", SCENES)
def test_a_saved_model_gives_the_same_audio(folder, part):
    heard, result, data = saved(part)
    assert parse_archive(io.BytesIO(data), "")[0]["model"]["part"] == part
    (folder / "m.npz").write_bytes(data)
    assert snr(blindsep.apply("m.npz", heard, rate=RATE).audio, result.audio) > 100


@pytest.mark.parametrize("part", SCENES)
@pytest.mark.parametrize(
    "heard", [np.zeros((2, RATE)), np.zeros((2, 0)), np.eye(2, 10)], ids=["silent", "empty", "short"]
)
def test_it_makes_nothing_up_from_next_to_nothing(part, heard):
    model = saved(part)[1].fit.model
    outputs = blindsep.apply(model, heard, rate=RATE).audio
    assert outputs.shape == (model.outputs, heard.shape[1]) and np.sum(outputs**2) <= 9 * np.sum(heard**2)


def test_it_runs_on_a_pipe(shell, folder):
    heard, _, data = saved("debleed")
    (folder / "m.npz").write_bytes(data)
    write("in.wav", heard[:, span(0, 6)])
    shell("cat in.wav | blindsep apply m.npz --live - -o out.wav")
    outputs, later = read("out.wav"), span(4, 6)
    assert outputs.shape == (2, 6 * RATE) and gain_db(outputs[0, later], heard[0, later], podcast()[0, 0, later]) > 10


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("debleed", "tracks", [[0], [0]]),
        ("debleed", "tracks", [[0], [2]]),
        ("debleed", "tracks", [[0], [1.0]]),
        ("debleed", "tracks", []),
        ("debleed", "thresholds", [[0, 1, "high"]]),
        ("debleed", "limit_db", -3),
        ("debleed", "rate", 0),
        ("debleed", "remix", np.ones((2, 3))),
        ("meeting", "microphones", [0, 0, 2]),
        ("meeting", "gains", np.zeros(2)),
        ("meeting", "covariances", np.ones((3, 9, 3, 3), complex)),
        ("meeting", "covariances", -np.ones((3, 2000, 2, 2), complex)),
        ("meeting", "covariances", np.tile(np.eye(2, dtype=complex), (3, 1, 1, 1))),
        ("suppressed", "leakage", np.ones(3)),
        ("suppressed", "separation", 1),
    ],
)
def test_one_whose_fields_do_not_agree_is_refused(part, field, value):
    header, arrays = parse_archive(io.BytesIO(saved(part)[2]), "m.npz")
    header["model"][field] = {"array": "odd"} if isinstance(value, np.ndarray) else value
    with pytest.raises(blindsep.InputError, match="damaged"):
        build_model(header, {**arrays, "odd": value}, "m.npz")
