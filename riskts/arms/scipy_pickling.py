"""Pickling SciPy's newer distributions, which do not survive it unaided.

Any `stats.Normal` comes back as the standard normal, and a transformed variable lacks its
parameters in a process that has never built one of its class.
"""

import copyreg
import sys
from functools import partial
from typing import Any


def mend_pickling() -> None:
    """Cover every such class that exists by now; `stats.make_distribution` adds more."""
    if stats := sys.modules.get("scipy.stats"):
        kinds = [kind for kind in stats.Normal.mro() if "_update_parameters" in vars(kind)]
        for kind in kinds:
            kinds.extend(kind.__subclasses__())
            copyreg.pickle(kind, _reduce)


def _reduce(variable: Any) -> Any:
    return _blank, (type(variable), list(getattr(variable, "_parameters", ()))), vars(variable)


def _blank(kind: type, parameters: list[str]) -> Any:
    """An instance to fill in. SciPy's constructor would have given the class these properties."""
    for name in parameters:
        if not hasattr(kind, name):
            setattr(kind, name, property(partial(_parameter, name)))
    return object.__new__(kind)


def _parameter(name: str, variable: Any) -> Any:
    return variable._parameters[name].copy()[()]
