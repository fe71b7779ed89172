"""One contract for every kind of arm."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from riskts import Clipped, Discrete, Negated
from riskts.arms import as_arm

Normal = stats.Normal
SAMPLE = np.random.default_rng(0).normal(size=3000).round(3)
MIXTURE = stats.Mixture([Normal(), stats.Uniform(a=8, b=9)], weights=[0.3, 0.7])
LISTED = stats.rv_discrete(values=([0.5, 2.25], [0.4, 0.6]))
HISTOGRAM = stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3]))

# Each arm, with its mean from elsewhere.
ARMS = {
    "beta": (stats.beta(2, 5), 2 / 7),
    "truncnorm": (stats.truncnorm(-3, 7, 0.3, 0.1), stats.truncnorm.mean(-3, 7, 0.3, 0.1)),
    "truncnorm tail": (stats.truncnorm(9, math.inf), stats.truncnorm.mean(9, math.inf)),
    "truncnorm far tail": (stats.truncnorm(40, 41), stats.truncnorm.mean(40, 41)),
    "histogram": (HISTOGRAM, 2),
    "bernoulli": (stats.bernoulli(0.3), 0.3),
    "binom": (stats.binom(5, 0.5, loc=0.1), 2.6),
    "listed": (LISTED, 1.55),
    "poisson": (stats.poisson(4, loc=0.1), 4.1),
    "Normal": (Normal(mu=1, sigma=2), 1),
    "Binomial": (stats.Binomial(n=4, p=0.25), 1),
    "Mixture": (MIXTURE, 5.95),
    "truncate": (stats.truncate(Normal(), 1, 3), stats.truncnorm.mean(1, 3)),
    "truncate tail": (stats.truncate(Normal(), 10, 11), stats.truncnorm.mean(10, 11)),
    "Discrete": (Discrete([3, 1, 2, 1, 9], [1, 1, 0, 2, 0]), 1.5),
    "sample": (Discrete(SAMPLE), SAMPLE.mean()),
    "Clipped": (Clipped(stats.norm(0.2, 0.3), 0, 1), 0.2449814028),
    "Clipped poisson": (Clipped(stats.poisson(1), 0, 1.5), 1.5 - 2 / math.e),
    "Negated": (Negated(stats.expon()), -1),
    "Negated Normal": (Negated(Normal(mu=3, sigma=2) + 1), -4),
    "Negated poisson": (Negated(stats.poisson(4)), -4),
    "Negated Mixture": (Negated(MIXTURE), -5.95),
    "nested": (Negated(Clipped(Negated(stats.expon()), -1, math.inf)), 1 - 1 / math.e),
}


@pytest.fixture(params=ARMS)
def name(request):
    return request.param


@pytest.fixture
def arm(name):
    return as_arm(ARMS[name][0])


def test_draws_follow_the_cdf(name, arm):
    size = 20_000
    draws = arm.sample(size, np.random.default_rng(0))
    assert (draws.dtype, draws.shape) == (np.float64, (size,))
    assert arm.bounds[0] <= draws.min() <= draws.max() <= arm.bounds[1]
    assert abs(draws.mean() - ARMS[name][1]) < 4 * draws.std() / math.sqrt(size)
    points = draws[:30]
    band = math.sqrt(math.log(2 / 1e-4) / (2 * size))  # Dvoretzky, Kiefer and Wolfowitz
    assert arm.cdf(points) == pytest.approx((draws <= points[:, None]).mean(1), abs=band)
    assert arm._at_least(points) == pytest.approx((draws >= points[:, None]).mean(1), abs=band)


def test_quantiles_invert_the_cdf(arm):
    levels = np.array([0.001, 0.25, 0.5, 0.6, 0.999])
    lower, upper = arm.quantile(levels), arm._upper_quantile(levels)
    assert (arm.cdf(lower) >= levels - 1e-9).all()
    assert (arm.cdf(lower - 1e-6) < levels).all()
    assert (arm._at_least(upper) >= levels - 1e-9).all()
    assert (arm._at_least(upper + 1e-6) < levels).all()
    assert arm.bounds[0] <= arm.quantile(0.0) <= arm.quantile(1.0) <= arm.bounds[1]


def test_discretising_keeps_the_mean(name, arm):
    values, weights = arm.discretise(50)
    assert len(values) <= 50
    assert (np.diff(values) > 0).all()
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert values @ weights == pytest.approx(ARMS[name][1], abs=1e-4)
    assert np.cumsum(weights) == pytest.approx(arm.cdf(values), abs=0.04)


def test_a_pickled_arm_is_the_same_arm(arm):
    restored = pickle.loads(pickle.dumps(arm))
    assert restored.identity() == arm.identity()
    assert restored == arm
    assert "0x" not in repr(arm)
    draws = [each.sample(9, np.random.default_rng(1)) for each in (arm, restored)]
    np.testing.assert_array_equal(*draws)


def test_threads_can_share_an_arm(arm):
    def draw(seed):
        return arm.sample(256, np.random.default_rng(seed))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(draw, range(8))), list(map(draw, range(8))))


def test_identities_tell_arms_apart():
    arms = [arm for arm, _ in ARMS.values()]
    arms += [stats.beta(2, 5 + 1e-12), stats.beta(2, 5, scale=2), Normal(mu=1, sigma=2 + 1e-12)]
    arms += [stats.rv_histogram(([1, 0, 4], [0, 1, 2, 3])), Discrete(np.r_[SAMPLE[:-1], 0.0])]
    assert len({as_arm(arm).identity() for arm in arms}) == len(arms)


def test_identities_ignore_how_an_arm_was_written():
    assert as_arm(stats.beta(b=5.0, a=2)).identity() == as_arm(stats.beta(2, 5)).identity()
    assert Discrete([2, 1, 1, 2]).identity() == Discrete([1, 2], [5, 5]).identity()


@pytest.mark.parametrize(
    ("arm", "values", "weights"),
    [
        (stats.bernoulli(0.25), [0, 1], [0.75, 0.25]),
        (stats.binom(2, 0.5, loc=0.1), [0.1, 1.1, 2.1], [0.25, 0.5, 0.25]),
        (LISTED(loc=1), [1.5, 3.25], [0.4, 0.6]),
        (Discrete([3, 1, 2, 1], [1, 1, 0, 2]), [1, 2, 3], [0.75, 0, 0.25]),
        (Clipped(stats.geom(0.5), 1.5, 3), [1.5, 2, 3], [0.5, 0.25, 0.25]),
        (Clipped(Negated(stats.geom(0.5)), -3, 9), [-3, -2, -1], [0.25, 0.25, 0.5]),
        (Negated(Clipped(Discrete([1, 2, 3, 4]), 2, 3)), [-3, -2], [0.5, 0.5]),
        (Clipped(stats.expon(), -2, -1), [-1], [1]),
    ],
)
def test_finite_arms_list_their_atoms(arm, values, weights):
    np.testing.assert_allclose(as_arm(arm).atoms, [values, weights], rtol=1e-14)


@pytest.mark.parametrize("arm", [stats.poisson(1), Clipped(stats.norm(), 0, 1), MIXTURE])
def test_other_arms_have_no_list(arm):
    assert as_arm(arm).atoms is None


def test_bounds_shed_scipys_rounding():
    assert stats.truncnorm(-3, 7, 0.3, 0.1).support() != (0, 1)
    assert as_arm(stats.truncnorm(-3, 7, 0.3, 0.1)).bounds == (0, 1)
    assert as_arm(stats.uniform(1 / 3, 1e-13)).bounds == (1 / 3, 1 / 3 + 1e-13)


def test_discrete_keeps_its_own_copy():
    values = np.array([1.0, 2.0])
    arm = Discrete(values)
    values[0] = 5
    assert arm.bounds == (1, 2)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: as_arm(stats.beta), TypeError, r"call it, as in stats.beta\(a, b\)"),
        (lambda: as_arm(Normal), TypeError, "must be a SciPy distribution"),
        (lambda: as_arm([1, 2]), TypeError, r"use Discrete\(values\)"),
        (lambda: as_arm(stats.multivariate_normal([0, 0])), TypeError, "of one variable"),
        (lambda: as_arm(stats.beta(-1, 2)), ValueError, r"SciPy accepts, got beta\(-1.0, 2.0\)"),
        (lambda: as_arm(stats.bernoulli(1.5)), ValueError, "SciPy accepts"),
        (lambda: as_arm(stats.norm(math.nan)), ValueError, "SciPy accepts"),
        (lambda: as_arm(stats.norm(0, math.inf)), ValueError, "SciPy accepts"),
        (lambda: as_arm(Normal(mu=0, sigma=-1)), ValueError, "SciPy accepts"),
        (lambda: as_arm(stats.norm([0, 1])), ValueError, "one for each arm"),
        (lambda: as_arm(stats.bernoulli([0.1, 0.2])), ValueError, "one for each arm"),
        (lambda: Discrete([]), ValueError, "at least one"),
        (lambda: Discrete([[1, 2]]), ValueError, "one-dimensional"),
        (lambda: Discrete([1, 2], [1, -1]), ValueError, r"weights\[1\]"),
        (lambda: Clipped(stats.norm(), 1, 0), ValueError, "low must be at most high"),
        (lambda: Clipped(stats.norm(), math.nan, 0), ValueError, "low must be finite or -inf"),
        (lambda: Negated(3), TypeError, "must be a SciPy distribution"),
    ],
)
def test_bad_arms(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("copied", [copy.copy, lambda arm: pickle.loads(pickle.dumps(arm))])
def test_a_newer_distribution_inside_an_arm_survives_copying(copied):
    normal = stats.Normal(mu=5, sigma=2)
    mixture = stats.Mixture([normal, stats.Normal(mu=7, sigma=1)])
    assert copied(Clipped(normal, 0, 9)).distribution.mean() == 5
    assert copied(Negated(mixture)).distribution.mean() == 6
    assert copied(as_arm(normal)).quantile(0.5) == 5
