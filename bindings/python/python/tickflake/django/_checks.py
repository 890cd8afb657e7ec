"""System checks of the whole project. The field has its own."""

from pathlib import Path
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import DatabaseError, connections, models, router
from django.db.backends.base.operations import BaseDatabaseOperations
from django.utils.module_loading import import_string

from .._errors import Error
from . import _databases, _settings, _testing
from ._field import TickflakeField, holds_ids

_DIGITS = len(str(2**63))

_has_no_other_pool: set[str] = set()


def check_stores(**_: object) -> list[checks.CheckMessage]:
    if _settings.has_two_stores():
        return [checks.Error(_settings.TWO_STORES, id="tickflake.E002")]
    if not _settings.uses_a_database():
        return []
    if _settings.alias() not in settings.DATABASES:
        message = (
            f"TICKFLAKE['DATABASE'] is {_settings.alias()!r}, which is not in DATABASES. "
            f"Set it to one of {list(settings.DATABASES)}."
        )
        return [checks.Error(message, id="tickflake.E001")]
    if problem := _databases.mounted_alone(connections[_settings.alias()]):
        return [checks.Error(problem, id="tickflake.E006")]

    messages: list[checks.CheckMessage] = []
    for alias in {router.db_for_write(model) for model in apps.get_models() if _issues_ids(model)}:
        try:
            refuse_second_pool(alias)
        except ImproperlyConfigured as error:
            messages.append(checks.Error(str(error), id="tickflake.E005"))
        except DatabaseError, Error:
            pass  # Checks must run without a database, and the first INSERT looks again.
    return messages


def _issues_ids(model: type[models.Model]) -> bool:
    return any(isinstance(field, TickflakeField) for field in model._meta.local_fields)


def refuse_second_pool(alias: str) -> None:
    """Refuses to write to a database whose other writers evidently lease from a pool there."""
    own = _settings.alias()
    if alias == own or alias in _has_no_other_pool:
        return
    other = connections[alias]
    if _testing.is_test_database(other):
        return
    if (
        _settings.uses_a_database()
        and not _settings.options().get("separate")
        and _databases.has_pools(other)
        and _databases.identity(other) != _databases.identity(connections[own])
    ):
        raise ImproperlyConfigured(
            f"TICKFLAKE['DATABASE'] is {own!r}, but rows with IDs are written to the database "
            f"{alias!r}, which has a pool of its own. The two pools would issue duplicate IDs. Set "
            f"TICKFLAKE['DATABASE'] to {alias!r}. If the pools' IDs never share a column, or their "
            "node ranges do not overlap, set TICKFLAKE['SEPARATE'] to True instead."
        )
    _has_no_other_pool.add(alias)


def check_default_keys(**_: object) -> list[checks.CheckMessage]:
    """Many existing apps have a `default_auto_field` line, which `startapp` used to generate."""
    if not issubclass(import_string(settings.DEFAULT_AUTO_FIELD), TickflakeField):
        return []
    return [
        checks.Warning(
            f"The app {app.name!r} sets default_auto_field to {app.default_auto_field!r}, which "
            "overrides DEFAULT_AUTO_FIELD, so its primary keys are auto-incremented.",
            hint="Delete default_auto_field from its apps.py. To keep auto-increment keys, add "
            "'tickflake.W002' to SILENCED_SYSTEM_CHECKS.",
            id="tickflake.W002",
        )
        for app in apps.get_app_configs()
        # Other people's apps choose their own keys.
        if {"site-packages", "dist-packages"}.isdisjoint(Path(app.path).parts)
        and any(key.auto_created and not holds_ids(key) for key in _own_keys(app))
    ]


def _own_keys(app: AppConfig) -> list[Any]:
    """The primary keys of its models, except those that a model inherits."""
    return [model._meta.pk for model in app.get_models() if not model._meta.parents]


def check_generic_keys(**_: object) -> list[checks.CheckMessage]:
    """A generic key can refer to any model, so each must have room for an ID."""
    if not any(holds_ids(model._meta.pk) for model in apps.get_models()):
        return []
    keys: list[Any] = [key for model in apps.get_models() for key in model._meta.private_fields]
    return [
        checks.Error(
            f"The field {key.fk_field!r} is too small for an ID, which has up to 63 bits or "
            f"{_DIGITS} digits.",
            hint="Make it a PositiveBigIntegerField. If it never refers to a model with a "
            "TickflakeField, add 'tickflake.E007' to SILENCED_SYSTEM_CHECKS.",
            obj=key,
            id="tickflake.E007",
        )
        for key in keys
        if hasattr(key, "fk_field") and _is_too_small(key.model, key.fk_field)
    ]


def _is_too_small(model: type[models.Model], name: str) -> bool:
    try:
        column = model._meta.get_field(name)
    except FieldDoesNotExist:
        return False  # Django reports that.
    if isinstance(column, models.CharField):
        return (column.max_length or _DIGITS) < _DIGITS
    ranges: Any = BaseDatabaseOperations.integer_field_ranges
    return bool(ranges.get(column.get_internal_type(), (0, 2**63))[1] < 2**63 - 1)
