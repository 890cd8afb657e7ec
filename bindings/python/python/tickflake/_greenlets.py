"""Waiting and logging in a process that gevent or eventlet has patched.

There the locks and sockets of log handlers belong to one thread's hub, and using them from a thread
of the library's can hang every greenlet. So such a thread only queues its warnings.
"""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

# The relay polls, since nothing that wakes a hub from another thread is common to both libraries.
_POLL_SECONDS = 0.2

_queued: deque[tuple[int, str]] = deque(maxlen=1000)
_relay_pid: int | None = None


def green_sleep() -> Callable[[float], None] | None:
    """The sleep that lets other greenlets run, if the process is patched."""
    gevent, eventlet = map(sys.modules.get, ("gevent.monkey", "eventlet.patcher"))
    if gevent and gevent.is_module_patched("time"):
        return time.sleep
    return time.sleep if eventlet and eventlet.is_monkey_patched("time") else None


def start_relay() -> None:
    """Called before a claim, and so before the library has a thread."""
    global _relay_pid
    if _relay_pid != os.getpid() and green_sleep():
        _relay_pid = os.getpid()
        threading.Thread(target=_relay, name="tickflake-log", daemon=True).start()


def log(is_error: bool, message: str) -> None:
    level = logging.ERROR if is_error else logging.WARNING
    if _relay_pid == os.getpid():
        _queued.append((level, message))
    else:
        logging.getLogger("tickflake").log(level, message)


def flush() -> None:
    while _queued:
        logging.getLogger("tickflake").log(*_queued.popleft())


def _relay() -> None:
    # Greenlets outlive a fork, and the child starts a relay of its own.
    pid = os.getpid()
    while pid == os.getpid():
        flush()
        time.sleep(_POLL_SECONDS)
