"""Times every public call beside its nearest alternative, and prints Markdown tables.

`scripts/bench-bindings` runs it. An argument selects the rows whose expression contains it.

The two sides of a row alternate, and a ratio is the median of the rounds' ratios. A small round is
too short to exhaust a tick, so it measures the cost of one call. A large round processes a million
values, with the batch form where there is one. Its generators are new, use a directory as their
store and have default settings, so it includes their waits and any nodes that they add. Every
issued ID is checked for duplicates.
"""

import array
import base64
import gc
import hashlib
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import numpy
import pandas
import polars
import uuid_utils
from pydantic import TypeAdapter
from snowflake_id import SnowflakeGenerator
from sonyflake_turbo import SonyFlake

import tickflake
from tickflake.pydantic import Id, Public

SMALL_COUNT, SMALL_ROUNDS = 2_000, 31
LARGE_COUNT, LARGE_ROUNDS = 1_000_000, 3

# In an expression, each of these names stands for one element of the list `NAME_list`.
INPUT_NAMES = ("id", "uid", "text", "uid_text", "json", "uid_json", "base62", "public")


@dataclass(frozen=True)
class Call:
    """An expression for one value, and optionally another that processes all the values."""

    label: str
    single: str
    batch: str | None = None


@dataclass(frozen=True)
class Row:
    ours: Call
    alternative: Call
    issues_ids: bool = False
    has_large_round: bool = True


def create_call(single: str) -> Call:
    return Call(f"`{single}`", single)


NEXT_ID = create_call("tickflake.next_id()")
SONYFLAKE = Call("sonyflake-turbo", "next(sonyflake)")
SONYFLAKE_LIST = Call("sonyflake-turbo's list", "sonyflake(1)[0]", "sonyflake(n)")
UUID_TIME = Call("a UUIDv7's time", "datetime.fromtimestamp(uid.time / 1000, UTC)")
OF_UUID = "the same for `UUID`"

ROWS = [
    Row(NEXT_ID, SONYFLAKE, issues_ids=True),
    Row(NEXT_ID, Call("snowflake-id", "next(snowflake)"), True, has_large_round=False),
    Row(NEXT_ID, Call("uuid-utils' `uuid7`", "uuid_utils.uuid7()"), True, has_large_round=False),
    Row(NEXT_ID, create_call("uuid.uuid7()"), issues_ids=True, has_large_round=False),
    Row(create_call("ids.next_id()"), SONYFLAKE, issues_ids=True),
    Row(Call("`ids.next_id(key)`", "genes.next_id(id)"), SONYFLAKE, issues_ids=True),
    Row(Call("`ids.next_ids(n)`", "ids.next_ids(1)[0]", "ids.next_ids(n)"), SONYFLAKE_LIST, True),
    Row(
        Call("`tickflake.next_ids(n)`", "tickflake.next_ids(1)[0]", "tickflake.next_ids(n)"),
        SONYFLAKE_LIST,
        issues_ids=True,
    ),
    Row(
        Call("`ids.ids_for(keys)`", "genes.ids_for([id])[0]", "genes.ids_for(id_list)"),
        SONYFLAKE_LIST,
        issues_ids=True,
    ),
    Row(
        Call("`ids.fill(buffer)`", "ids.fill(cell) or cell[0]", "ids.fill(buffer) or buffer"),
        SONYFLAKE_LIST,
        issues_ids=True,
    ),
    Row(create_call("decode(id).time"), UUID_TIME),
    Row(create_call("ids.decode(id).time"), UUID_TIME, has_large_round=False),
    Row(create_call('decode(id, "twitter").node'), Call("a shift and a mask", "id >> 12 & 1023")),
    Row(
        Call("`decode_unix_ms`, pandas", "layout.decode_unix_ms(id)", "layout.decode_unix_ms(pd)"),
        Call("NumPy's shift", "(id >> 22) + epoch_ms", "(pd.to_numpy() >> 22) + epoch_ms"),
    ),
    Row(
        Call("`decode_unix_ms`, polars", "layout.decode_unix_ms(id)", "layout.decode_unix_ms(pl)"),
        Call("NumPy's shift", "(id >> 22) + epoch_ms", "(pl.to_numpy() >> 22) + epoch_ms"),
    ),
    Row(
        Call("pydantic, dumping JSON", "one_id.dump_json(id)", "all_ids.dump_json(id_list)"),
        Call(OF_UUID, "one_uid.dump_json(uid)", "all_uids.dump_json(uid_list)"),
    ),
    Row(
        Call(
            "pydantic, validating JSON",
            "one_id.validate_json(json)",
            "all_ids.validate_json(document)",
        ),
        Call(OF_UUID, "one_uid.validate_json(uid_json)", "all_uids.validate_json(uid_document)"),
    ),
    Row(
        Call(
            "pydantic, validating a `str`",
            "one_id.validate_python(text)",
            "all_ids.validate_python(text_list)",
        ),
        Call(
            OF_UUID, "one_uid.validate_python(uid_text)", "all_uids.validate_python(uid_text_list)"
        ),
    ),
    Row(
        Call(
            "pydantic, validating an `int`",
            "one_id.validate_python(id)",
            "all_ids.validate_python(id_list)",
        ),
        Call(OF_UUID, "one_uid.validate_python(uid)", "all_uids.validate_python(uid_list)"),
    ),
    Row(
        Call("pydantic, dumping `Public`", "one_public.dump_json(id)"),
        Call(OF_UUID, "one_uid.dump_json(uid)"),
        has_large_round=False,
    ),
    Row(create_call('to_text(id, "base62")'), create_call("str(id)")),
    Row(create_call('from_text(base62, "base62")'), create_call("int(text)")),
    Row(create_call("hash_key(text)"), Call("BLAKE2b", "hashlib.blake2b(text.encode()).digest()")),
    Row(
        create_call("codec.conceal(id)"), Call("Base64", "base64.urlsafe_b64encode(id.to_bytes(8))")
    ),
    Row(create_call("codec.reveal(public)"), create_call("int(text)")),
    Row(
        create_call("id_range(start, end)"),
        Call("by hand", "[int(t.timestamp() * 1000 - epoch_ms) << 22 for t in (start, end)]"),
        has_large_round=False,
    ),
]

# These have no alternative, and no program calls them a million times. Each label has an
# expression, and the number of calls in a round.
OTHER_CALLS = {
    "`ids.root_key()`": ("genes.root_key()", SMALL_COUNT),
    "`ids.status()`": ("ids.status()", SMALL_COUNT),
    "`describe_layout()`": ("describe_layout()", SMALL_COUNT),
    "`Store.status()`": ("store.status()", 5),
    "`Store.list()`": ("store.list()", 5),
    "a new generator, its first ID and its release": ("Generator(directory).next_id()", 1),
}


def create_namespace(directory: Path) -> dict[str, Any]:
    """The names that expressions can use, apart from the generators."""
    codec = tickflake.Codec("ord", "0123456789abcdef" * 2)
    layout, now = tickflake.describe_layout("twitter"), datetime.now(UTC)
    # Distinct times and low bits, as in a table that was written over years.
    id_array = numpy.random.default_rng(1).integers(2**60, 2**61, LARGE_COUNT)
    id_list = id_array.tolist()
    uid_list = [uuid.UUID(int=id >> 20 << 80 | id, version=7) for id in id_list]
    text_list, uid_text_list = list(map(str, id_list)), list(map(str, uid_list))
    all_ids, all_uids = TypeAdapter(list[Id]), TypeAdapter(list[uuid.UUID])
    return {
        **{name: getattr(tickflake, name) for name in tickflake.__all__},
        **{module.__name__: module for module in (base64, hashlib, tickflake, uuid, uuid_utils)},
        "datetime": datetime,
        "UTC": UTC,
        "start": now,
        "end": now + timedelta(days=1),
        "directory": directory / "ids",
        "store": tickflake.Store(directory / "ids"),
        "codec": codec,
        "layout": layout,
        "epoch_ms": layout.decode_unix_ms(0),
        # With only one machine ID, sonyflake-turbo would stop at 25,600 IDs a second.
        "sonyflake": SonyFlake(*range(256)),
        "snowflake": SnowflakeGenerator(1),
        "n": LARGE_COUNT,
        "cell": array.array("q", [0]),
        "buffer": array.array("q", bytes(8 * LARGE_COUNT)),
        "pd": pandas.Series(id_array),
        "pl": polars.Series(id_array),
        "one_id": TypeAdapter(Id),
        "one_uid": TypeAdapter(uuid.UUID),
        "one_public": TypeAdapter(Annotated[int, Public(codec)]),
        "all_ids": all_ids,
        "all_uids": all_uids,
        "id_list": id_list,
        "uid_list": uid_list,
        "text_list": text_list,
        "uid_text_list": uid_text_list,
        "json_list": [f'"{text}"' for text in text_list[:SMALL_COUNT]],
        "uid_json_list": [f'"{text}"' for text in uid_text_list[:SMALL_COUNT]],
        "document": all_ids.dump_json(id_list),
        "uid_document": all_uids.dump_json(uid_list),
        "base62_list": [tickflake.to_text(id, "base62") for id in id_list],
        "public_list": list(map(codec.conceal, id_list)),
    }


def reset_generators(namespace: dict[str, Any]) -> None:
    """Replaces the generators with ones that have leased their first node and no other."""
    directory = namespace["directory"]
    tickflake.configure(directory)
    namespace["ids"] = tickflake.Generator(directory)
    namespace["genes"] = tickflake.Generator(directory.with_name("genes"), layout="gene")
    for generator in tickflake.get_generator(), namespace["ids"], namespace["genes"]:
        assert generator.status().is_ready


def time_call(call: Call, count: int, namespace: dict[str, Any]) -> tuple[float, Iterable[Any]]:
    """The nanoseconds per value, and the results."""
    names = compile(call.single, call.label, "eval").co_names
    name = next((name for name in names if name in INPUT_NAMES), None)
    values = namespace[f"{name}_list"][:count] if name else range(count)
    loop = f"[{call.single} for {name or '_'} in values]"
    body = call.batch if call.batch and count == LARGE_COUNT else loop
    function = eval(f"lambda values: {body}", namespace)
    start_ns = time.perf_counter_ns()
    results = function(values)
    return (time.perf_counter_ns() - start_ns) / count, results


def compare_row(row: Row, count: int, namespace: dict[str, Any]) -> str:
    """Two cells: our median time, and the median of the alternative's time divided by ours."""
    is_large = count == LARGE_COUNT
    durations: dict[Call, list[float]] = {row.ours: [], row.alternative: []}
    # Keeping the objects themselves would make every round allocate new memory.
    issued = {call: array.array("Q") for call in durations}
    for round_index in range(LARGE_ROUNDS if is_large else SMALL_ROUNDS):
        if row.issues_ids and (is_large or round_index == 0):
            reset_generators(namespace)
        time.sleep(0.002 if row.issues_ids else 0)
        for call in list(durations)[:: -1 if round_index % 2 else 1]:
            duration, results = time_call(call, count, namespace)
            durations[call].append(duration)
            if row.issues_ids:
                issued[call].extend(results if is_large else [int(id) % 2**64 for id in results])
            del results
    for call, ids in issued.items():
        assert numpy.diff(numpy.sort(ids)).all(), f"{call.label} issued a duplicate"
    ours, theirs = durations.values()
    ratio = statistics.median(their / our for our, their in zip(ours, theirs, strict=True))
    return f"{statistics.median(ours):.0f} | {ratio:.2f}"


def main(directory: Path, pattern: str = "") -> None:
    namespace = create_namespace(directory)
    reset_generators(namespace)
    print("| call | alternative | one value, ns | speedup | a million, ms | speedup |")
    print("|---|---|--:|--:|--:|--:|")
    for row in ROWS:
        if pattern in row.ours.single:
            small = compare_row(row, SMALL_COUNT, namespace)
            large = compare_row(row, LARGE_COUNT, namespace) if row.has_large_round else " | "
            print(f"| {row.ours.label} | {row.alternative.label} | {small} | {large} |", flush=True)

    print("\n| call | µs |\n|---|--:|")
    for label, (expression, count) in OTHER_CALLS.items():
        if pattern in expression:
            rounds = [time_call(Call(label, expression), count, namespace)[0] for _ in range(9)]
            print(f"| {label} | {statistics.median(rounds) / 1000:.2f} |")
    tickflake.close()


if __name__ == "__main__":
    gc.disable()
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), *sys.argv[1:])
