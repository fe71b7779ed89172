"""netCDF files and reward logs."""

from riskts.storage.netcdf import load, save

__all__ = ["load", "save"]
