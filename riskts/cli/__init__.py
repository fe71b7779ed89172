"""The `riskts` command."""

from riskts.cli.command import main

__all__ = ["main"]
