import krippendorff
import numpy as np
import pytest

from voirdire.stats.agreement import krippendorff_alpha


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("seed", range(10))
def test_alpha_is_that_of_the_krippendorff_package_with_missing_values(level, seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([1, 2, 4, 5], 30)
    table = np.where(rng.random((3 + seed % 3, 30)) < 0.4, rng.choice([1, 2, 5], 30), truth).astype(float)
    table[rng.random(table.shape) < 0.35] = np.nan
    units = [unit[~np.isnan(unit)].tolist() for unit in table.T]
    assert krippendorff_alpha(units, level) == pytest.approx(
        krippendorff.alpha(table, level_of_measurement=level)
    )


@pytest.mark.parametrize("units", [[], [["yes"], ["no"]], [["yes", "yes"], ["yes", "yes", "yes"], ["no"]]])
def test_there_is_no_alpha_without_pairs_or_variation(units):
    assert krippendorff_alpha(units) is None
