"""The manual's examples run as they are printed. The project in `test_django.py` has Django's."""

import sys
from collections.abc import Callable

import pytest
from support import KEYS, Server, find_example, finish

import tickflake

SAVE_AN_ORDER = """
from sqlalchemy import create_engine, insert
with create_engine("sqlite://").begin() as db:
    Base.metadata.create_all(db)
    print(db.scalar(insert(Order).returning(Order.id)))
"""
DUMP_AN_ORDER = """
import json, tickflake
order = Order(id=tickflake.next_id(), user_id=tickflake.Codec("usr").conceal(7))
print(json.loads(order.model_dump_json())["id"].strip())
"""


@pytest.mark.parametrize(
    ("sign", "use"), [("configure(", ""), ("new_id(", SAVE_AN_ORDER), ("Public(", DUMP_AN_ORDER)]
)
def test_an_example_prints_an_id(sign: str, use: str, server: Callable[[str], Server]) -> None:
    url = server("postgres").url
    tickflake.Store(url).create_assuming_unused()
    code = find_example(sign).replace("postgres://USER:PASSWORD@HOST/DATABASE", url) + use
    env = {"TICKFLAKE_STORE_URL": url, "TICKFLAKE_KEYS": KEYS}
    printed = finish([sys.executable, "-c", code], **env)
    assert tickflake.decode(printed.split()[0]).time.year >= 2026
