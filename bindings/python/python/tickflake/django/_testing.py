"""Where the pool is under a test runner.

It is in the test database if the runner has made one, whatever the settings name. Tests that can
reach no real database get a temporary directory. All others could write real rows, and so they
lease from the real pool.
"""

import secrets
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured, SynchronousOnlyOperation
from django.db import DatabaseError, connections
from django.db.backends.base.creation import TEST_DATABASE_PREFIX
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate

from .. import _process
from .._native import Generator
from . import _databases, _settings

_real_names: dict[str, Any] = {}
_made_by_runner: set[tuple[str, str]] = set()

_NO_DATABASE = object()
_generator_is_for: object = None
"""The name of the pool's database when the generator was made."""


def install() -> None:
    for alias, database in connections.settings.items():
        _real_names.setdefault(alias, database["NAME"])
    pre_migrate.connect(_note_test_database)
    connection_created.connect(_leave_outdated_pool)


def _is_testing() -> bool:
    """Whether `setup_test_environment()` has run. Django has no public way to ask."""
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def is_test_database(connection: Any) -> bool:
    """Whether this run of tests has the database to itself. A name alone does not prove that."""
    is_parallel_worker = getattr(sys.modules.get("django.test.runner"), "_worker_id", 0)
    is_made = (connection.alias, str(connection.settings_dict["NAME"])) in _made_by_runner
    return is_made or bool(is_parallel_worker and _has_test_name(connection))


def _has_test_name(connection: Any) -> bool:
    name, test_name = connection.settings_dict["NAME"], connection.settings_dict["TEST"].get("NAME")
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        return True
    # A clone's name has a number after it, or before its extension.
    prefix = str(Path(test_name).with_suffix("")) if test_name else TEST_DATABASE_PREFIX
    return name != _real_names.get(connection.alias) and str(name).startswith(prefix)


def make_generator() -> Generator | None:
    """None if the real pool is to be used."""
    global _generator_is_for
    connection, is_for = connections[_settings.alias()], _database_name()
    generator = None
    if is_test_database(connection):
        generator = _without_a_wait(_test_store(connection))
    elif _is_testing() and not any(map(_is_real_and_in_reach, connections.all())):
        generator, is_for = _without_a_wait(_databases.temporary_directory()), _NO_DATABASE
    _generator_is_for = is_for
    return generator


def _database_name() -> object:
    return connections[_settings.alias()].settings_dict["NAME"]


def _is_real_and_in_reach(connection: Any) -> bool:
    if is_test_database(connection):
        return False
    if connection.connection is None:
        try:
            connection.ensure_connection()
        except AssertionError, RuntimeError:
            return False  # How SimpleTestCase and pytest-django block a database.
        except DatabaseError, ImproperlyConfigured, SynchronousOnlyOperation:
            pass
    return True


def _without_a_wait(store: str | Path) -> Generator:
    options: dict[str, Any] = _settings.options() | {"detect_loss": True}
    status = _settings.pool(store).status()
    if status is None or status.wait or status.layout != _settings.layout():
        # The migrations were skipped, or the database is a clone or was kept from an earlier run.
        # A pool with a new name has surely never been used, so nobody has to wait for it.
        fresh = {"pool": f"test-{secrets.token_hex(8)}", "separate": True}
        _settings.pool(store, **fresh).create_assuming_unused(_settings.layout())
        options |= fresh
    return Generator(store, **options)


def prepare_pool(connection: Any) -> None:
    _settings.pool(_test_store(connection)).create_assuming_unused(_settings.layout())


def _test_store(connection: Any) -> str | Path:
    if connection.vendor in ("postgresql", "mysql"):
        return _databases.store(connection)
    return _databases.temporary_directory()


def _leave_outdated_pool(connection: Any, **_: object) -> None:
    """A fixture may unblock a real database, or point the connection at another."""
    is_outdated = _is_testing() and _generator_is_for not in (None, _database_name())
    if is_outdated and not is_test_database(connection):
        _process.close()


def _note_test_database(using: str, **_: object) -> None:
    """Every runner migrates the databases that it makes or keeps.

    This leaves any earlier pool, and sees to it that the next is left before its database is copied
    or dropped. PostgreSQL does neither while a connection is open, and Django sends no signal.
    """
    connection = connections[using]
    if not (_is_testing() and _has_test_name(connection)):
        return
    _made_by_runner.add((using, str(connection.settings_dict["NAME"])))
    if using == _settings.alias():
        _process.close()
        creation = connection.creation
        for name in {"clone_test_db", "destroy_test_db"} - vars(creation).keys():
            setattr(creation, name, _after_closing(getattr(creation, name)))


def _after_closing(action: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(action)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _process.close()
        return action(*args, **kwargs)

    return wrapper
