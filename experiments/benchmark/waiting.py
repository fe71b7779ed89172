"""Where users wait: the first run, their own code, and functionals that are hard to draw lazily."""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

import riskts as rt
from baselines import RhoLCB
from experiments.benchmark import peers
from experiments.benchmark import workloads as work
from experiments.benchmark.meters import child_time, new_process, seconds
from experiments.benchmark.targets import Row, Targets

_EXAMPLE = """
from scipy import stats
import riskts as rt
from baselines import CVaRUCB, RhoLCB
bandit = rt.Bandit({"steady": stats.beta(9, 9), "wild": stats.beta(1.2, 0.8)})
risk = rt.CVaR(0.1)
policies = {
    "Thompson": rt.ThompsonSampling(risk, rt.NonparametricModel(upper=1)),
    "CVaR-UCB": CVaRUCB(0.1, bounds=(0, 1)),
    "ρ-LCB": RhoLCB(risk, sigma=0.5),
}
result = rt.simulate(bandit, policies, risk, horizon=10_000, runs=2, rng=0)
rt.compare(result)
rt.plot_regret(result)
"""
_COMMAND = "import sys; from riskts.cli import main; sys.exit(main())"
_OF_MOMENTS = {
    "mean-variance": rt.MeanVariance(1),
    "Sharpe": rt.Sharpe(),
    "Sortino": rt.Sortino(0.5),
    "CVaR − variance": work.CVAR - rt.Variance(),
    "mean − semivariance": rt.Mean() - rt.Semivariance(0.5),
}
_MODEL = rt.NonparametricModel(1)
_LEVELS = (np.arange(200) + 0.5) / 200


def first_run(targets: Targets) -> Iterator[Row]:
    cold, warm = _cold_and_warm(targets, _EXAMPLE)
    yield Row("The README's example: empty cache, less warm", "s", cold - warm, at_most=10)


def command(targets: Targets) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    rows = [f"{'ABC'[row % 3]},{rng.normal(8 + row % 3 / 5):.2f}" for row in range(144)]
    with tempfile.TemporaryDirectory() as folder:
        log, page = Path(folder, "log.csv"), Path(folder, "report.html")
        log.write_text("\n".join(["arm,reward", *rows]))
        advise = [_COMMAND, "advise", str(log), "--risk", "CVaR(0.2)", "--next", "24"]
        cold, warm = _cold_and_warm(targets, *advise)
        report = new_process(*advise, "--report", str(page))
        report()  # fills the cache
        jobs = report, new_process(_COMMAND, "--help"), new_process(*advise, "--rsik", status=2)
        reported, helped, refused = seconds(*jobs, repeats=targets.repeats, clock=child_time)
    yield Row("riskts advise on 144 rows: empty cache", "s", cold, at_most=9.5)
    yield Row("riskts advise on 144 rows: warm", "s", warm, at_most=5)
    yield Row("riskts advise on 144 rows: warm, with --report", "s", reported, at_most=8.4)
    yield Row("riskts --help", "s", helped, at_most=0.3)
    yield Row("riskts advise with a mistyped flag", "s", refused, at_most=0.3)


def _cold_and_warm(targets: Targets, code: str, *arguments: str) -> list[float]:
    times = []
    for _ in range(min(targets.repeats, 3)):
        with tempfile.TemporaryDirectory() as cache:
            job = new_process(code, *arguments, NUMBA_CACHE_DIR=cache)
            times.append(seconds(job, job, repeats=1, clock=child_time))
    return list(np.median(times, axis=0))


def not_monotone(targets: Targets) -> Iterator[Row]:
    for name, risk in _OF_MOMENTS.items():
        policy = rt.ThompsonSampling(risk, _MODEL)
        cvar, short, long = targets.per_round(
            targets.ours(work.BETAS, work.NONPARAMETRIC, 3 * 10**4, runs=5),
            targets.ours(work.BETAS, policy, 3 * 10**4, runs=5),
            targets.ours(work.BETAS, policy, 10**6, runs=1),
        )
        yield Row(f"Nonparametric, T = 3·10⁴: {name} / CVaR", "µs", short, cvar, at_most=5)
        yield Row(f"Nonparametric, {name}: T = 10⁶ / 3·10⁴", "µs", long, short, at_most=3)


@rt.functional(lipschitz=3)
def mean_minus_deviation(values: Any, weights: Any) -> float:
    mean = (values * weights).sum()
    return mean - (abs(values - mean) * weights).sum()


def own_functional(targets: Targets) -> Iterator[Row]:
    policy = rt.ThompsonSampling(mean_minus_deviation, _MODEL)
    long, short = targets.per_round(
        targets.ours(work.BETAS, policy, 2 * 10**5, runs=1),
        targets.ours(work.BETAS, policy, 2 * 10**4, runs=2),
    )
    yield Row(
        "Own Lipschitz ρ: T = 2·10⁵ / 2·10⁴", "µs", long, short, at_most=round(math.sqrt(10), 2)
    )

    rng = np.random.default_rng(0)

    def study(n_arms: int) -> object:
        shape = rng.uniform(2, 2.001)  # a new arm, since true values are remembered
        bandit = rt.Bandit([stats.beta(shape, 5) for _ in range(n_arms)])
        policies = {"timed": work.NONPARAMETRIC}
        return rt.simulate(bandit, policies, policy.risk, horizon=1, runs=1, progress=False)

    def true_value() -> object:
        return mean_minus_deviation(stats.beta(rng.uniform(2, 2.001), 5))

    study(2)
    jobs = true_value, partial(study, 10), partial(study, 2)
    one, ten, two = seconds(*jobs, repeats=targets.repeats)
    yield Row("Own ρ: its true value on a Beta arm", "s", one, at_most=0.08)
    yield Row("Own ρ: setting up 10 equal arms / 2", "s", ten, two, at_most=2)


class ExponentialModel:
    def sample(self, rewards: Any, draws: int, rng: Generator, arm: int = 0) -> Any:
        rates = rng.gamma(1 + len(rewards), 1 / (1 + rewards.sum()), size=(draws, 1))
        values = -np.log1p(-_LEVELS) / rates
        return values, np.ones_like(values)


def own_model(targets: Targets) -> Iterator[Row]:
    model, rng = ExponentialModel(), np.random.default_rng(0)
    bandit = rt.Bandit([stats.expon(scale=scale) for scale in (1, 1.5, 2, 2.5, 3)])
    rewards = rng.exponential(size=400)
    played, sampled = targets.per_round(
        targets.ours(bandit, rt.ThompsonSampling(rt.CVaR(0.25), model), 2000, runs=2),
        targets.peer(partial(_repeated, partial(model.sample, rewards, 1, rng)), 10**4),
    )
    yield Row("Own model: a round / one call of its sample", "µs", played, sampled, at_most=8)


def _repeated(job: Callable[[], object], times: int) -> peers.Job:
    def play() -> None:
        for _ in range(times):
            job()

    return play


def fitted_values(targets: Targets) -> Iterator[Row]:
    """Policies that need ρ of the rewards themselves, against one pass over those rewards."""
    horizon = 10**5 // targets.shrink
    # Under a distortion each reward moves every weight, so an exact index needs its one pass.
    cases = [("Wang", rt.Wang(0.5), 1.5), ("mean-variance", rt.MeanVariance(1), 0.1)]
    for name, risk, index_limit in cases:
        optimistic = rt.OptimisticThompson(risk, _MODEL)
        options: dict[str, Any] = {"runs": 1, "rng": 0, "trace": True, "progress": False}
        run = rt.simulate(work.BETAS, {name: optimistic}, risk, horizon=horizon, **options)
        history = run["action"].values.ravel(), run["reward"].values.ravel()
        *rounds, one_pass = targets.per_round(
            targets.peer(partial(_rounds_after, history, optimistic), 2000),
            targets.peer(partial(_rounds_after, history, RhoLCB(risk, 0.5, 1, scale=1e-4)), 200),
            targets.peer(partial(_repeated, partial(risk, np.sort(history[1]))), 50),
        )
        limits = {"OptimisticThompson": 0.1, "An index": index_limit}
        for (policy, limit), cost in zip(limits.items(), rounds, strict=True):
            measure = f"{policy}, {name}: a round at T = 10⁵ / ρ of 10⁵ rewards"
            yield Row(measure, "µs", cost, one_pass, at_most=limit)


def _rounds_after(history: Any, policy: Any, rounds: int) -> peers.Job:
    learner, rng = policy.start(len(work.BETAS.arms), None), np.random.default_rng(0)
    learner.update_many(*history)

    def play() -> None:
        for paid in np.column_stack([rng.beta(a, b, rounds) for a, b in work.BETA_SHAPES]):
            arm = learner.select(rng)
            learner.update(arm, paid[arm])

    return play


ROWS = [first_run, command, not_monotone, own_functional, own_model, fitted_values]
