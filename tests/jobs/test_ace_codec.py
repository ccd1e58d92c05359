import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from blindsep import InputError, OptionError, Output, OutputError, ace_decode, ace_encode, ace_train
from blindsep.io.modelfile import read_archive, write_archive
from blindsep.jobs.ace_models import describe_ace_file, describe_ace_model
from tests.signals import RATE, SAMPLES, read, snr, voices, write


def beeps(seed, seconds):
    """Sound unlike anything that the built-in model learnt from: a comb of tones, keyed on and off."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * 8000) / 8000
    keys = rng.random((6, seconds * 16)).repeat(500, axis=1) < 0.5
    return 0.05 * (keys * np.sin(2 * np.pi * np.arange(500, 3500, 500)[:, None] * time)).sum(0)


def test_default_names_rate_and_format(shell):
    write("talk.wav", audio := voices(2, 2), subtype="PCM_24")
    said = json.loads(shell("blindsep ace-encode talk.wav --json").stdout)
    assert said["bytes"] == Path("talk.ace").stat().st_size and 35 < said["kbps"] <= 36
    ace_decode("talk.ace", "talk.flac")
    assert soundfile.info("talk.flac").subtype == "PCM_16"
    assert snr(read("talk.flac"), audio) > 15


def test_through_pipes(shell):
    write("in.wav", audio := voices(1, 2))
    shell("blindsep ace-encode - --bitrate 48 --tune waveform < in.wav | blindsep ace-decode - > out.wav")
    assert snr(read("out.wav"), audio) > 38


def test_the_result_holds_what_the_file_decodes_to(folder):
    audio = voices(1, 1)
    kept, unkept = ace_encode(audio, "a.ace", rate=RATE), ace_encode(audio, rate=RATE)
    np.testing.assert_array_equal(kept.audio, ace_decode("a.ace").audio)
    np.testing.assert_array_equal(kept.audio, unkept.audio)


def test_a_blip_is_coded_unless_the_rate_was_chosen(folder):
    blip = voices(1, 1)[:, 8000:8020]
    assert snr(ace_encode(blip, rate=RATE).audio, blip) > 20
    with pytest.raises(InputError, match="headers alone"):
        ace_encode(blip, "a.ace", rate=RATE, bitrate=24)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("options", [{"bitrate": np.nan}, {"bitrate": 0}, {"bitrate": 1e9}, {"tune": "loud"}])
def test_bad_options(options):
    with pytest.raises(OptionError):
        ace_encode(voices(1, 1), rate=RATE, **options)


def test_damage_is_placed_and_salvaged(folder):
    whole = ace_encode(voices(1, 20), "a.ace", rate=RATE, bitrate=6).audio
    data = bytearray(Path("a.ace").read_bytes())
    data[len(data) // 2] ^= 1
    Path("bad.ace").write_bytes(data)
    with pytest.raises(InputError, match=r"bad.ace is damaged at byte \d+, which holds 8.2 s to 16.4 s. --salvage"):
        ace_decode("bad.ace", "out.wav")
    assert not Path("out.wav").exists()
    rescued = ace_decode("bad.ace", salvage=True)
    assert "salvaged 2 of 3 packets" in rescued.notes
    np.testing.assert_array_equal(rescued.audio[:, 17 * RATE :], whole[:, 17 * RATE :])
    with Path("bad.ace").open("rb") as file:
        facts = describe_ace_file(file, "bad.ace")
    assert (facts["seconds"], facts["model"], len(facts["damage"])) == (20, "general-1", 1)


def test_a_bad_file_is_refused_before_numba_loads(shell):
    ace_encode(voices(1, 2), "a.ace", rate=RATE)
    shell("head -c 3000 a.ace > cut.ace")
    code = "import blindsep, sys\ntry: blindsep.ace_decode('cut.ace')\nfinally: sys.exit('numba' in sys.modules)"
    shell(f'{sys.executable} -c "{code}"')


def test_cached_kernels_run_without_the_compiler(shell):
    ace_encode(voices(2, 1), "a.ace", rate=RATE).signal.whole()
    code = "import blindsep, sys; blindsep.ace_decode('a.ace').audio; sys.exit('numba.np.linalg' in sys.modules)"
    shell(f'{sys.executable} -c "{code}"')


def test_audio_is_not_an_ace_file():
    with pytest.raises(InputError, match=r"not an \.ace file"):
        ace_decode(SAMPLES / "voice1.wav")


def test_an_own_model_pays_off_and_is_needed_to_decode(folder):
    ace_train(beeps(0, 24), "own.npz", rate=8000, bitrate=8)
    unseen = beeps(1, 6)
    general, own = (
        ace_encode(unseen, Output("a.ace", force=True), rate=8000, bitrate=8, tune="waveform", model=model).audio
        for model in (None, "own.npz")
    )
    assert snr(own, unseen) > snr(general, unseen) + 0.5
    np.testing.assert_array_equal(ace_decode("a.ace", model="own.npz").audio, own)
    wanted = describe_ace_model(*read_archive("own.npz"), "own.npz")["hash"]
    with pytest.raises(InputError, match=f"{wanted}.*--model"):
        ace_decode("a.ace")
    with pytest.raises(OutputError, match="input"):
        ace_encode(unseen, Output("own.npz", force=True), rate=8000, model="own.npz")

    header, tables = read_archive("own.npz")
    tables["waveform_counts"] = np.zeros_like(tables["waveform_counts"])
    with Path("broken.npz").open("wb") as file:
        write_archive(file, header["kind"], {}, tables)
    with pytest.raises(InputError, match="damaged"):
        ace_encode(unseen, rate=8000, model="broken.npz")


def test_the_report_plays_both_versions(folder):
    ace_encode(voices(1, 1), Output("a.ace", report="a.html"), rate=RATE)
    page = Path("a.html").read_text()
    assert page.count("<audio") == 2 and "The ACE tree" in page


def test_a_result_closes_its_file_as_soon_as_it_is_dropped(folder):
    """A batch of thousands would otherwise run out of file descriptors."""
    result = ace_encode(voices(1, 1), "a.ace", rate=RATE)
    result.signal.read(0, 100)
    file = result.signal._sound._decode.args[0]._bytes._file
    del result
    assert file.closed


def test_silence_teaches_nothing(folder):
    with pytest.raises(InputError, match="silent"):
        ace_train(np.zeros(RATE), "own.npz", rate=RATE)
