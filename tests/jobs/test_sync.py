import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import blindsep
from tests.conversations import podcast, recorded, span, talk, tone
from tests.signals import RATE, read, snr, voices, write

FIRST, SECOND = recorded(podcast())


def synced(*tracks, **options):
    return blindsep.sync(tracks, rate=RATE, **options)


def errors_ms(found, truth, *starts_s):
    """How late the second from each of these times on has landed."""
    spectra = (np.fft.rfft([each[span(start, start + 1)] for start in starts_s], 2 * RATE) for each in (found, truth))
    lags = np.fft.irfft(next(spectra) * next(spectra).conj()).argmax(1)
    return ((lags + RATE) % (2 * RATE) - RATE) * 1000 / RATE


def without(track, start_s, stop_s):
    return np.delete(track, span(start_s, stop_s))


def test_a_late_start_is_filled_with_silence_and_nothing_else_changes(shell):
    write("a.wav", FIRST, subtype="PCM_24")
    write("b.flac", SECOND[2 * RATE :], subtype="PCM_16")
    write("c.wav", SECOND)
    done = shell("blindsep sync a.wav b.flac c.wav --json")
    assert [each["offset_s"] for each in json.loads(done.stdout)["recorders"]] == pytest.approx([0, 2, 0], abs=3e-4)
    assert "b.flac started 2.000 s late" in done.stderr and "c.wav is in step" in done.stderr
    assert np.array_equal(read("synced/a.wav", "synced/c.wav"), read("a.wav", "c.wav"))
    silence, sound = np.split(read("synced/b.flac"), [-soundfile.info("b.flac").frames], axis=1)
    assert np.array_equal(sound, read("b.flac")) and abs(silence.size - 2 * RATE) < 5 and not silence.any()
    assert [soundfile.info(path).subtype for path in sorted(Path("synced").iterdir())] == ["PCM_24", "PCM_16", "FLOAT"]


@pytest.mark.parametrize(
    ("name", "subtype", "asked", "written"),
    [
        ("b.flac", "PCM_24", None, "b.flac"),
        ("b.aiff", "PCM_16", None, "b.aiff"),
        ("b.WAV", "FLOAT", None, "b.WAV"),
        ("b.aiff", "FLOAT", None, "b.wav"),
        ("b.flac", "PCM_16", "float", "b.wav"),
        ("b.mp3", "MPEG_LAYER_III", None, "b.wav"),
    ],
)
def test_a_file_keeps_its_format_unless_that_would_lose_something(folder, name, subtype, asked, written):
    inputs = [write(name, SECOND, subtype=subtype), write("a.wav", FIRST)]
    path, _ = blindsep.sync(inputs, blindsep.Output("out", format=asked)).written
    assert Path(path).name == written and soundfile.info(path).format == written[2:].upper()
    np.testing.assert_allclose(read(path), read(name), atol=2**-14 if name == "b.mp3" else 0)


@pytest.mark.parametrize("ppm", [-1900, 300])
def test_drift_is_mended_at_the_files_own_rate(folder, ppm):
    write("b.wav", soxr.resample(SECOND[RATE:], RATE, 44100 * (1 + ppm / 1e6)), 44100)
    result = blindsep.sync([write("a.wav", FIRST), "b.wav"], "out")
    found, rate = soundfile.read("out/b.wav")
    assert rate == 44100 and np.abs(errors_ms(soxr.resample(found, rate, RATE), SECOND, 1.5, 8, 14)).max() < 0.5
    assert result.evidence["recorders"][1]["drift_ppm"] == pytest.approx(ppm, abs=30)


@pytest.mark.parametrize(("at_s", "lost_s"), [(7, 0.1), (9, 2), (4.5, 0.3)])
def test_lost_samples_and_pauses_are_filled_with_silence(at_s, lost_s):
    result = synced(FIRST, without(SECOND, at_s, at_s + lost_s))
    (gap,) = result.evidence["recorders"][1]["gaps"]
    assert gap["at_s"] == pytest.approx(at_s, abs=0.1) and gap["seconds"] == pytest.approx(lost_s, abs=1e-3)
    assert np.abs(errors_ms(result.audio[1], SECOND, 1, at_s - 1.1, at_s + lost_s + 0.1, 14)).max() < 0.5
    assert not result.audio[1, span(gap["at_s"] + 0.01, gap["at_s"] + lost_s - 0.01)].any()


@pytest.mark.parametrize("at_s", [8, 992])
def test_a_gap_near_either_end_of_a_long_recording_is_found(at_s):
    rng, rate = np.random.default_rng(0), 4000
    sound = rng.standard_normal(1000 * rate, np.float32) * np.repeat(rng.random(8000, np.float32) ** 3, rate // 8)
    other = np.delete(sound, slice(at_s * rate, at_s * rate + 1200))[400:]
    (gap,) = blindsep.sync([sound, other], rate=rate).evidence["recorders"][1]["gaps"]
    assert gap["at_s"] == pytest.approx(at_s, abs=0.1) and gap["seconds"] == pytest.approx(0.3, abs=1e-3)


def test_a_tune_that_comes_again_after_the_first_file_has_stopped_is_no_gap():
    tune = 0.3 * voices(3, 5)[2]
    first, second = np.r_[tune, FIRST], np.r_[tune, SECOND, tone(RATE), tune][RATE:]
    result = synced(first, second)
    assert "gaps" not in result.evidence["recorders"][1] and np.array_equal(result.audio[1, -len(second) :], second)


def test_what_the_first_file_missed_is_said_to_be_left_out():
    result = synced(without(FIRST, 8, 9), SECOND)
    assert result.notes == ("1.000 s of array 2 have no place on this timeline; name it first to keep them",)


def test_what_comes_before_the_first_file_is_kept_on_request_and_what_comes_after_always():
    first = FIRST[3 * RATE : -2 * RATE]
    cut, kept = synced(first, SECOND), synced(first, SECOND, keep_all=True)
    assert cut.notes == ("the first 3.000 s of array 2 are left out; --keep-all keeps them",)
    assert np.array_equal(cut.audio[1, -RATE:], SECOND[-RATE:]) and np.array_equal(cut.audio[0, : len(first)], first)
    assert not kept.notes and np.array_equal(kept.audio[1], SECOND)
    assert np.abs(errors_ms(kept.audio[0], FIRST, 5, 12)).max() < 0.5 and not kept.audio[0, span(0, 2.99)].any()


def test_files_that_share_no_sound_are_linked_through_a_guide_named_last():
    host, guest = talk(2) + tone(talk(2).shape)
    result = synced(host, guest[2 * RATE :], (host + guest)[RATE:])
    assert snr(result.audio[1, 2 * RATE :], guest[2 * RATE :]) > 100


@pytest.mark.parametrize("stray", [voices(3)[2], np.zeros(5 * RATE), SECOND[:100]], ids=["other", "silent", "short"])
def test_a_file_that_cannot_be_placed_is_named_and_nothing_is_written(folder, stray):
    files = [write("a.wav", FIRST), write("stray.wav", stray), write("b.wav", SECOND)]
    with pytest.raises(blindsep.InputError, match=r"Cannot place stray\.wav: .* a\.wav or b\.wav"):
        blindsep.sync(files, "out")
    assert sorted(os.listdir()) == sorted(files)


def test_one_file_has_nothing_to_be_lined_up_with():
    with pytest.raises(blindsep.InputError, match="two or more files"):
        synced(np.array([FIRST, SECOND]))
