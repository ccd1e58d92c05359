import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import blindsep
from blindsep.dsp.parallel import _quota
from blindsep.jobs.batch import run_batch
from blindsep.jobs.cluster import attempt_on_worker
from blindsep.jobs.task import Task
from tests.signals import read, snr, voices, write
from tests.systems import unix_only

SOURCES = voices(2, 3)
MIX = np.array([[1, 0.6], [0.5, 1]]) @ SOURCES
pytestmark = pytest.mark.usefixtures("folder")


def is_separated(name):
    return snr(read(f"separated/{name}/source1.wav", f"separated/{name}/source2.wav"), SOURCES) > 50


def statuses(done):
    return {line["input"]: line["status"] for line in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_stops_nothing_and_a_second_run_resumes(shell, jobs):
    write("a.wav", MIX)
    Path("b.wav").write_text("x")
    Path("c").mkdir()
    write("c/left.wav", MIX[0])
    write("c/right.wav", MIX[1])
    Path("list.txt").write_text("b.wav\r\n\r\nc\r\n")
    line = f"blindsep separate --each a.wav --from-list list.txt --jobs {jobs} --json"
    done = shell(line, 1)
    assert statuses(done) == {"a.wav": "done", "b.wav": "failed", "c": "done"}
    assert done.stderr.endswith("2 done, 1 failed: b.wav\n") and sorted(os.listdir("separated")) == ["a", "c"]
    write("b.wav", MIX)
    assert statuses(shell(f"{line} --skip-existing")) == {"a.wav": "skipped", "b.wav": "done", "c": "skipped"}
    assert all(map(is_separated, "abc"))


def test_each_recording_gets_its_own_model(shell):
    write("a.wav", MIX)
    write("b.wav", MIX[::-1])
    shell("blindsep separate --each a.wav b.wav --save-model models/m.npz -o first")
    assert sorted(os.listdir("models")) == ["a.m.npz", "b.m.npz"]
    shell("cp a.wav c.wav; blindsep apply models/a.m.npz --each a.wav c.wav")
    assert is_separated("a") and is_separated("c")


def test_inputs_that_would_collide_are_refused_at_the_start(shell):
    for name in ("a.wav", "a.flac", "a.deconvolved.wav"):
        write(name, MIX, subtype="PCM_16")
    assert "would both be written" in shell("blindsep separate --each a.wav a.flac", 2).stderr
    assert "is an input" in shell("blindsep deconvolve a.wav a.deconvolved.wav -f", 2).stderr
    shell("blindsep deconvolve a.wav a.deconvolved.wav --skip-existing")
    assert len(os.listdir()) == 3


class Fatal:
    """A job that kills the process that runs it."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_dead_worker_costs_one_recording():
    write("in.wav", MIX)
    jobs = [Fatal() if index in (1, 2) else partial(blindsep.separate, "in.wav") for index in range(6)]
    tasks = [Task(str(index), job, blindsep.Output(f"separated/{index}")) for index, job in enumerate(jobs)]
    failed = [outcome for outcome in run_batch(tasks, jobs=2) if outcome.status == "failed"]
    assert sorted(outcome.name for outcome in failed) == ["1", "2"] and "died" in failed[0].result.summary
    assert all(map(is_separated, (0, 3, 4, 5)))


def test_a_task_that_a_cluster_runs_twice_is_done_but_an_older_result_still_fails_it():
    task = Task("in.wav", partial(blindsep.separate, write("in.wav", MIX)), blindsep.Output("separated/in"))
    assert [attempt_on_worker(task, is_new).status for is_new in (True, True, False)] == [
        "done",
        "done",
        "failed",
    ]
    assert is_separated("in")


def many_takes(count):
    write("take0.wav", MIX)
    for index in range(1, count):
        os.link("take0.wav", f"take{index}.wav")
    return [f"take{index}.wav" for index in range(count)]


@unix_only("sends signals to another process")
def test_an_ended_batch_leaves_whole_results_only():
    line = ["blindsep", "separate", "--each", *many_takes(300), "--jobs", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        for _ in range(10):
            process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        said = process.stderr.read()
    assert process.returncode == 143 and "Traceback" not in said
    assert 0 < len(os.listdir("separated")) < 300 and all(map(is_separated, os.listdir("separated")))
    assert not list(Path().rglob(".*"))


@pytest.fixture
def cluster(tmp_path_factory):
    """Starts a scheduler and workers in another folder, and gives its address and the processes."""
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, elsewhere = f"tcp://127.0.0.1:{port}", tmp_path_factory.mktemp("dask")

    def launch(*words):
        line = [
            sys.executable,
            "-m",
            "dask",
            *words,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        process = running.enter_context(subprocess.Popen(line, cwd=elsewhere, stderr=subprocess.DEVNULL))
        running.callback(process.kill)
        return process

    def start(workers, threads=1):
        processes = [launch("scheduler", "--port", str(port))]
        processes += [launch("worker", address, "--nthreads", str(threads), "--no-nanny") for _ in range(workers)]
        with distributed.Client(address, timeout=120) as client:
            if workers:
                client.wait_for_workers(workers, 120)
        return address, processes

    with ExitStack() as running:
        yield start


def batch_on(address, takes, folder="."):
    line = ["blindsep", "separate", "--each", *takes, "--scheduler", address, "--json", "-q"]
    return subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_cluster_finishes_although_a_worker_is_killed(cluster):
    (address, (_, worker, _)), takes = cluster(2), many_takes(120)
    with batch_on(address, takes) as batch:
        lines = [batch.stdout.readline() for _ in range(10)]
        worker.kill()
        killed_at = time.time()
        lines += batch.stdout.readlines()
    assert batch.returncode == 0 and sorted(json.loads(line)["input"] for line in lines) == sorted(takes)
    assert all(is_separated(Path(take).stem) for take in takes)
    assert max(path.stat().st_mtime for path in Path("separated").glob("take*")) > killed_at


def test_two_users_of_a_threaded_worker_get_their_own_results_and_a_dead_scheduler_is_one_line(cluster):
    (address, (scheduler, _)), takes = cluster(1, threads=4), [f"{index}.wav" for index in range(30)]
    for user, gain in (("a", 1), ("b", 0.5)):
        Path(user).mkdir()
        for take in takes:
            write(f"{user}/{take}", gain * MIX)
    batches = [batch_on(address, takes, user) for user in "ab"]
    for batch, user, gain in zip(batches, "ab", (1, 0.5), strict=True):
        outputs = [json.loads(line)["outputs"] for line in batch.communicate()[0].splitlines()]
        assert len(outputs) == 30 and all(paths[0].startswith(f"separated{os.sep}") for paths in outputs)
        assert all(snr(read(*(Path(user, path) for path in paths)), gain * SOURCES) > 50 for paths in outputs)
    with batch_on(address, many_takes(500)) as batch:
        batch.stdout.readline()
        scheduler.kill()
        said = batch.communicate()[1]
    assert batch.returncode == 1 and said.count("\n") == 1 and "has stopped" in said


def test_a_cluster_with_no_workers_says_so(cluster, monkeypatch):
    address, _ = cluster(0)
    monkeypatch.setattr("blindsep.jobs.cluster.PATIENCE_S", 2)
    with pytest.raises(blindsep.BlindsepError, match="no workers"):
        list(run_batch([Task("in.wav", partial(blindsep.separate, "in.wav"), blindsep.Output())], scheduler=address))


@pytest.mark.parametrize(
    "command",
    ["deconvolve -o out.wav", "deconvolve -o out.flac", "deconvolve -o out.ogg", "ace-encode -o out.ace", "separate"],
)
def test_a_result_is_skipped_only_if_it_came_from_this_input_as_it_is(shell, command):
    def status(name, exit_status=0):
        return json.loads(shell(f"blindsep {command} {name} --skip-existing --json", exit_status).stdout)["status"]

    Path("other").mkdir()
    write("other/in.wav", MIX[::-1])
    write("in.wav", MIX)
    assert [status("in.wav"), status("in.wav"), status("other/in.wav", 1)] == ["done", "skipped", "failed"]
    before = Path("in.wav").stat()
    write("in.wav", 0.5 * MIX)
    os.utime("in.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [status("in.wav"), status("in.wav")] == ["done", "skipped"]


def test_a_result_with_no_mark_is_skipped_if_it_is_newer_and_never_replaced(shell):
    write("in.wav", MIX)
    theirs = Path(write("in.deconvolved.wav", SOURCES)).read_bytes()
    assert "skipped" in shell("blindsep deconvolve in.wav --skip-existing").stderr
    os.utime("in.deconvolved.wav", (0, 0))
    assert "exists" in shell("blindsep deconvolve in.wav --skip-existing", 1).stderr
    assert Path("in.deconvolved.wav").read_bytes() == theirs


def test_results_may_go_into_the_folders_of_their_recordings(shell):
    for take in ("t/a", "t/b"):
        Path(take).mkdir(parents=True)
        write(f"{take}/left.wav", MIX[0])
        write(f"{take}/right.wav", MIX[1])
    line = "blindsep separate --each t/* -o t --skip-existing --json --jobs 1"
    assert [set(statuses(shell(line)).values()) for _ in range(2)] == [{"done"}, {"skipped"}]
    assert snr(read("t/b/source1.wav", "t/b/source2.wav"), SOURCES) > 50


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_limits_the_cores(folder, files, cores):
    Path("cpu").mkdir()
    for name, text in files.items():
        Path(name).write_text(text + "\n")
    assert _quota(folder) == cores
