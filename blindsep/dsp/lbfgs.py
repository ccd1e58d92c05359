"""Limited-memory BFGS (Nocedal 1980) with a preconditioner. Importing scipy's would cost more than most fits."""

from collections.abc import Callable

from blindsep.dsp.arrays import Real

Objective = Callable[[Real], tuple[float, Callable[[], Real]]]
"""Gives the loss at a point, and a function for the gradient there, which a refused step never pays for."""

MEMORY = 12
RETREATS = 5


def descend(
    objective: Objective, point: Real, precondition: Callable[[Real], Real], steps: int, tolerance: float
) -> tuple[Real, list[float]]:
    """The best point found, and the loss at the start and after each step. A gain under `tolerance` ends it."""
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
            break
        point = point + step
        losses.append(loss)
        if not remaining or (history and losses[-2] - loss < tolerance):
            break
        change = gradient_here() - gradient
        gradient = gradient + change
        # Where the loss curves downward there is no Newton step: feign a curvature that lengthens the next one.
        if step @ change <= -0.2 * (step @ (gradient - change)):
            change = -0.2 * (gradient - change)
        history = [*history[1 - MEMORY :], (step, change)]
    return point, losses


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
