"""The answer in plain words, as the terminal and the report both give it."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from riskts.cli.advice import CI_PROB, Advice
from riskts.cli.meaning import in_words

INTERVAL = f"{CI_PROB:.0%} interval"
ASSUMPTIONS = (
    "Rows are taken to be independent. Neighbouring plots, or repeated measures of one unit, "
    "make the answer look surer than it is.",
    "Neither the chance of being best nor an interval is a rule for stopping. If you look after "
    "every few rows, equal arms will often show a winner by luck.",
)
_VERY_LIKELY, _PROBABLE, _AHEAD = 0.95, 0.8, 0.6
_NO_FIGURE = "-"


def setting(advice: Advice) -> dict[str, str]:
    """What was read and what was asked, by heading."""
    options, summary = advice.options, advice.summary
    better = "Lower" if options.lower_is_better else "Higher"
    meaning = in_words(options.risk, options.lower_is_better)
    return {
        "Data": f"{options.log.name}: {_count(summary.n.sum(), 'row')} of {options.reward}, "
        f"on {_count(len(summary), 'arm')}.",
        "Judged by": f"{options.risk!r}, {meaning}. {better} is better.",
        "Model": advice.model_words,
        "Seed": f"{options.seed}. Pass --seed {options.seed} to repeat this answer.",
    }


def verdict(advice: Advice) -> str:
    """Which arm, and how sure."""
    summary = _ranked(advice)
    if not summary.n.any():
        return "There are no results yet, so no arm can be named best."
    if len(summary) == 1:
        return f"{summary.index[0]} is the only arm. To try others, name them with --arms."
    if len(untried := summary.index[summary.n == 0]):
        return (
            f"No arm can be named best while there are no rows for {', '.join(untried)}. Of the "
            f"others, {summary.index[0]} has the best estimate; leave out --arms to compare them."
        )

    (first, second), (lead, chase) = summary.index[:2], summary.prob_best.iloc[:2]
    if lead >= _AHEAD and advice.overconfident:
        finding = f"{first} leads, but the data are too thin to be as sure as the figures say"
    elif lead >= _VERY_LIKELY:
        finding = f"{first} is very likely the best arm"
    elif lead >= _PROBABLE:
        finding = f"{first} is probably the best arm"
    elif lead >= _AHEAD:
        finding = f"{first} leads, but the question is still open"
    else:
        finding = "There is no clear winner yet"
    loss = _number_format(summary)(summary.expected_loss.iloc[0])
    return (
        f"{finding}. The chance of being best is {_percent(lead)} for {first}, and "
        f"{_percent(chase)} for {second}. Settling on {first} now has an expected loss of {loss}."
        + " Read the warnings before you act on this."
        * bool(advice.warnings)
    )


def table(advice: Advice) -> pd.DataFrame:
    """The summary as text, best arm first."""
    summary = _ranked(advice)
    number = _number_format(summary)
    columns = {
        "Arm": summary.index,
        "Rows": summary.n.map("{:,}".format),
        "Estimate": summary.rho.map(number),
        INTERVAL: [
            _NO_FIGURE if math.isnan(low) else f"{number(low)} to {number(high)}"
            for low, high in zip(summary.rho_low, summary.rho_high, strict=True)
        ],
    }
    # With an arm untried, `prob_best` says more of the prior than of the data.
    if summary.n.all() and len(summary) > 1:
        columns["Chance best"] = summary.prob_best.map(_percent)
        columns["Expected loss"] = summary.expected_loss.map(number)
    return pd.DataFrame(columns)


def key(shown: pd.DataFrame) -> str:
    """How to read the table `shown`."""
    text = (
        "The estimate is the figure that arms are judged by. Its true value lies in the interval "
        f"with a chance of {CI_PROB:.0%}."
    )
    if "Expected loss" in shown:
        text += (
            " The expected loss, in the same units, is how far the arm is expected to fall short "
            "of whichever is truly best."
        )
    return text


def plan(advice: Advice) -> str:
    """What to play next: the arms and how often."""
    times = Counter(advice.next).most_common()
    plays = ", ".join(
        f"{arm} ({_count(n, 'time')})" if n > 1 else f"{arm} (once)" for arm, n in times
    )
    rule = "Each play goes to an arm with its chance of being best"
    if not advice.summary.n.all():
        rule = "Arms with no rows get an even share"
    return f"{plays}. {rule}. Add the results to the log, and ask again."


def _ranked(advice: Advice) -> pd.DataFrame:
    summary = advice.summary
    merit = (advice.options.sign * summary.rho).where(summary.n > 0, -np.inf)
    chance = summary.prob_best * summary.n.all()
    return summary.iloc[np.lexsort((-merit, -chance))]


def _number_format(summary: pd.DataFrame) -> Callable[[float], str]:
    """One number of decimals for the table: enough for two digits of a typical interval."""
    size = summary.rho.abs().max()
    widths = (summary.rho_high - summary.rho_low).dropna()
    widths = widths[widths > 1e-12 * size]
    scale = widths.median() if len(widths) else size / 100
    decimals = max(1 - math.floor(math.log10(scale)), 0) if 0 < scale < math.inf else 0
    form = f"z.{decimals}f" if decimals <= 8 and size < 1e15 else ".4g"
    return lambda value: _NO_FIGURE if math.isnan(value) else format(value, form)


def _percent(chance: float) -> str:
    # A finite number of draws never shows that anything is certain.
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * int(n != 1)}"
