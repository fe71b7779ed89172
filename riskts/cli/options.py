"""The command line, parsed and checked before the log is read."""

import argparse
import csv
import reprlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from riskts._version import __version__
from riskts.cli.expression import check_for_costs, parse_risk
from riskts.logs.reader import parse_numbers
from riskts.risks import Risk
from riskts.storage.files import check_path

MOST_PICKS = 100_000
_TAKE_A_MINUS = ("--risk", "--support", "--best", "--arms")
_EXAMPLES = """\
examples:
  riskts advise trial.csv --arm variety --reward yield
  riskts advise trial.csv --risk "CVaR(0.1)" --next 24 --report trial.html
  riskts advise latency.csv --lower-is-better --risk "VaR(0.01)" --json
"""


@dataclass(frozen=True)
class Options:
    """What `riskts advise` was asked. `support` and `best` have the file's sign."""

    log: Path
    arm: str
    reward: str
    arms: list[str]
    risk: Risk
    support: list[float] | None
    best: float | None
    lower_is_better: bool
    next: int
    drop_missing: bool
    encoding: str
    decimal: str | None
    seed: int
    json: bool
    report: Path | None

    @property
    def sign(self) -> int:
        """What turns the file's values into rewards to maximise, and back."""
        return -1 if self.lower_is_better else 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see riskts advise --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="riskts", description="Risk-aware Thompson sampling.")
    parser.add_argument("--version", action="version", version=f"riskts {__version__}")
    advise = parser.add_subparsers(required=True).add_parser(
        "advise",
        help="from a table of results to a decision",
        description="Read a table with a row for each result. Say which arm (treatment, variety,\n"
        "supplier) is best, how sure that is, and what to play next.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    add = advise.add_argument_group("the log").add_argument
    add("log", metavar="LOG", help="a text table, such as a spreadsheet saved as CSV")
    add("--arm", metavar="COL", default="arm", help="the column of arms (default: arm)")
    add("--reward", metavar="COL", default="reward", help="the column of results (default: reward)")
    add("--arms", metavar="A,B,C", default="", help="arms that have no rows yet")
    add("--drop-missing", action="store_true", help="drop and count rows with an empty reward")
    add("--encoding", metavar="E", default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--decimal", metavar=",", help="the decimal mark (default: .)")

    question = advise.add_argument_group("the question")
    question.add_argument(
        "--risk",
        metavar="EXPR",
        default="Mean()",
        help='what to judge arms by: "Mean()" (the default), "CVaR(0.1)" for the mean of the '
        'worst 10%%, or a sum such as "0.5*Mean() + 0.5*CVaR(0.1)"',
    )
    question.add_argument(
        "--lower-is-better", action="store_true", help="for costs, delays and failures"
    )
    add = question.add_mutually_exclusive_group().add_argument
    add("--support", metavar="1,2,3", help="every value that a reward can take, as on a scale")
    add("--best", metavar="VALUE", help="the best possible reward (default: the best seen)")

    add = advise.add_argument_group("the answer").add_argument
    add("--next", metavar="N", type=int, default=10, help="how many plays to plan (default: 10)")
    add("--seed", metavar="S", type=int, help="repeat an earlier answer (default: a new seed)")
    add("--json", action="store_true", help="print JSON, and any warnings on standard error")
    add("--report", metavar="FILE.html", help="also write a page with the table and figures")
    return parser


def parse_options(argv: Sequence[str]) -> Options:
    given = _parser().parse_args(list(_attach_values(argv)))
    if not 0 <= given.next <= MOST_PICKS:
        raise ValueError(f"--next must be from 0 to {MOST_PICKS:,}, got {given.next}")
    if given.seed is not None and given.seed < 0:
        raise ValueError(f"--seed must be 0 or more, got {given.seed}")
    risk = parse_risk(given.risk)
    if given.lower_is_better:
        check_for_costs(risk)
    log = check_path(given.log)
    checked: dict[str, Any] = {
        "log": log,
        "arms": _labels(given.arms),
        "risk": risk,
        "support": None if given.support is None else _support(given.support),
        "best": None if given.best is None else _number("--best", given.best, given.decimal),
        "seed": secrets.randbelow(10**6) if given.seed is None else given.seed,
        "report": None if given.report is None else _report_path(given.report, log),
    }
    return Options(**vars(given) | checked)


def _attach_values(argv: Sequence[str]) -> Iterator[str]:
    """Write `--support -1,0` as `--support=-1,0`, or argparse takes the value for an option."""
    words = list(argv)
    while words:
        word = words.pop(0)
        if word in _TAKE_A_MINUS and words and not words[0].startswith("--"):
            word += f"={words.pop(0)}"
        yield word


def _labels(text: str) -> list[str]:
    cells = csv.reader(text.splitlines(), skipinitialspace=True)
    return [label.strip() for row in cells for label in row if label.strip()]


def _number(option: str, text: str, decimal: str | None) -> float:
    (value,) = parse_numbers([text.strip()], "," if decimal == "," and "," in text else ".")
    if np.isnan(value):
        raise ValueError(f"{option} takes plain numbers, got {reprlib.repr(text)}")
    return float(value)


def _support(text: str) -> list[float]:
    cells = text.split(";" if ";" in text else ",")
    # A comma that separates nothing can only be a decimal mark.
    values = [_number("--support", cell, ",") for cell in cells if cell.strip()]
    if len(set(values)) < max(len(values), 2):
        raise ValueError(
            f"--support must list two or more values, each once, got {reprlib.repr(text)}; "
            'write 1,2,3, or with decimal commas "0,5;1;1,5"'
        )
    return values


def _report_path(text: str, log: Path) -> Path:
    report = check_path(text)
    if report.exists() and report.samefile(log):
        raise ValueError(f"--report {report} is the log itself; name another file")
    # A slip of the shell's completion must not replace some other table.
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report must name a file that ends in .html, got {text!r}")
    if not report.parent.is_dir():
        raise ValueError(f"--report cannot go in {report.parent}: there is no such folder")
    return report
