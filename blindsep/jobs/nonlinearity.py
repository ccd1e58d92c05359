"""Reads the value of `--nonlinearity`."""

import numpy as np

from blindsep.bss.nonlinearities import Exponential, Extended, Logistic, Nonlinearity, Tanh
from blindsep.errors import OptionError


def parse_nonlinearity(text: str) -> Nonlinearity:
    """`logistic`, `logistic:P,R`, `tanh`, `tanh:R`, `exponential:R` or `extended`."""
    name, _, numbers = text.partition(":")
    try:
        exponents = [float(number) for number in numbers.split(",")] if numbers else []
    except ValueError:
        exponents = [np.nan]
    match name, exponents:
        case "logistic", [] | [_, _] if all(0.1 <= value <= 10 for value in exponents):
            return Logistic(*exponents)
        case "tanh" | "exponential", [] | [_] if all(1 <= value <= 8 for value in exponents):
            return Tanh(*exponents) if name == "tanh" else Exponential(*exponents)
        case "extended", []:
            return Extended()
    raise OptionError(
        f"--nonlinearity {text!r} is none of logistic, logistic:P,R (0.1 to 10), tanh, tanh:R, exponential:R (1 to 8) "
        "and extended."
    )
