"""Releasing nodes in a process that exits without ending its interpreter.

In any other, the native module does so once the interpreter has ended.
"""

import atexit
import os
import signal
import sys

from . import _greenlets, _native

atexit.register(_greenlets.flush)
atexit.register(_native.stop_logging)

_watched: set[int] = set()


def watch() -> None:
    """Called before a claim. Only then is it known what kind of process this is."""
    if os.getpid() in _watched:
        return
    _watched.add(os.getpid())

    if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
        from multiprocessing.util import Finalize

        # Finalizers run after the worker has joined its threads, the lowest priority last.
        Finalize(None, _release, exitpriority=-sys.maxsize)
    if signals := sys.modules.get("celery.signals"):
        signals.worker_process_shutdown.connect(_release, weak=False)
    if (uwsgi := sys.modules.get("uwsgi")) and uwsgi.worker_id() == 0:
        _native.release_at_c_exit()
    if "uvicorn.server" in sys.modules:
        signal.raise_signal = _release_and_raise_signal


_original_raise_signal = signal.raise_signal


def _release_and_raise_signal(signal_number: int, /) -> None:
    """After its graceful shutdown, uvicorn raises SIGTERM again, which skips every exit handler."""
    # The default action does not terminate PID 1, which goes on to a normal exit.
    is_fatal = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and os.getpid() != 1
    if signal_number == signal.SIGTERM and is_fatal:
        _release()
    _original_raise_signal(signal_number)


def _release(**_: object) -> None:
    _native.release_all()
