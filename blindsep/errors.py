"""The failures that blindsep reports. Each message names the cause and, where there is one, the cure."""

import importlib
from types import ModuleType


class BlindsepError(Exception):
    """The work cannot be done."""


class InputError(BlindsepError):
    """A recording, model or text file cannot be read, or cannot give a result."""


class OutputError(BlindsepError):
    """A result cannot be written where it was asked for."""


class UpToDateError(OutputError):
    """With `skip_existing`: the result is already there, and came from this input as it is now."""


class OptionError(BlindsepError, ValueError):
    """An option is out of range, or does not suit the input."""


def require_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports an optional library, or says how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BlindsepError(
            f"{purpose} needs the '{extra}' extra: pip install '.[{extra}]' in blindsep's folder."
        ) from error


def explain(error: Exception) -> str:
    """Any failure as a line for the user."""
    if isinstance(error, BlindsepError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory."
    return f"Unexpected {type(error).__name__}: {error}. Run it alone with -v for the details."
