"""Bad input gets an error that has a kind, and is also the built-in one that a reader expects."""

import array
import pickle
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy
import pytest
from support import KEYS, failure, script

import tickflake
from tickflake import Codec, Generator

NOW = datetime.now(UTC)


def refusal(call: Callable[[], object], built_in: type[Exception], words: str) -> tickflake.Error:
    with pytest.raises(built_in, match=words) as caught:
        call()
    assert isinstance(caught.value, tickflake.Error)
    return caught.value


@pytest.mark.parametrize(
    ("value", "built_in", "words"),
    [
        (1.0, TypeError, "not float"),
        (1.5935723105938063e18, TypeError, "keep every digit"),
        (numpy.float32(1), TypeError, "not float32"),
        (True, TypeError, "not bool"),
        (b"7", TypeError, "not bytes"),
        (-1, ValueError, "from 0 to 18446744073709551615, not -1"),
        (2**64, ValueError, "not 18446744073709551616"),
        pytest.param(10**5000, ValueError, "a huge number", id="huge"),
        ("1e3", ValueError, "1e3"),
        ("", ValueError, "digit"),
        ("\ud800", ValueError, "Unicode"),
    ],
)
def test_what_is_no_id_is_refused_everywhere(
    genes: Generator, value: Any, built_in: type[Exception], words: str
) -> None:
    calls = [
        lambda: tickflake.decode(value),
        lambda: tickflake.to_text(value, "hex"),
        lambda: Codec("ord", KEYS).conceal(value),
        lambda: genes.next_id(value),
        lambda: genes.next_ids(1, value),
    ]
    for call in calls:
        assert refusal(call, built_in, words).kind == "invalid_input"
    refusal(lambda: genes.ids_for([1, value]), built_in, r"keys\[1\]")


@pytest.mark.parametrize(
    ("options", "built_in", "kind", "words"),
    [
        ({"layout": "twiter"}, ValueError, "invalid_layout", "twiter"),
        ({"layout": 5}, TypeError, "invalid_config", "layout must be a str"),
        ({"span": 2}, TypeError, "invalid_config", "not an option.*node_span"),
        ({"ttl": "15"}, TypeError, "invalid_config", "ttl must be seconds"),
        ({"ttl": float("nan")}, ValueError, "invalid_config", "not nan"),
        ({"ttl": 0.001}, ValueError, "invalid_config", "100ms"),
        ({"node": 1024}, ValueError, "invalid_config", "1023"),
        ({"node_span": 0}, ValueError, "invalid_config", "256"),
        ({"nodes": range(0, 8, 2)}, TypeError, "invalid_config", "step of 1"),
        ({"must_exist": "no"}, TypeError, "invalid_config", "True or False"),
        ({"on_regression": "ignore"}, ValueError, "invalid_config", "refuse"),
        ({"pool": ""}, ValueError, "invalid_config", "80"),
    ],
)
def test_a_bad_setting_is_named(
    tmp_path: Path, options: dict[str, Any], built_in: type[Exception], kind: str, words: str
) -> None:
    assert refusal(lambda: Generator(tmp_path, **options).next_id(), built_in, words).kind == kind


def test_no_store_is_guessed(tmp_path: Path) -> None:
    command = script(tmp_path, "import tickflake; tickflake.next_id()")
    assert "set TICKFLAKE_STORE_URL" in failure(command)
    assert "TICKFLAKE_STORE_URL is empty" in failure(command, TICKFLAKE_STORE_URL="")


def test_a_key_is_for_a_gene_layout_only(ids: Generator, genes: Generator) -> None:
    for _first_and_later_call in range(2):
        refusal(genes.next_id, ValueError, "needs a key")
        refusal(lambda: ids.next_id(7), ValueError, "no gene")
        refusal(lambda: ids.ids_for([]), ValueError, "no gene")
        assert ids.next_id() != genes.next_id(7)


def test_a_huge_batch_is_refused_before_any_claim(tmp_path: Path) -> None:
    ids = Generator(tmp_path / "ids", layout="gene")
    refusal(lambda: ids.next_ids(10**12, 1), ValueError, "to 10000000, not 1000000000000")
    refusal(lambda: ids.next_ids(5.0, 1), TypeError, "n must be an int")
    refusal(lambda: ids.ids_for(range(10**12)), ValueError, "limit of 10000000")
    refusal(lambda: ids.ids_for("189"), TypeError, "iterable of ints")
    assert not (tmp_path / "ids").exists()


def test_only_a_writable_buffer_of_64_bit_integers_is_filled(ids: Generator) -> None:
    for good in numpy.zeros((300, 400), "int64"), numpy.zeros(5, "uint64"), numpy.zeros(0, "int64"):
        ids.fill(good)
        assert numpy.unique(good[good > 0]).size == good.size
    for wrong in numpy.zeros(4), numpy.zeros(4, ">i8"), array.array("i", [0]), bytearray(8), [0]:
        refusal(lambda: ids.fill(wrong), TypeError, "buffer must")  # noqa: B023
    refusal(lambda: ids.fill(numpy.zeros(8, "int64")[::2]), ValueError, "contiguous")
    refusal(lambda: ids.fill(numpy.frombuffer(bytes(8), "int64")), ValueError, "writable")
    assert tickflake.decode(numpy.int64(ids.next_id())).node == ids.status().node


def test_a_time_needs_a_zone() -> None:
    refusal(lambda: tickflake.id_range(datetime(2024, 1, 1), NOW), ValueError, "no time zone")
    refusal(lambda: tickflake.id_range(0, NOW), TypeError, "must be a datetime")


def test_no_secret_is_shown() -> None:
    calls = [
        lambda: Generator("postgres://me:hunter2@127.0.0.1:port/shop"),
        lambda: Generator(b"postgres://me:hunter2@127.0.0.1/shop"),
        lambda: Codec("ord", "hunter2"),
    ]
    for call in calls:
        assert "hunter2" not in repr(refusal(call, Exception, "."))
    assert "hunter2" not in repr(Generator("postgres://me:hunter2@127.0.0.1/shop"))


def test_an_error_survives_a_pickle() -> None:
    error = pickle.loads(pickle.dumps(tickflake.InvalidValueError("why", "invalid_input", 1.5)))
    assert isinstance(error, ValueError)
    assert (str(error), error.kind, error.retry_after) == ("why", "invalid_input", 1.5)
