"""The package gives what the command line gives."""

import copy
import json
import pickle
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest
from support import KEYS, LAYOUT_NAMES, cli

import tickflake

IDS = [random.Random(seed).getrandbits(62) | 1 << 50 for seed in range(200)]
LINES = "".join(f"{id}\n" for id in IDS)


@pytest.mark.parametrize("layout", LAYOUT_NAMES)
def test_decoding(layout: str) -> None:
    ids = [id % 2 ** sum(tickflake.describe_layout(layout).fields.values()) for id in IDS]
    lines = cli("decode", "--json", "--layout", layout, *ids).splitlines()
    for id, theirs in zip(ids, map(json.loads, lines), strict=True):
        ours = tickflake.decode(id, layout=layout)
        assert ours.time == datetime.fromisoformat(theirs["time"])
        assert ours.time.tzinfo is UTC
        for name in "unix_ms", "node", "sequence", "gene", "fields":
            assert getattr(ours, name) == theirs.get(name)


def test_a_range_of_time() -> None:
    start = datetime(2024, 5, 1, tzinfo=timezone(timedelta(hours=8)))
    end = start + timedelta(days=1)
    theirs = cli("range", start.isoformat(), end.isoformat())
    assert tickflake.id_range(start, end) == tuple(map(int, theirs.split()))


@pytest.mark.parametrize("encoding", ["decimal", "hex", "base32", "base62"])
def test_text_forms(encoding: str) -> None:
    texts = [tickflake.to_text(id, encoding) for id in IDS]
    lines = cli("decode", "--json", "--format", encoding, *texts).splitlines()
    assert [int(json.loads(line)["id"]) for line in lines] == IDS
    assert [tickflake.from_text(text, encoding) for text in texts] == IDS


def test_public_ids(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TICKFLAKE_KEYS", KEYS)
    theirs = cli("conceal", "ord", input=LINES).splitlines()
    assert list(map(tickflake.Codec("ord").conceal, IDS)) == theirs
    assert list(map(tickflake.Codec("ord", ["f" * 32, KEYS]).reveal, theirs)) == IDS
    for other in tickflake.Codec("usr"), tickflake.Codec("ord", "f" * 32):
        with pytest.raises(tickflake.InvalidValueError):
            other.reveal(theirs[0])


def test_a_hashed_key(tmp_path: object) -> None:
    for name in "ada", "名前", "189":
        id = cli("next", "--state-dir", tmp_path, "--layout", "gene", "--hash", "--key", name)
        assert tickflake.decode(id, "gene").gene == tickflake.hash_key(name) % 128


def test_a_layout_is_described() -> None:
    layout = tickflake.describe_layout("twitter")
    assert layout.fields == {"time": 41, "datacenter": 5, "worker": 5, "sequence": 12}
    assert (layout.epoch.year, layout.expiry.year, layout.tick) == (2010, 2080, 0.001)
    assert (layout.node_count, layout.max_ids_per_second) == (1024, 4_096_000)
    assert layout.spec in cli("layout", "twitter")


def test_parts_is_an_immutable_value():
    parts = tickflake.decode(175928847299117063, "discord")
    time = datetime(2016, 4, 30, 11, 18, 25, 796_000, UTC)
    assert repr(parts) == (
        f"Parts(id=175928847299117063, time={time!r}, unix_ms=1462015105796, node=32, "
        "sequence=7, gene=None, fields={'worker': 1, 'process': 0})"
    )
    assert {pickle.loads(pickle.dumps(parts)), copy.deepcopy(parts)} == {parts}
    assert parts != tickflake.decode(parts.id + 1, "discord")
    with pytest.raises(AttributeError):
        parts.node = 1


def test_a_time_that_no_datetime_can_hold_is_refused():
    with pytest.raises(tickflake.InvalidValueError, match=f"id is {2**64 - 1}.*9999") as caught:
        tickflake.decode(2**64 - 1, "mastodon")
    assert caught.value.kind == "time_out_of_range"
