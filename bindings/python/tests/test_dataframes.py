"""The manual's pandas and polars examples, and `Layout.decode_unix_ms` beside `decode`."""

import random

import numpy
import pandas
import polars
import pytest
from support import LAYOUT_NAMES, find_example

import tickflake

# A float64 would round it.
ID = 1593572310593806339


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_example_keeps_a_nullable_column_exact(tmp_path, monkeypatch, library):
    # So many nulls come first that neither library could infer the type from its sample.
    (tmp_path / "orders.csv").write_text("id,parent_id\n" + "1,\n" * 1_000 + f"2,{ID}\n")
    monkeypatch.chdir(tmp_path)
    namespace = {"tickflake": tickflake}
    exec(find_example(f"import {library}"), namespace)
    ids, times = (list(namespace["orders"][name]) for name in ("parent_id", "parent_time"))
    assert (int(ids[-1]), times[-1]) == (ID, tickflake.decode(ID, "twitter").time)
    assert pandas.isna(ids[0])
    assert pandas.isna(times[0])


@pytest.mark.parametrize("name", LAYOUT_NAMES)
def test_a_column_has_the_times_that_decode_gives(name):
    layout, generator = tickflake.describe_layout(name), random.Random(1)
    bit_count = min(sum(layout.fields.values()), 63)
    ids = [0, 2**bit_count - 1, *(generator.getrandbits(bit_count) for _ in range(200))]
    expected = [tickflake.decode(id, name).unix_ms for id in ids]
    columns = [
        numpy.array(ids, "int64"),
        numpy.array(ids, "uint64"),
        pandas.Series(ids, dtype="Int64"),
        polars.Series(ids),
    ]
    for column in columns:
        assert list(layout.decode_unix_ms(column)) == expected
