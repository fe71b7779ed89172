import math

import numpy as np
import pytest
import xarray as xr

from experiments.published import PUBLISHED_HORIZON, published_rows

ROWS = {row.name: row for row in published_rows()}

# Each is about a second of work.
RUNS = {
    "two_bernoulli": 300,
    "ten_bernoulli": 60,
    "four_normal": 300,
    "two_clipped_normal": 60,
    "four_clipped_normal": 40,
    "two_clipped_normal_subsampling": 50,
    "two_floored_normal_subsampling": 50,
}


@pytest.mark.parametrize("name", ROWS)
def test_the_published_regret_comes_out(name):
    row = ROWS[name]
    comparison = row.beside(row.simulate(RUNS[name]))
    assert comparison["agrees"], comparison
    # A wild spread of our own must not be what makes it agree.
    assert comparison["allowed"] < 0.4 * comparison["published"]


@pytest.mark.parametrize(
    ("name", "published", "sd", "half_a_digit"),
    [("two_bernoulli", 11.2, 10.0, 0.05), ("four_clipped_normal", 70, 39.4, 0.5)],
)
@pytest.mark.parametrize(("margin", "agrees"), [(-0.01, True), (0.01, False)])
def test_a_row_agrees_within_three_errors_and_half_a_digit(
    name, published, sd, half_a_digit, margin, agrees
):
    error = math.sqrt(sd**2 / 5000 + 1)  # two runs, 1 either side of their mean, have an error of 1
    mean = published - (3 * error + half_a_digit + margin)
    result = xr.Dataset(
        {"regret": (("policy", "run", "t"), np.reshape([mean - 1, mean + 1], (1, 2, 1)))},
        {"policy": ["Thompson"], "t": [PUBLISHED_HORIZON]},
    )
    assert ROWS[name].beside(result)["agrees"] == agrees


def test_published(run_quickly):
    output = run_quickly("published")
    assert output.figures() == {"published", "multinomials"}
    rows = output.table("rows")
    assert list(rows["published"]) == [11.2, 94.2, 49.7, 4.2, 70, 1.5, 4.6]
    for name, ours in rows["ours"].items():
        assert ours == pytest.approx(float(output.result(name)["regret"].isel(t=-1).mean()))

    regret = output.table("multinomials", levels=2)["regret"].unstack()
    assert list(regret.index) == [0.1, 0.5, 0.9]
    assert set(regret.columns) == {"M-CVTS", "CVaR-UCB", "Brown-UCB"}
    assert output.result("multinomials_0.1")["gap"].shape == (6, 5)
