import json

import numpy as np
import pytest

import blindsep
from tests.pipeline.deconvolution.scenes import echoed, in_room
from tests.signals import RATE, SAMPLES, read, si_sdr, snr, voices, write


def test_the_sample_needs_no_option(shell, folder):
    done = shell(f"cp '{SAMPLES}/echo.wav' . && blindsep deconvolve echo.wav --json")
    assert done.stderr.startswith("removed 2 echoes: 120.0 ms at -6.0 dB, 310.0 ms at -10.")
    assert [round(echo["delay_ms"]) for echo in json.loads(done.stdout)["echoes"]] == [120, 310]
    voice = read(SAMPLES / "voice3.wav")[0]
    assert si_sdr(read("echo.deconvolved.wav")[0, : len(voice)], voice) > 40


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_a_dry_file_keeps_its_samples(folder, subtype):
    write("dry.wav", 0.777 * voices(2, 3), subtype=subtype)
    assert "left unchanged" in blindsep.deconvolve("dry.wav", "out.wav").summary
    assert np.array_equal(read("out.wav"), read("dry.wav"))


def test_a_saved_model_is_small_and_serves_another_talker(folder):
    first, second = voices(2, 5)
    blindsep.deconvolve(echoed(first, {700: 0.7}), blindsep.Output(model="place.npz"), rate=RATE)
    assert (folder / "place.npz").stat().st_size < 2000
    assert snr(blindsep.apply("place.npz", echoed(second, {700: 0.7}), rate=RATE).audio[0], second) > 30


def test_the_report_shows_the_echo(folder):
    blindsep.deconvolve(echoed(voices(1, 3), {90: 0.5}), blindsep.Output(report="page.html"), rate=RATE)
    assert "removed 1 echo: 90.0 ms" in (folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "magic"}, "--method"),
        ({"max_delay": float("nan")}, "--max-delay"),
        ({"max_delay": 0}, "--max-delay"),
        ({"max_delay": 1e9}, "--max-delay"),
        ({"max_delay": 100, "method": "room"}, "--max-delay"),
        ({"taps": 10**9, "method": "infomax"}, "--taps"),
        ({"taps": 15}, "--taps belongs"),
        ({"nonlinearity": "tanh"}, "--nonlinearity belongs"),
    ],
)
def test_options_that_cannot_work_are_refused(options, named):
    with pytest.raises(blindsep.OptionError, match=named):
        blindsep.deconvolve(voices(1, 1), rate=RATE, **options)


def live(heard, **options):
    result = blindsep.deconvolve(write("in.wav", heard), "out.wav", live=True, **options)
    assert result.evidence["delay_ms"] < 50
    return read("out.wav"), result


def test_live_passes_sound_at_once_learns_an_echo_and_lets_it_go(folder):
    dry = voices(3).ravel()[: 26 * RATE].astype(np.float32)
    (output,), result = live(np.where(np.arange(len(dry)) < 14 * RATE, echoed(dry, {150: 0.5}), dry))
    assert np.array_equal(output[:RATE], read("in.wav")[0, :RATE])
    assert snr(output[6 * RATE : 14 * RATE], dry[6 * RATE : 14 * RATE]) > 30
    assert np.array_equal(output[19 * RATE :], dry[19 * RATE :])
    assert result.evidence["echoes"] == []


def test_live_learns_a_room(folder):
    heard, early = in_room(2)
    output, _ = live(heard)
    assert si_sdr(output[0, 6 * RATE :], early[0, 6 * RATE :]) > si_sdr(heard[0, 6 * RATE :], early[0, 6 * RATE :]) + 3


def test_live_suppresses_what_is_left_of_a_room_if_asked(folder):
    heard, early = in_room(1)
    plain = si_sdr(live(heard)[0][0, 6 * RATE :], early[0, 6 * RATE :])
    (folder / "out.wav").unlink()
    assert si_sdr(live(heard, suppress=20)[0][0, 6 * RATE :], early[0, 6 * RATE :]) > plain + 0.2


def test_live_leaves_an_echo_that_only_the_future_could_undo(folder):
    output, result = live(echoed(voices(1, 6), {90: 1.5}))
    assert np.array_equal(output, read("in.wav"))
    assert "without --live" in result.notes[0]
