import numpy as np
import pytest

import riskts as rt
from baselines import KLUCB
from experiments import change, problems
from experiments.benchmark.change import rows_of
from experiments.benchmark.targets import Targets


def test_every_part_runs(run_quickly):
    output = run_quickly("change")
    assert output.figures() == {"change", "delays"}
    assert output.table("published", levels=2)["published"]["all arms change", "GLR-klUCB"] == 209
    assert len(output.table("unchanging", levels=2)) == 12
    assert output.result("MCO_10").sizes["stretch"] == 12
    assert output.result("delay_9").attrs["delay"] == "9"


@pytest.mark.parametrize(("place", "goal"), [(0, 199), (1, 150)])
def test_the_published_problems(place, goal):
    chances, runs = list(change.CHANCES.values())[place], 60
    bandit = change.in_turn([problems.bernoulli(each) for each in chances], 1000)
    policies = {
        "KL-UCB": KLUCB(),
        "windowed": rt.Windowed(change.BETA, change.WINDOW),
        "restarting": rt.Restarting(change.BETA),
    }
    table = rt.compare(rt.simulate(bandit, policies, rt.Mean(), horizon=5000, runs=runs, rng=0))
    mean, sd = change.PUBLISHED["KL-UCB"][place]
    assert table.regret["KL-UCB"] == pytest.approx(mean, abs=3 * sd / runs**0.5)
    assert table.regret["windowed"] < change.PUBLISHED["KL-UCB, windowed"][place][0]
    assert table.regret["restarting"] < goal + 2 * table.se["restarting"]


def test_the_benchmarks_rows():
    rows = list(rows_of("Beta", Targets(shrink=500, repeats=1)))
    assert len(rows) == 3
    assert np.isfinite([row.value for row in rows]).all()
