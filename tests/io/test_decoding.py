"""Files that are joined, damaged or out of step, made by ffmpeg as recorders and editors make them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import blindsep
from blindsep.io.reader import open_streams
from tests.signals import RATE, snr, voices, write

AUDIO = voices(2, 8)
FFMPEG = "ffmpeg -v error"
pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@pytest.fixture
def made(shell):
    """Runs a line that makes x.* from a.wav and b.wav, and opens it."""
    write("a.wav", AUDIO[0], subtype="PCM_24")
    write("b.wav", AUDIO[1], subtype="PCM_24")

    def make(line):
        shell(line)
        return open_streams(next(Path().glob("x.*")))

    return make


def at_16k(stream, start_s, stop_s):
    step = stream.rate // RATE
    return stream.read(round(start_s * stream.rate), round(stop_s * stream.rate))[0, ::step]


@pytest.mark.parametrize(
    "ending", ["ogg", "opus", "mp3", "m4a", "webm", "flac", "aiff", "caf", "wv", "mkv", "aac", "wma"]
)
def test_a_whole_file_has_no_note(made, ending):
    (stream,) = made(f"{FFMPEG} -i a.wav {'-ar 48000' * (ending == 'webm')} x.{ending}")
    assert stream.notes == () and abs(stream.seconds - 8) < 0.15
    assert ending in ("aac", "wma") or snr(at_16k(stream, 0, 8), AUDIO[0]) > 10  # those two state no coder's delay


@pytest.mark.parametrize("ending", ["ogg", "opus", "mp3"])
@pytest.mark.parametrize("second", ["", "-ar 48000 -ac 2"])
def test_joined_files_are_read_to_the_end(made, ending, second):
    (stream,) = made(
        f"{FFMPEG} -i a.wav a.{ending} && {FFMPEG} -i b.wav {second} b.{ending} && cat [ab].{ending} > x.{ending}"
    )
    assert abs(stream.seconds - 16) < 0.25 and stream.channels == 1 + bool(second)
    late = at_16k(stream, 8, 16.5)
    assert np.correlate(late, AUDIO[1, : 7 * RATE]).max() > 0.5 * AUDIO[1, : 7 * RATE] @ AUDIO[1, : 7 * RATE]


def test_an_mp3_with_no_stated_length_is_whole_whatever_its_tags_say(made):
    (stream,) = made(f"{FFMPEG} -i a.wav -af apad=pad_dur=5 -ar 44100 -q:a 2 -write_xing 0 -metadata title=Info x.mp3")
    assert abs(stream.seconds - 13) < 0.1 and stream.notes == ()


@pytest.mark.parametrize("words", ["-movflags +faststart x.m4a", "x.mkv", "x.ogg", "x.opus", "x.mp3", "x.caf", "x.w64"])
def test_a_file_that_is_cut_short_says_so(made, words):
    made(f"{FFMPEG} -i a.wav {words}")
    os.truncate(name := words.split()[-1], Path(name).stat().st_size * 2 // 3)
    (stream,) = open_streams(name)
    assert 3 < stream.seconds < 6 and "cut short" in stream.notes[0]


@pytest.mark.parametrize("words", ["-movflags +faststart x.m4a", "-cluster_time_limit 500 x.mkv", "x.ogg", "x.flac"])
def test_after_a_damaged_stretch_the_sound_is_in_its_place(made, words):
    made(f"{FFMPEG} -i a.wav {words}")
    data = bytearray(Path(name := words.split()[-1]).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    Path(name).write_bytes(data)
    (stream,) = open_streams(name)
    late, truth = at_16k(stream, 6.5 - 0.02, 8), AUDIO[0, round(6.5 * RATE) : round(7.9 * RATE)]
    assert "damaged" in stream.notes[0] and np.correlate(late, truth).max() > 0.9 * truth @ truth


def test_a_gap_in_the_timestamps_is_silence(made):
    (stream,) = made(f"{FFMPEG} -i a.wav -af \"asetpts='PTS+gte(T,4)*2/TB'\" -c:a flac x.mkv")
    assert snr(stream.read(7 * RATE, 10 * RATE), AUDIO[0, 5 * RATE :]) > 100 and "2.00 s missing" in stream.notes[0]


def test_timestamps_that_only_jitter_add_nothing(made):
    (stream,) = made(
        f"{FFMPEG} -i a.wav -af \"asetnsamples=800,asetpts='PTS+0.03*random(0)*gt(T,0)/TB'\" -c:a pcm_s24le x.mkv"
    )
    assert stream.notes == () and snr(stream.whole(), AUDIO[0]) > 100


@pytest.mark.parametrize("words", ["-c:a flac x.mkv", "-c:a alac x.mov", "-c:a aac x.mp4"])
def test_a_track_that_starts_after_the_picture_keeps_its_place(made, words):
    (stream,) = made(f"{FFMPEG} -f lavfi -i color=s=32x32:d=12 -itsoffset 2 -i a.wav {words}")
    assert snr(stream.read(0, 10 * RATE), np.pad(AUDIO[0], (2 * RATE, 0))) > 15 and stream.notes == ()


def test_an_edit_list_is_followed(made):
    (stream,) = made(f"{FFMPEG} -i a.wav -c:a alac a.m4a && {FFMPEG} -ss 1.1 -i a.m4a -c copy x.m4a")
    assert snr(stream.read(0, RATE), AUDIO[0, round(1.1 * RATE) :][:RATE]) > 100


def test_each_track_keeps_its_own_rate_depth_length_and_layout(made):
    words = "-map 0 -map 1 -c:a flac -ar:a:0 8000 -sample_fmt:a:0 s16 -ac:a:1 2 -metadata:s:a:1 title=Guest"
    streams = made(f"{FFMPEG} -t 5 -i a.wav -i b.wav {words} x.mkv")
    found = [(s.rate, s.encoding.name, s.seconds, s.channels, s.title, s.notes) for s in streams]
    assert found == [(8000, "pcm16", 5, 1, "", ()), (RATE, "pcm24", 8, 2, "Guest", ())]


@pytest.mark.parametrize(
    ("words", "encoding", "gain"),
    [("x.wv", "float", 8), ("-c:a alac x.caf", "pcm24", 1), ("-c:a pcm_s64le x.wav", "double", 1)],
)
def test_depth_and_level_are_kept(made, words, encoding, gain):
    write("a.wav", gain * AUDIO[0], subtype="FLOAT" if gain > 1 else "PCM_24")
    (stream,) = made(f"{FFMPEG} -i a.wav {words}")
    assert stream.encoding.name == encoding and snr(stream.whole(), gain * AUDIO[0]) > 110


def test_sixteen_planar_channels(made):
    write("a.wav", voices(16, 1))
    (stream,) = made(f"{FFMPEG} -i a.wav -c:a libvorbis -q:a 9 x.mka")
    assert snr(stream.read(0, RATE), voices(16, 1)) > 15


def test_a_stream_that_starts_late_is_absent_until_then_and_not_a_silent_microphone(shell):
    first, second = np.array([[0.5, 0.15], [0.15, 0.5]]) @ AUDIO
    write("first.wav", first)
    write("second.wav", second[2 * RATE :])
    shell(f"{FFMPEG} -i first.wav -itsoffset 2 -i second.wav -map 0 -map 1 -c:a pcm_f32le x.mkv")
    result = blindsep.separate("x.mkv", tracks=True)
    assert snr(result.audio[:, 3 * RATE :], 0.5 * AUDIO[:, 3 * RATE :]) > 50
    assert "not separated from 0.0 to 2.0 s" in result.notes[-1]
