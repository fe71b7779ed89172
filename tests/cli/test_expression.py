import inspect

import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskts as rt
from riskts import risks
from riskts.cli.expression import check_for_costs, parse_risk
from riskts.cli.meaning import MEANINGS, in_words


@pytest.mark.parametrize(
    ("text", "risk"),
    [
        ("Mean()", rt.Mean()),
        (" mean ", rt.Mean()),
        ("cvar(ALPHA=.1)", rt.CVaR(0.1)),
        ("CVAR(1/4)", rt.CVaR(0.25)),
        ("Entropic(−2)", rt.Entropic(-2)),
        ("0.5*Mean() + 0.5*CVaR(0.1)", 0.5 * rt.Mean() + 0.5 * rt.CVaR(0.1)),
        ("(Mean + CVaR(0.1)) / 2", 0.5 * rt.Mean() + 0.5 * rt.CVaR(0.1)),
        ("Mean() -\n Variance()*3", rt.Mean() - 3 * rt.Variance()),
        ("-Variance()", -rt.Variance()),
    ],
)
def test_an_expression_is_the_functional_that_python_would_make(text, risk):
    assert parse_risk(text) == risk


def test_every_functional_that_takes_only_numbers_can_be_written_and_has_words():
    public = {name for name in risks.__all__ if inspect.isclass(getattr(risks, name))}
    assert set(MEANINGS) == public - {"Risk", "Shortfall", "OCE", "Distortion"}
    for name in MEANINGS.keys() - {"Constrained"}:
        takes_arguments = bool(inspect.signature(getattr(risks, name)).parameters)
        risk = parse_risk(f"{name.upper()}({'0.25' * takes_arguments})")
        assert type(risk).__name__ == name
        assert parse_risk(repr(risk)) == risk
        assert in_words(risk, False).startswith(("the ", "a "))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "not one of the functionals Mean, CVaR"),
        ("Mean().__class__", "write a sum"),
        ("CVaR(9**9**9)", "write a sum"),
        ("(" * 10_000 + "Mean()" + ")" * 10_000, "up to 300 characters"),
        ("-" * 10_000 + "Mean()", "up to 300 characters"),
        ("(" * 300, "write a sum"),
        ("", "write a sum"),
        ("0.1", "write a sum"),
        ("Mean() + 1", "write a sum"),
        ("Mean() * Mean()", "write a sum"),
        ("CVaR(5%)", "write a sum"),
        ("CVaR('0.1')", "write a sum"),
        ("CVaR(True)", "write a sum"),
        ("CVaR(Mean())", "write a sum"),
        ("CVaR", r"write CVaR\(alpha\)"),
        ("CVaR(0,1)", "decimal points"),
        ("CVaR(95)", "alpha"),
        ("Mean()/0", "division by zero"),
        ("1e999*Mean()", "finite"),
        ("0*Mean()", "zero for every arm"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_in_one_line(advise, text, message):
    with pytest.raises(ValueError, match=message):
        parse_risk(text)
    assert len(advise({"A": [1]}, "--risk", text).refusal) < 350


def test_nothing_is_evaluated(advise, tmp_path):
    assert advise({"A": [1]}, "--risk", "open('made', 'w')").refusal
    assert not (tmp_path / "made").exists()


@given(st.lists(st.sampled_from([*"()+-*/,=. 01e\0", "Mean", "CVaR(", "alpha"])).map("".join))
def test_any_text_gives_a_functional_or_a_refusal(text):
    try:
        outcome = parse_risk(text)
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, risks.Risk) or outcome.startswith("--risk")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ProbabilityAtLeast(200)", "its threshold"),
        ("Sharpe()", "its target"),
        ("Sortino()", "its target"),
        ("Mean() - Semivariance(3)", "its target"),
        ("CPT()", "its reference"),
        ("Variance()", "MeanVariance"),
        ("Mean() + 2*Variance()", "MeanVariance"),
        ("VaR(0.99)", r"write VaR\(0\.01\)"),
        ("Mean() + CVaR(0.95)", r"write CVaR\(0\.05\)"),
    ],
)
def test_costs_refuse_what_would_mean_the_opposite(text, message):
    with pytest.raises(ValueError, match=message):
        check_for_costs(parse_risk(text))


@pytest.mark.parametrize(
    ("text", "for_rewards", "for_costs"),
    [
        ("CVaR(0.05)", "the mean of the lowest 5%", "the mean of the highest 5%"),
        ("CVaR(1)", "the mean of the lowest 100%", "the mean of the highest 100%"),
        ("UpperCVaR(0.07)", "the mean of the highest 7%", "the mean of the lowest 7%"),
        (
            "VaR(0.5)",
            "the value that cuts off the lowest 50%",
            "the value that cuts off the highest 50%",
        ),
        *(
            (
                text,
                f"the mean{comma} minus 2 times the variance",
                f"the mean{comma} plus 2 times the variance",
            )
            for text, comma in [("MeanVariance(2)", ""), ("Mean() - 2*Variance()", ",")]
        ),
    ],
)
def test_the_words_follow_the_sign_of_the_file(text, for_rewards, for_costs):
    risk = parse_risk(text)
    check_for_costs(risk)
    assert (in_words(risk, False), in_words(risk, True)) == (for_rewards, for_costs)


def test_a_constraint_takes_functionals():
    risk = parse_risk("constrained(mean, 0.5*cvar(.1) + 0.5*VaR(0.2), AT_LEAST=-3, penalty=2)")
    assert risk == rt.Constrained(rt.Mean(), 0.5 * rt.CVaR(0.1) + 0.5 * rt.VaR(0.2), -3, 2)
    assert parse_risk(repr(risk)) == risk
    assert in_words(risk, False).startswith("the mean, less 2 times any shortfall below -3 of (0.5")
    with pytest.raises(ValueError, match="constraint must be a functional"):
        parse_risk("Constrained(Mean(), 0.1, 3)")
    with pytest.raises(ValueError, match="at_least would apply to minus the costs"):
        check_for_costs(risk)
