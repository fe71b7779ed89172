"""The answer as text for people, and as JSON for programs."""

import json
import math
import textwrap
import unicodedata

import pandas as pd

from riskts.cli import wording
from riskts.cli.advice import Advice

_WIDTH = 88
_HEADING = 12


def as_json(advice: Advice) -> str:
    arms = [
        {name: _or_null(value) for name, value in arm.items()}
        for arm in advice.summary.reset_index().to_dict("records")
    ]
    return json.dumps({"arms": arms, "next": advice.next}, allow_nan=False)


def as_text(advice: Advice) -> str:
    shown, report = wording.table(advice), advice.options.report
    blocks = [
        [_paragraph(heading, text) for heading, text in wording.setting(advice).items()],
        _columns(shown),
        [textwrap.fill(wording.key(shown), _WIDTH)],
        [_paragraph("Answer", wording.verdict(advice))],
        [_paragraph(f"Next {len(advice.next)}", wording.plan(advice))] if advice.next else [],
        [_paragraph("Warning", warning) for warning in advice.warnings],
        [_paragraph("Assumed", assumption) for assumption in wording.ASSUMPTIONS],
        [_paragraph("Report", str(report))] if report else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def printable(text: str) -> str:
    """`text` on one line, with any characters that would steer the terminal spelt out."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) == "Cc" else character
        for character in text
    )


def _or_null(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _paragraph(heading: str, text: str) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=f"{heading}: ".ljust(_HEADING),
        subsequent_indent=" " * _HEADING,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _columns(table: pd.DataFrame) -> list[str]:
    """The lines of `table`, with the labels set left and the figures right."""
    columns = []
    for place, (heading, column) in enumerate(table.items()):
        cells = [str(heading), *map(printable, column)]
        width = max(map(_width, cells))
        gaps = [" " * (width - _width(cell)) for cell in cells]
        columns.append(
            [gap + cell if place else cell + gap for gap, cell in zip(gaps, cells, strict=True)]
        )
    return ["   ".join(row) for row in zip(*columns, strict=True)]


def _width(text: str) -> int:
    """The terminal cells that `text` fills: two for a Chinese character, none for an accent."""
    return sum(
        2
        if unicodedata.east_asian_width(character) in "WF"
        else not unicodedata.combining(character)
        for character in text
    )
