"""Marks for tests that apply to some operating systems only."""

import sys

import pytest


def unix_only(ability):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"only Unix {ability}")


def windows_only(habit):
    return pytest.mark.skipif(sys.platform != "win32", reason=f"only Windows {habit}")
