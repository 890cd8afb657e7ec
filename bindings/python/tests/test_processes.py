"""Each process gets a node of its own, gives it back at a normal exit, and never hangs."""

import json
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest
from support import PATIENCE, Server, finish, holders, listening, node_of, outputs, script, started

import tickflake


def test_importing_leaves_the_gil_as_it_was(tmp_path: Path) -> None:
    code = "import sys, tickflake; print(sys._is_gil_enabled())"
    assert finish(script(tmp_path, code)) == str(not sysconfig.get_config_var("Py_GIL_DISABLED"))


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(tmp_path: Path, leased: dict[str, str], method: str) -> None:
    code = """
        import json, multiprocessing, sys, tickflake

        def work(ids, results, all_have_ids):
            issued = [tickflake.next_id() for _ in range(5_000)], ids.next_ids(5_000)
            all_have_ids.wait()
            results.put(issued)

        if __name__ == "__main__":
            context, ids = multiprocessing.get_context(sys.argv[1]), tickflake.Generator()
            own = [[tickflake.next_id()], [ids.next_id()]]
            args = ids, context.Queue(), context.Barrier(4)
            workers = [context.Process(target=work, args=args) for _ in range(4)]
            for worker in workers: worker.start()
            theirs = [issued for _ in workers for issued in args[1].get()]
            for worker in workers: worker.join()
            own[0].append(tickflake.next_id())
            print(json.dumps(own + theirs))
    """
    lists = json.loads(finish([*script(tmp_path, code), method], **leased))
    nodes = [set(map(node_of, ids)) for ids in lists]
    assert [len(each) for each in nodes] == [1] * 10
    assert len(set().union(*nodes)) == 10
    assert holders(*leased.values()) == []


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_keeps_its_node_until_its_threads_end(tmp_path, leased, method):
    code = """
        import multiprocessing, sys, threading, time, tickflake

        def issue_after_main_thread():
            threading.main_thread().join()
            time.sleep(0.2)
            print(tickflake.next_id())

        def work():
            print(tickflake.next_id())
            threading.Thread(target=issue_after_main_thread).start()

        if __name__ == "__main__":
            multiprocessing.get_context(sys.argv[1]).Process(target=work).start()
    """
    first_id, last_id = finish([*script(tmp_path, code), method], **leased).split()
    assert node_of(first_id) == node_of(last_id)
    assert holders(*leased.values()) == []


def test_forks_while_other_threads_issue_claim_and_close(tmp_path: Path) -> None:
    code = """
        import os, pathlib, sys, threading, tickflake

        store, done = pathlib.Path(sys.argv[1]), threading.Event()
        tickflake.configure(store)
        shared = tickflake.Generator(store)

        def churn():
            while not done.wait(0.001):
                tickflake.next_ids(100), shared.next_id()
                with tickflake.Generator(store) as brief:
                    brief.next_id()

        threads = [threading.Thread(target=churn) for _ in range(3)]
        for thread in threads: thread.start()
        for _ in range(100):
            if (child := os.fork()) == 0:
                os.write(1, f"{tickflake.next_id()} {shared.next_id()} ".encode())
                tickflake.close(), shared.close()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        done.set()
        print(tickflake.next_id(), shared.next_id())
    """
    issued = list(map(int, finish([*script(tmp_path, code), tmp_path / "ids"]).split()))
    assert len(issued) == len(set(issued)) == 202


def test_a_fixed_node_is_refused_in_a_child(tmp_path: Path) -> None:
    code = """
        import os, tickflake

        used, unused = tickflake.Generator(node=1), tickflake.Generator(node=2)
        used.next_id()
        if os.fork() == 0:
            for ids in used, unused:
                try:
                    ids.next_id()
                except tickflake.Error as error:
                    print(error.kind)
        else:
            os.wait()
            print(used.next_id() > 0)
    """
    assert finish(script(tmp_path, code)).split() == ["forked", "forked", "True"]


def test_a_fixed_node_is_refused_in_a_worker_that_names_it_again(tmp_path: Path) -> None:
    code = """
        import multiprocessing, tickflake

        try:
            print(tickflake.Generator(node=1).next_id() > 0, flush=True)
        except tickflake.Error as error:
            print(error.kind)
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process().start()
    """
    assert finish(script(tmp_path, code)).split() == ["True", "forked"]


def test_a_fixed_node_is_refused_in_a_fork_server(tmp_path: Path) -> None:
    """A fork server imports the main module by default."""
    module = """
        import tickflake

        try:
            print(tickflake.Generator(node=1).next_id() > 0, flush=True)
        except tickflake.Error as error:
            print(error.kind, flush=True)
    """
    code = """
        import multiprocessing, issuer

        multiprocessing.set_forkserver_preload(["issuer"])
        multiprocessing.get_context("forkserver").Process().start()
    """
    script(tmp_path, module, "issuer.py")
    output = finish([sys.executable, "-c", dedent(code)], cwd=tmp_path)
    assert output.split() == ["True", "forked"]


ENDINGS = {
    "the script's end": ("pass", 0),
    "sys.exit": ("sys.exit(3)", 3),
    "an exception": ("1 / 0", 1),
    "a busy daemon": (
        "Thread(target=lambda: any(not take() for _ in count()), daemon=True).start()",
        0,
    ),
    "a late thread": ("Thread(target=lambda: (time.sleep(0.3), take())).start()", 0),
    "a child's exit": ("os.fork() or (take(), sys.exit()); os.wait(); take()", 0),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_exit_gives_the_node_back(tmp_path: Path, leased: dict[str, str], ending: str) -> None:
    last_line, status = ENDINGS[ending]
    code = f"""
        import atexit, os, sys, time
        from itertools import count
        from threading import Thread

        atexit.register(lambda: print("at exit", take()))
        from tickflake import next_id as take
        take()
        {last_line}
    """
    stdout, stderr = outputs(
        script(tmp_path, code), status=status, PYTHONWARNINGS="ignore", **leased
    )
    assert "at exit" in stdout
    assert "tickflake" not in stderr
    assert holders(*leased.values()) == []


# Each makes the native module call a function that is written in Python.
CALLS_INTO_PYTHON = {
    "a claim": "tickflake.Generator().next_id()",
    "a thread's first ID": "tickflake.next_id()",
    "a status": "ids.status()",
    "a pool's status": "store.status()",
    "an error": "ids.next_id(1.5)",
    "a stream of keys": "ids.ids_for(key for key in [1])",
}


@pytest.mark.parametrize("call", CALLS_INTO_PYTHON)
def test_an_exit_survives_a_daemon_in_the_middle_of_a_call(
    tmp_path: Path, leased: dict[str, str], call: str
) -> None:
    """The profiler keeps the thread in that function until the interpreter ends it."""
    code = f"""
        import logging, sys, threading, time, tickflake

        logging.disable()  # A slow claim warns, and stderr is to show only a crash.
        ids, store = tickflake.get_generator(), tickflake.Store()
        ids.next_id()
        inside = threading.Event()

        def linger(frame, event, _):
            while event == "call":
                inside.set()
                time.sleep(0.001)

        def work():
            sys.setprofile(linger)
            {CALLS_INTO_PYTHON[call]}

        class SlowEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        sys.slow_end = SlowEnd()
        threading.Thread(target=work, daemon=True).start()
        print(inside.wait(60))
    """
    assert outputs(script(tmp_path, code), **leased) == ("True", "")
    assert holders(*leased.values()) == []


@pytest.mark.parametrize(("naps", "output"), [("range(10)", "written"), ("count()", "")])
def test_an_exit_waits_a_while_for_a_warning(tmp_path: Path, naps: str, output: str) -> None:
    """The new pool's warning comes from a thread of the library's."""
    code = f"""
        import logging, pathlib, threading, time, tickflake
        from itertools import count

        inside = threading.Event()

        def slowly(record):
            if "made a new pool" in record.getMessage():
                inside.set()
                for _ in {naps}:
                    time.sleep(0.005)
                print("written")

        logging.getLogger("tickflake").addFilter(slowly)
        tickflake.configure(pathlib.Path("ids"))
        tickflake.next_id()
        assert inside.wait(60)
    """
    assert outputs(script(tmp_path, code), cwd=tmp_path) == (output, "")


def test_a_kill_leaves_the_node_held(tmp_path: Path, leased: dict[str, str]) -> None:
    """It shows that the other tests can see a node that was not given back."""
    code = "import os, tickflake; tickflake.next_id(); os.kill(os.getpid(), 9)"
    finish(script(tmp_path, code), status=-9, **leased)
    assert len(holders(*leased.values())) == 1


def test_an_exit_does_not_hang_when_the_store_is_gone(tmp_path: Path) -> None:
    postgres = Server("postgres")
    tickflake.Store(postgres.url).create_assuming_unused()
    code = "import tickflake; print(tickflake.next_id(), flush=True); input()"
    with started(script(tmp_path, code), TICKFLAKE_STORE_URL=postgres.url) as process:
        assert int(process.stdout.readline())
        postgres.order("crash")
        process.communicate("\n", timeout=PATIENCE)
        assert process.returncode == 0
    postgres.stop()


LONG_WAITS = {
    "a silent store": "Generator(sys.argv[1], claim_timeout=3600).next_id()",
    "a held node": "Generator(dir, node=1, layout='gene', claim_timeout=3600).next_id(1)",
    "a long list": "ids.next_ids(10_000_000, key=1)",
    "a long buffer": "ids.fill(array.array('q', bytes(80_000_000)), key=1)",
    "many keys": "ids.ids_for([1] * 10_000_000)",
}


@pytest.mark.parametrize("wait", LONG_WAITS)
def test_ctrl_c_ends_a_wait_and_its_thread(tmp_path: Path, wait: str) -> None:
    """Each would take over five minutes. The timer prints only if the GIL is free."""
    code = f"""
        import array, contextlib, pathlib, signal, sys, threading, time
        from tickflake import Generator

        signal.signal(signal.SIGINT, signal.default_int_handler)
        dir = pathlib.Path("ids")
        ids = Generator(dir, node=1, layout="gene")
        ids.next_id(1)
        threading.Timer(2, print, ["waiting"], {{"flush": True}}).start()
        try:
            {LONG_WAITS[wait]}
        finally:
            threads = pathlib.Path("/proc/self/task")
            with contextlib.suppress(OSError):
                while any("tickflake-wait" in name.read_text() for name in threads.glob("*/comm")):
                    time.sleep(0.02)
    """
    with listening() as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        with started(
            [*script(tmp_path, code), url], cwd=tmp_path, stderr=subprocess.PIPE
        ) as process:
            assert "waiting\n" in process.stdout
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=PATIENCE)[1]


def test_a_log_handler_may_ask_for_an_id(tmp_path: Path) -> None:
    code = """
        import logging, pathlib, threading, tickflake

        class Stamp(logging.Handler):
            def emit(self, record):
                print(tickflake.next_id(), record.getMessage())
                if "made a new pool" in record.getMessage():
                    has_logged.set()

        has_logged = threading.Event()
        logging.getLogger().addHandler(Stamp())
        tickflake.configure(pathlib.Path("ids"))
        print(tickflake.next_id())
        has_logged.wait(60)  # The warning comes from another thread.
    """
    assert "made a new pool" in finish(script(tmp_path, code), cwd=tmp_path)
