import numpy as np
import pytest
from xarray.testing import assert_equal, assert_identical

from baselines import CVaRUCB


@pytest.fixture(scope="module", params=[1, 7], ids="batch_size={}".format)
def study(request, simulate):
    return lambda **changes: simulate(batch_size=request.param, **changes)


@pytest.fixture(scope="module")
def result(study):
    return study(n_jobs=1)


@pytest.mark.parametrize("n_jobs", [2, 5, -1, -100])
def test_a_run_does_not_depend_on_the_cores(study, result, n_jobs):
    assert_identical(study(n_jobs=n_jobs), result)


def test_a_run_does_not_depend_on_the_number_of_runs(study, result):
    assert_identical(study(runs=9).isel(run=slice(6)), result)


@pytest.mark.parametrize("checkpoints", [60, [3, 10, 29, 30, 31]])
def test_a_run_does_not_depend_on_the_checkpoints(study, result, checkpoints):
    assert_identical(study(checkpoints=checkpoints).sel(t=result.t), result)


def test_a_run_does_not_depend_on_the_trace(study, result):
    assert_identical(study(trace=True).drop_dims("step"), result)


def test_a_run_does_not_depend_on_names_or_other_policies(study, result, thompson, greedy):
    other = study(policies={"rival": CVaRUCB(0.25, (0, 1)), "b": greedy(), "a": thompson})
    assert_equal(other.sel(policy=["a", "b"]).assign_coords(policy=result.policy), result)


def test_every_policy_meets_the_same_rewards(study, thompson, greedy):
    policies = {"Thompson": thompson, "UCB": CVaRUCB(0.25, (0, 1)), "greedy": greedy()}
    result = study(policies=policies, horizon=3000, runs=2, trace=True)
    for run in range(2):
        actions, rewards = result.action.values[:, run], result.reward.values[:, run]
        assert (actions[0] != actions[1]).any()
        for arm in range(2):
            *shorter, longest = sorted(map(np.extract, actions == arm, rewards), key=len)
            for paid in shorter:
                assert len(paid) > 1
                np.testing.assert_array_equal(paid, longest[: len(paid)])


def test_seeds_instances_and_runs_share_no_rewards(simulate, bandit, thompson):
    options = {"bandit": [bandit] * 3, "policies": {"Thompson": thompson}, "trace": True}
    rewards = np.array([simulate(rng=seed, **options).reward for seed in (0, 1)])
    assert len(np.unique(rewards)) == rewards.size


def test_a_single_bandit_is_the_first_instance(study, result, bandit):
    assert_identical(study(bandit=[bandit] * 2).sel(instance=0, drop=True), result)


@pytest.mark.parametrize(
    "rng", [None, np.int64(3), [1, 2], np.random.default_rng(0), np.random.SeedSequence(5)]
)
def test_the_recorded_seed_repeats_the_result(simulate, rng):
    result = simulate(rng=rng)
    assert_identical(simulate(rng=int(result.attrs["seed"])), result)


def test_no_seed_or_one_generator_gives_a_new_study_each_time(simulate):
    for rng in (None, np.random.default_rng(0)):
        assert simulate(rng=rng, runs=1).attrs["seed"] != simulate(rng=rng, runs=1).attrs["seed"]


def test_the_global_random_state_is_left_alone(simulate):
    before = str(np.random.get_state())  # noqa: NPY002
    simulate(rng=None)
    assert str(np.random.get_state()) == before  # noqa: NPY002
