"""Tells the API frameworks that the field is a string.

`_json` alone would keep IDs exact. With this, schemas say so, and the small keys of a table that
was taken over are strings too. Graphene needs nothing, since it makes any auto field an `ID`.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Annotated, Any

from django.db import models

from ._field import TickflakeField


def install() -> None:
    """A framework is told once it is imported, so that no process loads one that it never uses."""
    for name, tell in _TELL.items():
        if name in sys.modules:
            tell()
    sys.meta_path.insert(0, _Watcher)


class _Watcher:
    @staticmethod
    def find_spec(name: str, path: Any = None, _target: object = None, /) -> ModuleSpec | None:
        if name not in _TELL or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_tell(module: ModuleType) -> None:
            run(module)
            # All the modules of a zip file have one loader.
            if module.__name__ == name:
                _TELL[name]()

        loader.exec_module = run_and_tell
        return spec


def _tell_rest_framework() -> None:
    from . import _rest_framework

    _rest_framework.install()


def _tell_spectacular() -> None:
    from drf_spectacular.extensions import OpenApiSerializerFieldExtension

    class Extension(OpenApiSerializerFieldExtension):  # type: ignore[misc]
        target_class = "tickflake.django._rest_framework.IdField"

        @classmethod
        def _matches(cls, field: Any) -> bool:
            from ._rest_framework import is_integer_id

            return is_integer_id(field)

        def map_serializer_field(self, _schema: object, _direction: str) -> dict[str, str]:
            return {"type": "string", "pattern": "^[0-9]{1,20}$"}


def _tell_ninja() -> None:
    from ..pydantic import _Text

    fields: Any = sys.modules["ninja.orm.fields"]

    class Key(_Text):
        # Ninja dumps a response to Python objects first.
        _when_written = "unless-none"

        def _read(self, value: Any) -> int:
            return super()._read(value.pk if isinstance(value, models.Model) else value)

    key = Annotated[int, Key()]
    fields.register_field(TickflakeField, key)
    # For a list of related keys, Ninja knows only four types.
    link = fields.create_m2m_link_type
    fields.create_m2m_link_type = lambda kind: key if kind is key else link(kind)


def _tell_strawberry() -> None:
    types: Any = sys.modules["strawberry_django.fields.types"]
    for table in types.field_type_map, types.relay_field_type_map:
        table[TickflakeField] = table[models.BigAutoField]


_TELL: dict[str, Callable[[], None]] = {
    "drf_spectacular.extensions": _tell_spectacular,
    "ninja.orm.fields": _tell_ninja,
    "rest_framework.serializers": _tell_rest_framework,
    "strawberry_django.fields.types": _tell_strawberry,
}
