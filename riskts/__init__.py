"""Risk-aware Thompson sampling: bandits where the average is not what matters.

The names exported here are the public interface. The modules behind them may change.
"""
# ruff: noqa: F403

import importlib
from typing import Any

from riskts._version import __version__ as __version__
from riskts.agent import *
from riskts.arms import *
from riskts.diagnostics import *
from riskts.models import *
from riskts.policies import *
from riskts.risks import *
from riskts.simulation import *
from riskts.storage import *
from riskts.theory import *


def __getattr__(name: str) -> Any:
    # matplotlib takes a second to import, so the plots load on first use.
    if name.startswith("plot_"):
        return getattr(importlib.import_module("riskts.plots"), name)
    raise AttributeError(f"module 'riskts' has no attribute {name!r}")
