"""What differs on Windows and macOS: wildcards, code pages, names that ignore case, and files that are open."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import blindsep
from blindsep.cli.windows import expanded
from blindsep.io.locks import temporary_name
from tests.signals import RATE, read, snr, voices, write
from tests.systems import windows_only

SOURCES = voices(2, 3)
MIX = np.array([[1, 0.6], [0.5, 1]]) @ SOURCES
pytestmark = pytest.mark.usefixtures("folder")


def test_wildcards_are_sorted_and_nothing_else_is_a_pattern():
    for name in ("b.wav", "C.wav", "a.wav", "._a.wav", "take1.flac", "take[1].flac"):
        Path(name).touch()
    assert list(expanded(["*.wav", "-f", "none*"])) == ["a.wav", "b.wav", "C.wav", "-f", "none*"]
    assert list(expanded(["take[1].flac", "take[1].*", "$PATH"])) == ["take[1].flac", "take[1].flac", "$PATH"]


def test_a_wildcard_that_matches_nothing_is_a_missing_file(shell):
    assert "No such file" in shell("blindsep info none*.wav", 1).stderr


def test_any_name_goes_through_a_narrow_code_page(shell, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    Path(write("in.wav", MIX)).rename("声 Zoë.wav")
    shell('blindsep separate "声 Zoë.wav" -o "声.flac"')
    assert snr(read(Path("声.flac").rename("out.flac")), SOURCES) > 50
    assert "16000" in shell('blindsep info "声 Zoë.wav"').stdout


@pytest.mark.parametrize(("one", "other"), [("Take", "take"), ("Zo\u00eb", "Zoe\u0308")])
def test_outputs_that_may_be_one_file_are_refused(shell, one, other):
    for folder, name in (("x", one), ("y", other)):
        Path(folder).mkdir()
        Path(write("in.wav", MIX)).rename(f"{folder}/{name}.wav")
    assert "would both be written" in shell(f"blindsep separate --each x/{one}.wav y/{other}.wav -f", 2).stderr
    with pytest.raises(blindsep.OutputError, match="Two outputs"):
        blindsep.separate(MIX, blindsep.Output(model=f"{one}.txt", turns=f"{other}.txt"), rate=RATE)
    assert sorted(os.listdir()) == ["x", "y"]


def test_an_input_that_differs_from_an_output_in_case_alone_is_kept():
    before = Path(write("Mix2.WAV", SOURCES)).read_bytes()
    if Path("mix2.wav").exists():
        with pytest.raises(blindsep.OutputError, match="is an input"):
            blindsep.mix("Mix2.WAV", blindsep.Output(".", force=True))
    else:
        assert blindsep.mix("Mix2.WAV", ".").notes == ()
    assert Path("Mix2.WAV").read_bytes() == before


@windows_only("refuses to replace an open file")
def test_a_result_is_not_half_replaced_while_a_player_holds_one_file():
    paths = list(map(Path, blindsep.mix(SOURCES, "out", rate=RATE).written))
    before = [path.read_bytes() for path in paths]
    with paths[1].open("rb"), pytest.raises(blindsep.OutputError, match="open in another program"):
        blindsep.mix(MIX, blindsep.Output("out", force=True), rate=RATE)
    assert [path.read_bytes() for path in sorted(Path("out").iterdir())] == before


@windows_only("goes by a file's age")
def test_the_next_run_clears_old_temporary_files_that_are_not_open(folder):
    abandoned, held, fresh = (temporary_name(folder) for _ in range(3))
    for path in (abandoned, held, fresh):
        path.touch()
        os.utime(path, None if path == fresh else (0, 0))
    with held.open("rb"):
        blindsep.mix(SOURCES, "out.wav", rate=RATE)
    assert set(folder.glob("*.part")) == {held, fresh}


@windows_only("has drives")
def test_a_drive_that_is_not_there():
    drive = next(f"{letter}:/" for letter in "QRSTUVW" if not Path(f"{letter}:/").exists())
    with pytest.raises(blindsep.OutputError, match="no such drive"):
        blindsep.mix(SOURCES, f"{drive}out.wav", rate=RATE)


def test_a_closed_pipe_ends_it_silently():
    line = ["blindsep", "mix", write("in.wav", voices(2, 20)), "-o", "-"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(100)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
