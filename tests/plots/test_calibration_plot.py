import numpy as np
import pytest
import xarray as xr

import riskts as rt


def tree_with(ranks, draws=19):
    group = xr.Dataset({"rho": (("chain", "draw", "arm"), ranks[None])}, attrs={"draws": draws})
    return xr.DataTree.from_dict({"prior_sbc": group})


def band_of(ax):
    x, y = ax.collections[0].get_paths()[0].vertices.T
    return np.array([(y[x == at].min(), y[x == at].max()) for at in ax.lines[0].get_xdata()]).T


def escapes(ax):
    low, high = band_of(ax)
    curves = np.array([line.get_ydata() for line in ax.lines])
    return bool(((curves < low - 1e-9) | (curves > high + 1e-9)).any())


def test_the_right_prior_passes_and_a_wrong_one_fails():
    def plot(model):
        policy = rt.ThompsonSampling(rt.Mean(), model)
        tree = rt.calibration(policy, 2, horizon=20, runs=100, truth=rt.BetaModel(), rng=0)
        return rt.plot_calibration(tree)

    assert not escapes(plot(rt.BetaModel()))
    assert escapes(plot(rt.BetaModel(10, 1)))


def test_ranks_that_are_even_but_all_low_fail():
    ax = rt.plot_calibration(tree_with(np.arange(200)[:, None] % 10))
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(np.minimum(x, 1 - x))
    assert escapes(ax)


@pytest.mark.parametrize("arms", [1, 40])
def test_the_band_holds_all_arms_together_at_its_stated_rate(arms):
    rng, runs, studies = np.random.default_rng(0), 200, 2000
    low, high = band_of(rt.plot_calibration(tree_with(rng.integers(20, size=(runs, arms)))))
    counts = rng.multinomial(runs, np.full(20, 0.05), (studies, arms))
    excess = counts.cumsum(axis=-1) / runs - np.arange(1, 21) / 20
    held = ((excess >= low[1:] - 1e-9) & (excess <= high[1:] + 1e-9)).all(axis=(1, 2))
    # The band is itself simulated. A pointwise one would hold 65% for one arm.
    assert held.mean() == pytest.approx(0.95, abs=0.035)


def test_bad_input():
    with pytest.raises(TypeError, match="DataTree"):
        rt.plot_calibration(xr.Dataset())
    with pytest.raises(ValueError, match=r"prior_sbc.*\['posterior'\]"):
        rt.plot_calibration(xr.DataTree.from_dict({"posterior": xr.Dataset()}))
