import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from django_project import Project
from support import Server

import tickflake

for name in ("STORE_URL", "POOL", "LAYOUT", "KEYS", "TTL"):
    os.environ.pop(f"TICKFLAKE_{name}", None)
# Otherwise the default layout would depend on the generators of earlier tests.
tickflake.configure(node=0, layout="twitter")


@pytest.fixture(scope="session")
def server() -> Iterator[Callable[[str], Server]]:
    """Gives the one server of each kind, which is started at first use."""
    running: dict[str, Server] = {}
    yield lambda kind: running.get(kind) or running.setdefault(kind, Server(kind))
    for each in running.values():
        each.stop()


@pytest.fixture
def leased() -> Iterator[dict[str, str]]:
    """The environment for a new pool in Redis, which shows a node that was not given back."""
    redis = Server("redis")
    assert tickflake.Store(redis.url).create_assuming_unused()
    yield {"TICKFLAKE_STORE_URL": redis.url}
    redis.stop()


@pytest.fixture
def ids(tmp_path: Path) -> Iterator[tickflake.Generator]:
    with tickflake.Generator(tmp_path / "ids") as generator:
        yield generator


@pytest.fixture
def genes(tmp_path: Path) -> Iterator[tickflake.Generator]:
    with tickflake.Generator(tmp_path / "genes", layout="gene") as generator:
        yield generator


@pytest.fixture
def on_sqlite(tmp_path: Path, server: Callable[[str], Server]) -> Project:
    return Project(tmp_path, "sqlite3", server)


@pytest.fixture
def on_postgres(tmp_path: Path, server: Callable[[str], Server]) -> Project:
    return Project(tmp_path, "postgresql", server)
