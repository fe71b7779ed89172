"""How much work to give a kernel at once. It is deaf to Ctrl-C, so it must return often."""

import time
from collections.abc import Iterator

SECONDS_PER_CALL = 0.05


class Pace:
    def __init__(self) -> None:
        self._steps, self._start, self._began = 16, 0, 0.0

    def next_stop(self, start: int, end: int) -> int:
        """Where the call that begins at step `start` should stop, judging by the last one."""
        now = time.perf_counter()
        if start > self._start:
            affordable = (start - self._start) * SECONDS_PER_CALL / max(now - self._began, 1e-6)
            self._steps = max(1, int(min(affordable, 64 * self._steps)))
        self._start, self._began = start, now
        return min(start + self._steps, end)


def in_slices(end: int) -> Iterator[slice]:
    """Slices that cover `end` steps, each of which should take one call's time."""
    pace, start = Pace(), 0
    while start < end:
        stop = pace.next_stop(start, end)
        yield slice(start, stop)
        start = stop
