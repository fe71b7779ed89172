"""What surrounds every compilation that riskts starts."""

import itertools
import os
import secrets
import threading
from collections.abc import Callable
from typing import Any

import numba
from numba.core import bytecode, compiler_lock

COMPILING = threading.RLock()
"""A fork waits for this. A child forked half way would find numba's locks held for ever."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=COMPILING.acquire,
        after_in_parent=COMPILING.release,
        after_in_child=COMPILING.release,
    )


def with_unique_symbols(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """numba names symbols by counters that start afresh in each process.

    Code that two processes compiled for different records could then share a name, and a third
    that loads both would run one in place of the other.
    """
    identity = bytecode.FunctionIdentity
    with COMPILING, compiler_lock.global_compiler_lock:
        counter, identity._unique_ids = identity._unique_ids, itertools.count(secrets.randbits(48))
        try:
            return compile_for(signature)
        finally:
            identity._unique_ids = counter


def require_compiler() -> None:
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "riskts calls compiled code by its address, so it cannot run with NUMBA_DISABLE_JIT "
            "set; unset that variable"
        )
