"""The Python writer: a master that has an ID of its own, and two workers that it forks."""

import logging
import os
import time
from pathlib import Path
from typing import BinaryIO, NoReturn

import psycopg

import tickflake


def write(log: BinaryIO) -> NoReturn:
    with psycopg.connect(os.environ["TICKFLAKE_STORE_URL"], autocommit=True) as database:
        while True:
            batch = tickflake.next_ids(100)
            log.write("".join(f"{id}\n" for id in batch).encode())
            database.execute("INSERT INTO orders SELECT unnest(%s::bigint[]), 'python'", [batch])
            time.sleep(0.01)


def open_log() -> BinaryIO:
    return Path(os.environ["LOGS"], f"python.{os.getpid()}").open("xb", buffering=0)


def work() -> NoReturn:
    log = open_log()
    while True:
        try:
            write(log)
        except psycopg.OperationalError, tickflake.Error:
            time.sleep(0.1)  # The database is down, or the lease has yet to be renewed.


logging.disable()
tickflake.configure(ttl=2, nodes=range(1012, 1024), claim_timeout=60)
with open_log() as own_log:
    own_log.write(f"{tickflake.next_id()}\n".encode())
for _ in range(2):
    if os.fork() == 0:
        work()
os.wait()
