"""Gives SQLModel's columns of IDs their type. It would make every `int` a 32-bit `INTEGER`."""

from typing import Any, get_args

from sqlalchemy import Integer, event
from sqlalchemy.orm import Mapper

from .pydantic import _Text
from .sqlalchemy import IdType, _never_count_up


@event.listens_for(Mapper, "instrument_class")
def _widen(mapper: Mapper[Any], model: Any) -> None:
    for name, field in getattr(model, "model_fields", {}).items():
        column: Any = mapper.local_table.c.get(name)
        is_narrow = column is not None and type(column.type) is Integer
        if is_narrow and any(map(_marks_an_id, [field.annotation, *field.metadata])):
            column.type = IdType()
            _never_count_up(column, mapper.local_table)


def _marks_an_id(annotation: object) -> bool:
    return isinstance(annotation, _Text) or any(map(_marks_an_id, get_args(annotation)))
