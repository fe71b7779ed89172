"""Pickling SciPy's newer distributions, which do not survive it unaided.

Any `stats.Normal` comes back as the standard normal, and a transformed variable lacks its
parameters in a process that has never built one of its class.
"""

import io
import pickle
from functools import partial
from typing import Any

import cloudpickle


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`, with any such distribution in `value` kept whole."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def reduce_call(kind: type, distribution: Any, *others: Any) -> tuple[Any, ...]:
    """The `__reduce__` of `kind(distribution, *others)`, for a pickler that is not ours."""
    if hasattr(distribution, "iccdf"):  # a mixture too, which holds such distributions
        return _call, (kind, dumps((distribution, *others)))
    return kind, (distribution, *others)


def is_variable(value: Any) -> bool:
    kinds = (kind for kind in type(value).__mro__ if "_update_parameters" in vars(kind))
    return any(kind.__module__.startswith("scipy.stats") for kind in kinds)


def reduce_variable(variable: Any) -> Any:
    return _blank, (type(variable), list(getattr(variable, "_parameters", ()))), vars(variable)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return reduce_variable(value) if is_variable(value) else super().reducer_override(value)


def _call(kind: type, arguments: bytes) -> Any:
    return kind(*pickle.loads(arguments))


def _blank(kind: type, parameters: list[str]) -> Any:
    """An instance to fill in. SciPy's constructor would have given the class these properties."""
    for name in parameters:
        if not hasattr(kind, name):
            setattr(kind, name, property(partial(_parameter, name)))
    return object.__new__(kind)


def _parameter(name: str, variable: Any) -> Any:
    return variable._parameters[name].copy()[()]
