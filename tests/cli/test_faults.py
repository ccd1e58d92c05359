"""Whatever goes wrong, no existing file is damaged and no partial one has a final name."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

import blindsep
from tests.signals import RATE, read, snr, voices, write
from tests.systems import unix_only

SOURCES = voices(2, 4)
MIX = np.array([[1, 0.6], [0.5, 1]]) @ SOURCES
pytestmark = pytest.mark.usefixtures("folder")


def start(*words):
    """With Ctrl-C heeded, even where the tests run in the background."""
    heed = None if sys.platform == "win32" else lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(["blindsep", *words], stderr=subprocess.PIPE, text=True, preexec_fn=heed)


@pytest.mark.parametrize("output", ["older.wav", "older.flac", "new/folder"])
def test_a_disk_that_fills_up(shell, output):
    write("in.wav", MIX)
    older = [Path(write(name, SOURCES, subtype="PCM_16")).read_bytes() for name in ("older.wav", "older.flac")]
    assert "File too large" in shell(f"ulimit -f 60; blindsep separate in.wav -o {output} -f", 1).stderr
    assert sorted(os.listdir()) == ["in.wav", "older.flac", "older.wav"]
    assert [Path(name).read_bytes() for name in ("older.wav", "older.flac")] == older


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_device(shell):
    write("in.wav", MIX)
    for line in ("separate in.wav -o - > /dev/full", "separate in.wav -o /dev/full", "info in.wav > /dev/full"):
        assert shell(f"blindsep {line}", 1).stderr.endswith("No space left on device.\n")


@unix_only("has folders with modes")
def test_a_read_only_folder_is_refused_before_the_work(shell):
    Path("locked").mkdir(mode=0o555)
    # root writes anywhere until it gives up that right.
    as_a_user = "setpriv --bounding-set -dac_override " * (os.geteuid() == 0)
    assert "read-only" in shell(f"{as_a_user}blindsep separate never-opened.wav -o locked/out", 1).stderr


@pytest.mark.parametrize("pause_s", [0, 0.03])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@unix_only("sends signals to another process")
def test_a_signal_while_writing(name, pause_s):
    sent = signal.Signals[name]
    write("in.wav", np.tile(MIX.astype(np.float32), 300), subtype="PCM_16")
    older = Path(write("out.flac", SOURCES, subtype="PCM_16")).read_bytes()
    with start("separate", "in.wav", "-o", "out.flac", "-f", "-q") as process:
        while len(os.listdir()) == 2 and process.poll() is None:
            time.sleep(0.001)
        time.sleep(pause_s)
        process.send_signal(sent)
        said = process.communicate()[1]
    assert process.returncode in (-sent, 128 + sent) and said == ""
    assert Path("out.flac").read_bytes() == older
    assert sorted(name for name in os.listdir() if sent != signal.SIGKILL or name[0] != ".") == ["in.wav", "out.flac"]


def test_a_signal_between_two_renames_waits_for_both():
    blindsep.mix(0 * SOURCES, "out", rate=RATE)
    write("in.wav", SOURCES)
    script = (
        "import os, signal, sys; from blindsep.cli.main import main;"
        "is_move = lambda event, names: event == 'os.rename' and names[0] != names[1];"
        "sys.addaudithook(lambda *event: is_move(*event) and signal.raise_signal(signal.SIGTERM)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, "mix", "in.wav", "--matrix", "1 0; 0 1", "-o", "out", "-f"]
    )
    assert done.returncode == 143 and snr(read("out/mix1.wav", "out/mix2.wav"), SOURCES) > 100


def test_a_result_that_appears_during_the_work_is_not_replaced():
    def rival(done, total):
        Path("out").mkdir(exist_ok=True)
        Path("out/source1.wav").write_text("theirs")

    with pytest.raises(blindsep.OutputError, match="exists"):
        blindsep.separate(MIX, blindsep.Output("out", progress=rival), rate=RATE)
    assert os.listdir() == ["out"] and os.listdir("out") == ["source1.wav"]
    assert Path("out/source1.wav").read_text() == "theirs"


@unix_only("locks a folder")
def test_runs_into_one_folder_leave_one_whole_result():
    for count in (2, 3):
        write(f"{count}.wav", (np.eye(count) + 0.3) @ voices(count, count))
    runs = [start("separate", f"{count}.wav", "-f", "-q") for count in (2, 3, 2, 3)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 4
    lengths = [soundfile.info(path).frames for path in Path("separated").iterdir()]
    assert lengths in ([2 * RATE] * 2, [3 * RATE] * 3)


@pytest.mark.parametrize(
    "line",
    [
        "separate -f --report t?.wav",
        "separate -f --save-model t?.wav",
        "ace-encode t1.wav -o t2.wav -f",
        "ace-train t1.wav -o t2.wav -f",
        "separate --from-list list.txt --save-model list.txt -f",
        "separate t1.wav t2.wav -o - --save-model -",
    ],
)
def test_a_slip_of_the_hand_loses_nothing(shell, line):
    for number, track in enumerate([*MIX, MIX[0]], 1):
        write(f"t{number}.wav", track)
    Path("list.txt").write_text("t1.wav\nt2.wav\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = shell(f"! blindsep {line}")
    assert done.stdout == "" and "Use -f" not in done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@unix_only("sends signals to another process")
def test_the_next_run_clears_what_a_killed_one_left_but_not_what_a_running_one_holds(shell):
    write("long.wav", np.tile(MIX.astype(np.float32), 300), subtype="PCM_16")
    write("in.wav", MIX)
    with start("separate", "long.wav", "-o", "out.flac") as process:
        while not (parts := list(Path().glob(".*.part"))):
            time.sleep(0.001)
        time.sleep(0.02)
        process.send_signal(signal.SIGSTOP)
        shell("blindsep separate in.wav -o first.wav")
        assert parts[0].exists()
        process.kill()
    shell("blindsep separate in.wav -o second.wav")
    assert not parts[0].exists()


def test_a_script_that_locks_the_folder_is_not_waited_for(shell):
    Path("inbox").mkdir()
    write("in.wav", MIX)
    shell("timeout 30 flock inbox blindsep separate in.wav -o inbox/o.wav")
    assert snr(read("inbox/o.wav"), SOURCES) > 50


@pytest.mark.parametrize("line", ["in.wav -o - > /dev/null", "in.flac -o /dev/null"])
def test_a_full_temporary_folder_is_named(shell, line):
    write("in.wav", MIX)
    write("in.flac", MIX, subtype="PCM_16")
    assert "TMPDIR" in shell(f"ulimit -f 60; blindsep separate {line}", 1).stderr


def test_the_codec_outlives_a_damaged_cache_and_does_not_run_interpreted(shell):
    script = "from blindsep.codec.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\nprint(twice(4))"
    Path("script.py").write_text(script)
    line = f"NUMBA_CACHE_DIR=cache {sys.executable} script.py"
    for ending in ("nbi", "nbc"):
        assert shell(f"{line} && truncate -s 0 cache/*/*.{ending} && {line}").stdout == "8\n8\n"
    assert shell(f"rm -r cache; ulimit -f 0; {line}").stdout == "8\n"
    write("in.wav", MIX)
    assert "NUMBA_DISABLE_JIT" in shell("NUMBA_DISABLE_JIT=1 blindsep ace-encode in.wav", 1).stderr
