"""The command line, parsed and checked before the log is read."""

import argparse
import csv
import math
import reprlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from riskts._version import __version__
from riskts.cli.expression import check_for_costs, parse_risk
from riskts.logs.cells import parse_number
from riskts.logs.request import Request, check_request
from riskts.risks import Risk
from riskts.storage.files import check_path

MOST_PICKS, USUAL_PICKS = 100_000, 10
_TAKE_A_MINUS = ("--risk", "--support", "--best", "--worst", "--arms", "--control", "--tolerance")
_EXAMPLES = """\
examples:
  riskts advise trial.xlsx --arm variety --reward yield --block year,site
  riskts advise daily.csv --reward orders --trials visitors --control old
  riskts advise a.csv b.csv --reward ms --lower-is-better --risk "VaR(0.01)"
"""


@dataclass(frozen=True)
class Options:
    """What `riskts advise` was asked. `support`, `best` and `worst` have the file's sign."""

    request: Request
    new_arms: list[str]
    risk: Risk
    lower_is_better: bool
    control: str | None
    tolerance: float
    support: list[float] | None
    best: float | None
    worst: float | None
    next: int | None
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
        usage="riskts advise LOG [LOG ...] [options]",
        description="Read a table of results. Say which arm (treatment, variety, supplier) is\n"
        "best, and whether to stop or go on.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    add = advise.add_argument_group("the files").add_argument
    add(
        "logs",
        metavar="LOG",
        nargs="+",
        help="CSV, .xlsx or Parquet. Several files are one log; with no arm column, each is an arm",
    )
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the one with the columns)")
    add("--encoding", metavar="E", default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--decimal", metavar=",", help="the decimal mark (default: .)")

    add = advise.add_argument_group("the columns").add_argument
    add("--arm", metavar="COL", default="arm", help="the column of arms (default: arm)")
    add("--reward", metavar="COL", default="reward", help="the column of results (default: reward)")
    add("--wide", action="store_true", help="each arm has a column of its own")
    add(
        "--arms",
        metavar="A,B,C",
        default="",
        help="arms with no rows yet; with --wide, the columns",
    )
    add("--count", metavar="COL", help="a row stands for this many equal rows")
    add("--trials", metavar="COL", help="the reward is the successes in this many trials")
    add(
        "--block",
        metavar="COL[,COL]",
        action="append",
        default=[],
        help="conditions to compare the arms within: a year, a site, a day",
    )
    add("--unit", metavar="COL", help="whose row it is, if a user or patient has several")

    add = advise.add_argument_group("the rows").add_argument
    add(
        "--where",
        metavar="COL=VALUE",
        action="append",
        help="keep only these rows, or with COL!=VALUE all others; may be repeated",
    )
    add(
        "--drop-missing",
        action="store_true",
        help="drop and count rows whose reward is empty or NA",
    )

    add = advise.add_argument_group("the question").add_argument
    add(
        "--risk",
        metavar="EXPR",
        default="Mean()",
        help='what to judge arms by: "Mean()" (the default), "CVaR(0.1)" for the mean of the '
        'worst 10%%, or a sum such as "0.5*Mean() + 0.5*CVaR(0.1)"',
    )
    add("--lower-is-better", action="store_true", help="for costs, delays and failures")
    add("--control", metavar="ARM", help="also give each arm's lift over this one")
    add(
        "--tolerance",
        metavar="X",
        default="0",
        help="a difference too small to matter (default: 0)",
    )

    limits = advise.add_argument_group("what rewards are possible, if you know")
    add = limits.add_mutually_exclusive_group().add_argument
    add("--support", metavar="1,2,3", help="every value that a reward can take, as on a scale")
    add("--best", metavar="VALUE", help="the best possible reward")
    limits.add_argument("--worst", metavar="VALUE", help="the worst possible reward")

    add = advise.add_argument_group("the answer").add_argument
    add("--next", metavar="N", type=int, help=f"how many plays to plan (default: {USUAL_PICKS})")
    add("--seed", metavar="S", type=int, help="repeat an earlier answer (default: a new seed)")
    add("--json", action="store_true", help="print JSON, and any warnings on standard error")
    add("--report", metavar="FILE.html", help="also write a page with the tables and figures")
    return parser


def parse_options(argv: Sequence[str]) -> Options:
    given = _parser().parse_args(list(_attach_values(argv)))
    if not 0 <= (given.next or 0) <= MOST_PICKS:
        raise ValueError(f"--next must be from 0 to {MOST_PICKS:,}, got {given.next}")
    if given.seed is not None and given.seed < 0:
        raise ValueError(f"--seed must be 0 or more, got {given.seed}")
    if given.worst is not None and given.support is not None:
        raise ValueError("--worst is not allowed with --support, which gives the worst reward too")
    if (tolerance := _number("--tolerance", given.tolerance, given.decimal)) < 0:
        raise ValueError(f"--tolerance must be 0 or more, got {given.tolerance}")
    risk = parse_risk(given.risk)
    if given.lower_is_better:
        check_for_costs(risk)
    request = _request(given)
    return Options(
        request,
        [] if given.wide else _labels(given.arms),
        risk,
        given.lower_is_better,
        given.control,
        tolerance,
        None if given.support is None else _support(given.support),
        None if given.best is None else _number("--best", given.best, given.decimal),
        None if given.worst is None else _number("--worst", given.worst, given.decimal),
        given.next,
        secrets.randbelow(10**6) if given.seed is None else given.seed,
        given.json,
        None if given.report is None else _report_path(given.report, request.paths),
    )


def _request(given: argparse.Namespace) -> Request:
    return check_request(
        given.logs,
        given.arm,
        given.reward,
        sheet=given.sheet,
        wide=given.wide,
        arms=_labels(given.arms) if given.wide else None,
        where=given.where,
        count=given.count,
        trials=given.trials,
        block=[name for names in given.block for name in _labels(names) or [names]],
        unit=given.unit,
        drop_missing=given.drop_missing,
        encoding=given.encoding,
        decimal=given.decimal,
    )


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
    value = parse_number(text.strip(), "," if decimal == "," and "," in text else ".")
    if math.isnan(value):
        raise ValueError(f"{option} takes plain numbers, got {reprlib.repr(text)}")
    return value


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


def _report_path(text: str, logs: list[Path]) -> Path:
    report = check_path(text)
    if report.exists() and any(map(report.samefile, logs)):
        raise ValueError(f"--report {report} is the log itself; name another file")
    # A slip of the shell's completion must not replace some other table.
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report must name a file that ends in .html, got {text!r}")
    if not report.parent.is_dir():
        raise ValueError(f"--report cannot go in {report.parent}: there is no such folder")
    return report
