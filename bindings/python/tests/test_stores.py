import logging
import os
import pickle
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from support import Server, cli, eventually, node_of

import tickflake
from tickflake import Generator, Store


@pytest.mark.parametrize("kind", ["file", "postgres", "mysql", "redis", "kubernetes"])
def test_a_pool_is_shared_with_the_command_line(
    server: Callable[[str], Server], tmp_path: Path, kind: str
) -> None:
    url = tmp_path.as_uri() if kind == "file" else server(kind).url
    # Other tests use this server too.
    orders = {"pool": "orders", "separate": True}
    store, theirs = Store(url, **orders), ["--store", url, "--pool", "orders", "--separate"]
    with pytest.raises(tickflake.Error) as missing:
        Generator(url, **orders, must_exist=True).next_id()
    assert (missing.value.kind, store.status()) == ("pool_missing", None)
    assert (store.create_assuming_unused(), store.create_assuming_unused()) == (True, False)
    assert "orders" in store.list()

    with Generator(url, **orders, nodes=range(3), node_span=2) as ids:
        ours = ids.status().nodes
        assert node_of(ids.next_id()) in ours
        assert node_of(cli("next", *theirs, "--nodes", "0-2")) not in ours
        held = store.status().holders
        assert [holder.node for holder in held] == ours
        assert kind == "file" or held[0].pid == os.getpid()
        with pytest.raises(tickflake.Error) as in_use:
            store.delete()
        assert in_use.value.kind == "pool_in_use"
    assert store.status().holders == []

    with pytest.raises(tickflake.Error) as mismatch:
        Generator(url, **orders, layout="discord").next_id()
    assert mismatch.value.kind == "pool_mismatch"


def test_a_second_pool_must_be_separate(leased: dict[str, str]) -> None:
    url = leased["TICKFLAKE_STORE_URL"]
    for attempt in Store(url, pool="other").create, Generator(url, pool="other").next_id:
        with pytest.raises(tickflake.Error, match=r"(?s)default.*separate") as refused:
            attempt()
        assert refused.value.kind == "pool_mismatch"
    assert Store(url, pool="other", separate=True).create_assuming_unused()
    with (
        Generator(url, pool="other", separate=True) as ids,
        pickle.loads(pickle.dumps(ids)) as twin,
    ):
        assert node_of(ids.next_id()) != node_of(twin.next_id())


def test_create_keeps_the_wait(leased: dict[str, str]) -> None:
    url, slow = leased["TICKFLAKE_STORE_URL"], {"pool": "slow", "ttl": 600, "separate": True}
    store = Store(url, **slow)
    assert (store.create(), store.create()) == (True, False)
    assert store.status().wait > 500
    assert not Generator(url, claim_timeout=0, **slow).status().is_ready


def test_an_outage_is_logged_and_refused_and_then_over(caplog: pytest.LogCaptureFixture) -> None:
    def failure() -> tickflake.Error | None:
        try:
            issued.append(ids.next_id())
        except tickflake.Error as error:
            return error
        return None

    postgres, issued = Server("postgres"), []
    Store(postgres.url, ttl=2).create_assuming_unused()
    with Generator(postgres.url, ttl=2) as ids:
        assert eventually(lambda: not failure())
        postgres.order("crash")
        error = eventually(failure)
        assert error.kind == "lease_expired"
        assert error.retry_after > 0
        assert eventually(lambda: ids.status().last_store_error).kind == "store_unavailable"
        assert eventually(lambda: [each for each in caplog.records if each.name == "tickflake"])
        postgres.order("restart")
        assert eventually(lambda: not failure())
    postgres.stop()
    assert issued == sorted(set(issued))


def test_a_stuck_log_handler_holds_up_no_renewal() -> None:
    entered, may_leave = threading.Event(), threading.Event()

    class Stuck(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            entered.set()
            may_leave.wait()

    postgres, handler = Server("postgres"), Stuck()
    Store(postgres.url, ttl=2).create_assuming_unused()
    with Generator(postgres.url, ttl=2) as ids:
        ids.next_id()
        logging.getLogger("tickflake").addHandler(handler)
        try:
            postgres.order("crash")
            assert entered.wait(60)
            postgres.order("restart")
            # By then, the lease from before the crash has run out.
            time.sleep(2)
            assert eventually(lambda: ids.status().is_ready)
        finally:
            may_leave.set()
            logging.getLogger("tickflake").removeHandler(handler)
    postgres.stop()


def test_the_ttl_comes_from_its_variable_unless_it_is_passed(leased, monkeypatch):
    url = leased["TICKFLAKE_STORE_URL"]
    monkeypatch.setenv("TICKFLAKE_TTL", "10m")
    for pool, ttl, expected_ttl in ("inherited", None, 600), ("passed", 300, 300):
        options = {"pool": pool, "separate": True, "ttl": ttl}
        store = Store(url, **options)
        assert store.create_assuming_unused()
        assert store.status().ttl == expected_ttl
        with Generator(url, **options) as ids:
            assert expected_ttl / 2 < ids.status().lease_left <= expected_ttl

    pickled = pickle.dumps(Generator(url, pool="inherited", separate=True))
    monkeypatch.setenv("TICKFLAKE_TTL", "600")
    with pytest.raises(tickflake.InvalidValueError, match="TICKFLAKE_TTL"):
        Generator(url)
    with pickle.loads(pickled) as ids:
        assert ids.status().lease_left > 300
