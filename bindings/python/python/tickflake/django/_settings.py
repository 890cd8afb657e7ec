"""The `TICKFLAKE` setting."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections

from .._errors import Error
from .._native import Generator, Store
from . import _databases

_NOT_THE_GENERATORS = ("DATABASE", "KEYS", "QUOTE_IDS", "STORE")

TWO_STORES = (
    "TICKFLAKE_STORE_URL is set, but settings.TICKFLAKE has neither 'STORE' nor 'DATABASE', and "
    "programs that write the same tables must use the same store. Set TICKFLAKE['STORE'] to that "
    "URL, or set TICKFLAKE['DATABASE'] to 'default' to keep the pool in the project's database."
)


def _given() -> dict[str, Any]:
    return getattr(settings, "TICKFLAKE", {})


def options() -> dict[str, Any]:
    """The arguments of `Generator`, apart from the store."""
    given = _given().items()
    return {name.lower(): value for name, value in given if name not in _NOT_THE_GENERATORS}


def layout() -> str:
    """The layout's spec. Finding it checks the other options too."""
    try:
        return Generator(_given().get("STORE") or Path("unused"), **options()).layout
    except Error as error:
        raise ImproperlyConfigured(f"settings.TICKFLAKE: {error}") from None


def alias() -> str:
    return str(_given().get("DATABASE", DEFAULT_DB_ALIAS))


def uses_a_database() -> bool:
    return _given().get("STORE") is None


def should_quote_ids() -> bool:
    if not isinstance(value := _given().get("QUOTE_IDS", True), bool):
        raise ImproperlyConfigured(f"TICKFLAKE['QUOTE_IDS'] is {value!r}. Set it to True or False.")
    return value


def hide_password() -> None:
    if isinstance(url := _given().get("STORE"), str):
        _given()["STORE"] = _databases.Url(url)


def has_two_stores() -> bool:
    return "TICKFLAKE_STORE_URL" in os.environ and not _given().keys() & {"DATABASE", "STORE"}


def store() -> str | Path:
    # An application server runs no checks.
    if has_two_stores():
        raise ImproperlyConfigured(TWO_STORES)
    return _databases.store(connections[alias()]) if uses_a_database() else _given()["STORE"]


def pool(store: str | Path, **instead: Any) -> Store:
    given = {name: options().get(name) for name in ("pool", "ttl", "separate")}
    return Store(store, **given | instead)


def keys() -> str | None:
    """The keys of public IDs, as text."""
    keys = _given().get("KEYS") or os.environ.get("TICKFLAKE_KEYS")
    return ",".join(keys) if isinstance(keys, list | tuple) else keys
