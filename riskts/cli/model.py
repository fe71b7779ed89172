"""Which model a log gets, and why."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from riskts.cli.options import Options
from riskts.logs.reader import Log
from riskts.models import BetaModel, DirichletModel, NonparametricModel
from riskts.policies import ThompsonSampling, check_rewards

_LONGEST_SCALE = 11


class Choice(NamedTuple):
    """A model of `options.sign` times the file's values, and its description."""

    model: Any
    words: str


def choose_model(log: Log, options: Options) -> Choice:
    if options.support is not None:
        return _on_a_scale(log, options, options.support)
    success = 0 if options.lower_is_better else 1
    if log.table.reward.isin((0, 1)).all() and options.best in (None, success):
        return _yes_or_no(log, options)
    return _nonparametric(log, options)


def _yes_or_no(log: Log, options: Options) -> Choice:
    # On two atoms, a Dirichlet with prior 1 is the Beta model.
    model = DirichletModel([-1, 0], prior=1) if options.lower_is_better else BetaModel()
    if log.table.empty:
        return Choice(model, "Beta, for rewards of 0 or 1. For others, pass --support or --best.")
    return Choice(model, "Beta, since every reward is 0 or 1.")


def _on_a_scale(log: Log, options: Options, support: list[float]) -> Choice:
    values = log.table.reward.to_numpy()

    def refuse(row: int) -> NoReturn:
        raise ValueError(
            f"--support must list every possible reward, but line {log.line(row)} of "
            f"{options.log} has {values[row]:.15g}; add that value, or leave out --support"
        )

    # The model finds the stray row, allowing for rounding; the words are the command's own.
    check_rewards(ThompsonSampling(options.risk, DirichletModel(support)), values, refuse)
    return Choice(
        DirichletModel([options.sign * value for value in support]),
        f"Dirichlet, on the {len(support)} values of --support, "
        f"from {min(support):.15g} to {max(support):.15g}.",
    )


def _nonparametric(log: Log, options: Options) -> Choice:
    values = log.table.reward.to_numpy()
    if options.best is None:
        best = options.sign * float(np.max(options.sign * values))
        source = "the best seen; --best sets another"
    else:
        best, source = options.best, "from --best"
        if len(beyond := np.flatnonzero(options.sign * values > options.sign * best)):
            raise ValueError(
                f"--best is the {'lowest' if options.lower_is_better else 'highest'} possible "
                f"reward, got {best:.15g}, but line {log.line(beyond[0])} of {options.log} has "
                f"{values[beyond[0]]:.15g}; correct one of them, or check --lower-is-better"
            )
    words = (
        "nonparametric, which assumes no shape for the rewards. "
        f"It takes {best:.15g} as the best possible ({source})."
    )
    levels = np.unique(values)
    if 1 < len(levels) <= min(_LONGEST_SCALE, len(values) / 5):
        scale = ",".join(f"{level:.15g}" for level in levels)
        words += f" If rewards lie on a fixed scale, say so: --support {scale}"
    return Choice(NonparametricModel(options.sign * best), words)
