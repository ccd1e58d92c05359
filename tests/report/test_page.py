"""The report, as a browser sees it."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import blindsep
from blindsep.models.base import Fit
from blindsep.models.taps import Taps
from blindsep.report import charts
from blindsep.report.drawing import on_the_clock
from blindsep.suppression.model import Suppressed
from tests.signals import RATE, SAMPLES, read, voices, write

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "<img src=x onerror=\"document.title='run'\">$x_{$&amp;.wav"
INSPECTOR = Path(__file__).with_name("inspect.html")
in_a_browser = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


def seen_in_a_browser():
    shutil.copy(INSPECTOR, "inspect.html")
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    flags = [*quiet.split(), "headless", "allow-file-access-from-files", "virtual-time-budget=600000", "dump-dom"]
    flags += ["user-data-dir=profile", "autoplay-policy=no-user-gesture-required", "mute-audio"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [BROWSER, *(f"--{flag}" for flag in flags), Path("inspect.html").resolve().as_uri()]
    page = subprocess.run(line, capture_output=True, text=True, timeout=120).stdout
    return json.loads(unescape(re.search(r"<pre>(.*?)</pre>", page, re.S)[1]))


@in_a_browser
@pytest.mark.parametrize(
    ("command", "sample", "chart"),
    [
        ("separate", "room.wav", "The filter"),
        ("deconvolve", "echo.wav", "The echoes"),
        ("ace_encode", "voice1.wav", "tree"),
        ("ace_score", "echo.wav", "tree"),
    ],
)
def test_pictures_and_players_load_and_a_name_stays_text(folder, command, sample, chart):
    source = folder / HOSTILE
    shutil.copy(SAMPLES / sample, source)
    options = {}
    if command == "ace_score":
        blindsep.ace_train(sorted(SAMPLES.glob("voice*.wav")), "normal.npz", purpose="scoring")
        options = {"model": "normal.npz"}
    getattr(blindsep, command)(source, blindsep.Output(report="report.html"), **options)
    seen = seen_in_a_browser()
    assert seen["heading"] == HOSTILE and any(chart in title for title in seen["titles"])
    assert min(seen["widths"]) > 500
    assert seen["seconds"] and all(2 <= seconds < 10 for seconds in seen["seconds"])
    text = Path("report.html").read_text("utf-8")
    assert not re.search(r'(src|href)="(?!data:)', text) and folder.name not in text


@in_a_browser
def test_a_podcast_shows_its_turns_gains_and_bleed_and_switches_at_the_same_spot(folder):
    host, guest = read(SAMPLES / "host.wav", SAMPLES / "guest.wav")
    files = [write(HOSTILE, [host, 0.5 * host]), write("客.wav", guest)]
    result = blindsep.separate(files, blindsep.Output(report="report.html"), tracks=True)
    seen = seen_in_a_browser()
    assert [lane["name"] for lane in seen["lanes"]] == [Path(file).stem for file in files]
    for source, lane in enumerate(seen["lanes"], 1):
        turns = [(turn["start_s"], turn["end_s"]) for turn in result.evidence["turns"] if turn["source"] == source]
        assert len(turns) == 3 and np.allclose(lane["turns"], turns, atol=0.01)
    # The host speaks at 1.1 s, and the guest at 4.1 s.
    (host_own, host_other), (guest_other, guest_own) = (lane["gains"] for lane in seen["lanes"])
    assert host_own == guest_own == 0 and max(host_other, guest_other) < -15
    assert ["客.wav", f"{HOSTILE}:1"] in [row[:2] for row in seen["rows"]]
    assert seen["switches"] == [
        {"shown": [1], "playing": [], "second": 5},
        {"shown": [0], "playing": [0], "second": 5},
    ]


def test_each_source_of_a_meeting_is_set_beside_its_own_microphone(folder):
    result = blindsep.separate(SAMPLES / "meeting.flac", blindsep.Output(report="report.html"))
    text = Path("report.html").read_text("utf-8")
    assert re.findall(r"Before: meeting.flac:(\d)", text) == list(map(str, result.evidence["microphones"]))
    assert text.count('class="lane"') == 3 and "The filter" not in text


def test_the_filter_shows_faint_bleed_paths_and_is_drawn_under_a_suppressor(monkeypatch):
    taps = np.zeros((2, 2, 400))
    taps[[0, 1], [0, 1], 0], taps[[0, 1], [1, 0], 320] = 1, -0.01
    model = Suppressed(RATE, (0, 1), None, False, np.full(2, 0.1), False, Taps(taps), np.full(2, 0.1))
    monkeypatch.setattr(charts, "encoded", lambda figure: figure)
    (chart,) = charts.charts_of(Fit(model), RATE)
    bleed = chart.png.axes[1]
    assert bleed.get_xlim()[1] > 20 and -0.02 < bleed.get_ylim()[0] < -0.01


@pytest.mark.parametrize(("seconds", "words"), [(7, "0:07"), (0.25, "0:00.2"), (59.99, "1:00"), (3723, "1:02:03")])
def test_times_read_as_on_a_player(seconds, words):
    assert on_the_clock(seconds) == words


def test_the_page_stays_small_for_an_hour(folder):
    minute = (np.array([[1, 0.6], [0.5, 1]]) @ voices(2, 60)[:, ::2]).astype(np.float32)
    write("hour.wav", np.tile(minute, 60), RATE // 2, "PCM_16")
    blindsep.separate("hour.wav", blindsep.Output(report="report.html"))
    assert Path("report.html").stat().st_size < 1_500_000


def test_a_missing_extra_is_one_line_before_the_work(shell):
    Path("jinja2.py").write_text("raise ModuleNotFoundError")
    said = shell("PYTHONPATH=. blindsep separate never-opened.wav --report r.html", 1).stderr
    assert "'report' extra" in said and len(said.splitlines()) == 1
