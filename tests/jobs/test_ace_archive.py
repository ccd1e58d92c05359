"""What makes .ace an archive: the speech mode, tokens, spans, and decoding down a pipe."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

from blindsep import InputError, OptionError, Output, OutputError, ace_decode, ace_encode, info
from blindsep.codec import synthesis
from blindsep.codec.container import file_of, read_contents
from blindsep.io import wav
from blindsep.io.metadata import Marker, Metadata
from blindsep.io.pcm import ENCODINGS
from tests.signals import RATE, read, snr, voices, write

NOISE = 0.05 * np.random.default_rng(0).standard_normal((1, 3 * RATE))


def damaged(packet):
    """A copy of a.ace with one bit of this packet flipped."""
    with Path("a.ace").open("rb") as file:
        offset = read_contents(file, "it").places[packet][0]
    data = bytearray(Path("a.ace").read_bytes())
    data[offset + 20] ^= 1
    Path("bad.ace").write_bytes(data)
    return "bad.ace"


@pytest.mark.parametrize(
    ("audio", "options", "mode"),
    [
        (voices(1, 3), {"bitrate": 0.5}, "speech"),
        (voices(1, 3), {"bitrate": 3}, "speech"),
        (voices(1, 3), {"bitrate": 3.1}, "transform"),
        (voices(1, 3), {"bitrate": 2, "tune": "waveform"}, "transform"),
        (voices(2, 3), {"bitrate": 2}, "transform"),
        (NOISE, {"bitrate": 2}, "transform"),
    ],
)
def test_only_mono_speech_at_a_low_rate_takes_the_speech_mode(audio, options, mode):
    evidence = ace_encode(audio, rate=RATE, **options).evidence
    assert evidence["mode"] == mode and 0.9 < evidence["kbps"] / options["bitrate"] <= 1


def test_all_else_has_a_floor_of_one_kilobit():
    for audio, cause in (NOISE, "does not sound like speech"), (voices(2, 3), "has 2 channels"):
        with pytest.raises(InputError, match=cause):
            ace_encode(audio, rate=RATE, bitrate=0.7)
    with pytest.raises(OptionError, match="--tune listening"):
        ace_encode(voices(1, 3), rate=RATE, bitrate=0.7, tune="waveform")


def test_the_speech_mode_keeps_rate_and_length_and_needs_no_numba(shell):
    write("a.wav", audio := soxr.resample(voices(1, 3)[0], RATE, 44100)[None, :-7], 44100)
    code = (
        "import blindsep, sys; blindsep.ace_encode('a.wav', 'a.ace', bitrate=1); blindsep.ace_decode('a.ace', 'b.wav')"
    )
    shell(f"{sys.executable} -c \"{code}; sys.exit('numba' in sys.modules)\"")
    assert read("b.wav").shape == audio.shape and read("b.wav").std() == pytest.approx(audio.std(), rel=0.15)
    assert "speech-1" in info("a.ace").table


def test_tokens_are_the_same_at_any_bitrate_and_in_both_kinds_of_file(folder):
    codes = ace_encode(voices(1, 3), "a.ace", rate=RATE, bitrate=1, codes="a.npz").codes
    assert ace_encode(voices(1, 3), rate=RATE, codes="a.csv").written == ("a.csv",)
    table = np.genfromtxt("a.csv", delimiter=",", names=True)
    with np.load("a.npz") as arrays:
        assert [arrays[f"layer{depth}"].shape for depth in range(7)] == [(188, n, 2) for n in (1, 1, 1, 2, 2, 4, 4)]
        np.testing.assert_array_equal(arrays["layer5"][:, 2, 1], table["layer5_node2_column"])
        np.testing.assert_array_equal(arrays["layer0"], codes.layers[0])
        np.testing.assert_allclose(arrays["time_s"], table["time_s"])
    with pytest.raises(OutputError, match=r"a\.csv exists"):
        ace_encode(voices(1, 3), "b.ace", rate=RATE, codes="a.csv")
    for name in "b.wav", "b.txt":
        with pytest.raises(OptionError):
            ace_encode(voices(1, 3), Output("b.ace", force=True), rate=RATE, codes=name)


def test_a_slightly_changed_sound_takes_nearby_sites():
    audio = voices(2, 8)
    filtered = np.convolve(audio[0], [1, 0.4], "same")
    own, like, other = (
        ace_encode(sound, rate=RATE, codes=True).codes.layers[0].astype(int)
        for sound in (audio[0], np.roll(filtered, 150), audio[1])
    )
    assert np.abs(own - like).mean() < 0.3 * np.abs(own - other).mean()


def test_each_recording_of_a_batch_has_its_own_tokens(shell):
    write("one.wav", voices(1, 1)), write("two.wav", voices(2, 2))
    shell("blindsep ace-encode one.wav two.wav --codes codes.csv --jobs 1")
    assert [len(Path(f"{name}.codes.csv").read_text().splitlines()) for name in ("one", "two")] == [64, 126]


def test_the_report_draws_the_map(folder):
    ace_encode(voices(1, 3), Output(report="a.html"), rate=RATE, bitrate=1)
    assert "The learnt map" in Path("a.html").read_text()


@pytest.mark.parametrize("bitrate", [1, 6])
def test_a_span_is_those_samples_of_the_whole_whatever_is_damaged_elsewhere(folder, bitrate):
    whole = ace_encode(voices(1, 20), "a.ace", rate=RATE, bitrate=bitrate).audio
    np.testing.assert_allclose(ace_decode(damaged(2), span=(7.5, 9)).audio, whole[:, 120000:144000], atol=2e-5)
    np.testing.assert_allclose(ace_decode(damaged(0), span=(17, None)).audio, whole[:, 272000:], atol=2e-5)
    with pytest.raises(InputError, match="--salvage"):
        ace_decode(damaged(1), span=(7.5, 9))


def test_a_span_reads_only_its_own_packets(folder, monkeypatch):
    ace_encode(voices(1, 30), "a.ace", rate=RATE, bitrate=4)
    read_packet, calls = synthesis.read_packet, []
    monkeypatch.setattr(synthesis, "read_packet", lambda *given: calls.append(1) or read_packet(*given))
    assert ace_decode("a.ace", span=(18, 20)).audio.shape == (1, 2 * RATE) and len(calls) == 1


@pytest.mark.parametrize("span", [(0, 8.19), (8.19, 8.2), (8.195, 16.38), (16.385, None)])
def test_a_span_of_many_channels_may_start_and_end_inside_a_seam(folder, span):
    whole = ace_encode(voices(3, 17), "a.ace", rate=RATE, bitrate=12).audio
    expected = whole[:, round(span[0] * RATE) : span[1] and round(span[1] * RATE)]
    signal = ace_decode("a.ace", span=span).signal
    np.testing.assert_array_equal(signal.whole(), expected)
    np.testing.assert_array_equal(signal.read(10, 100), expected[:, 10:100])


def test_salvage_counts_the_packets_of_its_span(folder):
    ace_encode(voices(1, 30), "a.ace", rate=RATE, bitrate=4)
    assert "salvaged 1 of 2 packets" in ace_decode(damaged(1), span=(10, 20), salvage=True).notes


def test_a_span_takes_its_timecode_and_its_markers(shell):
    marks = Metadata().with_time_reference(5 * RATE).with_markers([Marker(100, "early"), Marker(20000, "inside")])
    pcm = ENCODINGS["pcm16"]
    Path("a.wav").write_bytes(wav.make_header(RATE, 1, pcm, 3 * RATE, marks) + pcm.encode(voices(1, 3)))
    ace_encode("a.wav", "a.ace")
    assert "1.5 s" in json.loads(shell("blindsep ace-decode a.ace --span 1:2.5 -o b.wav --json").stdout)["summary"]
    with Path("b.wav").open("rb") as file:
        found = wav.read_header(file.read).metadata
    assert (found.time_reference, found.markers) == (6 * RATE, [Marker(4000, "inside")])
    for span, error in ((2, 1), OptionError), ((np.nan, 1), OptionError), ((-1, 1), OptionError), ((3, 4), InputError):
        with pytest.raises(error, match="--span"):
            ace_decode("a.ace", span=span)


def test_a_pipe_gets_the_sound_up_to_the_damage_and_a_failure(shell):
    whole = ace_encode(voices(1, 20), "a.ace", rate=RATE, bitrate=1).audio
    assert "--salvage" in shell(f"blindsep ace-decode {damaged(1)} -o - > out.wav", 1).stderr
    assert read("out.wav").shape == (1, 131072) and snr(read("out.wav")[:, :130000], whole[:, :130000]) > 60


def test_a_pipe_gets_sound_before_the_end_is_decoded(folder):
    """The last packet passes its checksum and makes no sense, so a decoder that waited for it would send nothing."""
    ace_encode(voices(1, 9), "a.ace", rate=RATE, bitrate=1)
    with Path("a.ace").open("rb") as file:
        contents = read_contents(file, "it")
    offset, length = contents.places[0]
    payload, header = Path("a.ace").read_bytes()[offset : offset + length], replace(contents.header, length=20 * 131072)
    Path("long.ace").write_bytes(b"".join(file_of(header, b"", [payload] * 19 + [b"x"])))
    done = subprocess.run(["blindsep", "ace-decode", "long.ace", "-o", "-"], capture_output=True)
    assert done.returncode == 1 and len(done.stdout) > 2 * 15 * 131072


@pytest.mark.parametrize(("bitrate", "level"), [(16, 1), (16, 3), (1, 1)])
def test_a_loud_recording_comes_down_a_pipe_as_it_goes_into_a_file(shell, bitrate, level):
    audio = level * (20 * voices(1, 3)).clip(-0.99, 0.99)
    ace_encode(audio, "a.ace", rate=RATE, bitrate=bitrate)
    gain_db = ace_decode("a.ace", "file.wav").evidence["gain_db"]
    shell("blindsep ace-decode a.ace -o - | cat > pipe.wav")
    np.testing.assert_allclose(read("pipe.wav"), read("file.wav"), atol=1 / 32768)
    assert (gain_db == 0) == ((bitrate, level) == (16, 1))
