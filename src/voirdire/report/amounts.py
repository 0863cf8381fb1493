"""Figures as a sentence gives them: shares in percent, their differences in points, and few decimals."""

from collections.abc import Sequence

from voirdire.study.findings import Comparison, Correction, Score
from voirdire.suites.metrics import Metric

MOST_EXTRA_DECIMALS = 3


def is_share(metric: Metric) -> bool:
    return metric.bounds == (0, 1)


def bare(value: float, metric: Metric) -> str:
    return _written([value], metric, 1)[0] + "%" * is_share(metric)


def level(found: Score | Correction, metric: Metric) -> str:
    """Such as `62% (55 to 69)`."""
    if found.low is None or found.high is None:
        return f"{bare(found.value, metric)} (no interval)"
    value, low, high = _written([found.value, found.low, found.high], metric, 1 if is_share(metric) else 3)
    return f"{value}{'%' * is_share(metric)} ({low} to {high})"


def gap(found: Comparison, metric: Metric) -> str:
    """The size of a difference, whichever way it goes, such as `4 points (2 to 6)`."""
    sign = 1 if found.value > 0 else -1
    ends = [] if found.low is None or found.high is None else sorted([sign * found.low, sign * found.high])
    value, *interval = _written([abs(found.value), *ends], metric, 3)
    unit = (" point" if value == "1" else " points") * is_share(metric)
    return value + unit + f" ({' to '.join(interval)})" * bool(interval)


def _written(values: Sequence[float], metric: Metric, guarded: int) -> list[str]:
    """With the fewest decimals that tell the values apart, and round none of the first `guarded` to
    nothing or to all."""
    scale, fewest, edges = (100, 0, (0, 100)) if is_share(metric) else (1, 2, (0,))
    scaled = [round(scale * value, 9) for value in values]
    for decimals in range(fewest, fewest + MOST_EXTRA_DECIMALS + 1):
        rounded = [round(value, decimals) for value in scaled]
        hidden = any(a != b and a in edges for a, b in zip(rounded[:guarded], scaled, strict=False))
        if not hidden and len(set(rounded)) == len(set(scaled)):
            break
    return [f"{value:z,.{decimals}f}".replace("-", "−") for value in scaled]
