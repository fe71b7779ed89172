"""Structured arrays for kernels that run interpreted, where a record must have attributes."""

from functools import cache
from typing import Any

import numpy as np


class _Records(np.recarray):
    __getattribute__ = np.ndarray.__getattribute__
    __getattr__ = np.recarray.__getattribute__
    structures: Any = None  # the same memory, for ctypes. A slice or a copy goes without.

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and self.structures is not None:
            return self.structures[key]
        return super().__getitem__(key)


def with_attributes(array: Any) -> Any:
    """A `recarray` view of `array`, whose records are read and written many times as fast."""
    records = array.view(_Records)
    if array.flags.carray:
        records.structures = (_structure(array.dtype) * len(array)).from_buffer(array)
    return records


@cache
def _structure(dtype: np.dtype) -> Any:
    plain: Any = np.ctypeslib.as_ctypes_type(dtype)
    by_name = {"__getitem__": plain.__getattribute__, "__setitem__": plain.__setattr__}
    return type("Record", (plain,), by_name)
