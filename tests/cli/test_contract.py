"""The command line as scripts rely on it: every command, through pipes, with bad input."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import blindsep
from blindsep.cli.main import COMMANDS
from tests.signals import RATE, SAMPLES, read, snr, voices, worst_si_sdr, write
from tests.systems import unix_only

SOURCES = voices(2, 4)
MIX = np.array([[1, 0.6], [0.5, 1]]) @ SOURCES
# Each reads audio from {} and, unless it prints a table, writes to the path after -o.
READERS = {
    "separate": "separate {} -o {}",
    "deconvolve": "deconvolve {} -o {}",
    "apply": "apply model.npz {} -o {}",
    "mix": "mix {} -o {}",
    "ace-encode": "ace-encode {} -o {}",
}


@pytest.fixture(autouse=True)
def inputs(folder):
    write("in.wav", MIX, subtype="PCM_24")
    blindsep.separate("in.wav", blindsep.Output(model="model.npz"))


def test_the_first_thing_that_a_newcomer_types(shell):
    done = shell(f"blindsep separate {SAMPLES}/mix*.wav")
    assert done.stdout == "" and "3 microphones, 9.0 s at 16 kHz: a plain mixture of 3 sources" in done.stderr
    assert f"wrote separated{os.sep}source1.wav, source2.wav, source3.wav" in done.stderr
    assert snr(read(*sorted(Path("separated").iterdir())), 0.8 * voices(3)) > 55
    assert soundfile.info("separated/source1.wav").subtype == "PCM_16"


def test_help_is_one_screen_with_examples_and_imports_no_numpy(shell):
    assert "numpy" not in shell(f"{sys.executable} -X importtime -m blindsep --help").stderr
    for command in COMMANDS:
        lines = shell(f"COLUMNS=100 blindsep {command} --help").stdout.splitlines()
        assert len(lines) <= 45 and lines[-1].strip().count("blindsep")


def test_separating_a_wav_imports_nothing_heavy(shell):
    imported = shell(f"{sys.executable} -X importtime -m blindsep separate {SAMPLES}/room.wav").stderr
    assert "blindsep.pipeline.separation.room" in imported
    assert not [name for name in ("scipy", "sklearn", "numba", "librosa", "matplotlib", " av.") if name in imported]


@pytest.mark.parametrize("command", READERS)
def test_pipes_give_the_same_sound_as_files(shell, command):
    def sound(path):
        return blindsep.ace_decode(path).audio if command == "ace-encode" else read(path)

    line, output = f"blindsep {READERS[command]}", "out.ace" if command == "ace-encode" else "out.wav"
    shell(line.format("in.wav", output))
    shell(f"cat in.wav | {line.format('-', '-')} > piped")
    shell(f"{line.format('<(cat in.wav)', '>(cat > substituted)')} && wait $! && cmp piped substituted")
    shell(f"cat in.wav | {line.format('-', '/dev/stdout')} > named && cmp piped named")
    np.testing.assert_array_equal(sound("piped"), sound(output))


@pytest.mark.skipif(not (shutil.which("sox") and shutil.which("ffmpeg")), reason="needs sox and ffmpeg")
@pytest.mark.parametrize(
    "line",
    [
        "ffmpeg -v error -i in.wav -f wav - | blindsep separate - | ffmpeg -v error -i - out.wav",
        "sox in.wav -t wav - trim 0 | blindsep separate - --format float | sox -t wav - out.wav",
        "ffmpeg -v error -i in.wav -f flac - | blindsep separate - -o out.wav",
        "sox in.wav -t wav - trim 0 | blindsep apply model.npz --live - | sox -t wav - out.wav",
        "blindsep apply model.npz --live in.wav -o - | ffmpeg -v error -i - out.wav",
    ],
)
def test_between_other_programs(shell, line):
    shell(line)
    assert worst_si_sdr(read("out.wav"), SOURCES) > 55


@pytest.mark.parametrize("command", READERS)
def test_every_command_refuses_alike_and_changes_nothing(shell, command):
    Path("words.wav").write_text("not a recording")
    Path("empty.wav").touch()
    write("nan.wav", np.where(np.arange(4 * RATE) == RATE, np.nan, MIX))
    line, before = f"blindsep {READERS[command]}", sorted(os.listdir())
    ending = ".ace" if command == "ace-encode" else ".wav"
    for source, cause in (("gone", "No such file"), ("words", "not audio"), ("empty", "empty"), ("nan", "NaN")):
        said = shell(line.format(f"{source}.wav", f"new/out{ending}"), 1).stderr
        assert said.startswith(f"Error: {source}.wav") and cause in said and len(said.splitlines()) == 1
    os.link("in.wav", taken := f"taken{ending}")
    assert "exists" in shell(line.format("nan.wav", taken), 1).stderr
    assert "input" in shell(line.format("in.wav", f"{taken} -f"), 1).stderr
    assert "input" in shell(line.format("-", f"{taken} -f < in.wav"), 1).stderr
    Path(taken).unlink()
    assert sorted(os.listdir()) == before and snr(read("in.wav"), MIX) > 100


def test_wrong_usage_is_status_2_and_verbose_shows_the_traceback(shell):
    assert "--sources" in shell("blindsep separate in.wav --sources 0", 2).stderr
    assert "30:90" in shell("blindsep separate in.wav --fit-on soon", 2).stderr
    assert "standard output" in shell("blindsep separate in.wav --json -o -", 2).stderr
    assert "Traceback" in shell("blindsep separate gone.wav -v", 1).stderr


def test_json_is_alone_on_standard_output(shell):
    done = shell("blindsep separate in.wav --json -q -o out.flac")
    facts = json.loads(done.stdout)
    assert done.stderr == "" and (facts["method"], facts["sources"], facts["outputs"]) == ("matrix", 2, ["out.flac"])
    assert json.loads(shell("blindsep separate gone.wav --json", 1).stdout)["status"] == "failed"
    write("truth.wav", SOURCES)
    assert json.loads(shell("blindsep score out.flac --truth truth.wav --json").stdout)["mean_si_sdr"] > 60


def test_tracks_are_named_after_their_files(shell):
    Path("b").mkdir()
    write("host.wav", MIX[0])
    write("b/guest.flac", MIX[1], subtype="PCM_24")
    write("b/host.wav", [0 * MIX[0], MIX[0]])
    shell("blindsep separate --tracks host.wav b/guest.flac b/host.wav -o clean")
    assert sorted(os.listdir("clean")) == ["guest.wav", "host.1.wav", "host.3.wav"]
    assert snr(read("clean/host.1.wav", "clean/guest.wav"), SOURCES) > 55
    assert snr(read("clean/host.3.wav"), SOURCES[0] * [[0], [1]]) > 55
    Path("clean/guest.wav").unlink()
    assert (
        "exists"
        in shell("blindsep separate --tracks host.wav b/guest.flac b/host.wav -o clean --skip-existing", 1).stderr
    )
    assert "input" in shell("blindsep separate --tracks host.wav b/guest.flac -o . -f", 1).stderr


def test_a_file_name_cannot_steer_the_terminal(shell):
    assert (
        shell("blindsep info $'a\\e[2J\\nb.wav'", 1).stderr == "Error: a\\x1b[2J\\nb.wav: No such file or directory.\n"
    )


def test_a_reader_that_leaves_ends_it_silently(shell):
    assert shell("blindsep separate in.wav -o - | head -c 100 > /dev/null", 141).stderr == ""


def on_a_terminal(*words):
    import pty
    import termios

    near, far = pty.openpty()
    termios.tcsetwinsize(far, (24, 80))
    with subprocess.Popen(["blindsep", *words], stdin=far, stdout=far, stderr=far) as process:
        os.close(far)
        shown = b""
        while True:
            try:
                shown += os.read(near, 4096)
            except OSError:
                os.close(near)
                return process.wait(), shown.decode()


@unix_only("has pseudo-terminals")
def test_audio_never_goes_to_a_terminal_or_is_awaited_from_one():
    for words in (["in.wav", "-o", "-"], ["-", "-o", "out.wav"]):
        status, shown = on_a_terminal("separate", *words)
        assert status == 1 and "terminal" in shown


@unix_only("has pseudo-terminals")
def test_long_work_shows_a_bar_with_the_time_left():
    os.mkfifo("slow.wav")
    with subprocess.Popen("{ sleep 3.5; cat in.wav; } > slow.wav", shell=True):
        status, shown = on_a_terminal("separate", "slow.wav")
    assert status == 0 and "working 00:0" in shown and "100%" in shown and "left" in shown


@pytest.mark.parametrize("kind", ["bash", "zsh", "fish"])
def test_completion_offers_commands(shell, kind):
    assert "_BLINDSEP_COMPLETE" in shell(f"_BLINDSEP_COMPLETE={kind}_source blindsep").stdout
    words = f"COMP_WORDS='blindsep sep' COMP_CWORD={'sep' if kind == 'fish' else 1}"
    assert "separate" in shell(f"{words} _BLINDSEP_COMPLETE={kind}_complete blindsep").stdout
