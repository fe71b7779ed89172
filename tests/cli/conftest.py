import json
from typing import NamedTuple

import pandas as pd
import pytest

from riskts.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        """The output without its line breaks and padding."""
        assert self.status == 0, self.err
        return " ".join(self.out.split())

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def arms(self):
        return {arm["arm"]: arm for arm in self.json["arms"]}

    @property
    def refusal(self):
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1)
        return self.err


@pytest.fixture
def advise(tmp_path, monkeypatch, capsys):
    """Run the command on a log: its text, a table, the rewards of each arm, or its files."""
    monkeypatch.chdir(tmp_path)

    def run(log, *options):
        if isinstance(log, dict):
            rows = [f"{arm},{reward}\n" for arm, rewards in log.items() for reward in rewards]
            log = "arm,reward\n" + "".join(rows)
        elif isinstance(log, pd.DataFrame):
            log = log.to_csv(index=False)
        if not isinstance(log, list):
            (tmp_path / "log.csv").write_bytes(log if isinstance(log, bytes) else log.encode())
            log = ["log.csv"]
        status = main(["advise", *log, "--seed", "0", *options])
        return Outcome(status, *capsys.readouterr())

    return run
