"""Unmix audio with no training data. Each command is a function here: see docs/python.md.

The algorithms themselves are in packages of their own, such as `bss` and `bleed`: see docs/library.md.
"""

import importlib
from typing import TYPE_CHECKING

from blindsep.errors import BlindsepError, InputError, OptionError, OutputError, UpToDateError

if TYPE_CHECKING:
    from blindsep.jobs.ace_decode import ace_decode
    from blindsep.jobs.ace_encode import ace_encode
    from blindsep.jobs.ace_score import ace_score
    from blindsep.jobs.ace_train import ace_train
    from blindsep.jobs.apply import apply
    from blindsep.jobs.deconvolve import deconvolve
    from blindsep.jobs.info import info
    from blindsep.jobs.mix import mix
    from blindsep.jobs.result import Output, Result
    from blindsep.jobs.score import score
    from blindsep.jobs.separate import separate
    from blindsep.jobs.sync import sync

__all__ = [
    "BlindsepError",
    "InputError",
    "OptionError",
    "Output",
    "OutputError",
    "Result",
    "UpToDateError",
    "ace_decode",
    "ace_encode",
    "ace_score",
    "ace_train",
    "apply",
    "deconvolve",
    "info",
    "mix",
    "score",
    "separate",
    "sync",
]
_LIBRARY = ("ace", "alignment", "bleed", "bss", "dereverb", "estimators", "meeting", "suppression")


def __getattr__(name: str) -> object:
    """Loads a job or a package when it is first used, so that `blindsep --help` imports no numpy."""
    if name in _LIBRARY:
        return importlib.import_module(f"blindsep.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'blindsep' has no attribute {name!r}")
    return getattr(importlib.import_module(f"blindsep.jobs.{name if name.islower() else 'result'}"), name)


def __dir__() -> list[str]:
    return __all__
