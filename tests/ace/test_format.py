"""Pins the format. If one of these fails, users' files no longer open: mend the code, never the references."""

from pathlib import Path

import numpy as np
import pytest

import blindsep.codec
from blindsep import ace_decode, ace_encode
from blindsep.jobs.ace_models import read_coding_model, speech_model
from tests.ace import by_the_book
from tests.signals import RATE, read, snr, voices

REFERENCES = Path(__file__).with_name("reference")
MODELS = Path(blindsep.codec.__file__).with_name("models")
NAMES = ("speech", "stereo", "three-channels", "two-chunks", "very-fine")


def by_the_books_decoder(path, name="general-1"):
    with np.load(MODELS / f"{name}.npz") as model:
        return by_the_book.decode(path.read_bytes(), model)


@pytest.mark.parametrize("name", NAMES)
def test_both_decoders_give_the_reference_audio(name):
    path, expected = REFERENCES / f"{name}.ace", read(REFERENCES / f"{name}.flac")
    np.testing.assert_allclose(ace_decode(path).audio, expected, atol=0.6 / 32768)
    np.testing.assert_allclose(by_the_books_decoder(path), expected, atol=0.6 / 32768)


@pytest.mark.parametrize("tune", ["listening", "waveform"])
def test_todays_encoder_follows_the_specification(tmp_path, tune):
    ours = ace_encode(voices(2, 2)[:, RATE:22000], tmp_path / "a.ace", rate=22050, tune=tune).audio
    assert snr(by_the_books_decoder(tmp_path / "a.ace"), ours) > 110


@pytest.mark.parametrize("name", ["speech-mode-narrow", "speech-mode-wide"])
def test_both_decoders_give_the_speech_modes_reference_audio(name):
    """The first has two packets and a silent start. The second is at 22,050 Hz."""
    path, expected = REFERENCES / f"{name}.ace", read(REFERENCES / f"{name}.flac")
    assert snr(ace_decode(path).audio, expected) > 55
    assert snr(by_the_books_decoder(path, "speech-1"), expected) > 55


def test_the_built_in_models_are_unchanged_and_small():
    assert read_coding_model(MODELS / "general-1.npz").hash.hex() == "d347c6b90923cbc4"
    assert speech_model("speech-1").hash.hex() == "ba5f4dcade4700fd"
    assert sum(path.stat().st_size for path in MODELS.glob("*.npz")) < 500_000
