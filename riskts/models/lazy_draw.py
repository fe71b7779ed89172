"""The winner of a nonparametric draw, without drawing every weight.

A node of the reward tree is a block of neighbouring atoms. Its mass splits between its children
by an independent Beta(left count, right count), so a Dirichlet draw can be revealed from the root
down. The masses of the blocks bracket the value of the full draw: for a monotone ρ, put each on its
block's lowest atom and then on its highest. Blocks split only until the brackets name the winner,
whose law is therefore exactly that of the full draw.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats
from riskts._ledger import Ledger, least_tied
from riskts._native import helper, inline
from riskts.models.dirichlet import draw_gamma
from riskts.models.reward_tree import MAX_DEPTH, RewardTree
from riskts.risks.brackets import Bracketing, bracket_of
from riskts.risks.compiled import CompiledRisk, rho_of_atoms

# A block's blur is its mass times its width. A step splits blocks down to these shares of the
# largest blur. They trade draws against evaluations of ρ; halving either moves the time by a tenth.
_FIRST_CUT = 1 / 32
_NEXT_CUT = 1 / 3
_MARGIN = 1e-9  # of mass, so that rounding never hides a block that ρ reads

BRACKET = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("blur", np.float64),  # the largest among the blocks that ρ reads
        ("first", np.int64),  # where the arm's blocks start
        ("size", np.int64),
    ]
)
BLOCK = np.dtype([("mass", np.float64), ("node", np.int64)])
BYTES_PER_REWARD = 3 * 8 + 4 + BLOCK.itemsize


class Race(NamedTuple):
    """Scratch space for one round."""

    bottom: float  # ρ reads the quantile function between these two levels
    top: float
    bracketing: Bracketing  # with no terms if ρ is monotone
    brackets: Any  # one for each arm
    contenders: Any
    unvisited: Any  # a stack of BLOCKs
    block_nodes: Any  # these four: the blocks of all arms, each arm's in order
    block_masses: Floats
    block_lows: Floats
    block_highs: Floats


def new_race(window: tuple[float, float], bracketing: Bracketing, n_arms: int, rows: int) -> Race:
    atoms = n_arms + rows
    return Race(
        *window,
        bracketing,
        brackets=np.empty(n_arms, BRACKET),
        contenders=np.empty(n_arms, np.int64),
        unvisited=np.empty(atoms + MAX_DEPTH, BLOCK),
        block_nodes=np.empty(atoms, np.int32),
        block_masses=np.empty(atoms),
        block_lows=np.empty(atoms),
        block_highs=np.empty(atoms),
    )


@helper
def run_race(
    race: Race,
    tree: RewardTree,
    ceiling: float,
    risk: CompiledRisk,
    ledger: Ledger,
    drawing: Any,
    rng: Generator,
) -> None:
    """Do what `draw_scores` does for the winner only: arms that cannot win end on −∞.

    An atom above `ceiling` counts as lying there.
    """
    scores, brackets, contenders = ledger.scores, race.brackets, race.contenders
    nodes = tree.nodes
    entered, first, leader = 0, 0, -np.inf
    for arm in range(len(scores)):
        if ledger.arms[arm].available:
            bracket, root = brackets[arm], nodes[arm]
            bracket.low = scores[arm]
            bracket.high = np.inf if drawing[arm] else scores[arm]
            bracket.blur = _width(root, ceiling) * (race.top * _FIRST_CUT / _NEXT_CUT)
            bracket.first, bracket.size = first, 1
            race.block_nodes[first], race.block_masses[first] = arm, 1.0
            first += tree.distinct[arm]
            contenders[entered] = arm
            entered += 1
            leader = max(leader, bracket.low)
            scores[arm] = -np.inf

    widest = np.inf
    while entered > 1 and widest > 0:
        for place in range(entered):
            bracket = brackets[contenders[place]]
            alive = bracket.high >= least_tied(leader)
            if alive and bracket.high > bracket.low and bracket.high - bracket.low >= widest / 2:
                _split_blocks(race, nodes, ceiling, bracket, rng)
                _narrow(race, risk, bracket, least_tied(leader))
                leader = max(leader, bracket.low)

        remaining, widest, lowest, highest = 0, 0.0, np.inf, -np.inf
        for place in range(entered):
            bracket = brackets[contenders[place]]
            if bracket.high >= least_tied(leader):
                contenders[remaining] = contenders[place]
                remaining += 1
                lowest, highest = min(lowest, bracket.low), max(highest, bracket.high)
                if bracket.high > bracket.low:
                    widest = max(widest, bracket.high - bracket.low)
        entered = remaining
        if lowest >= least_tied(highest):
            break  # tied, wherever in their brackets they lie

    for place in range(entered):
        scores[contenders[place]] = brackets[contenders[place]].low
    if entered == 1:
        scores[contenders[0]] = np.inf


@inline
def _width(node: Any, ceiling: float) -> float:
    return min(node.high, ceiling) - min(node.low, ceiling)


@inline
def _split_blocks(race: Race, nodes: Any, ceiling: float, bracket: Any, rng: Generator) -> None:
    """Split the blocks that ρ reads until each is well below the largest blur among them."""
    unvisited, depth = race.unvisited, bracket.size
    for block in range(depth):
        saved = unvisited[depth - 1 - block]
        saved.node = race.block_nodes[bracket.first + block]
        saved.mass = race.block_masses[bracket.first + block]

    cut, largest = bracket.blur * _NEXT_CUT, 0.0
    below, block = 0.0, bracket.first
    while depth > 0:
        depth -= 1
        position, mass = unvisited[depth].node, unvisited[depth].mass
        node = nodes[position]
        if below > race.top + _MARGIN:
            mass, depth = max(1 - below, 0.0), 0  # all that is left lies above what ρ reads
        else:
            while below + mass >= race.bottom - _MARGIN:
                blur = mass * _width(node, ceiling)
                if not (blur > 0 and blur >= cut):
                    largest = max(largest, blur)
                    break
                position = node.left
                node = nodes[position]
                lower = draw_gamma(float(node.count), rng)
                upper = draw_gamma(float(nodes[position + 1].count), rng)
                share = mass / (lower + upper)
                unvisited[depth].node, unvisited[depth].mass = position + 1, upper * share
                depth += 1
                mass = lower * share
        race.block_nodes[block], race.block_masses[block] = position, mass
        race.block_lows[block] = min(node.low, ceiling)
        race.block_highs[block] = min(node.high, ceiling)
        below += mass
        block += 1
    bracket.size, bracket.blur = block - bracket.first, largest


@inline
def _narrow(race: Race, risk: CompiledRisk, bracket: Any, needed: float) -> None:
    """Bracket ρ anew. An arm that cannot reach `needed` is out, and needs no lower end."""
    first, stop = bracket.first, bracket.first + bracket.size
    lows, highs = race.block_lows[first:stop], race.block_highs[first:stop]
    masses = race.block_masses[first:stop]
    if len(race.bracketing.terms) and bracket.blur > 0:
        low, high = bracket_of(race.bracketing, lows, highs, masses)
    else:
        low = high = rho_of_atoms(risk, highs, masses)
        if bracket.blur > 0:
            low = -np.inf if max(bracket.low, high) < needed else rho_of_atoms(risk, lows, masses)
    bracket.high = max(bracket.low, high)
    bracket.low = min(max(bracket.low, low), bracket.high)
