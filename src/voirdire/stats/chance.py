"""What a set of items can show before any model has answered: luck, and the limits of a comparison."""

import math

import numpy as np
from numpy.typing import ArrayLike

from voirdire.stats.clusters import bearers, sum_by_cluster

# Clusters are taken to differ unless they are at least this likely to vary so much by luck.
ALIKE = 0.2
# No pattern of signs among fewer clusters is as rare as 5%.
FEWEST_CLUSTERS = 6
DISAGREEMENT = 0.2
CORRELATION = 0.1
POWER = 0.8


def above_chance(hits: ArrayLike, chances: ArrayLike, clusters: ArrayLike, inflation: float = 1.0) -> float:
    """Return the one-sided p that a rule's scores, each from 0 to 1, exceed their chances only by luck.

    It is the binomial tail on an effective number of items (Rao and Scott, 1992), and where clusters differ,
    no less than the p of a t test on the clusters. `inflation` multiplies the variance.
    """
    from scipy.special import betainc, chdtrc, stdtr

    hit, chance, size = sum_by_cluster(clusters, hits, chances, np.ones(np.shape(hits)))
    count, groups = size.sum(), len(size)
    rate, expected = hit.sum() / count, chance.sum() / count
    if rate <= expected:
        return 1.0
    design, by_cluster = 1.0, 0.0
    if 1 < groups < count and rate < 1:
        residual = hit - chance - (rate - expected) * size
        variance = float(np.square(residual / (count - size)).sum()) * (1 - 1 / groups)
        design = max(1.0, variance * count / (rate * (1 - rate)))
        if chdtrc(groups - 1, (residual**2 / size).sum() / (rate * (1 - rate))) < ALIKE:
            by_cluster = float(stdtr(groups - 1, (expected - rate) / math.sqrt(variance * inflation)))
    effective = count / design / inflation
    return max(float(betainc(rate * effective, (1 - rate) * effective + 1, expected)), by_cluster)


def detectable_difference(sizes: ArrayLike) -> float | None:
    """Return the lead that `paired.difference` finds with a chance of POWER, on clusters of these sizes.

    Apart from the lead, the models differ either way on DISAGREEMENT of the items, and the differences within
    a cluster have CORRELATION. None if the clusters are too few for any lead to be found.
    """
    from scipy.optimize import brentq
    from scipy.special import stdtrit

    size = np.asarray(sizes, dtype=np.float64)
    if len(size) < FEWEST_CLUSTERS:
        return None
    count = size.sum()
    variances = size * (1 + (size - 1) * CORRELATION)
    freedom = max(bearers(variances), FEWEST_CLUSTERS) - 1
    reach = float(stdtrit(freedom, 0.975) + stdtrit(freedom, POWER)) * math.sqrt(variances.sum()) / count

    def shortfall(lead: float) -> float:
        # Half an item, since scores come in whole ones.
        return float(reach * math.sqrt((1 - lead) * (lead + DISAGREEMENT)) + 0.5 / count - lead)

    return float(brentq(shortfall, 0, 1))
