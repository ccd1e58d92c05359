"""The Python API, called as people call it."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest

import blindsep
from tests.signals import RATE, snr, voices, write
from tests.systems import unix_only

SOURCES = voices(2, 3)
MIX = np.array([[1, 0.6], [0.5, 1]]) @ SOURCES
pytestmark = pytest.mark.usefixtures("folder")


def test_results_pass_between_processes():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (result,) = pool.map(blindsep.separate, [write("in.wav", MIX)])
    assert snr(result.audio, SOURCES) > 50
    coded = blindsep.ace_encode("in.wav")
    assert snr(pickle.loads(pickle.dumps(coded)).audio, coded.audio) > 100


@unix_only("forks")
def test_forked_readers_of_one_signal_get_their_own_blocks():
    write("in.wav", MIX)
    script = """
import os, blindsep
signal = blindsep.deconvolve("in.wav").signal
whole, is_child = signal.whole(), os.fork() == 0
starts = range(7 * is_child, signal.length - 99, 13)
right = all((signal.read(start, start + 99) == whole[:, start : start + 99]).all() for start in starts)
os._exit(not right or (not is_child and os.wait()[1] != 0))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_fitted_model_applies_without_a_file():
    model = blindsep.separate(list(MIX), rate=RATE).fit.model
    assert snr(blindsep.apply(model, MIX[:, ::-1], rate=RATE).audio, SOURCES[:, ::-1]) > 50


def test_arguments_take_the_forms_that_come_to_hand():
    assert blindsep.score(SOURCES, list(SOURCES), MIX, rate=RATE).evidence["mean_si_sdr_improvement"] > 100
    delayed = blindsep.mix(SOURCES[0], rate=RATE, matrix=[[1], [1]], delay=np.array([0, 1])).audio
    assert snr(delayed[1, 16:], SOURCES[0]) > 100
    halved = blindsep.mix(SOURCES[0], rate=RATE, ir=write("ir.wav", np.array([0.5]))).audio
    assert snr(halved, 0.5 * SOURCES[0]) > 100


@pytest.mark.parametrize("rate", [16, 0, -1, 16000.5, float("nan")])
def test_a_rate_that_cannot_be_meant_is_named(rate):
    with pytest.raises(blindsep.OptionError, match="whole hertz"):
        blindsep.separate(MIX, rate=rate)


def test_overlapping_calls_give_blas_its_threads_back(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    script = """
import numpy, threadpoolctl
from blindsep.jobs.threads import one_blas_thread
threads = lambda: threadpoolctl.threadpool_info()[0]["num_threads"]
threadpoolctl.threadpool_limits(3)
first, second = one_blas_thread(), one_blas_thread()
first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
during = threads()
second.__exit__(None, None, None)
print(during, threads())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.stdout.split() == [b"1", b"3"]
