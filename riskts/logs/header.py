"""Finding a log's header: the first row that holds both named columns."""

import csv
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from riskts._checks import quoted

SEPARATORS = ",;\t|"
SEARCHED_LINES = 1000
_LISTED_COLUMNS = 40


class Row(NamedTuple):
    """One row of a log, as one separator splits it."""

    last_line: int
    separator: str
    cells: list[str]


class Header(NamedTuple):
    """Where the header ends, how the table is split, and the positions of the two columns.

    `width` counts all its cells, and `named` those up to the last that is not empty.
    """

    last_line: int
    separator: str
    width: int
    named: int
    arm: int
    reward: int


def find_header(text: str, arm: str, reward: str) -> Header:
    """Locate the columns `arm` and `reward`, whatever their letter case and spacing."""
    lines = [f"{line}\n" for line in text.split("\n", SEARCHED_LINES)[:SEARCHED_LINES]]
    rows = sorted(row for separator in SEPARATORS for row in _rows(lines, separator))
    # A title's unclosed quote swallows the header, which then shows only when read alone.
    alone = (
        row._replace(last_line=number)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        for row in _rows([line], separator)
    )
    for row in chain(rows, alone):
        if _matches(row, arm) and _matches(row, reward):
            header = Header(
                row.last_line,
                row.separator,
                len(row.cells),
                max(place for place, cell in enumerate(row.cells, 1) if cell),
                _column(row, arm),
                _column(row, reward),
            )
            if header.arm == header.reward:
                raise ValueError(f"the arm and the reward must be two columns, got {arm!r} twice")
            return header
    raise ValueError(_missing_columns(rows, arm, reward))


def plain(name: str) -> str:
    """`name` without the differences that a reader overlooks: letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # under the wrong separator, a quote may never close
        for cells in reader:
            yield Row(reader.line_num, separator, [cell.strip() for cell in cells])


def _matches(row: Row, name: str) -> list[int]:
    """The positions of the cells that read `name`; exact spellings, if any, win."""
    wanted = plain(name)
    alike = [position for position, cell in enumerate(row.cells) if plain(cell) == wanted]
    return [position for position in alike if row.cells[position] == name] or alike


def _column(row: Row, name: str) -> int:
    first, *others = _matches(row, name)
    if others:
        raise ValueError(
            f"line {row.last_line} has {len(others) + 1} columns named {name!r}; rename all but one"
        )
    return first


def _missing_columns(rows: list[Row], arm: str, reward: str) -> str:
    def likeness_to_a_header(row: Row) -> tuple[bool, bool, int]:
        filled = sum(map(bool, row.cells))
        named = bool(_matches(row, arm) or _matches(row, reward))
        return filled > 1, named, sum(cell[:1].isalpha() for cell in row.cells)

    likeliest = max(rows, key=likeness_to_a_header, default=None)
    if likeliest is None or not any(likeliest.cells):
        return f"found no table; it needs a header row with the columns {arm!r} and {reward!r}"
    columns = [quoted(cell) for cell in likeliest.cells if cell]
    if len(columns) > _LISTED_COLUMNS:
        columns[_LISTED_COLUMNS:] = [f"and {len(columns) - _LISTED_COLUMNS:,} more"]
    missing = {
        option: name
        for option, name in {"arm": arm, "reward": reward}.items()
        if not _matches(likeliest, name)
    }
    fix = (
        "name yours with " + " and ".join(f"--{option} ({option}= in Python)" for option in missing)
        if len(columns) > 1
        else "separate columns with commas, semicolons or tabs"
    )
    return (
        f"found no column {' or '.join(map(repr, missing.values()))}; "
        f"the columns on line {likeliest.last_line} are {', '.join(columns)}; {fix}"
    )
