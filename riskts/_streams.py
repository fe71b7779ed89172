"""Lending a NumPy Generator to a kernel.

numba's own way takes about 15 µs a call, and in a kernel without reference counting it never lets
go of the Generator. So kernels take its addresses instead, and the caller keeps it alive.
"""

import ctypes
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.random import Generator

GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


class Loan(NamedTuple):
    """The fields are named as in numba's model of a bit generator."""

    state: int
    fnptr_next_uint64: int
    fnptr_next_uint32: int
    fnptr_next_double: int


_FUNCTIONS: dict[type, list[Any]] = {}


def lend(rng: Generator) -> Loan:
    if not isinstance(rng, Generator):
        raise TypeError(f"rng must be a numpy.random.Generator, got {rng!r}")
    kind, interface = type(rng.bit_generator), rng.bit_generator.ctypes
    if kind not in _FUNCTIONS:
        functions = interface.next_uint64, interface.next_uint32, interface.next_double
        _FUNCTIONS[kind] = [ctypes.cast(each, ctypes.c_void_p).value for each in functions]
    return Loan(interface.state_address, *_FUNCTIONS[kind])


def borrow(loan: Any) -> Generator:
    """In a kernel, the Generator that was lent. A kernel that runs interpreted gets it as it is."""
    return loan


@overload(borrow, jit_options={"_nrt": False}, strict=False)
def _borrow_compiled(loan: Any) -> Any:
    return lambda loan: _assemble(loan)


@intrinsic
def _assemble(_: Any, loan: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(
            context, builder
        )
        for name, address in zip(
            Loan._fields, cgutils.unpack_tuple(builder, *operands), strict=True
        ):
            setattr(bits, name, address)
        generator = cgutils.create_struct_proxy(GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return GENERATOR(loan), emit
