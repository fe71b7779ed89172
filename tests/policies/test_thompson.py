"""The compiled draws pick arms with the law of the textbook algorithm."""

import numpy as np
import pytest
from scipy import integrate, stats

import riskts as rt

PICKS = 20_000


def learner_after(policy, histories, horizon=None):
    learner = policy.start(len(histories), horizon)
    for arm, rewards in enumerate(histories):
        learner.update_many(np.full(len(rewards), arm), rewards)
    return learner


def frequencies(policy, histories, horizon=None):
    picks = learner_after(policy, histories, horizon).select_batch(np.random.default_rng(1), PICKS)
    return np.bincount(picks, minlength=len(histories)) / PICKS


def share_of_wins(scores):
    best = scores.max(axis=0)
    winners = scores >= best - 1e-12 * abs(best)
    return (winners / winners.sum(axis=0)).mean(axis=1)


def assert_same_law(observed, expected, samples=2):
    error = np.sqrt(samples * np.maximum(expected * (1 - expected), 1e-4) / PICKS)
    assert (abs(observed - expected) < 4 * error).all(), (observed, expected)


def full_draws(risk, histories, upper, draws=PICKS):
    rng = np.random.default_rng(2)
    return np.array(
        [risk([*each, upper], rng.dirichlet(np.ones(len(each) + 1), draws)) for each in histories]
    )


@rt.functional(monotone=True)
def tilted_mean(values, weights):
    total, below = 0.0, 0.0
    for atom in range(len(values)):
        total += values[atom] * np.exp(-below) * -np.expm1(-weights[atom])
        below += weights[atom]
    return total


@rt.functional(lipschitz=3)
def mean_minus_deviation(values, weights):
    mean = deviation = 0.0
    for atom in range(len(values)):
        mean += values[atom] * weights[atom]
    for atom in range(len(values)):
        deviation += abs(values[atom] - mean) * weights[atom]
    return mean - deviation


def awkward_histories():
    rng = np.random.default_rng(0)
    close = [rng.beta(4, 4, size) for size in (60, 25, 6)]
    return {
        "close": (close, 1),
        "equal arms": ([close[0], close[0], close[0][::-1]], 1),
        "repeated values": ([rng.integers(0, 4, size) for size in (50, 20, 9)], 3),
        "ties": ([[0] * 9 + [1] * 11, [0] * 3 + [1] * 9, [0] * 30], 1),
        "both signs": ([np.append(each - 0.5, [0.0, -0.0]) for each in close], 0.5),
        "an outlier": ([np.append(close[0], -1e12), np.append(close[1], -1e12), close[2] - 9], 1),
        "a far bound": (close, 1e9),
        "a large offset": ([each + 1e9 for each in close], 1e9 + 1),
    }


RISKS = [
    rt.Mean(),
    rt.CVaR(0.1),
    rt.VaR(0.3),
    rt.UpperCVaR(0.4),
    0.5 * rt.CVaR(0.2) + rt.VaR(0.5),
    rt.ProportionalHazard(2),
    tilted_mean,
    rt.MeanVariance(1),
    rt.Sharpe(0.3),
    rt.Sortino(0.5),
    rt.CVaR(0.3) - 4 * rt.Variance(),
    rt.Mean() - 3 * rt.Semivariance(0.5),
    rt.CVaR(0.1) - rt.CVaR(0.6),
    mean_minus_deviation,
]


@pytest.mark.parametrize("risk", RISKS, ids=repr)
@pytest.mark.parametrize("case", awkward_histories())
def test_lazy_draw_has_the_law_of_the_full_draw(risk, case):
    histories, upper = awkward_histories()[case]
    policy = rt.ThompsonSampling(risk, rt.NonparametricModel(upper))
    expected = share_of_wins(full_draws(risk, histories, upper))
    assert_same_law(frequencies(policy, histories), expected)


@pytest.mark.parametrize("risk", [rt.MeanVariance(3), rt.Sharpe(), mean_minus_deviation], ids=repr)
def test_lazy_draw_has_that_law_with_a_floor_and_no_bound(risk):
    histories, _ = awkward_histories()["close"]
    rewards = np.concatenate(histories)
    draws = full_draws(risk, histories, rewards.max() + np.ptp(rewards) / 4)
    floors = np.array([[risk(each)] for each in histories])
    observed = frequencies(rt.OptimisticThompson(risk, rt.NonparametricModel()), histories)
    assert_same_law(observed, share_of_wins(np.maximum(draws, floors)))


def long_histories():
    """Long enough for the floors to be bracketed too, but for the last. Some lie at the bound."""
    rng = np.random.default_rng(0)
    rewards = np.minimum(rng.beta(4, 4, 300), 0.8)
    return [rewards, np.r_[rewards[:270], rng.beta(4, 4, 60) * 0.8], rewards[:200]]


FLOORED = [rt.Wang(0.5), rt.VaR(0.3), rt.MeanVariance(3), mean_minus_deviation]


@pytest.mark.parametrize("risk", FLOORED, ids=repr)
@pytest.mark.parametrize("upper", [0.8, None])
def test_lazy_draw_has_that_law_with_floors_that_are_bracketed(risk, upper):
    histories = long_histories()
    rewards = np.concatenate(histories)
    draws = full_draws(risk, histories, upper or rewards.max() + np.ptp(rewards) / 4, PICKS // 10)
    floors = np.array([[risk(each)] for each in histories])
    policy = rt.OptimisticThompson(risk, rt.NonparametricModel(upper))
    picks = learner_after(policy, histories).select_batch(np.random.default_rng(1), PICKS // 10)
    observed = np.bincount(picks, minlength=3) / len(picks)
    assert_same_law(observed, share_of_wins(np.maximum(draws, floors)), samples=20)


@pytest.mark.parametrize("risk", FLOORED, ids=repr)
@pytest.mark.parametrize("upper", [1, None])
def test_a_bracketed_floor_is_exactly_rho_of_the_rewards(risk, upper):
    """In the last round of a taper nothing is drawn. A constant arm then measures the floor."""
    rewards, rng = long_histories()[0], np.random.default_rng(0)
    policy = rt.OptimisticThompson(risk, rt.NonparametricModel(upper), taper=True)
    for margin, winners in [(-1e-10, {0}), (0, {0, 1}), (1e-10, {1})]:
        learner = learner_after(policy, [rewards, [risk(rewards) + margin]], len(rewards) + 2)
        assert {learner.select(rng) for _ in range(30)} == winners


def test_an_untried_arm_goes_before_floors_that_are_yet_to_be_found():
    first, second, _ = long_histories()
    policy = rt.OptimisticThompson(rt.Wang(0.5), rt.NonparametricModel())
    learner = learner_after(policy, [first, [], second])
    assert learner.select_batch(np.random.default_rng(0), 3) == [1, 1, 1]


def test_lazy_draw_with_many_arms():
    rng = np.random.default_rng(0)
    histories = [rng.beta(4, 4, 12) for _ in range(30)]
    policy = rt.ThompsonSampling(rt.CVaR(0.3), rt.NonparametricModel(1))
    expected = share_of_wins(full_draws(rt.CVaR(0.3), histories, 1))
    assert_same_law(frequencies(policy, histories), expected)


def test_beta_picks_match_the_closed_form():
    first, second = stats.beta(4, 3), stats.beta(2.5, 1.5)
    chance = integrate.quad(lambda p: first.pdf(p) * second.cdf(p), 0, 1)[0]
    policy = rt.ThompsonSampling(rt.Mean(), rt.BetaModel([1, 0.5], [1, 0.5]))
    observed = frequencies(policy, [[1, 1, 1, 0, 0], [1, 1, 0]])
    assert_same_law(observed, np.array([chance, 1 - chance]), samples=1)


@pytest.mark.parametrize("risk", [rt.CVaR(0.2), rt.VaR(0.3), rt.MeanVariance(0.5)], ids=repr)
@pytest.mark.parametrize("prior", [1e-3, 0.2, 1])
def test_dirichlet_picks_match_numpy(risk, prior):
    rng, support = np.random.default_rng(2), np.arange(6)
    counts = np.array([[0, 1, 2, 3, 1, 2], [1, 0, 1, 1, 4, 0], [0, 0, 0, 0, 0, 0]])
    scores = np.array([risk(support, rng.dirichlet(row + prior, PICKS)) for row in counts])
    policy = rt.ThompsonSampling(risk, rt.DirichletModel(support, prior))
    observed = frequencies(policy, [np.repeat(support, row) for row in counts])
    assert_same_law(observed, share_of_wins(scores))


def test_gaussian_picks_match_numpy():
    rng, histories = np.random.default_rng(2), [[1, 4, 2, 8, 5], [2, 3, 2.5, 1]]
    scores = []
    for rewards in histories:
        n = len(rewards)
        sigma = np.sqrt(n * np.var(rewards) / rng.chisquare(n - 2, PICKS))
        tail = stats.norm.pdf(stats.norm.ppf(0.25)) / 0.25
        scores.append(rng.normal(np.mean(rewards), sigma / np.sqrt(n)) - tail * sigma)
    observed = frequencies(rt.ThompsonSampling(rt.CVaR(0.25), rt.GaussianModel()), histories)
    assert_same_law(observed, share_of_wins(np.array(scores)))


def test_gaussian_forced_pulls_count_pending_picks():
    rng = np.random.default_rng(0)
    policy = rt.ThompsonSampling(rt.Mean(), rt.GaussianModel())
    assert np.bincount(policy.start(3, None).select_batch(rng, 9)).tolist() == [3, 3, 3]
    assert learner_after(policy, [[1, 2, 4], [0]]).select_batch(rng, 5) == [1, 1, 0, 0, 0]


def test_gaussian_retries_an_arm_whose_rewards_are_all_equal():
    policy = rt.ThompsonSampling(rt.Mean(), rt.GaussianModel())
    picks = learner_after(policy, [np.arange(40) + 99, [0.7] * 3]).select_batch(
        np.random.default_rng(0), 6
    )
    assert picks == [1, 1, 1, 1, 0, 0]  # 7 is the first n ≥ √t


def test_equal_bernoulli_arms_with_no_tail_difference_share_the_picks():
    policy = rt.ThompsonSampling(rt.CVaR(0.05), rt.BetaModel())
    assert_same_law(frequencies(policy, [[0, 1] * 50, [0, 1] * 20]), np.full(2, 0.5), samples=1)


@pytest.mark.parametrize("risk", [rt.Mean(), rt.CVaR(0.1), rt.MeanVariance(1)], ids=repr)
def test_constant_arms_tie_whatever_rounding_says(risk):
    policy = rt.ThompsonSampling(risk, rt.NonparametricModel(0.7))
    assert_same_law(frequencies(policy, [[0.7] * 200, [0.7]]), np.full(2, 0.5), samples=1)


class PlainNonparametric:
    def sample(self, rewards, draws, rng, arm=0):
        return np.append(rewards, 1), rng.dirichlet(np.ones(len(rewards) + 1), draws)


@pytest.mark.parametrize("risk", [rt.CVaR(0.3), rt.Wang(0.5), rt.MeanVariance(1)], ids=repr)
@pytest.mark.parametrize("horizon", [None, 40, 130])
def test_optimistic_scores(risk, horizon):
    histories, _ = awkward_histories()["close"]
    fitted = np.array([[risk(each)] for each in histories])
    scores = np.maximum(full_draws(risk, histories, 1), fitted)
    if horizon == 130:
        scores = np.where(np.random.default_rng(3).random(scores.shape) < 92 / 130, fitted, scores)
    policy = rt.OptimisticThompson(risk, rt.NonparametricModel(1), taper=horizon is not None)
    learner, rng = learner_after(policy, histories, horizon), np.random.default_rng(1)
    picks = [learner.select(rng) for _ in range(PICKS // 4)]
    assert_same_law(np.bincount(picks, minlength=3) / len(picks), share_of_wins(scores), samples=5)


@pytest.mark.parametrize(
    ("model", "fitted"),
    [
        (rt.BetaModel(), 0.5),
        (rt.NonparametricModel(1), 0.5),
        (PlainNonparametric(), 0.5),
        (rt.GaussianModel(), 0.75 - np.sqrt(3 / 16 * 2 / np.pi)),
        (rt.GaussianModel(2), 0.75 - 2 * np.sqrt(2 / np.pi)),
    ],
)
def test_optimistic_floor_is_rho_of_the_fitted_distribution(model, fitted):
    learner = learner_after(rt.OptimisticThompson(rt.CVaR(0.5), model), [[1, 1, 0, 1], []])
    rng = np.random.default_rng(0)
    scores = np.array([learner.scores(rng) for _ in range(40)])
    assert scores[:, 0].min() == pytest.approx(fitted)
    assert scores[:, 0].max() > fitted + 0.05
    assert (scores[:, 1] == np.inf).all()


def test_a_users_model_picks_as_the_built_in_one():
    histories, _ = awkward_histories()["close"]
    learner = learner_after(rt.ThompsonSampling(rt.CVaR(0.3), PlainNonparametric()), histories)
    picks = learner.select_batch(np.random.default_rng(1), PICKS // 20)
    expected = share_of_wins(full_draws(rt.CVaR(0.3), histories, 1))
    assert_same_law(np.bincount(picks, minlength=3) / len(picks), expected, samples=21)


def test_bad_arguments():
    with pytest.raises(TypeError, match="risk must be a functional"):
        rt.ThompsonSampling(rt.BetaModel(), rt.Mean())
    with pytest.raises(TypeError, match="model must be"):
        rt.ThompsonSampling(rt.Mean(), rt.BetaModel)
    with pytest.raises(ValueError, match="needs a horizon"):
        rt.OptimisticThompson(rt.Mean(), rt.BetaModel(), taper=True).start(2, None)
    with pytest.raises(ValueError, match="priors for 2 arms, but there are 3"):
        rt.ThompsonSampling(rt.Mean(), rt.BetaModel([1, 2])).start(3, None)
