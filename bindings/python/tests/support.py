"""Real servers, the command line, and Python processes of the tests' own."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tickflake

BUILD = Path(os.environ["TICKFLAKE_TEST_BUILD"])
"""Cargo's `target/debug`, which `scripts/test-bindings` has filled."""
PATIENCE = 90
KEYS = "000102030405060708090a0b0c0d0e0f"
LAYOUT_NAMES = [
    *("twitter", "gene", "wide", "js53", "discord"),
    *("instagram", "sonyflake", "sonyflake2", "mastodon", "tsid"),
]


class Server:
    """A server on loopback. It stops when its standard input is closed."""

    def __init__(self, kind: str) -> None:
        command = [BUILD / "examples" / "server", kind]
        self._process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1)
        self.url = self._process.stdout.readline().strip()
        assert self.url, f"{kind} did not start"

    def order(self, what: str) -> None:
        print(what, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline().strip() == what

    def stop(self) -> None:
        self._process.communicate(timeout=PATIENCE)


def cli(*args: object, input: str = "") -> str:
    command = [BUILD / "tickflake", *map(str, args)]
    return subprocess.run(command, input=input, text=True, stdout=-1, check=True).stdout.strip()


def finish(command: Sequence[object], **options: Any) -> str:
    """Runs a program to its end, and returns its stdout."""
    return outputs(command, **options)[0]


def failure(command: Sequence[object], *, status: int = 1, **options: Any) -> str:
    """Runs a program that must fail, and returns its stderr."""
    return outputs(command, status=status, **options)[1]


def outputs(command: Sequence[object], *, status: int = 0, **options: Any) -> tuple[str, str]:
    """Runs a program to its end, and returns its stdout and its stderr."""
    with tempfile.TemporaryFile("w+") as log:
        try:
            with started(command, stderr=log, **options) as process:
                stdout, _ = process.communicate(timeout=PATIENCE)
        finally:
            log.seek(0)
            sys.stderr.write(stderr := log.read())  # pytest shows it if the test fails.
    assert process.returncode == status, stdout
    return stdout.strip(), stderr.strip()


@contextmanager
def started(
    command: Sequence[object],
    *,
    cwd: Any = None,
    stderr: Any = None,
    pass_fds: Sequence[int] = (),
    **env: str,
) -> Iterator[subprocess.Popen[str]]:
    """A program in a process group of its own, none of which outlives the block.

    Its stderr is kept out of its stdout, since any claim that is slow enough warns there.
    """
    options = {"stdin": -1, "stdout": -1, "stderr": stderr, "pass_fds": pass_fds, "text": True}
    with subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=os.environ | env, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def script(dir: Path, code: str, name: str = "script.py") -> list[object]:
    """The command that runs `code`."""
    (dir / name).write_text(textwrap.dedent(code))
    return [sys.executable, dir / name]


def find_example(substring: str) -> str:
    """The only Python example in the manual's page that contains `substring`."""
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (example,) = (example for example in examples if substring in example)
    return example


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def eventually[T](attempt: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := attempt()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def holders(url: Any) -> list[tickflake.Holder]:
    return tickflake.Store(url).status().holders


def node_of(id: int | str, layout: str = "twitter") -> int:
    return tickflake.decode(id, layout).node


@contextmanager
def listening() -> Iterator[socket.socket]:
    """A socket on loopback that takes connections, and itself never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener
