"""The files that riskts writes: netCDF datasets and study folders."""

from riskts.storage.netcdf import load, save

__all__ = ["load", "save"]
