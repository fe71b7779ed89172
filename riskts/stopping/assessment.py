"""What a contest asks of either rule, about two arms."""

from typing import NamedTuple, Protocol, Self


class Terms(NamedTuple):
    """On which a leader and a rival are judged."""

    rows: tuple[float, float]  # theirs; or more, to see what rewards like theirs would show
    rounds: float  # the rows of all arms
    tolerance: float
    level: float  # each arm's share of the chance of error


class Assessment(Protocol):
    """What a rule makes of one arm that has rewards."""

    def beats(self, rival: Self, terms: Terms) -> bool:
        """Whether this arm's ρ is surely above the rival's less the tolerance."""
