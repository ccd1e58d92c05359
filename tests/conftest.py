import os
import re
import subprocess
import sys
import sysconfig

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with this environment's `blindsep` first on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def for_cmd(line):
    """The line for Windows' cmd.exe, if it has only pipes, redirections and our own programs."""
    cat = f'{sys.executable} -c "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"'
    line = re.sub(r"\bcat (\S+) \|", lambda found: f"{cat} < {found[1]} |", line)
    bare = re.sub(r'"[^"]*"', "", line)
    programs = {command.split()[0] for command in re.split(r"&&|\|", bare)}
    if re.search(r"[$;'(]|/dev/", bare) or programs - {"blindsep", sys.executable}:
        pytest.skip("needs a Unix shell and its tools")
    return line


@pytest.fixture
def shell(folder):
    """Runs a command line in the working folder, and checks its exit status."""

    def run(line, status=0):
        done = subprocess.run(
            for_cmd(line) if sys.platform == "win32" else ["bash", "-o", "pipefail", "-c", line],
            shell=sys.platform == "win32",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr or " -v" in line
        return done

    return run
