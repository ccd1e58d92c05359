import os
import shutil
import struct
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile

from blindsep import InputError
from blindsep.io.reader import open_streams
from blindsep.io.recording import files_of_recording, open_recording
from tests.signals import RATE, read, snr, voices, write

AUDIO = voices(2, 3)
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
pytestmark = pytest.mark.usefixtures("folder")


def open_audio(path):
    (stream,) = open_streams(path)
    return stream


@pytest.mark.parametrize(
    ("subtype", "endian"),
    [*product(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"], ["LITTLE", "BIG"]), ("ULAW", "LITTLE")],
)
def test_every_wav_reads_as_libsndfile_reads_it(subtype, endian):
    audio = open_audio(write("in.wav", AUDIO, subtype=subtype, endian=endian))
    np.testing.assert_array_equal(audio.whole(), read("in.wav"))
    np.testing.assert_array_equal(audio.read(777, 999), read("in.wav")[:, 777:999])
    assert not audio.notes
    assert audio.encoding.name == {"PCM_U8": "pcm16", "ULAW": "pcm16"}.get(subtype, subtype.lower().replace("_", ""))


@pytest.mark.parametrize("form", ["WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF"])
def test_lossless_containers_read_exactly_whatever_their_name(form):
    audio = open_audio(_saved(form))
    assert snr(audio.whole(), AUDIO) > 100 and audio.encoding.name == "pcm24" and not audio.notes


def _saved(form):
    """Only Linux has names that are not Unicode."""
    name = os.fsdecode(b"caf\xe9 1.WAV") if sys.platform == "linux" else "café 1.WAV"
    return Path(write("plain", AUDIO, subtype="PCM_24", format=form)).rename(name)


@pytest.mark.parametrize("name", ["in.ogg", "in.mp3"])
def test_lossy_files_keep_their_length_and_timing(name):
    soundfile.write(name, AUDIO.T, RATE)
    audio = open_audio(name)
    assert audio.encoding.name == "pcm16" and not audio.notes and snr(audio.whole(), read(name)) > 80


def with_stated_size(size):
    data = bytearray(Path(write("in.wav", AUDIO, subtype="PCM_16")).read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", size)
    Path("in.wav").write_bytes(data)
    return open_audio("in.wav")


@pytest.mark.parametrize(("size", "noted"), [(0, True), (40000, True), (0xFFFFFFFF, False), (0x7FFFF000, False)])
def test_a_wrong_length_is_read_to_the_real_end(size, noted):
    audio = with_stated_size(size)
    assert snr(audio.whole(), AUDIO) > 70 and bool(audio.notes) == noted


@pytest.mark.parametrize("tail", [b"LIST" + struct.pack("<I", 5000) + bytes(5000), b"ID3" + bytes(3000), bytes(100)])
def test_metadata_after_the_samples_is_not_audio(tail):
    path = Path(write("in.wav", AUDIO, subtype="PCM_16"))
    path.write_bytes(path.read_bytes() + tail)
    assert open_audio(path).length == AUDIO.shape[1]


@pytest.mark.parametrize("name", ["in.wav", "in.flac", "in.aiff"])
def test_a_cut_file_gives_what_it_holds_with_a_note(name):
    os.truncate(write(name, AUDIO, subtype="PCM_16"), Path(name).stat().st_size * 2 // 3 + 1)
    audio = open_audio(name)
    assert RATE < audio.length < 2.5 * RATE and "cut short" in audio.notes[0]
    assert snr(audio.whole(), AUDIO[:, : audio.length]) > 70


@pytest.mark.parametrize("shift", [0, 8])
def test_24_bits_in_4_bytes_are_read_from_the_end_that_holds_them(shift):
    values = [0] * 40000 + [-96, 23052, 8388607, -8360672]
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 2, 48000, 384000, 8, 24)
    data = (np.array(values, "<i4") << shift).tobytes()
    Path("in.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + form + b"data" + struct.pack("<I", len(data)) + data)
    assert (open_audio("in.wav").whole().T.ravel() * 2**23).tolist() == values


@pytest.mark.parametrize("tail", [b"iXML" + struct.pack("<I", 3000) + b"<a/>" * 750, b"APETAGEX" + b"tag " * 800])
@pytest.mark.parametrize("counted", [True, False])
def test_what_follows_an_odd_length_with_no_pad_byte_is_not_audio(tail, counted):
    data = bytearray(Path(write("in.wav", AUDIO[0, :1001], subtype="PCM_24")).read_bytes()[: 44 + 3003] + tail)
    data[4:8] = struct.pack("<I", len(data) - 8 - len(tail) * (not counted))
    Path("in.wav").write_bytes(data)
    audio = open_audio("in.wav")
    assert (audio.length, audio.notes, bool(audio.metadata.chunks)) == (1001, (), tail.startswith(b"iXML"))


def test_wav_files_end_to_end_are_refused_and_not_cut_to_the_first():
    Path("in.wav").write_bytes(2 * Path(write("a.wav", AUDIO, subtype="PCM_16")).read_bytes())
    with pytest.raises(InputError, match="several WAV files"):
        open_audio("in.wav")


def test_rates_that_are_absurdly_far_apart_are_refused_in_little_memory(shell):
    write("slow.wav", AUDIO[0], 1)
    write("in.wav", AUDIO[1])
    assert "1 Hz cannot go with" in shell("ulimit -v 1000000; blindsep separate slow.wav in.wav", 1).stderr


@needs_ffmpeg
@pytest.mark.parametrize(
    ("words", "floor_db", "encoding"),
    [
        ("-c:a alac -f ipod", 100, "pcm24"),
        ("-c:a aac -b:a 128k -f ipod", 15, "pcm16"),
        ("-f lavfi -i color=s=32x32:d=3 -c:a flac -f matroska", 100, "pcm24"),
    ],
)
def test_containers_read_from_files_and_pipes(shell, words, floor_db, encoding):
    write("in.wav", AUDIO, subtype="PCM_24")
    shell(f"ffmpeg -v error -i in.wav {words} file:concat:-odd.name")
    audio = open_audio("concat:-odd.name")
    assert snr(audio.read(0, AUDIO.shape[1]), AUDIO) > floor_db and audio.encoding.name == encoding
    assert "16000" in shell("cat concat:-odd.name | blindsep info -").stdout


@needs_ffmpeg
def test_a_variable_rate_mp3_with_no_length_is_not_cut_short(shell):
    write("in.wav", np.pad(AUDIO, [(0, 0), (0, 5 * RATE)]))
    shell("ffmpeg -v error -i in.wav -q:a 2 -write_xing 0 in.mp3")
    assert open_audio("in.mp3").seconds >= 8


@needs_ffmpeg
def test_every_audio_track_of_a_video_is_a_channel(shell):
    write("a.wav", AUDIO[0], subtype="PCM_24")
    write("b.wav", AUDIO[1, :RATE], subtype="PCM_24")
    shell("ffmpeg -v error -i a.wav -i b.wav -map 0 -map 1 -c:a flac two.mkv")
    assert snr(open_recording("two.mkv").whole(), AUDIO * (np.arange(3 * RATE) < [[3 * RATE], [RATE]])) > 100


@needs_ffmpeg
def test_a_playlist_opens_no_other_file():
    write("secret.wav", AUDIO)
    Path("in.wav").write_text("ffconcat version 1.0\nfile secret.wav\n")
    with pytest.raises(InputError, match="not audio"):
        open_audio("in.wav")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"words\n", "not audio"), (b"RIFF\0\0\0\0WAVEfmt ", "not audio")],
)
def test_what_is_not_audio_is_named_with_the_cause(content, cause):
    if content is not None:
        Path("in.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"in.wav.*{cause}"):
        open_audio("in.wav")


def test_nan_is_refused_with_its_place():
    broken = AUDIO.copy()
    broken[1, 2 * RATE] = np.nan
    with pytest.raises(InputError, match=r"NaN.*channel 2 at 2\.000 s"):
        open_audio(write("in.wav", broken)).whole()


@pytest.mark.parametrize(("channels", "rate"), [(65, RATE), (1, 400_000)])
def test_the_limits_are_refused_at_once(channels, rate):
    with pytest.raises(InputError, match="blindsep takes"):
        open_audio(write("in.wav", np.zeros((channels, 100)), rate))


def test_files_that_differ_get_the_highest_rate_length_and_precision():
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)
    recording = open_recording([write("a.wav", tone[::2], 8000, "PCM_16"), write("b.wav", tone[:RATE], RATE, "PCM_24")])
    assert (recording.rate, recording.length, recording.encoding.name) == (RATE, 2 * RATE, "pcm24")
    assert snr(recording.read(500, RATE), np.array([tone, tone])[:, 500:RATE]) > 70


def test_a_folder_stands_for_its_audio_files_in_natural_order():
    Path("take").mkdir()
    for name in ("mic10.mkv", "mic3.webm", "mic2.WAV", "notes.txt", "._mic2.wav"):
        Path("take", name).touch()
    assert [path.name for path in files_of_recording("take")] == ["mic2.WAV", "mic3.webm", "mic10.mkv"]
