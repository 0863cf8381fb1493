"""Prediction-powered inference, against ppi-python and by simulation."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from voirdire.stats.intervals import ratio
from voirdire.stats.prediction import corrected

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "correction.py"))


def mean_of(judge, people, **options):
    """Independent items, of which the first have labels."""
    size = len(judge)
    labels = np.full((2, size), np.nan)
    labels[:, : len(people)] = people, np.ones(len(people))
    return corrected([judge, np.ones(size)], labels, [True] * size, range(size), bounds=(0, 1), **options)


@pytest.fixture(scope="module")
def lenient():
    rng = np.random.default_rng(0)
    people = (rng.random(20_000) < 0.4).astype(float)
    return np.where(rng.random(20_000) < 0.25, 1.0, people), people


@pytest.mark.parametrize("reliance", [0.0, 0.5, 1.0])
def test_the_estimate_is_that_of_ppi_python_at_the_same_reliance(lenient, reliance):
    from ppi_py import ppi_mean_pointestimate

    (judge, people), n = lenient, 1000
    # Ours is a weight on the mean of all the judge's grades, and theirs on that of the unlabelled.
    lam = reliance * (len(judge) - n) / len(judge)
    [theirs] = np.ravel(ppi_mean_pointestimate(people[:n], judge[:n], judge[n:], lam=lam))
    assert mean_of(judge, people[:n], reliance=reliance).estimate.value == pytest.approx(theirs, abs=1e-9)


def test_with_many_labels_the_tuned_interval_is_that_of_ppi_python(lenient):
    from ppi_py import ppi_mean_ci

    (judge, people), n = lenient, 1000
    theirs = np.ravel(ppi_mean_ci(people[:n], judge[:n], judge[n:], alpha=0.05))
    ours = mean_of(judge, people[:n]).estimate
    assert [ours.low, ours.high] == pytest.approx(theirs, abs=0.001)
    assert ours.low < 0.4 < ours.high < judge.mean()


def test_with_every_item_labelled_it_is_the_plain_interval_of_the_labels():
    rng = np.random.default_rng(1)
    weights, clusters = rng.integers(1, 5, 90).astype(float), np.arange(90) // 3
    people = [rng.binomial(weights.astype(int), 0.3), weights]
    found = corrected([weights, weights + 1], people, [True] * 90, clusters, bounds=(0, 1))
    assert found.estimate == ratio(*people, clusters, bounds=(0, 1))


def test_labels_that_all_agree_do_not_prove_the_judge_right(lenient):
    judge, _ = lenient
    found = mean_of(judge, judge[:30])
    assert (found.reliance, found.estimate.value) == (pytest.approx(1), pytest.approx(judge.mean()))
    # A judge that errs on 9% would pass 30 labels unseen one time in 17.
    assert found.estimate.low < judge.mean() - 0.09 and found.estimate.high > judge.mean() + 0.09


def test_a_judge_that_has_it_backwards_is_not_leaned_on(lenient):
    _, people = lenient
    found = mean_of(1 - people, people[:50])
    assert (found.reliance, found.estimate.value) == (0, pytest.approx(people[:50].mean()))


def test_too_few_labels_give_nothing(lenient):
    judge, people = lenient
    assert mean_of(judge, people[:9]) is None


def test_any_labels_give_an_ordered_interval_within_the_bounds():
    rng = np.random.default_rng(2)
    for _ in range(300):
        size = int(rng.integers(12, 40))
        weights = rng.binomial(2, rng.choice([0.1, 0.5, 1], (2, 1)), (2, size))
        totals = rng.binomial(weights, rng.choice([0, 0.1, 0.9, 1], (2, 1)))
        judge, people = np.stack([totals, weights], axis=1).astype(float)
        people[:, rng.integers(10, size) :] = np.nan
        found = corrected(judge, people, [True] * size, rng.integers(0, 4, size), bounds=(0, 1))
        if found and found.estimate.low is not None:
            assert 0 <= found.estimate.low <= found.estimate.value <= found.estimate.high <= 1


@pytest.mark.parametrize("setting", SIMULATION["SETTINGS"], ids=lambda setting: setting.name)
def test_the_interval_covers_the_truth(setting):
    found = SIMULATION["simulate"](setting, draws=200, seed=5)
    assert found["corrected covers"] >= 0.91
    assert abs(found["bias"]) < 0.025
    assert found["width"] <= found["width of labels alone"] + 0.01
