import base64
import errno
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from riskts.cli import advice
from riskts.cli.exhibits import exhibits_for
from riskts.cli.flags import parse_flags
from riskts.cli.options import check_options


class Page(HTMLParser):
    """The tags, links and text of a report, and the text of each of its figures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text("utf-8"))
        drawings = [base64.b64decode(link.split(",")[1]) for link in self.links]
        self.figures = [
            [text.text for text in ElementTree.fromstring(drawing).findall(".//{*}text")]
            for drawing in drawings
        ]

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_report_stands_alone_keeps_labels_as_text_and_costs_in_their_sign(advise):
    labels = ["001", "$x_1$", "<b>", "{{7*7}}", "été 小麦"]
    rng = np.random.default_rng(0)
    costs = pd.DataFrame(
        {label: rng.uniform(500, 600, 12) + 20 * i for i, label in enumerate(labels)}
    )
    answer = advise(costs, "--wide", "--lower-is-better", "--report", "trial.html")
    assert answer.err == ""
    assert "Report: trial.html" in answer.text

    page = Page("trial.html")
    assert page.tags.count("figcaption") == len(page.figures) == 4
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    assert not {"b", "script", "link", "iframe"} & set(page.tags)
    assert not re.search(r"https?:|url\(|@import", "".join(page.texts))
    assert set(labels) <= set(page.texts)
    for words in ("independent", "rule for stopping", "Go on, for about"):
        assert words in "".join(page.texts)
    assert re.search(r"001 12 (5\d\d) ", answer.text)[1] in page.texts

    for texts in page.figures:
        assert all(any(text.startswith(label) for text in texts) for label in labels)
    for texts in page.figures[:3]:  # the last shows ranks
        assert any(re.fullmatch(r"[56]\d\d", text) for text in texts)
        assert not any(re.fullmatch(r"−\d\d\d", text) for text in texts)


def test_a_report_has_the_lift_and_the_blocks_and_keeps_their_names_as_text(advise):
    log = "<i>,<b>,B\n<u>,1,4\n<u>,3,6\nx,11,\nx,13,\n"
    advise(log, "--wide", "--block", "<i>", "--control", "<b>", "--report", "r.html")
    page = Page("r.html")
    assert not {"i", "b", "u"} & set(page.tags)
    text = " ".join(" ".join(page.texts).split())
    assert re.search(r"Against <b> Arm Lift .* B \+\d", text)
    assert re.search(r"<i> B <b> <u> 5\.?0* \(2\) 2\.?0* \(2\) x - 12\.?0* \(2\)", text)


@pytest.mark.parametrize(
    ("sign", "order", "questions"),
    [
        (1, "mixed", ["good", "settled", "drift"]),
        (-1, "mixed", ["good", "caution", "settled", "drift"]),  # now the rare results are the tail
        (1, "arm", ["good", "drift"]),
        (1, "reward", ["good"]),
    ],
)
def test_a_figure_that_says_nothing_is_left_out(tmp_path, sign, order, questions):
    rng = np.random.default_rng(0)
    revenue = (rng.random(1000) < 0.03) * rng.lognormal(size=1000)
    log = pd.DataFrame({"arm": ["A", "B"] * 500, "reward": sign * revenue})
    log = log if order == "mixed" else log.sort_values(order, kind="stable")
    log.to_csv(tmp_path / "log.csv")
    options = check_options(parse_flags(["advise", str(tmp_path / "log.csv")]))
    exhibits = exhibits_for(*advice.advise(options))
    for exhibit, word in zip(exhibits, questions, strict=True):
        assert word in exhibit.question


def test_one_plot_a_block_leaves_no_drift_to_show(tmp_path):
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["A", "B"])
    log.to_csv(tmp_path / "log.csv", index_label="block")
    flags = parse_flags(["advise", str(tmp_path / "log.csv"), "--wide", "--block", "block"])
    options = check_options(flags)
    assert "drift" not in str([*exhibits_for(*advice.advise(options))])


def test_a_report_before_any_results_has_the_plan_and_no_figures(advise):
    assert advise({}, "--arms", "A,B", "--report", "plan.html", "--json").json["next"]
    page = Page("plan.html")
    assert "What to play next (10 in all)" in page.texts
    assert not page.figures


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("./log.csv", "is the log itself"),
        ("link.html", "is the log itself"),
        ("other.csv", "ends in .html"),
        ("absent/report.html", "no such folder"),
    ],
)
def test_a_report_never_replaces_a_table(advise, report, message):
    Path("log.csv").touch()
    os.link("log.csv", "link.html")
    assert message in advise({"A": [1]}, "--report", report).refusal
    assert Path("log.csv").read_text() == "arm,reward\nA,1\n"


def test_a_full_disk_leaves_the_old_report(advise, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("old.html").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    refusal = advise({}, "--arms", "A", "--report", "old.html").refusal
    assert "could not write old.html: No space left on device" in refusal
    assert Path("old.html").read_text() == "old"
