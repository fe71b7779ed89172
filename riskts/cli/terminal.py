"""The answer as text for people, and as JSON for programs."""

import json
import math
import textwrap
import unicodedata

import pandas as pd

from riskts.cli import tables, wording
from riskts.cli.advice import Advice
from riskts.cli.escaping import printable

_WIDTH = 88
_HEADING = 12


def as_json(advice: Advice) -> str:
    verdict = advice.verdict
    answer = {
        "arms": [
            {name: _or_null(value) for name, value in arm.items()}
            for arm in advice.summary.reset_index().to_dict("records")
        ],
        "next": advice.plan.picks,
        "verdict": {
            "done": verdict.done,
            "best": verdict.best if advice.summary.n.any() else None,
            "contenders": verdict.contenders,
            "proved": verdict.proved,
            "more": int(verdict.more) if math.isfinite(verdict.more) else None,
        },
        "warnings": advice.warnings,
    }
    if advice.plan.shares is not None:
        answer["allocation"] = advice.plan.shares.to_dict()
    if advice.options.request.where:
        answer["left_out"] = advice.log.left_out
    return json.dumps(answer, allow_nan=False)


def as_text(advice: Advice) -> str:
    report, plan = advice.options.report, wording.plan(advice)
    parts = [
        [_paragraph("Answer", " ".join(wording.answer(advice)))],
        [_paragraph("Warning", warning) for warning in advice.warnings],
        *_table(tables.arms(advice)),
        *_table(tables.lifts(advice)),
        *_table(tables.split(advice)),
        [_paragraph(f"Next {len(advice.plan.picks)}", plan)] if plan else [],
        [_paragraph(heading, text) for heading, text in wording.setting(advice).items()],
        [_paragraph("Assumed", assumption) for assumption in wording.assumptions(advice)],
        [_paragraph("Report", str(report))] if report else [],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part)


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


def _table(table: tables.Table | None) -> list[list[str]]:
    return [_columns(table.cells), [textwrap.fill(printable(table.key), _WIDTH)]] if table else []


def _columns(table: pd.DataFrame) -> list[str]:
    """The lines of `table`, with the labels set left and the figures right."""
    columns = []
    for place, (heading, column) in enumerate(table.items()):
        cells = [printable(str(heading)), *map(printable, column)]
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
