"""Other libraries' contextual policies, as policies that `simulate` can play."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator


def _with_intercept(context: Any) -> np.ndarray:
    return np.append(1.0, context)[None]


@dataclass(frozen=True)
class Mabwiser:
    """mabwiser's linear Thompson sampling."""

    alpha: float = 1.0
    l2_lambda: float = 1.0

    def start(self, n_arms: int, horizon: int | None) -> "_MabwiserLearner":
        return _MabwiserLearner(self, n_arms)


class _MabwiserLearner:
    def __init__(self, settings: Mabwiser, n_arms: int) -> None:
        self.settings, self.arms = settings, list(range(n_arms))
        self.agent: Any = None

    def select(self, rng: Generator, context: Any) -> int:
        row = _with_intercept(context)
        if self.agent is None:  # only now is there a generator to seed it from
            from mabwiser.mab import MAB, LearningPolicy

            policy = LearningPolicy.LinTS(**vars(self.settings))
            self.agent = MAB(self.arms, policy, seed=int(rng.integers(2**31)))
            self.agent.fit([], [], row[:0])
        return self.agent.predict(row)

    def update(self, arm: int, reward: float, context: Any) -> None:
        self.agent.partial_fit([arm], [reward], _with_intercept(context))


@dataclass(frozen=True)
class BayesianBandits:
    """bayesianbandits' linear Thompson sampling, with a normal-inverse-gamma prior."""

    lam: float = 1.0
    a: float = 0.1
    b: float = 0.1

    def start(self, n_arms: int, horizon: int | None) -> "_BayesianBanditsLearner":
        return _BayesianBanditsLearner(self, n_arms)


class _BayesianBanditsLearner:
    def __init__(self, settings: BayesianBandits, n_arms: int) -> None:
        self.settings, self.arms = settings, range(n_arms)
        self.agent: Any = None

    def select(self, rng: Generator, context: Any) -> int:
        if self.agent is None:
            import bayesianbandits as peer

            prior = vars(self.settings)
            arms = [
                peer.Arm(k, learner=peer.NormalInverseGammaRegressor(**prior)) for k in self.arms
            ]
            self.agent = peer.ContextualAgent(arms, peer.ThompsonSampling(), random_seed=rng)
        return self.agent.pull(_with_intercept(context))[0]

    def update(self, arm: int, reward: float, context: Any) -> None:
        self.agent.select_for_update(arm).update(_with_intercept(context), np.array([reward]))


@dataclass(frozen=True)
class VowpalWabbit:
    """Vowpal Wabbit's SquareCB on an expectile loss."""

    expectile: float
    options: str = "--gamma_scale 1000 --gamma_exponent 0.8"

    def start(self, n_arms: int, horizon: int | None) -> "_WabbitLearner":
        return _WabbitLearner(self, n_arms)


class _WabbitLearner:
    def __init__(self, settings: VowpalWabbit, n_arms: int) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace(
            "--quiet --cb_explore_adf --squarecb --cb_type mtr -q sa --loss_function expectile "
            f"--expectile_q {settings.expectile} {settings.options}"
        )
        self.actions, self.chance = [f"|a arm{arm}" for arm in range(n_arms)], 1.0

    def select(self, rng: Generator, context: Any) -> int:
        chances = np.cumsum(self.workspace.predict(self._example(context)))
        arm = int(chances.searchsorted(rng.random() * chances[-1], "right"))
        self.chance = np.diff(chances, prepend=0)[arm]
        return arm

    def update(self, arm: int, reward: float, context: Any) -> None:
        lines = self._example(context)
        lines[1 + arm] = f"0:{-reward}:{self.chance} {lines[1 + arm]}"  # it minimises a cost
        self.workspace.learn(lines)

    def _example(self, context: Any) -> list[str]:
        features = " ".join(f"x{place}:{value}" for place, value in enumerate(context))
        return [f"shared |s {features}", *self.actions]
