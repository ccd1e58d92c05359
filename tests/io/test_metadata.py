"""Timecode, markers, names and tags go through every command. ffprobe and flac are the independent readers."""

import json
import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import blindsep
from blindsep.io.metadata import Chunk, Metadata
from blindsep.io.reader import open_streams
from tests.signals import RATE, read, snr, voices, write

SOURCES = voices(2, 3)
MIX = np.array([[1, 0.3], [0.3, 1]]) @ SOURCES
START = 36_000 * RATE
IXML = (
    "<BWFXML><SCENE>7</SCENE><SPEED><TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>576000000"
    "</TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO></SPEED><TRACK_LIST><TRACK_COUNT>2</TRACK_COUNT>"
    "<TRACK><INTERLEAVE_INDEX>2</INTERLEAVE_INDEX><NAME>../Zoë</NAME></TRACK>"
    "<TRACK><INTERLEAVE_INDEX>1</INTERLEAVE_INDEX><NAME>Host</NAME></TRACK></TRACK_LIST></BWFXML>"
).encode()
pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@pytest.fixture(autouse=True)
def take(shell):
    """in.wav, as a field recorder writes it."""
    write("plain.wav", MIX, subtype="PCM_24")
    tags = f"-metadata time_reference={START} -metadata title=Café -metadata description=sTAKE=3"
    shell(f"ffmpeg -v error -i plain.wav -c:a pcm_s24le -write_bext 1 {tags} in.wav")
    cue = struct.pack("<III4sIII", 1, 9, 8000, b"data", 0, 0, 8000)
    labels = b"adtl" + b"labl" + struct.pack("<II", 10, 9) + b"cough\0"
    data = bytearray(Path("in.wav").read_bytes())
    for name, body in ((b"cue ", cue), (b"LIST", labels), (b"iXML", IXML), (b"zoom", b"odd")):
        data += name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
    data[4:8] = struct.pack("<I", len(data) - 8)
    Path("in.wav").write_bytes(data)


def probed(shell, path):
    facts = json.loads(shell(f"ffprobe -v error -show_format -show_chapters -show_streams -of json {path}").stdout)
    tags = {
        key.lower(): value
        for owner in (*facts["streams"], facts["format"])
        for key, value in owner.get("tags", {}).items()
    }
    return tags, [(float(one["start_time"]), one["tags"]["title"]) for one in facts["chapters"]], facts["streams"]


@pytest.mark.parametrize(
    "line",
    [
        "deconvolve in.wav -o out.wav",
        "deconvolve - < in.wav | cat > out.wav",
        "separate --tracks in.wav -o out.wav",
        "separate in.wav -o x.wav --save-model m.npz && blindsep apply m.npz in.wav -o out.wav",
        "ace-encode in.wav && blindsep ace-decode in.ace -o out.wav",
        "deconvolve in.wav -o x.flac && blindsep deconvolve x.flac -o out.wav",
    ],
)
def test_a_broadcast_wav_keeps_all_that_it_holds(shell, line):
    shell(f"blindsep {line}")
    tags, chapters, _ = probed(shell, "out.wav")
    assert (tags["time_reference"], tags["title"], tags["comment"]) == (str(START), "Café", "sTAKE=3")
    assert chapters == [(0.5, "cough")]
    assert IXML in (data := Path("out.wav").read_bytes()) and b"zoom\3\0\0\0odd" in data


@pytest.mark.parametrize("ending", ["flac", "mp3", "aiff"])
def test_other_formats_get_timecode_markers_and_tags(shell, ending):
    shell(f"blindsep deconvolve in.wav -o out.{ending} && blindsep deconvolve out.{ending} -o back.wav")
    for path in (f"out.{ending}", "back.wav"):
        tags, chapters, _ = probed(shell, path)
        assert (tags["time_reference"], tags["title"], chapters) == (str(START), "Café", [(0.5, "cough")])


@pytest.mark.skipif(not shutil.which("flac"), reason="needs flac")
def test_the_flac_program_reads_our_chunks_and_we_read_its(shell):
    shell("blindsep deconvolve in.wav -o ours.flac && flac -s -d --keep-foreign-metadata ours.flac")
    shell("flac -s --keep-foreign-metadata in.wav -o theirs.flac && blindsep deconvolve theirs.flac -o theirs.wav")
    for path in ("ours.wav", "theirs.wav"):
        assert IXML in Path(path).read_bytes() and probed(shell, path)[0]["title"] == "Café"
        np.testing.assert_array_equal(read(path), read("in.wav"))


@pytest.mark.parametrize("source", ["x.flac", "x.mp3", "x.m4a"])
def test_any_tag_and_the_cover_survive_a_wav_and_an_ace_file(shell, source):
    shell("ffmpeg -v error -f lavfi -i testsrc=s=16x16 -frames 1 cover.png")
    tags = "-metadata album_artist=Många -metadata composer=B -metadata title=T -disposition:v attached_pic"
    shell(f"ffmpeg -v error -i plain.wav -i cover.png -map 0 -map 1 -c:v copy {tags} {source}")
    shell(f"blindsep deconvolve {source} -o y.wav && blindsep ace-encode y.wav && blindsep ace-decode y.ace -o z.flac")
    tags, _, streams = probed(shell, "z.flac")
    assert (tags["album_artist"], tags["composer"], tags["title"]) == ("Många", "B", "T") and len(streams) == 2
    assert Path("cover.png").read_bytes() in Path("z.flac").read_bytes()


@pytest.mark.parametrize("ending", ["wav", "flac", "aiff", "mp3", "ogg"])
def test_a_latin_1_tag_goes_through_every_format(shell, ending):
    Path("old.wav").write_bytes(Path("in.wav").read_bytes().replace("Café".encode(), "Cafés".encode("latin-1")))
    blindsep.separate("old.wav", f"out.{ending}", tracks=True)
    if ending == "wav":
        assert b"Caf\xe9s" in Path("out.wav").read_bytes()
    else:
        assert probed(shell, f"out.{ending}")[0]["title"] == "Cafés"


def test_sync_moves_timecode_and_markers_with_the_sound(shell):
    write("early.wav", np.pad(MIX[0], (RATE, 0)))
    blindsep.sync(["early.wav", "in.wav"], "synced")
    tags, chapters, _ = probed(shell, "synced/in.wav")
    assert (tags["time_reference"], tags["title"], chapters) == (str(START - RATE), "Café", [(1.5, "cough")])
    np.testing.assert_array_equal(read("synced/in.wav")[:, RATE:], read("in.wav"))


def test_a_channel_mask_is_kept(shell):
    write("four.wav", voices(4, 1), subtype="PCM_16")
    shell("ffmpeg -v error -i four.wav -af channelmap=channel_layout=3.1 x.wav")
    shell("blindsep deconvolve x.wav -o y.flac && blindsep ace-encode y.flac && blindsep ace-decode y.ace -o z.wav")
    assert [probed(shell, path)[2][0]["channel_layout"] for path in ("y.flac", "z.wav")] == ["3.1", "3.1"]


def test_tracks_are_named_from_ixml_and_each_file_lists_its_own(shell):
    shell("blindsep separate --tracks in.wav -o clean")
    assert sorted(os.listdir("clean")) == ["in.1.Host.wav", "in.2.Zoë.wav"]
    facts = blindsep.info("clean/in.2.Zoë.wav").evidence
    assert (facts["track_names"], facts["timecode"], facts["tags"]["title"]) == (["../Zoë"], "10:00:00.000", "Café")
    assert facts["markers"] == [{"time_s": 0.5, "name": "cough"}]


def test_each_track_comes_back_at_its_own_rate_depth_and_length(shell):
    write("a.wav", soxr.resample(MIX[0], RATE, 48000), 48000, "PCM_24")
    write("b.wav", MIX[1, : 2 * RATE], subtype="PCM_16")
    shell("blindsep separate --tracks a.wav b.wav -o clean")
    found = [(i.samplerate, i.subtype, i.duration) for i in map(soundfile.info, ("clean/a.wav", "clean/b.wav"))]
    assert found == [(48000, "PCM_24", 3), (RATE, "PCM_16", 2)]
    assert snr(read("clean/b.wav"), SOURCES[1, : 2 * RATE]) > 25


def test_names_that_collide_never_share_a_file(shell):
    for path, track in zip(("x/t.wav", "y/t.wav", "t.1.wav"), voices(3, 2), strict=True):
        Path(path).parent.mkdir(exist_ok=True)
        write(path, track)
    shell("blindsep separate --tracks x/t.wav y/t.wav t.1.wav -o clean")
    assert snr(read("clean/t.1.wav", "clean/t.2.wav", "clean/t.1.3.wav"), voices(3, 2)) > 50


def test_timecode_and_markers_follow_a_new_rate_and_a_new_start():
    metadata = open_streams("in.wav")[0].metadata.retimed(RATE, 48000, lambda sample: 3 * sample + 48000)
    assert metadata.time_reference == 35_999 * 48000 and metadata.markers == [(72000, "cough")]
    assert b"_LO>1727952000<" in metadata.body(b"iXML")


def test_damaged_chunks_are_carried_and_never_crash():
    rng, whole = np.random.default_rng(0), open_streams("in.wav")[0].metadata
    for _ in range(300):
        bodies = [
            np.frombuffer(chunk.body, np.uint8)[: rng.integers(2 * len(chunk.body))].copy() for chunk in whole.chunks
        ]
        for body in bodies:
            body[rng.random(len(body)) < 0.02] = rng.integers(256)
        broken = Metadata(tuple(Chunk(c.name, body.tobytes()) for c, body in zip(whole.chunks, bodies, strict=True)))
        assert Metadata.from_bytes(bytes(broken)) == broken
        moved = broken.retimed(RATE, 2 * RATE).for_channels([1])
        assert len(moved.markers) == len(broken.markers) and len(moved.track_names(1)) == 1


def test_very_quiet_float_audio_survives_the_codec():
    blindsep.ace_encode(write("quiet.wav", 1e-6 * SOURCES), "quiet.ace", tune="waveform")
    blindsep.ace_decode("quiet.ace", "out.wav")
    assert snr(read("out.wav"), 1e-6 * SOURCES) > 15


def test_damaged_tags_in_an_ace_file_cost_no_sound():
    sound = blindsep.ace_encode("in.wav", "in.ace").audio
    data = bytearray(Path("in.ace").read_bytes())
    data[70] ^= 1
    Path("in.ace").write_bytes(data)
    with pytest.raises(blindsep.InputError, match="tags"):
        blindsep.ace_decode("in.ace")
    assert snr(blindsep.ace_decode("in.ace", salvage=True).audio, sound) > 100
