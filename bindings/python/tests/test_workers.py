"""Real servers and task queues, whose masters have issued an ID before they fork."""

import json
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import Popen
from urllib.request import ProxyHandler, build_opener

import pytest
from support import (
    PATIENCE,
    eventually,
    failure,
    finish,
    holders,
    listening,
    node_of,
    program,
    script,
    started,
)

WORKERS = 3

WEB = """
    import json, os, time, tickflake

    tickflake.next_id()

    def application(environ, respond):
        time.sleep(0.05)
        respond("200 OK", [])
        return [json.dumps([os.getpid(), [tickflake.next_id() for _ in range(500)]]).encode()]
"""

TASKS = """
    import os, time, celery, tickflake

    tickflake.next_id()
    url = os.environ["TICKFLAKE_STORE_URL"]
    app = celery.Celery(broker=url, backend=url)

    @app.task(name="take")
    def take():
        time.sleep(0.05)
        return os.getpid(), [tickflake.next_id() for _ in range(500)]
"""


def check_workers(
    master: Popen[str], stop: int, ask: Callable[[], list], leased: dict[str, str]
) -> None:
    by_pid: dict[int, list[int]] = {}

    def all_have_answered() -> bool:
        with ThreadPoolExecutor(12) as pool:
            for pid, ids in pool.map(lambda _: ask(), range(24)):
                by_pid.setdefault(pid, []).extend(ids)
        return len(by_pid) == WORKERS

    eventually(all_have_answered)
    held = {holder.pid: holder.node for holder in holders(*leased.values())}
    assert held.keys() == {master.pid, *by_pid}
    for pid, ids in by_pid.items():
        assert set(map(node_of, ids)) == {held[pid]}
        assert len(set(ids)) == len(ids)

    master.send_signal(stop)
    master.communicate(timeout=PATIENCE)
    assert holders(*leased.values()) == []


@pytest.mark.parametrize(
    ("command", "stop"),
    [
        ("gunicorn --preload --workers 3 --bind fd://{fd} web", signal.SIGTERM),
        ("gunicorn --preload --workers 3 --threads 2 --bind fd://{fd} web", signal.SIGTERM),
        ("uwsgi --master --processes 3 --http-socket fd://{fd} --module web", signal.SIGINT),
        (
            "uwsgi --master --processes 3 --threads 2 --die-on-term --http-socket fd://{fd}"
            " --module web",
            signal.SIGTERM,
        ),
    ],
)
def test_a_web_server(tmp_path: Path, leased: dict[str, str], command: str, stop: int) -> None:
    def ask() -> list:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}", None, 60) as answer:
            return json.load(answer)

    script(tmp_path, WEB, "web.py")
    # The server inherits the socket, so nobody else can take its port while it starts.
    with listening() as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        name, *args = command.format(fd=fd).split()
        if name == "uwsgi":
            args += ["--disable-logging"]
        env = {"HOME": str(tmp_path), **leased}
        with started([program(name), *args], cwd=tmp_path, pass_fds=[fd], **env) as master:
            check_workers(master, stop, ask, leased)


def test_a_fixed_node_is_refused_under_gunicorn(tmp_path: Path) -> None:
    script(tmp_path, "import tickflake; tickflake.Generator(node=1).next_id()", "web.py")
    command = [program("gunicorn"), "--bind", "127.0.0.1:0", "web"]
    assert "refused under gunicorn" in failure(command, status=3, cwd=tmp_path, HOME=str(tmp_path))


def test_a_fixed_node_is_refused_in_a_celery_worker_but_not_in_a_client(tmp_path):
    code = """
        import celery, tickflake

        app = celery.Celery(broker="memory://")
        app.send_task("example")
        print(tickflake.Generator(node=1).next_id())
    """
    assert node_of(finish(script(tmp_path, code, "tasks.py"))) == 1
    command = [program("celery"), "-A", "tasks", "worker"]
    assert "refused under celery" in failure(command, status=2, cwd=tmp_path)


def test_celerys_prefork_pool(tmp_path: Path, leased: dict[str, str]) -> None:
    import celery

    def ask() -> list:
        with celery.Celery(broker=url, backend=url, set_as_current=False) as client:
            return client.send_task("take").get(PATIENCE)

    url = leased["TICKFLAKE_STORE_URL"]
    script(tmp_path, TASKS, "tasks.py")
    command = [program("celery"), "-A", "tasks", "worker", "-c", WORKERS, "--without-mingle"]
    with started(command, cwd=tmp_path, **leased) as master:
        check_workers(master, signal.SIGTERM, ask, leased)
