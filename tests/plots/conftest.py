import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def _leave_matplotlib_as_found(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda *_, **__: pytest.fail("a plot called show"))
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before


@pytest.fixture
def awkward_labels():
    return ["$x_1", "$a$", r"$\oops$", "_x", "a/b", "<b>", "NA", "001", "été"]


@pytest.fixture
def shown_text():
    """Renders a figure, and gives the text on it that is not read as a formula."""

    def render(drawn):
        figure = drawn.figure
        figure.draw_without_rendering()
        return [
            text.get_text()
            for text in figure.findobj(plt.Text)
            if text.get_visible() and not (text.get_parse_math() and text.get_text().count("$") > 1)
        ]

    return render
