"""Rows that parse without complaint, yet not as their author meant."""

import csv
import re
import reprlib
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from riskts.logs.header import SEPARATORS, Header

_REWARD = re.compile(r'\s*"?([-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?|true|false)"?\s*', re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"\s*[-+−]?\d+")


def refuse_misreads(lines: list[str], header: Header) -> None:
    """Raise at the first of the lines below `header` that would be lost, or read askew."""

    def refuse(line: int, problem: str, fix: str) -> NoReturn:
        place = f"line {header.last_line + 1 + line} ({reprlib.repr(lines[line])})"
        raise ValueError(f"{problem} on {place}; {fix}")

    reader, end = csv.reader(lines, delimiter=header.separator, skipinitialspace=True), 0
    with suppress(csv.Error):  # a cell too long for the csv module
        for cells in reader:
            start, end = end, reader.line_num
            if end - start > 1 and sum(_is_result(line, header) for line in lines[start:end]) > 1:
                problem = (
                    f"a quote swallows the rows down to line {header.last_line + end}. It opens"
                )
                refuse(start, problem, 'remove it, or write "" for a quote inside a quoted cell')
            if len(cells) <= header.reward and _is_result(lines[start], header):
                fix = f"separate its cells with {header.separator!r}, as the header does"
                refuse(start, "a row is not split into the header's columns", fix)
            if len(cells) > header.named and _overflows(cells, header):
                refuse(start, *too_many_cells(header))


def too_many_cells(header: Header) -> tuple[str, str]:
    """The problem and its fix."""
    fix = f"name that column, or put quotes round cells that hold {header.separator!r}"
    if header.separator == ",":
        fix += " (decimal commas then need --decimal ,)"
    return "there are more cells than the header has", fix


def _is_result(line: str, header: Header) -> bool:
    """Whether the line alone, under any separator, has an arm and a reward in their places."""
    return any(
        len(cells) > max(header.arm, header.reward)
        and cells[header.arm].strip()
        and _REWARD.fullmatch(cells[header.reward])
        for cells in map(line.split, SEPARATORS)
    )


def _overflows(cells: list[str], header: Header) -> bool:
    """Whether cells past the header's names are filled, or may come of a comma in a number."""
    if any(map(str.strip, cells[header.width :])):
        return True
    if len(cells) > header.width and header.reward < header.width - 1:
        suspects = cells[: header.reward + 2]  # an empty last column hides the push
    elif header.reward == header.named - 1:
        suspects = cells[header.reward : header.reward + 2]  # the next column has no name
    else:
        return False
    return header.separator == "," and any(
        _WHOLE_NUMBER.fullmatch(before) and after.strip().isdigit()
        for before, after in pairwise(suspects)
    )
