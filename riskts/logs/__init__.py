"""Reading users' tables of results."""

from riskts.logs.reader import read_log

__all__ = ["read_log"]
