"""The decorators of compiled code.

Kernels work on NamedTuples of arrays that Python owns. They never allocate, so they are compiled
without reference counting, which would otherwise cost more than a Beta draw.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from riskts._native.cache import keep_on_disk
from riskts._native.compiling import compile_kernel, require_compiler

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, for calls from Python. Releases the GIL and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return cast(Function, functools.wraps(function)(lambda *_, **__: require_compiler()))
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher.compile = functools.partial(compile_kernel, dispatcher.compile)
    keep_on_disk(dispatcher)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Let kernels call `function`. From Python it remains a plain function."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A `helper` that is merged into its callers, so that its state is never copied."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def generic(stub: Callable[..., Result]) -> "functools._SingleDispatchCallable[Result]":
    """`functools.singledispatch` that kernels can call too, for cases registered on NamedTuples."""
    function = functools.singledispatch(stub)
    overload(function, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(
        lambda state, *_: function.dispatch(state.instance_class)
    )
    return function
