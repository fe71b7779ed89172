"""What riskts asks of numba: cached kernels, dispatch on state, and calls by address."""

from riskts._native.hooks import BOUND, READ_ONLY_FLOATS, Hook, cause_of, numbers_read
from riskts._native.kernels import generic, helper, inline, kernel

__all__ = [
    "BOUND",
    "READ_ONLY_FLOATS",
    "Hook",
    "cause_of",
    "generic",
    "helper",
    "inline",
    "kernel",
    "numbers_read",
]
