"""The linear assignment problem. scipy solves it too, but importing it costs 0.3 s, as much as a short job."""

import numpy as np

from blindsep.dsp.arrays import Integers, Real


def best_assignment(merits: Real) -> tuple[Integers, Integers]:
    """Rows in order, and the distinct column of each, with the highest total merit. The shorter side is used up."""
    if len(merits) > merits.shape[1]:
        columns, rows = best_assignment(merits.T)
        return np.sort(rows), columns[np.argsort(rows)]
    count, width = merits.shape
    owners, prices = np.full(width, -1), np.zeros(width)
    for row in range(count):
        # Dijkstra's search for the cheapest chain of moves that frees a column for this row.
        losses, previous, settled = prices - merits[row], np.full(width, -1), np.zeros(width, bool)
        while owners[column := int(np.where(settled, np.inf, losses).argmin())] >= 0:
            settled[column] = True
            moved = prices - merits[owners[column]]
            moved += losses[column] - moved[column]
            better = ~settled & (moved < losses)
            losses[better], previous[better] = moved[better], column
        prices[settled] += losses[column] - losses[settled]
        while previous[column] >= 0:
            owners[column], column = owners[previous[column]], previous[column]
        owners[column] = row
    return np.arange(count), np.argsort(owners)[width - count :]
