import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from librosa.filters import mel

from blindsep import InputError, OptionError, Output, ace_encode, ace_score, ace_train
from blindsep.anomaly import training as scorer_training
from blindsep.anomaly.features import MelBands
from blindsep.dsp.signal import Samples
from blindsep.io.text import read_labels
from blindsep.jobs.ace_models import read_scoring_model
from tests.signals import RATE, voices, write


def machine(seed, seconds, channels=1):
    """Hum and hiss, which grow louder for 2 s in every 5."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 100 * order * time + rng.uniform(0, 7)) / order for order in range(1, 9))
    return 0.02 * (hum + rng.standard_normal((channels, len(time))) * (1 + (time % 5 < 2)))


def with_tone(sound, start, end, hertz=3000, level=0.02):
    time = np.arange(sound.shape[1]) / RATE
    return sound + level * np.sin(2 * np.pi * hertz * time) * ((start < time) & (time < end))


@pytest.mark.parametrize(("rate", "size"), [(2000, 512), (16000, 1024), (96000, 8192)])
def test_the_bands_are_librosas(rate, size):
    np.testing.assert_allclose(
        MelBands.at(rate).filters, mel(sr=rate, n_fft=size, n_mels=64, fmax=0.45 * rate), atol=1e-7
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    ace_train(machine(0, 40), path := tmp_path_factory.mktemp("models") / "normal.npz", rate=RATE, purpose="scoring")
    return path


def spans(result):
    return [
        (one.name, pytest.approx(one.start_s, abs=0.4), pytest.approx(one.end_s, abs=0.4)) for one in result.stretches
    ]


def test_minutes_of_normal_sound_raise_no_alarm(model):
    result = ace_score(machine(1, 240), model=model, rate=RATE)
    assert result.stretches == () and result.table == ""
    assert abs(result.evidence["median_score"]) < 0.2


def test_a_whine_a_knock_and_a_stop_are_found(model):
    sound = with_tone(with_tone(machine(1, 20), 3, 5), 9, 9.02, 700, 0.9)
    sound[:, 15 * RATE : 17 * RATE] = 0
    assert spans(ace_score(sound, model=model, rate=RATE)) == [
        ("unusual", 3, 5),
        ("unusual", 8.8, 9.2),
        ("unusual", 15, 17),
    ]


@pytest.mark.parametrize(("bangs", "found"), [([12], 3), (range(2, 60, 7), 0)])
def test_one_bang_in_training_does_not_deafen_the_model_and_a_regular_one_is_normal(folder, bangs, found):
    def banged(sound, times):
        for start in times:
            sound = with_tone(sound, start, start + 0.1, 900, 0.9)
        return sound

    ace_train(banged(machine(0, 60), bangs), "m.npz", rate=RATE, purpose="scoring")
    sound = (
        with_tone(with_tone(with_tone(machine(1, 15), 1, 2), 5, 6), 9, 10) if found else banged(machine(1, 15), [2, 9])
    )
    assert len(ace_score(sound, model="m.npz", rate=RATE).stretches) == found


def test_a_stereo_copy_at_a_higher_rate_gives_the_same_stretch(model):
    sound = soxr.resample(with_tone(machine(1, 10), 3, 5)[0], RATE, 48000, "VHQ")
    assert spans(ace_score(np.array([sound, sound]), model=model, rate=48000)) == [("unusual", 3, 5)]


def test_table_json_and_labels_agree(model, shell):
    write("day.wav", with_tone(machine(1, 10), 3, 5))
    (found,) = json.loads(shell(f"blindsep ace-score day.wav --model {model} --json -o out/").stdout)["stretches"]
    (label,) = read_labels("out/day.labels.txt")
    assert (label.start_s, label.end_s, label.text) == (found["start_s"], found["end_s"], "unusual")
    assert ace_score("day.wav", model=model).table.split()[-3] == f"{label.start_s:.2f}"


def test_the_report_shows_the_score_and_the_stretches(model, folder):
    result = ace_score(with_tone(machine(1, 6), 3, 5), Output(report="day.html"), model=model, rate=RATE)
    page = Path("day.html").read_text("utf-8")
    assert "The score" in page and f"{result.stretches[0].start_s:.2f}" in page


def test_labels_name_each_stretch(folder):
    def scene(seed, whine, beep):
        return with_tone(with_tone(machine(seed, 30), *whine), *beep, 1200)

    write("taught.wav", scene(0, (4, 10), (18, 24)))
    Path("taught.txt").write_text("4\t10\twhine\n18\t24\tcafé beep\n", "utf-8")
    assert ace_train("taught.wav", "named.npz", labels="taught.txt").evidence["labels"] == ["café beep", "whine"]
    found = ace_score(with_tone(scene(1, (20, 23), (1, 6)), 12, 14, 6000, 0.05), model="named.npz", rate=RATE)
    assert spans(found) == [("café beep", 1, 6), ("unusual", 12, 14), ("whine", 20, 23)]


def test_two_microphones_that_stop_agreeing_are_unusual(folder):
    """Each channel alone is as it always was."""

    def pair(seed, seconds):
        return machine(seed, seconds, 2) * (1 + 3 * (np.arange(seconds * RATE) / RATE % 5 < 2.5))

    ace_train(pair(0, 40), "pair.npz", rate=RATE, purpose="scoring")
    sound = pair(1, 10)
    assert not ace_score(sound, model="pair.npz", rate=RATE).stretches
    sound[1] = np.roll(sound[1], 5 * RATE // 2)
    assert ace_score(sound, model="pair.npz", rate=RATE).evidence["median_score"] > 1


def strokes(seed, tune):
    """Bursts of three colours over a hiss, one to each letter and 0.6 s apart. A space is a rest."""
    rng, time = np.random.default_rng(seed), np.arange(round(0.6 * RATE)) / RATE
    rings = {"a": 400, "b": 1300, "c": 3500, " ": 0}
    beats = [np.sin(2 * np.pi * rings[letter] * time) * np.exp(-25 * time) * (time < 0.15) for letter in tune]
    sound = np.concatenate([rng.normal(0.3, 0.02) * beat[: len(beat) - rng.integers(400)] for beat in beats])
    return sound + 0.01 * rng.standard_normal(len(sound))


@pytest.fixture(scope="module")
def press(tmp_path_factory):
    ace_train(
        strokes(0, "abc" * 35), path := tmp_path_factory.mktemp("models") / "press.npz", rate=RATE, purpose="scoring"
    )
    return path


@pytest.mark.parametrize("fault", ["acb", "a c", "ab   c", "abbc"])
def test_the_parents_find_normal_sounds_out_of_order(press, fault):
    sound = strokes(1, "abc" * 5 + fault + "abc" * 5)
    found = ace_score(sound, model=press, rate=RATE).stretches
    assert found and found[0].start_s > 6.5 and found[-1].end_s < 15
    leaves_only = replace(read_scoring_model(press), order=None, texture=None)
    assert leaves_only.score(Samples(sound[None], RATE)).scores.max() < 1


def test_minutes_in_order_raise_no_alarm(press):
    assert not ace_score(strokes(2, "bca" * 70), model=press, rate=RATE).stretches


def test_to_a_model_of_speech_white_noise_is_unusual_at_any_level(folder):
    ace_train(voices(3).ravel(), "talk.npz", rate=RATE, purpose="scoring")
    noise = np.random.default_rng(0).standard_normal(4 * RATE)
    for level in 0.01, 0.05, 0.3:
        assert ace_score(level * noise, model="talk.npz", rate=RATE).evidence["median_score"] > 1


def test_a_tone_that_never_changes_can_be_learnt_and_a_blip_scored(folder):
    tone = with_tone(np.zeros((1, 8 * RATE)), -1, 9, 1000)
    ace_train(tone, "tone.npz", rate=RATE, purpose="scoring")
    assert not ace_score(tone[:, :3000], model="tone.npz", rate=RATE).stretches
    assert ace_score(0 * tone[:, :3000], model="tone.npz", rate=RATE).stretches


def test_many_short_recordings_train_a_model(folder):
    paths = [write(f"{seed}.wav", machine(seed, 0.5)) for seed in range(24)]
    ace_train(paths, "short.npz", purpose="scoring")
    assert ace_score(with_tone(machine(1, 2), 0, 2), model="short.npz", rate=RATE).evidence["median_score"] > 1


def test_a_model_of_the_first_release_scores_as_it_did():
    """That release made both files, from `machine(0, 8)` and this sound."""
    reference = Path(__file__).with_name("reference")
    scores = ace_score(with_tone(machine(1, 6), 3, 5), model=reference / "scoring-0.1.npz", rate=RATE).curve.scores
    np.testing.assert_allclose(scores, np.load(reference / "scoring-0.1-scores.npy"), rtol=1e-3, atol=1e-3)


def test_a_long_recording_is_sampled_from_all_over():
    sample = scorer_training._EvenRuns(most=500)
    for block in np.array_split(np.arange(10000), 37):
        sample.add(block)
    kept = np.concatenate(sample.runs)
    assert 250 <= len(kept) <= 530 and len(set(np.diff(kept))) == 2 and kept.max() > 9000


@pytest.mark.parametrize(
    ("sound", "rate", "cause"), [(machine(1, 2)[:, ::2], 8000, "lacks the top"), (np.ones(100), RATE, "too short")]
)
def test_sound_that_cannot_be_scored(model, sound, rate, cause):
    with pytest.raises(InputError, match=cause):
        ace_score(sound, model=model, rate=rate)


@pytest.mark.parametrize(
    ("sound", "labels", "cause"),
    [
        (machine(0, 2), None, "at least 5 s"),
        (np.zeros(8 * RATE), None, "silent"),
        (machine(0, 8), "20\t21\tlate\n", "ends before"),
        (machine(0, 8), "2\t2\tpoint\n", "'point' covers under"),
        (machine(0, 8), "2\t4\t\n", "no label with a name"),
    ],
)
def test_sound_that_cannot_be_learnt(folder, sound, labels, cause):
    Path("labels.txt").write_text(labels or "")
    with pytest.raises(InputError, match=cause):
        ace_train(sound, "m.npz", rate=RATE, purpose="scoring", labels="labels.txt" if labels else ())


def test_models_and_options_for_the_other_purpose(model, folder):
    with pytest.raises(InputError, match="--for coding"):
        ace_encode(voices(1, 1), rate=RATE, model=model)
    with pytest.raises(OptionError, match="--labels"):
        ace_train(voices(1, 1), "m.npz", rate=RATE, purpose="coding", labels="x.txt")
