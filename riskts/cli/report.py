"""The answer as one HTML page that needs no other file and no network."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from riskts import plots
from riskts._version import __version__
from riskts.cli import wording
from riskts.cli.advice import Advice
from riskts.storage.files import replace_file

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Exhibit(NamedTuple):
    plot: Callable[..., Figure]
    question: str
    how_to_read: str


EXHIBITS = (
    Exhibit(
        plots.plot_posterior,
        "How good is each arm?",
        "Each dot is an arm's estimate and its line the interval; the less the lines overlap, the "
        "surer the ranking. The curves above show the same in full: a steep one is an arm that is "
        "known well. P(best) is the chance of being best.",
    ),
    Exhibit(
        plots.plot_risk_profile,
        "Does the choice depend on caution?",
        "On the left, arms are judged by their few worst results alone, and on the right by their "
        "mean. If one arm is on top all along the lower panel, it suits the cautious and the bold "
        "alike. The far left rests on very few rows.",
    ),
    Exhibit(
        plots.plot_learning,
        "Has the answer settled?",
        "This is the answer as it stood while the rows came in, in the order of the file. If the "
        "lines of the lower panel still cross near the right edge, more rows may change it.",
    ),
    Exhibit(
        plots.plot_predictive,
        "Does the model fit?",
        "Each arm's coloured curve should lie among the grey ones, which the model simulated, and "
        "its path beside that should stay in the grey band. DRIFT means that early rows differ "
        "from late ones, as when the season or the site changed, or the file is sorted by result.",
    ),
)


def write_report(advice: Advice, path: Path) -> None:
    source = resources.files("riskts.cli").joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    shown = wording.table(advice)
    exhibits = EXHIBITS if advice.summary.n.any() else ()
    page = template.render(
        name=advice.options.log.name,
        setting=wording.setting(advice),
        verdict=wording.verdict(advice),
        picks=len(advice.next),
        plan=wording.plan(advice),
        warnings=advice.warnings,
        headings=shown.columns,
        rows=shown.to_numpy(),
        key=wording.key(shown),
        exhibits=[(exhibit, _draw(exhibit, advice)) for exhibit in exhibits],
        assumptions=wording.ASSUMPTIONS,
        version=__version__,
    )
    replace_file(path, page.encode(errors="replace"))


def _draw(exhibit: Exhibit, advice: Advice) -> str:
    """The figure as SVG in base 64. Its text stays text, so the browser's fonts draw any script."""
    options, drawing = advice.options, io.StringIO()
    style = {"svg.fonttype": "none", "svg.hashsalt": "riskts"}
    with plt.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = exhibit.plot(
            advice.agent, rng=options.seed, negate=options.lower_is_better, label=options.reward
        )
        figure.savefig(drawing, format="svg", metadata={"Date": None})
        plt.close(figure)
    svg = _ILLEGAL_IN_XML.sub("\N{REPLACEMENT CHARACTER}", drawing.getvalue())
    return base64.b64encode(svg.encode(errors="replace")).decode()
