"""Limited-memory BFGS (Nocedal 1980) with a preconditioner.

scipy's takes no preconditioner, and importing it costs 0.3 s, which is more than most of these fits.
"""

from collections.abc import Callable
from typing import NamedTuple

from blindsep.dsp.arrays import Real

Objective = Callable[[Real], tuple[float, Callable[[], Real]]]
"""Gives the loss at a point, and a function for the gradient there, which a refused step never pays for."""

MEMORY = 12  # steps from which the curvature is estimated; most fits here take no more
RETREATS = 5  # each quarters the step, so the last tries 1/256 of it


class Minimum(NamedTuple):
    point: Real
    losses: tuple[float, ...]
    """At the start and after each step."""
    converged: bool
    """Whether the loss stopped falling before the steps ran out."""


def minimise(
    objective: Objective, point: Real, precondition: Callable[[Real], Real], steps: int, tolerance: float
) -> Minimum:
    """Descends from `point`, until a step gains less than `tolerance` or none gains at all."""
    loss, gradient_here = objective(point)
    losses, gradient = [loss], gradient_here()
    history: list[tuple[Real, Real]] = []
    for remaining in reversed(range(steps)):
        step = -_newton_step(gradient, history, precondition)
        for _ in range(RETREATS):
            loss, gradient_here = objective(point + step)
            if loss < losses[-1]:
                break
            step = step / 4
        else:
            return Minimum(point, tuple(losses), True)
        point = point + step
        losses.append(loss)
        if history and losses[-2] - loss < tolerance:
            return Minimum(point, tuple(losses), True)
        if not remaining:
            break
        change = gradient_here() - gradient
        gradient = gradient + change
        # Where the loss curves downward there is no Newton step: feign a curvature that lengthens the next one.
        if step @ change <= -0.2 * (step @ (gradient - change)):
            change = -0.2 * (gradient - change)
        history = [*history[1 - MEMORY :], (step, change)]
    return Minimum(point, tuple(losses), False)


def _newton_step(gradient: Real, history: list[tuple[Real, Real]], precondition: Callable[[Real], Real]) -> Real:
    shares = []
    for step, change in reversed(history):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    direction = precondition(gradient)
    if history:
        step, change = history[-1]
        direction = direction * (step @ change / (change @ precondition(change)))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + step * (share - change @ direction / (step @ change))
    return direction
