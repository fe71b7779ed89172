"""Reward logs: tables with a row for each result, as spreadsheets save them."""

import csv
import io
import re
import reprlib
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from riskts._checks import Floats, Integers, flag
from riskts.logs.header import Header, find_header
from riskts.logs.misreads import refuse_misreads, too_many_cells
from riskts.storage.files import PathLike, check_path

MAX_BYTES = 10**9
_LISTED_LINES = 5
_GROUPED = re.compile(r"0|[-−]?[1-9]\d{0,2}(\.\d{3})?")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def read_log(
    path: PathLike,
    arm: str = "arm",
    reward: str = "reward",
    *,
    drop_missing: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read the arms and rewards of a text table, such as a spreadsheet saved as CSV.

    The header is the first row that holds both column names, in any letter case. Commas,
    semicolons, tabs or `|` separate the columns. Titles above the header, empty rows and other
    columns are passed over.

    Args:
        path: The file, of up to 1 GB.
        arm: The column that says which arm was played. Its cells stay text: `001` is not `1`.
        reward: The column of rewards: numbers, or TRUE and FALSE.
        drop_missing: Drop the rows whose reward is empty, which otherwise are an error.
        encoding: The file's text encoding, such as `"cp1252"` or `"utf-16"`.
        decimal: The decimal mark, `"."` or `","`. By default a point, but refused where every
            point might separate thousands.

    Returns:
        A DataFrame with the columns `arm` and `reward`, in the file's order. Its
            `attrs["dropped"]` counts the rows that `drop_missing` dropped.

    Raises:
        ValueError: If a column is missing or a row cannot be read. The message has the lines.
    """
    return parse_log(
        path, arm, reward, drop_missing=drop_missing, encoding=encoding, decimal=decimal
    ).table


@dataclass(frozen=True)
class Body:
    """The text below a log's header."""

    text: str
    header: Header

    def cells(self) -> pd.DataFrame:
        """Each row's `arm`, `reward` and `spill` (the cell past the header's last), as text."""
        header = self.header
        names = {header.arm: "arm", header.reward: "reward", header.width: "spill"}
        # pandas takes the table's width from its first row.
        ruler = header.separator * header.width
        try:
            cells = pd.read_csv(
                io.BytesIO(f"{ruler}\n{self.text}".encode()),
                sep=header.separator,
                header=None,
                usecols=list(names),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            raise ValueError(
                f'a quote (") opens on line {self.first_lines()[-1]} and is never closed'
            ) from error
        return cells.iloc[1:].reset_index(drop=True).rename(columns=names).map(str.strip)

    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n")

    def first_lines(self) -> Integers:
        """The line of the file on which each row starts. A quoted cell may span several."""
        lines = self.lines()
        if '"' not in self.text:
            return self.header.last_line + 1 + np.arange(len(lines))
        reader = csv.reader(lines, delimiter=self.header.separator, skipinitialspace=True)
        ends = [0]
        try:
            ends.extend(reader.line_num for _ in reader)
        except csv.Error:  # a cell too long for the csv module: the rest counts as one row
            ends.append(len(lines))
        return self.header.last_line + 1 + np.array(ends[:-1])

    def refuse(self, cells: pd.Series, problem: str, fix: str) -> NoReturn:
        """Raise an error that lists the lines of `cells`, which are indexed by row."""
        listed = cells.iloc[:_LISTED_LINES]
        lines = self.first_lines().take(listed.index, mode="clip")
        places = ", ".join(
            f"{line} ({reprlib.repr(cell)})" if cell else str(line)
            for line, cell in zip(lines, listed, strict=True)
        )
        more = f" and {len(cells) - len(listed):,} more" if len(cells) > len(listed) else ""
        raise ValueError(f"{problem} on line{'s' * (len(cells) > 1)} {places}{more}; {fix}")


@dataclass(frozen=True)
class Log:
    """What `read_log` returns, with the way back from its rows to the lines of the file."""

    table: pd.DataFrame
    body: Body
    body_rows: Integers
    dropped_arms: list[str]

    def line(self, row: int) -> int:
        return int(self.body.first_lines().take(self.body_rows[row], mode="clip"))


def parse_log(
    path: PathLike, arm: str, reward: str, *, drop_missing: bool, encoding: str, decimal: str | None
) -> Log:
    path = check_path(path)
    for name, value in {"arm": arm, "reward": reward, "encoding": encoding}.items():
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a name, given as a string, got {reprlib.repr(value)}")
    drop_missing = flag("drop_missing", drop_missing)
    if decimal not in (".", ",", None):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    try:
        text = _read_text(path, encoding)
        header = find_header(text, arm, reward)
        below = text.split("\n", header.last_line)[header.last_line :]
        return _parse_body(Body("".join(below), header), drop_missing, decimal)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_text(path: Path, encoding: str) -> str:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(
            f"a log can be up to 1 GB, got {size / 1e9:.2f} GB; keep only its two columns"
        )
    not_text = ValueError(
        f"this is not {encoding} text; name its encoding with --encoding (encoding= in Python), "
        "such as cp1252 or utf-16, or save it from the spreadsheet as CSV UTF-8"
    )
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeError:
        raise not_text from None
    except LookupError:
        raise ValueError(
            f"the encoding must be one such as utf-8, cp1252 or utf-16, got {encoding!r}"
        ) from None
    if "\0" in text:  # pandas would silently end the cell there
        raise not_text
    return text.removeprefix("\N{BYTE ORDER MARK}")


def _parse_body(body: Body, drop_missing: bool, decimal: str | None) -> Log:
    cells = body.cells()
    if len(spilt := cells.spill[cells.spill != ""]):
        body.refuse(spilt, *too_many_cells(body.header))
    refuse_misreads(body.lines(), body.header)

    cells = cells[(cells.arm != "") | (cells.reward != "")]
    if len(unnamed := cells.arm[cells.arm == ""]):
        body.refuse(unnamed, "the arm is empty", "name the arm on every row that has a reward")

    missing = cells.reward[cells.reward == ""]
    dropped_arms, cells = cells.arm[missing.index].unique().tolist(), cells.drop(missing.index)
    if decimal is None:
        _refuse_thousands_points(body, cells.reward)
    rewards = _rewards(body, cells.reward, decimal or ".")
    if len(missing) and not drop_missing:
        fix = "fill it in, or drop such rows with --drop-missing (drop_missing=True in Python)"
        body.refuse(missing, "the reward is empty", fix)

    table = pd.DataFrame({"arm": _labels(cells.arm), "reward": rewards})
    table.attrs["dropped"] = len(missing)
    return Log(table, body, cells.index.to_numpy(), dropped_arms)


def _labels(cells: pd.Series) -> pd.Series:
    """The arms. Spellings that look the same on screen all become the first of them."""
    codes, spellings = pd.factorize(cells)
    first: dict[str, str] = {}
    labels = [
        first.setdefault(unicodedata.normalize("NFC", label).replace("\xa0", " "), label)
        for label in spellings
    ]
    return pd.Series(np.array(labels, object)[codes], dtype=str)


def _refuse_thousands_points(body: Body, cells: pd.Series) -> None:
    """Where lists take semicolons, 1.234 is how a spreadsheet shows 1234."""
    if body.header.separator == "," or not all(map(_GROUPED.fullmatch, cells)):
        return
    pointed = cells[cells.str.contains(".", regex=False)]
    if len(pointed) and (body.header.separator == ";" or len(pointed) < len(cells)):
        fix = "if so remove them, and if they are decimal points pass --decimal . (decimal='.')"
        body.refuse(pointed, "the points may separate thousands", fix)


def _rewards(body: Body, cells: pd.Series, decimal: str) -> Floats:
    rewards = parse_numbers(cells, decimal)
    unread = np.isnan(rewards)
    if np.isin(rewards[~unread], (0, 1)).all():  # among measurements, a TRUE is a slip
        rewards[unread] = cells[unread].str.lower().map(_TRUTH_VALUES)
    if len(stray := cells[np.isnan(rewards)]):
        other, marks = (",", "commas") if decimal == "." else (".", "points")
        if np.isnan(parse_numbers(stray.iloc[:_LISTED_LINES], other)).all():
            fix = (
                "write plain numbers (1 and 0 for yes and no), with no units or thousands "
                "separators, and leave a missing reward empty"
            )
        else:
            fix = (
                f"if these are decimal {marks} pass --decimal {other} (decimal={other!r} in "
                "Python), and if they separate thousands remove them"
            )
        body.refuse(stray, "the reward is not a number", fix)
    return rewards


def parse_numbers(texts: Any, decimal: str) -> Floats:
    """Each text as a float, or NaN where it is not a finite number with that decimal mark."""
    spelt = pd.Series(texts, dtype=object).str.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":  # swapped, so that the point in 1.234 is refused and not guessed at
        spelt = spelt.str.translate(str.maketrans(",.", ".,"))
    readable = np.isfinite(pd.to_numeric(spelt, errors="coerce").astype(np.float64))
    # to_numeric may be off in the last digit; astype is exact.
    return spelt.where(readable).to_numpy(dtype=np.float64, copy=True)
