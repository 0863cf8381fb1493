"""How often the interval of a corrected metric holds the truth, in simulated studies with a biased judge.

python benchmarks/correction.py [DRAWS] [SEED]
"""

import sys
from dataclasses import dataclass

import numpy as np

from voirdire.stats.intervals import ratio
from voirdire.stats.prediction import corrected

BOUNDS = (0.0, 1.0)


@dataclass(frozen=True)
class Setting:
    name: str
    labels: int
    clusters: int = 60
    size: int = 5
    rate: float = 0.4
    """How often people find a fact."""
    lenient: float = 0.25
    strict: float = 0.05
    """How often the judge finds one that they do not, and misses one that they do."""
    errs_by_cluster: bool = False
    metric: str = "share"
    unjudged: float = 0.0


SETTINGS = (
    Setting("lenient judge", 100),
    Setting("lenient judge, 30 labels", 30),
    Setting("lenient judge, 10 labels", 10),
    Setting("a rate of 0.85, 12 labels of 60", 12, size=1, rate=0.85, strict=0.4),
    Setting("2% disagreement, 3,000 replies", 50, 1000, 3, lenient=0.033, strict=0),
    Setting("6% disagreement, 3,000 replies", 50, 1000, 3, lenient=0.1, strict=0),
    Setting("rare event, 3,000 replies", 50, 1000, 3, rate=0.05, lenient=0.03, strict=0.4),
    Setting("judge at chance", 50, lenient=0.5, strict=0.5),
    Setting("errors by cluster, 12 clusters", 100, 12, 40, errs_by_cluster=True),
    Setting("errors by cluster, 40 clusters", 200, 40, 20, errs_by_cluster=True),
    Setting("pooled F2", 50, metric="f2"),
    Setting("mean F2, 20 labels", 20, metric="mean f2"),
    Setting("the judge sets the denominator", 50, metric="precision"),
    Setting("80% of items need no judge", 25, size=10, unjudged=0.8),
    Setting("300 labels of 3,000", 300, 1000, 3),
)


def study(setting: Setting, rng: np.random.Generator, clusters: int) -> tuple[np.ndarray, ...]:
    """The judge's totals and weights, people's, which items are judged, and their clusters."""
    cluster = np.repeat(np.arange(clusters), setting.size)
    rate = rng.beta(4 * setting.rate, 4 * (1 - setting.rate), clusters)[cluster]
    lenient = np.full(clusters, setting.lenient)
    if setting.errs_by_cluster:
        lenient = rng.beta(setting.lenient, 1 - setting.lenient, clusters)
    facts = (
        np.ones(len(cluster), dtype=int) if setting.metric == "share" else rng.integers(1, 4, len(cluster))
    )
    found, extra = rng.binomial(facts, rate), rng.poisson(1, len(cluster))
    said = rng.binomial(found, 1 - setting.strict) + rng.binomial(facts - found, lenient[cluster])

    def counted(hits: np.ndarray, extra: np.ndarray) -> np.ndarray:
        pairs = {
            "share": (hits, facts),
            "f2": (5 * hits, 4 * facts + hits + extra),
            "mean f2": (5 * hits / (4 * facts + hits + extra), np.ones(len(hits))),
            "precision": (hits, hits + extra),
        }
        return np.array(pairs[setting.metric], dtype=float)

    judged = rng.random(len(cluster)) >= setting.unjudged
    people = counted(found, extra)
    return np.where(judged, counted(said, rng.binomial(extra, 0.7)), people), people, judged, cluster


def simulate(setting: Setting, draws: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    total, weight = study(setting, rng, 1_000_000 // setting.size)[1].sum(axis=1)
    truth, rows = total / weight, []
    for _ in range(draws):
        judge, people, judged, cluster = study(setting, rng, setting.clusters)
        unlabelled = np.ones(len(judged), dtype=bool)
        unlabelled[rng.choice(np.flatnonzero(judged), setting.labels, replace=False)] = False
        people[:, unlabelled] = np.nan
        tuned, untuned = (
            corrected(judge, people, judged, cluster, bounds=BOUNDS, reliance=each) for each in (None, 0.0)
        )
        assert tuned and untuned, "every setting has enough labels"
        estimates = ratio(judge[0], judge[1], cluster, bounds=BOUNDS), tuned.estimate, untuned.estimate
        low, high = np.array([[each.low, each.high] for each in estimates]).T
        covers = (low <= truth) & (truth <= high)
        rows.append([*covers[:2], tuned.estimate.value - truth, *(high - low)[1:]])
    names = ("judge covers", "corrected covers", "bias", "width", "width of labels alone")
    return dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))


if __name__ == "__main__":
    draws, seed = [*map(int, sys.argv[1:]), *(2000, 0)[len(sys.argv) - 1 :]]
    for setting in SETTINGS:
        found = simulate(setting, draws, seed)
        figures = "  ".join(f"{name} {value:z.3f}" for name, value in found.items())
        print(f"{setting.name:32} {setting.labels:4} labels  {figures}")
