"""Assigning IDs to new rows.

Django omits an auto field from an INSERT, and has no hook to add it. Every INSERT of a model goes
through `QuerySet._insert`, and `bulk_create()` sizes its batches in `QuerySet._batched_insert`, so
both are wrapped. Until then an object has no key, so Django treats it as it does with a counter.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.db import connections
from django.db.models import AutoField, Model, QuerySet
from django.db.models.expressions import DatabaseDefault

from . import _checks
from ._field import TickflakeField

_original_insert = QuerySet._insert  # type: ignore[attr-defined]
_original_batched_insert = QuerySet._batched_insert  # type: ignore[attr-defined]


def install() -> None:
    QuerySet._insert = _insert  # type: ignore[attr-defined]
    QuerySet._batched_insert = _batched_insert  # type: ignore[attr-defined]


@wraps(_original_batched_insert)
def _batched_insert(
    queryset: Any,
    objs: Sequence[Model],
    fields: Sequence[Any],
    batch_size: int | None,
    on_conflict: object = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if not (id_fields := _get_id_fields(queryset)):
        return _original_batched_insert(
            queryset, objs, fields, batch_size, on_conflict, *args, **kwargs
        )
    # The ID columns count towards the database's limit on query parameters.
    fields, objs = _add_fields(id_fields, fields), _copy_repeated_objects(objs)
    _load_deferred_fields(objs, fields)
    # One scope for all batches, since a failure in any of them rolls back the others.
    with _assign_ids(objs, id_fields, queryset.db, on_conflict):
        rows = _original_batched_insert(
            queryset, objs, fields, batch_size, on_conflict, *args, **kwargs
        )
    if rows or on_conflict is not None or not all(obj._is_pk_set() for obj in objs):
        return rows

    # MySQL has no RETURNING, yet these objects have their keys, and so can be saved again.
    for obj in objs:
        defaults = [f for f in fields if isinstance(vars(obj).get(f.attname), DatabaseDefault)]
        _defer_computed_fields(obj, defaults)
    # Django marks an object as saved only if there is a row for it.
    return [()] * len(objs)


@wraps(_original_insert)
def _insert(
    queryset: Any,
    objs: Sequence[Model],
    fields: Sequence[Any],
    returning_fields: Sequence[Any] | None = None,
    raw: bool = False,
    using: str | None = None,
    on_conflict: object = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    def execute_insert(fields: Sequence[Any], returning_fields: Sequence[Any] | None) -> Any:
        return _original_insert(
            queryset, objs, fields, returning_fields, raw, using, on_conflict, *args, **kwargs
        )

    if not (id_fields := _get_id_fields(queryset)):
        return execute_insert(fields, returning_fields)

    queryset._for_write = True
    alias, fields = using or queryset.db, _add_fields(id_fields, fields)
    # A fixture's NULL stays NULL.
    required_fields = [field for field in id_fields if not (raw and field.null)]
    with _assign_ids(objs, required_fields, alias, on_conflict):
        if not returning_fields or connections[alias].features.can_return_columns_from_insert:
            return execute_insert(fields, returning_fields)

        # MySQL has no RETURNING. Django would overwrite an ID with LAST_INSERT_ID(), which is valid
        # only for a counter.
        (obj,) = objs
        counters = [f for f in returning_fields if f not in id_fields and isinstance(f, AutoField)]
        for (value,) in execute_insert(fields, counters):
            setattr(obj, counters[0].attname, value)
        for field in id_fields:
            if isinstance(value := getattr(obj, field.attname), str):
                setattr(obj, field.attname, field.get_prep_value(value))
        _defer_computed_fields(obj, returning_fields)
        return []


def _get_id_fields(queryset: Any) -> list[TickflakeField]:
    fields = queryset.model._meta.concrete_model._meta.local_concrete_fields
    return [field for field in fields if isinstance(field, TickflakeField)]


def _add_fields(id_fields: Sequence[TickflakeField], fields: Sequence[Any]) -> list[Any]:
    return [*(field for field in id_fields if field not in fields), *fields]


def _copy_repeated_objects(objs: Sequence[Model]) -> list[Model]:
    """`bulk_create([obj] * 3)` inserts three rows, and each needs an object to hold its ID."""
    last_indexes = {id(obj): index for index, obj in enumerate(objs)}
    return [
        obj if last_indexes[id(obj)] == index else copy.copy(obj) for index, obj in enumerate(objs)
    ]


def _load_deferred_fields(objs: Sequence[Model], fields: Sequence[Any]) -> None:
    """Django refuses this for an object with no key. With an ID, it would query a missing row."""
    attnames = {field.attname for field in fields}
    for obj in objs:
        if not attnames <= vars(obj).keys():
            for field in fields:
                field.pre_save(obj, add=True)


@contextmanager
def _assign_ids(
    objs: Sequence[Model], fields: Sequence[TickflakeField], alias: str, on_conflict: object
) -> Iterator[None]:
    """Sets each of `fields` that is None, and resets it unless the block is known to store it."""
    _checks.refuse_second_pool(alias)
    unset = [
        (obj, field) for field in fields for obj in objs if getattr(obj, field.attname) is None
    ]
    are_stored = False
    try:
        for obj, field in unset:
            setattr(obj, field.attname, field.new_id(obj))
        yield
        # After a conflict, only the database can say which ID a row has.
        are_stored = on_conflict is None
    finally:
        if not are_stored:
            for obj, field in unset:
                setattr(obj, field.attname, None)


def _defer_computed_fields(obj: Model, fields: Sequence[Any]) -> None:
    """Makes the values that the database computed load on access, so that `save()` keeps them."""
    for field in fields:
        is_known_id = isinstance(field, AutoField) and isinstance(vars(obj).get(field.attname), int)
        if not is_known_id and field not in obj._meta.pk_fields:
            vars(obj).pop(field.attname, None)
