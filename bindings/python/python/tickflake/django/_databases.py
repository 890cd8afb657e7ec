"""The store that an entry of `DATABASES` stands for."""

import atexit
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from .. import _process
from .._errors import Error
from .._native import Store, without_password
from . import _urls


class Url(str):
    """A URL whose password Django's error page does not show."""

    def __repr__(self) -> str:
        return repr(without_password(self))


def store(connection: Any) -> str | Path:
    if connection.vendor == "sqlite":
        return _beside_sqlite(connection)
    if connection.vendor not in ("postgresql", "mysql"):
        raise ImproperlyConfigured(
            f"The database {connection.alias!r} is {connection.display_name}, which cannot store a "
            "pool. Set TICKFLAKE['STORE'] to the URL of a supported store."
        )
    try:
        return Url((_urls.mysql if connection.vendor == "mysql" else _urls.postgres)(connection))
    except connection.Database.Error as error:
        message = (
            f"cannot connect to DATABASES[{connection.alias!r}], which stores the pool: {error}"
        )
    # Raised out here, since the error page would show the variables of the frames that had failed.
    raise Error(message, "store_unavailable", 1.0)


def has_pools(connection: Any) -> bool:
    if connection.vendor == "sqlite":
        return not connection.is_in_memory_db() and _beside_sqlite(connection).exists()
    if connection.vendor not in ("postgresql", "mysql"):
        return False
    # Django's connection looks first, since the library need not be able to reach every database.
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT 1 FROM pg_catalog.pg_class WHERE relname = 'tickflake_pools'")
        else:
            cursor.execute("SHOW TABLES LIKE 'tickflake_pools'")
        has_table = cursor.fetchone() is not None
    return has_table and bool(Store(store(connection)).list())


def identity(connection: Any) -> object:
    """What two entries have in common if they lead to one database, as through a pooler."""
    query = {
        "postgresql": "SELECT pg_postmaster_start_time(), current_database()",
        "mysql": "SELECT @@hostname, @@port, @@datadir, DATABASE()",
    }.get(connection.vendor)
    if query is None:
        return store(connection)
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()


def mounted_alone(connection: Any) -> str | None:
    """The problem, if a SQLite file is shared with another container but its directory is not."""
    mounts = Path("/proc/self/mountinfo")
    if connection.vendor != "sqlite" or connection.is_in_memory_db() or not mounts.exists():
        return None
    file = _sqlite_file(connection)
    # The kernel writes a few characters in octal.
    escaped = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % ord(found[0]), bytes(file))
    if all(line.split(b" ")[4] != escaped for line in mounts.read_bytes().splitlines()):
        return None
    return (
        f"DATABASES[{connection.alias!r}]['NAME'] is {file}, which is mounted without its "
        "directory, so other containers that write to it would not share the pool in that "
        "directory. Mount the directory instead, or set TICKFLAKE['STORE']."
    )


def _beside_sqlite(connection: Any) -> Path:
    if connection.is_in_memory_db():
        return temporary_directory()
    if problem := mounted_alone(connection):
        raise ImproperlyConfigured(problem)
    file = _sqlite_file(connection)
    return file.with_name(f"{file.name}.tickflake")


def _sqlite_file(connection: Any) -> Path:
    name = str(connection.settings_dict["NAME"])
    return Path(unquote(urlsplit(name).path) if name.startswith("file:") else name).resolve()


@cache
def temporary_directory() -> Path:
    """A store for rows that do not outlast this process."""
    path, owner = Path(tempfile.mkdtemp(prefix="tickflake-")), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:
            _process.close()
            shutil.rmtree(path, ignore_errors=True)

    atexit.register(remove)
    return path
