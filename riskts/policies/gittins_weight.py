"""The f of `OptimisticGittins`: how much the rounds to come weigh against this one.

Its constants are fitted, for a low mean regret and few runs that drop the best arm for good.
"""

import math
from typing import NamedTuple

from riskts._ledger import Ledger, pulls_of
from riskts._native import inline

# The fit says nothing beyond these, so it is held level there.
_LOWEST_LEVEL, _MOST_ARMS, _MOST_ADJUSTMENT = -2.5, 10, 8.0


class Field(NamedTuple):
    """The available arms."""

    size: float  # the log of their number, over five
    level: float  # of the typical pulls of all but the most pulled


@inline
def outlook(horizon: float, t: int, pulls: int) -> float:
    """The rounds to come, for each pull that the arm has had. A horizon of 0 is none."""
    return (horizon - t if t <= horizon else t + 500) / (pulls + 1)


@inline
def future_weight(horizon: float, t: int, pulls: int, field: Field, looks_best: bool) -> float:
    ahead = outlook(horizon, t, pulls)
    plain = 2.5 * ahead * math.sqrt(math.sqrt(ahead))
    if t > horizon:
        return plain
    level = _level(pulls + 1.0, horizon)
    # Without the lower cap, a risky arm that took the lead keeps it long after it looks worse.
    cap = _MOST_ADJUSTMENT if looks_best else 3 - 0.7 * level
    return plain * math.exp(min(_adjustment(level, field), cap))


@inline
def field_of(ledger: Ledger, horizon: float) -> Field:
    arms, roots, longest = 0, 0.0, 0.0
    for arm in range(len(ledger.scores)):
        if ledger.arms[arm].available:
            root = math.sqrt(pulls_of(ledger.arms[arm]) + 1)
            arms, roots, longest = arms + 1, roots + root, max(longest, root)
    if arms < 2 or horizon == 0:
        return Field(0.0, _LOWEST_LEVEL)
    typical = ((roots - longest) / (arms - 1)) ** 2
    return Field(math.log(min(arms, _MOST_ARMS) / 5), _level(typical, horizon))


@inline
def _level(pulls: float, horizon: float) -> float:
    """0 at a 55th of the horizon."""
    return max(4 + math.log(pulls / horizon), _LOWEST_LEVEL)


@inline
def _adjustment(level: float, field: Field) -> float:
    """The rivals' pulls tell how close the arms are, which one arm's posterior cannot.

    An arm far behind them may have been unlucky. One far ahead leads, or is the only threat.
    """
    own = level * (0.2 + 0.8 * field.size - 0.11 * level * level)
    closeness = field.level * (0.45 - 0.2 * field.level)
    apart = 0.5 * (level - field.level) ** 2
    return 0.85 + own + closeness + apart
