"""Under gevent and eventlet, other greenlets go on running."""

from pathlib import Path

import pytest
from support import finish, script

PATCHES = {
    "gevent": "from gevent import monkey; monkey.patch_all()",
    "eventlet": "import eventlet; eventlet.monkey_patch()",
}


@pytest.mark.parametrize("library", PATCHES)
def test_a_claim_lets_others_run(tmp_path: Path, library: str) -> None:
    """Only the other greenlet can free the node that the claim waits for."""
    code = f"""
        {PATCHES[library]}
        import pathlib, threading, tickflake

        holder, waiter = (
            tickflake.Generator(pathlib.Path("ids"), node=1, claim_timeout=60) for _ in range(2)
        )
        first = holder.next_id()
        threading.Timer(0.3, holder.close).start()
        print("rose:", waiter.next_id() > first)
    """
    assert "rose: True" in finish(script(tmp_path, code), cwd=tmp_path)


@pytest.mark.parametrize("library", PATCHES)
def test_a_handler_that_yields_runs_in_the_hubs_thread(tmp_path: Path, library: str) -> None:
    """The new pool's warning comes from a thread of the library's."""
    code = f"""
        from _thread import get_native_id
        {PATCHES[library]}
        import logging, pathlib, time, tickflake

        threads = []

        class Yields(logging.Handler):
            def emit(self, record):
                time.sleep(0.01)
                if "made a new pool" in record.getMessage():
                    threads.append(get_native_id())

        logging.getLogger().addHandler(Yields())
        tickflake.configure(pathlib.Path("ids"))
        tickflake.next_id()
        while not threads:
            logging.warning("meanwhile")
            time.sleep(0.01)
        print("same thread:", threads == [get_native_id()])
    """
    assert "same thread: True" in finish(script(tmp_path, code), cwd=tmp_path)
