"""Makes a `ModelSerializer` show every column of IDs as strings, however its field is declared."""

from typing import Any

from django.core.exceptions import FieldDoesNotExist
from rest_framework import serializers

from ._field import TickflakeField, holds_ids

_SHOW_A_KEY = (
    serializers.IntegerField,
    serializers.PrimaryKeyRelatedField,
    serializers.ReadOnlyField,
)


class IdField(serializers.IntegerField):  # type: ignore[misc]
    def to_representation(self, value: int) -> str:
        return str(value)


def _to_representation(serializer: Any, instance: Any) -> Any:
    data = super(serializers.ModelSerializer, serializer).to_representation(instance)
    if not hasattr(serializer, "_id_names"):
        serializer._id_names = [
            name for name, field in serializer.fields.items() if _shows_ids(field)
        ]
    for name in serializer._id_names:
        if name in data:
            data[name] = _as_text(data[name])
    return data


def _as_text(key: Any) -> Any:
    if isinstance(key, list):
        return list(map(_as_text, key))
    return str(key) if isinstance(key, int) else key


def _shows_ids(field: Any) -> bool:
    """Whether a serializer's field has a column of IDs as its source."""
    if not isinstance(getattr(field, "child_relation", field), _SHOW_A_KEY):
        return False
    model: Any = getattr(getattr(field.parent, "Meta", None), "model", None)
    source: Any = None
    for name in getattr(field, "source_attrs", ()):
        if not hasattr(model, "_meta"):
            return False
        reverse = {each.get_accessor_name(): each for each in model._meta.related_objects}
        try:
            source = (
                model._meta.pk if name == "pk" else reverse.get(name) or model._meta.get_field(name)
            )
        except FieldDoesNotExist:
            return False
        model = source.related_model
    return holds_ids(source)


def is_integer_id(field: Any) -> bool:
    is_integer = isinstance(field, serializers.IntegerField)
    return isinstance(field, IdField) or (is_integer and _shows_ids(field))


def install() -> None:
    base = serializers.ModelSerializer
    base.serializer_field_mapping[TickflakeField] = IdField
    base.to_representation = _to_representation
