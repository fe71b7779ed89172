"""What a fork does to agents. Neither a held lock nor a SQLite connection may reach the child."""

import os
import threading
import weakref
from typing import Protocol


class Forkable(Protocol):
    def _prepare_for_fork(self) -> None: ...
    def _go_on_in_parent(self) -> None: ...
    def _go_on_in_child(self) -> None: ...


_AGENTS: weakref.WeakSet[Forkable] = weakref.WeakSet()
_FORKING = threading.RLock()
_prepared: list[Forkable] = []


def watch_forks(agent: Forkable) -> None:
    with _FORKING:
        _AGENTS.add(agent)


def _before() -> None:
    _FORKING.acquire()
    for agent in list(_AGENTS):
        agent._prepare_for_fork()
        _prepared.append(agent)


def _in_parent() -> None:
    while _prepared:
        _prepared.pop()._go_on_in_parent()
    _FORKING.release()


def _in_child() -> None:
    while _prepared:
        _prepared.pop()._go_on_in_child()
    _FORKING.release()


# This comes after the compiler's own hook, and so runs before it: a thread that is in an agent's
# method may yet have to compile.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
