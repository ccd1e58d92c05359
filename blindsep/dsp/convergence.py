"""One test of convergence for the fits that take a set number of steps."""

from collections.abc import Sequence

TOLERANCE = 0.01  # in nats of log-likelihood for each value, which is 0.04 dB of a source's variance


def has_converged(objective: Sequence[float], tolerance: float = TOLERANCE) -> bool:
    """Whether the last step changed the objective by less than `tolerance`."""
    return len(objective) > 1 and abs(objective[-1] - objective[-2]) < tolerance
