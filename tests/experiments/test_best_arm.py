import numpy as np
import xarray as xr

from experiments import false_winners
from experiments.benchmark import stopping
from experiments.benchmark.targets import Targets


def test_best_arm(run_quickly):
    output = run_quickly("best_arm")
    assert output.figures() == {"best_arm"}
    rounds = output.table("published", levels=2)["rounds"]
    assert rounds["five arms", "KL-LUCB, published"] == 2716
    assert (
        rounds["five arms", "top two, proved"] == output.result("five_proved")["stopped_at"].mean()
    )
    assert len(output.table("flights", levels=2)) == 4
    assert "fair coins," in output.words


def test_with_a_tolerance_only_the_worse_arm_is_a_false_winner():
    runs = {"stopped": ("run", [True, True, False, True]), "recommended": ("run", [0, 1, 0, 1])}
    assert false_winners.false_share(xr.Dataset(runs | {"tolerance": 0.0})) == 0.75
    assert false_winners.false_share(xr.Dataset(runs | {"tolerance": 0.1})) == 0.25


def test_the_benchmarks_rows():
    targets = Targets(shrink=500, repeats=1)
    rows = [*stopping.studies(targets), *stopping.verdicts(targets)]
    assert len(rows) == 12
    assert np.isfinite([row.value for row in rows]).all()
