"""netCDF files and reward logs."""

from riskts.storage.logs import read_log
from riskts.storage.netcdf import load, save

__all__ = ["load", "read_log", "save"]
