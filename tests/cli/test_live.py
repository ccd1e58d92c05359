import json
import os
import signal
import struct
import subprocess
import time
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import numpy as np
import pytest
import soundfile

from blindsep.io.pcm import ENCODINGS
from blindsep.io.wav import make_header
from tests.conversations import gain_db, level_db, podcast, recorded, span
from tests.signals import RATE, convolved, read, room_response, snr, voices, write
from tests.systems import unix_only

FLOAT, PIECE = ENCODINGS["float"], RATE // 20
SOURCES = voices(2, 18)
LATE = slice(10 * RATE, None)


def paced(words, audio, delay_s=0.3):
    """Sends 50 ms at a time, and no more until all but `delay_s` of what was sent has come back."""
    header, data, chunks = make_header(RATE, 2, FLOAT, None), b"", SimpleQueue()
    line, pipe = ["blindsep", *words, "--live", "-", "-q"], subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, bufsize=0) as process:

        def drain():  # on a thread, since a pipe on Windows holds less than one piece
            while chunk := process.stdout.read(2**16):
                chunks.put(chunk)
            chunks.put(b"")

        Thread(target=drain, daemon=True).start()
        process.stdin.write(header)
        for start in range(0, audio.shape[1], PIECE):
            process.stdin.write(FLOAT.encode(audio[:, start : start + PIECE]))
            while len(data) < len(header) + 8 * (start + PIECE - delay_s * RATE):
                data += (chunk := chunks.get(timeout=60))
                assert chunk, "the output ended early"
        process.stdin.close()
        data += b"".join(iter(chunks.get, b""))
    assert process.returncode == 0
    return FLOAT.decode(data[len(header) :], 2)


def test_a_room_is_separated_as_it_arrives(folder):
    images = np.array(
        [
            convolved(SOURCES[0], room_response([10, 50], [1, 0.5], 1, tail=0.005)),
            convolved(SOURCES[1], room_response([50, 10], [0.5, 1], 2, tail=0.005)),
        ]
    )
    mix, truth = images.sum(0), np.einsum("iit->it", images)
    output = paced(["separate"], mix)
    assert output.shape == mix.shape and snr(output[:, :RATE], mix[:, :RATE]) > 100
    assert snr(output[:, LATE], truth[:, LATE]) > snr(mix, truth) + 12


@pytest.mark.parametrize("command", ["separate", "deconvolve"])
def test_a_stream_loses_its_steady_noise_up_to_the_limit(shell, command):
    write("in.wav", heard := recorded(podcast(), 3e-3)[:, span(0, 3)])
    said = shell(f"blindsep {command} --live in.wav -o o.wav --denoise --suppress 9").stderr
    output, pause, talk = read("o.wav"), span(0.3, 0.48), span(1, 2.7)
    assert "unchanged" not in said and "passed through" not in said
    assert level_db(output[:, pause]) == pytest.approx(level_db(heard[:, pause]) - 9, abs=1)
    assert gain_db(output[0, talk], heard[0, talk], podcast()[0, 0, talk]) > 1


def test_tracks_are_cleaned_within_40_ms(folder):
    mix = recorded(podcast())
    assert gain_db(paced(["separate", "--tracks"], mix, 0.04)[1], mix[1], podcast()[1, 1]) > 6


def test_live_tracks_save_a_model_that_streams_as_they_do(shell):
    write("in.wav", mix := recorded(podcast()))
    said = json.loads(shell("blindsep separate --live --tracks in.wav -o o.wav --save-model m.npz --json").stdout)
    assert said["delay_ms"] == 32 and len(said["leaks"]) == 2 and said["quality_db"] == [None, None]
    shell("blindsep apply m.npz in.wav -o again.wav")
    assert gain_db(read("again.wav")[1], mix[1], podcast()[1, 1]) > 10
    assert json.loads(shell("blindsep info m.npz --json").stdout)["lookahead_ms"] == 16
    assert np.array_equal(paced(["apply", "m.npz"], read("in.wav"), 0.04), read("o.wav"))


def test_live_tracks_say_what_they_left(shell):
    write("in.wav", SOURCES[0, : 2 * RATE] * [[1], [0.5]])
    said = shell("blindsep separate --live --tracks in.wav -o o.wav").stderr
    assert "as they were" in said and "channels 1 and 2 share a sound with no delay" in said
    assert "as they were" not in shell("blindsep separate --live --tracks --denoise in.wav -o d.wav").stderr


def test_an_echo_is_removed_as_it_arrives(folder):
    dry = SOURCES[0] * [[1], [0.8]]
    output = paced(["deconvolve"], dry + 0.5 * np.pad(dry, [(0, 0), (1900, 0)])[:, :-1900])
    assert snr(output[:, LATE], dry[:, LATE]) > 20


def test_silence_first_and_a_quiet_talker_do_not_undo_what_was_learnt(shell):
    sources = np.hstack([np.zeros((2, 5 * RATE)), SOURCES, voices(2, 30) * [[1], [0]], SOURCES[:, : 2 * RATE]])
    write("in.wav", np.array([[1, 0.6], [0.5, 1]]) @ sources)
    shell("blindsep separate --live in.wav -o out.wav --save-model m.npz")
    assert snr(read("out.wav")[:, 15 * RATE :], sources[:, 15 * RATE :]) > 50
    assert snr(paced(["apply", "m.npz"], read("in.wav")[:, -2 * RATE :]), SOURCES[:, : 2 * RATE]) > 50


def test_a_live_stream_turns_down_and_never_clips(shell):
    write("in.wav", np.array([[1, 0.6], [0.5, 1]]) @ SOURCES, subtype="PCM_16")
    write("hot.wav", np.array([[1], [-1]]) * np.linspace(0, 0.9, RATE), subtype="PCM_16")
    shell("blindsep separate in.wav --save-model m.npz")
    assert "turned down" in shell("blindsep apply m.npz --live hot.wav -o out.wav").stderr
    output = read("out.wav")
    assert np.abs(output).max() == pytest.approx(0.999, abs=1e-3) and np.abs(np.diff(output)).max() < 0.06


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--live in.flac -o o.wav", 1, "plain WAV"),
        ("--live mono.wav -o o.wav", 1, "one channel"),
        ("--live in.wav", 2, ".wav file"),
    ],
)
def test_what_cannot_stream_is_refused(shell, line, status, cause):
    for name, audio in (("in.flac", SOURCES), ("in.wav", SOURCES), ("mono.wav", SOURCES[0])):
        write(name, audio, subtype="PCM_16")
    assert cause in shell(f"blindsep separate {line}", status).stderr and len(os.listdir()) == 3


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@unix_only("sends signals to another process")
def test_a_stopped_run_keeps_what_it_has(folder, name):
    sent = signal.Signals[name]

    def heed():
        for kind in (signal.SIGINT, signal.SIGHUP):
            signal.signal(kind, signal.SIG_DFL)

    line, audio = (
        ["blindsep", "separate", "--live", "-", "-o", "show.wav", "--save-model", "m.npz"],
        SOURCES[:, : 2**14],
    )
    with subprocess.Popen(line, stdin=subprocess.PIPE, bufsize=0, preexec_fn=heed) as process:
        process.stdin.write(make_header(RATE, 2, FLOAT, None) + FLOAT.encode(audio))
        while not Path("show.wav").exists() or Path("show.wav").stat().st_size < 8 * 0.7 * RATE:
            time.sleep(0.01)
        time.sleep(0.3)
        process.send_signal(sent)
        assert process.wait() in (-sent, 128 + sent)
    kept = read("show.wav")
    assert snr(kept, audio[:, : kept.shape[1]]) > 100
    if sent != signal.SIGKILL:
        data = Path("show.wav").read_bytes()
        assert kept.shape == audio.shape and data[4:8] == struct.pack("<I", len(data) - 8) and Path("m.npz").exists()


def test_bad_input_ends_the_run_and_keeps_what_came_before(shell):
    write("in.wav", np.where(np.arange(3 * RATE) == 2**15, np.nan, SOURCES[:, : 3 * RATE]))
    assert (
        "2.0 s before that were kept" in shell("blindsep separate --live in.wav -o o.wav --save-model m.npz", 1).stderr
    )
    assert soundfile.info("o.wav").frames == 2**15 and Path("m.npz").exists()


@pytest.mark.parametrize(("stated", "tail"), [(0, b""), (1001, b""), (2 * RATE, b"LIST\0\x10\0\0" + bytes(4096))])
def test_a_stream_runs_to_the_end_of_its_samples_whatever_its_header_says(shell, stated, tail):
    audio = SOURCES[:, : 2 * RATE]
    Path("in.wav").write_bytes(make_header(RATE, 2, FLOAT, stated) + FLOAT.encode(audio) + tail)
    shell("cat in.wav | blindsep separate --live - -o o.wav")
    assert snr(read("o.wav"), audio) > 100


def test_the_level_comes_back_after_a_knock(shell):
    audio = SOURCES[:, : 5 * RATE].copy()
    audio[0, RATE] = 3
    write("in.wav", audio)
    shell("blindsep deconvolve --live in.wav -o o.wav --format pcm24")
    assert snr(read("o.wav")[:, 4 * RATE :], audio[:, 4 * RATE :]) > 100
