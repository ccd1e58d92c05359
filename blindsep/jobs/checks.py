"""Checks on options, made once for the command line and the Python API."""

from collections.abc import Collection

from blindsep.errors import OptionError


def check_range(option: str, value: float | None, lowest: float, highest: float, reason: str = "") -> None:
    """NaN is in no range."""
    if value is not None and not lowest <= value <= highest:
        raise OptionError(f"{option} {value:.10g} is not from {lowest:.10g} to {highest:.10g}{reason}.")


def check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise OptionError(f"{option} {value!r} is none of {', '.join(choices)}.")


def check_suppression(limit_db: float | None, denoise: bool) -> float | None:
    """The limit as models hold it, where None is no limit."""
    if limit_db is not None and not limit_db >= 0:
        raise OptionError(f"--suppress {limit_db:g} must be 0 or more: it is how many dB may be taken away.")
    if denoise and limit_db == 0:
        raise OptionError("--denoise is the suppressor's work, and --suppress 0 turns that off.")
    return None if limit_db in (None, float("inf")) else float(limit_db or 0)
