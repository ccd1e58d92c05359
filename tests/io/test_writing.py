import os
import stat
from pathlib import Path

import numpy as np
import pytest
import soundfile

import blindsep
from blindsep.dsp.signal import Samples
from blindsep.io.pcm import ENCODINGS
from blindsep.io.reader import open_streams
from blindsep.io.staging import Staging
from blindsep.io.wav import make_header
from blindsep.io.writer import Track, write_audio
from tests.signals import RATE, read, snr, voices, write
from tests.systems import unix_only

pytestmark = pytest.mark.usefixtures("folder")


def save(paths, samples, encoding):
    with Staging(lambda: None) as staging:
        signal, shares = Samples(samples, RATE), np.split(np.arange(len(samples)), len(paths))
        tracks = [Track(signal, share.tolist(), signal.length, ENCODINGS[encoding]) for share in shares]
        (gain,) = set(write_audio(staging, dict(zip(paths, tracks, strict=True))).values())
        return gain


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "bits"), [("o.wav", 16), ("o.wav", 24), ("o.wav", 32), ("o.flac", 24), ("o.aiff", 16)]
)
def test_integers_are_rounded_and_reach_both_ends(name, bits, channels):
    top = 2 ** (bits - 1)
    steps = np.tile([0.4, 0.6, -0.4, -0.6, top - 1, -top, 1234], (channels, 1))
    assert save([name], steps / top, f"pcm{bits}") == 1
    np.testing.assert_array_equal(read(name) * top, np.rint(steps))


def test_a_late_peak_turns_all_outputs_down_alike_and_float_not_at_all():
    samples = voices(2, 60)
    samples[1, -5] = -3
    gain = save(["a.wav", "b.wav"], samples, "pcm24")
    assert gain == pytest.approx(1 / 3, rel=0.01) and snr(read("a.wav", "b.wav"), gain * samples) > 90
    assert save(["c.wav"], samples, "float") == 1 and read("c.wav")[1, -5] == -3


def test_nan_is_never_written():
    with pytest.raises(blindsep.BlindsepError, match="NaN"):
        save(["out.wav"], np.array([[0, np.nan]]), "float")
    assert not os.listdir()


@pytest.mark.parametrize("name", ["out.ogg", "out.mp3"])
def test_long_lossy_files_are_written(name):
    samples = voices(1, 40)
    save([name], samples, "pcm16")
    assert snr(read(name), samples) > 10


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_an_mp3_starts_and_ends_on_the_sample(rate):
    samples = 0.5 * voices(1, 2)[:, :-123]
    blindsep.mix(samples, "out.mp3", rate=rate)
    for found in (read("out.mp3"), open_streams("out.mp3")[0].whole()):
        assert found.shape == samples.shape and snr(found, samples) > 10


def test_a_file_past_4_gib_is_rf64_that_libsndfile_and_we_read():
    length, encoding = 600_000_000, ENCODINGS["float"]
    with Path("long.wav").open("wb") as file:
        file.write(make_header(48000, 2, encoding, length))
        file.seek(8 * (length - 1), os.SEEK_CUR)  # a hole, which takes no room
        file.write(encoding.encode(np.array([[0.25], [-0.5]])))
    assert (soundfile.info("long.wav").format, soundfile.info("long.wav").frames) == ("RF64", length)
    assert open_streams("long.wav")[0].read(length - 1, length).tolist() == [[0.25], [-0.5]]


@unix_only("has modes, and links for every user")
def test_replacing_keeps_a_private_mode_and_writes_through_a_link():
    Path(write("real.wav", np.zeros(9))).chmod(0o600)
    Path("link.wav").symlink_to("real.wav")
    blindsep.mix(voices(1), blindsep.Output("link.wav", force=True), rate=RATE)
    assert Path("link.wav").is_symlink() and stat.S_IMODE(Path("real.wav").stat().st_mode) == 0o600
    assert snr(read("real.wav"), voices(1)) > 100


def test_ten_outputs_are_padded_and_force_clears_only_our_own_stale_ones():
    blindsep.mix(voices(2, 1), "out", rate=RATE, mics=10)
    assert sorted(os.listdir("out"))[::9] == ["mix01.wav", "mix10.wav"]
    Path("out/mixing notes.wav").touch()
    write("out/mix3.wav", voices(1, 1))
    with pytest.raises(blindsep.OutputError, match="exists"):
        blindsep.mix(voices(2, 1), "out", rate=RATE)
    notes = blindsep.mix(voices(2, 1), blindsep.Output("out", force=True), rate=RATE).notes
    assert sorted(os.listdir("out")) == ["mix1.wav", "mix2.wav", "mix3.wav", "mixing notes.wav"]
    assert "mix3.wav is no part of this result" in notes[-1]


@pytest.mark.parametrize("output", ["in/source7.wav", "same.wav", "in"])
def test_an_input_is_never_replaced_or_cleared_away(output):
    Path("in").mkdir()
    before = Path(write("in/source7.wav", voices())).read_bytes()
    os.link("in/source7.wav", "same.wav")
    with pytest.raises(blindsep.OutputError, match="input"):
        blindsep.separate("in/source7.wav", blindsep.Output(output, force=True))
    assert Path("in/source7.wav").read_bytes() == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (blindsep.Output("out.m4a"), "ends in"),
        (blindsep.Output("out.flac", format="float"), "--format"),
        (blindsep.Output("plain/out.wav"), "not a folder"),
        (blindsep.Output("out.mp3"), "cannot hold 3 channels"),
    ],
)
def test_an_impossible_output_is_refused_and_leaves_nothing(output, cause):
    Path("plain").touch()
    with pytest.raises(blindsep.BlindsepError, match=cause):
        blindsep.mix(voices(3, 1), output, rate=RATE)
    assert os.listdir() == ["plain"]


@pytest.mark.parametrize(
    ("name", "rate", "channels", "length", "cause"),
    [
        ("o.ogg", 384_000, 1, 1, "384000 Hz"),
        ("o.ogg", 48000, 6, 1, "6 channels"),
        ("o.mp3", 96000, 1, 1, "96000 Hz"),
        ("o.flac", 48000, 9, 1, "9 channels"),
        ("o.aiff", 48000, 2, 2**29, "2 GiB"),
    ],
)
def test_a_formats_limits_are_refused_before_the_fit(monkeypatch, name, rate, channels, length, cause):
    with Path("in.wav").open("wb") as file:
        file.write(make_header(rate, channels, ENCODINGS["pcm16"], length))
        file.truncate(file.tell() + 2 * channels * length)
    monkeypatch.setattr("blindsep.jobs.deconvolve.fit_deconvolution", lambda *_, **__: pytest.fail("it fitted"))
    with pytest.raises(blindsep.OutputError, match=cause):
        blindsep.deconvolve("in.wav", name)


@pytest.mark.parametrize(
    ("ending", "channels"), [("ogg", 3), ("ogg", 4), ("ogg", 5), ("ogg", 7), ("ogg", 8), ("flac", 8), ("aiff", 12)]
)
def test_channels_come_back_in_their_order(ending, channels):
    samples = voices(channels, 2)
    save([f"o.{ending}"], samples, "pcm16")
    assert min(map(snr, open_streams(f"o.{ending}")[0].whole(), samples)) > 10


def test_a_growing_header_keeps_its_size_past_4_gib():
    headers = [make_header(48000, 2, ENCODINGS["float"], length, growing=True) for length in (None, 9, 2**30)]
    assert len(set(map(len, headers))) == 1 and [header[:4] for header in headers] == [b"RIFF", b"RIFF", b"RF64"]


def test_files_reach_the_disk_before_they_take_their_names(monkeypatch):
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: seen.append((os.fstat(descriptor).st_size, Path("o.wav").exists()))
    )
    save(["o.wav"], voices(1, 1), "pcm16")
    assert seen == [(Path("o.wav").stat().st_size, False)]
