"""The progress bar."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm import tqdm

Report: TypeAlias = Callable[[int], None]
"""Takes the rounds played since its last call. It raises to stop the work."""

_LONG_WORK_SECONDS = 1.0


class _Bar(tqdm):
    monitor_interval = 0  # its thread would outlive the bar, and make a later fork unsafe


@contextmanager
def progress_bar(shown: bool | None, rounds: int, done: int) -> Iterator[Report]:
    """Count up from `done` to `rounds`. With `shown=None`, only on long work that is watched."""
    if shown is False or (shown is None and not _is_watched()):
        yield lambda _: None
        return
    lock = threading.Lock()
    with _Bar(
        total=rounds,
        initial=done,
        unit=" rounds",
        unit_scale=True,
        miniters=1,
        mininterval=0.2,
        smoothing=0.05,
        dynamic_ncols=True,
        delay=0 if shown else _LONG_WORK_SECONDS,
    ) as bar:

        def advance(played: int) -> None:
            with lock:
                bar.update(played)

        yield advance


def _is_watched() -> bool:
    in_notebook = "ipykernel" in sys.modules
    return sys.stderr is not None and (in_notebook or sys.stderr.isatty())
