"""When a sample that grows cluster by cluster is large enough.

The rule looks at an interval's width and never at where it lies (Chow and Robbins, 1965). Such a rule stops
too soon when the first few clusters happen to agree, hence the floor on clusters.
"""

from bisect import bisect_left
from collections.abc import Sequence

from voirdire.stats.estimate import Estimate

FEWEST_CLUSTERS = 30
LEAST_GROWTH, MOST_GROWTH = 1.1, 2.0


def reach(estimate: Estimate | None) -> float:
    """Half the width of the interval. Infinite where there is none."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return float("inf")
    return (estimate.high - estimate.low) / 2


def is_enough(estimate: Estimate | None, precision: float) -> bool:
    return estimate is not None and estimate.clusters >= FEWEST_CLUSTERS and reach(estimate) <= precision


def first_look(ends: Sequence[int]) -> int:
    """How many items to take first. `ends` counts the items up to the end of each cluster."""
    return ends[min(FEWEST_CLUSTERS, len(ends)) - 1]


def next_look(ends: Sequence[int], taken: int, widest: float, precision: float) -> int:
    """How many items to have at the next look: a little short of what the present width calls for."""
    growth = min(max(0.85 * (widest / precision) ** 2, LEAST_GROWTH), MOST_GROWTH)
    return ends[min(bisect_left(ends, taken * growth), len(ends) - 1)]
