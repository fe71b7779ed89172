import re
from collections import Counter
from pathlib import Path

import pytest
from scipy import stats

CLEAR = {"A": [0] * 60, "B": [1] * 60, "C": [0] * 60}


@pytest.mark.parametrize("floor", [["0.1"], ["10%"], ["0,1", "--decimal", ","]])
def test_every_arm_gets_the_floor_in_the_split_and_in_the_plan(advise, floor):
    answer = advise(CLEAR, "--json", "--next", "20", "--floor", *floor).json
    assert answer["allocation"] == pytest.approx({"A": 0.1, "B": 0.8, "C": 0.1})
    assert Counter(answer["next"]) == {"A": 2, "B": 16, "C": 2}


def test_the_rest_goes_by_the_chance_of_being_played(advise):
    answer = advise({"A": [1, 0, 0], "B": [1, 1, 0]}, "--json", "--floor", "0.05").json
    ahead = stats.beta(3, 2).expect(stats.beta(2, 3).cdf)
    assert answer["allocation"]["B"] == pytest.approx(0.05 + 0.9 * ahead, abs=4 * 0.006)


def test_a_new_arm_gets_an_even_share_and_costs_keep_their_sense(advise):
    options = "--json", "--floor", "0", "--arms", "D", "--lower-is-better"
    shares = advise(CLEAR, *options).json["allocation"]
    assert (shares["B"], shares["D"]) == (0, 0.25)


def test_the_text_and_the_report_show_the_split(advise):
    text = advise(CLEAR, "--floor", "0.05", "--report", "page.html").text
    assert re.search("Arm Share B 90.0% [AC] 5.0% [AC] 5.0% Each arm gets at least 5%", text)
    assert "How to split the traffic" in Path("page.html").read_text("utf-8")
    assert "allocation" not in advise(CLEAR, "--json").json


@pytest.mark.parametrize(
    ("floor", "message"),
    [
        ("0.34", "at most 1/3"),
        ("5", "0.05 or 5%"),
        ("-0.1", "0.05 or 5%"),
        ("low", "plain numbers"),
    ],
)
def test_a_floor_that_cannot_be_is_refused(advise, floor, message):
    assert message in advise(CLEAR, "--floor", floor).refusal
