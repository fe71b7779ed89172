"""Means and errors over the runs of a result, as tables and plots both take them."""

import numpy as np
import xarray as xr
from scipy import special


def replicates(data: xr.DataArray) -> xr.DataArray:
    """`data` with its independent repeats along one dim, `replicate`.

    They are the runs or, where there are instances, each instance's mean over its runs: runs on
    one instance say nothing of how much the instances differ.
    """
    data = data.drop_vars(["instance", "run"], errors="ignore")
    if "run" not in data.dims:
        data = data.expand_dims("run")
    if "instance" in data.dims:
        return data.mean("run", keep_attrs=True).rename(instance="replicate")
    return data.rename(run="replicate")


def estimate(data: xr.DataArray) -> xr.Dataset:
    """The `mean` of the replicates, its standard error `se`, and Student's 95% `low` and `high`.

    The errors of a single replicate are NaN. The NaN with which `xr.concat` pads is left out.
    """
    values = replicates(data)
    count = values.count("replicate")
    mean = values.mean("replicate")
    freedom = (count - 1).where(count > 1)
    se = np.sqrt(((values - mean) ** 2).sum("replicate") / freedom / count)
    margin = special.stdtrit(freedom, 0.975) * se
    return xr.Dataset({"mean": mean, "se": se, "low": mean - margin, "high": mean + margin})
