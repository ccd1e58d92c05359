import json
import os
from pathlib import Path

import numpy as np
import pytest

import blindsep
from blindsep.pipeline.separation.turns import find_turns
from tests.conversations import talk, tone, true_turns
from tests.signals import RATE, write

TRACKS = talk(2) + tone(talk(2).shape)


def turns_of(*spans):
    """From levels in steps of 50 ms, with one output that sounds in these spans."""
    levels = np.full((1, 400), 1e-6)
    for start_s, stop_s in spans:
        levels[0, round(20 * start_s) : round(20 * stop_s)] = 1
    return [(turn.start_s, turn.end_s) for turn in find_turns(levels, 0.05)]


def test_a_turn_spans_pauses_of_up_to_a_second():
    np.testing.assert_allclose(turns_of((1, 3), (3.9, 5), (6.3, 8)), [(1, 5), (6.3, 8)], atol=0.06)


def test_a_click_steady_sound_and_silence_are_no_turns():
    assert len(turns_of((1, 3), (10, 10.05))) == 1
    assert turns_of((0, 20)) == find_turns(np.zeros((2, 100)), 0.05) == find_turns(np.zeros((2, 0)), 0.05) == []


def test_rttm_has_ten_fields_whatever_the_names_and_agrees_with_the_json(shell):
    write("the host.wav", TRACKS[0])
    write("Zoë.wav", TRACKS[1])
    turns = json.loads(shell("blindsep separate --tracks the*.wav Z*.wav --turns who.rttm --json").stdout)["turns"]
    rows = [line.split() for line in Path("who.rttm").read_text("utf-8").splitlines()]
    assert [row[:3] + row[5:] for row in rows] == [
        ["SPEAKER", "the_host", "1", "<NA>", "<NA>", name, "<NA>", "<NA>"] for name in ["the_host", "Zoë"] * 3
    ]
    listed = [(turn["source"] - 1, turn["start_s"], turn["end_s"]) for turn in turns]
    np.testing.assert_allclose(listed, true_turns(2), atol=0.5)
    np.testing.assert_allclose(np.cumsum(np.array([row[3:5] for row in rows], float), 1), np.array(listed)[:, 1:])


def test_labels_are_audacitys_and_need_no_audio_to_be_written(folder):
    blindsep.separate(TRACKS, rate=RATE, tracks=True, turns="who.txt")
    rows = np.array([line.split("\t") for line in Path("who.txt").read_text().splitlines()])
    assert rows[:, 2].tolist() == ["track.1", "track.2"] * 3 and os.listdir() == ["who.txt"]
    np.testing.assert_allclose(rows[:, :2].astype(float), np.array(true_turns(2))[:, 1:], atol=0.5)


@pytest.mark.parametrize("name", ["who.wav", "who.csv", "notes.txt"])
def test_another_kind_of_name_or_a_file_that_exists_is_refused(folder, name):
    Path(name).write_text("mine")
    with pytest.raises(blindsep.BlindsepError, match=name):
        blindsep.separate(TRACKS, "out", rate=RATE, tracks=True, turns=name)
    assert os.listdir() == [name] and Path(name).read_text() == "mine"
