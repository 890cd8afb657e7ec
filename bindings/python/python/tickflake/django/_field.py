"""The model field."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django.core import checks
from django.core.exceptions import EmptyResultSet, FieldDoesNotExist, ValidationError
from django.db import models
from django.db.models.lookups import Exact

from .. import _process
from .._errors import Error, InvalidValueError
from .._ids import describe_layout
from .._native import Codec, to_id
from . import _settings

if TYPE_CHECKING:
    _Base = models.BigAutoField[int | str | None, int]
else:
    _Base = models.BigAutoField


class TickflakeField(_Base):
    """A `BigAutoField` whose rows get IDs in place of a counter's values.

    `gene_from` names the field whose low bits the ID is to carry, such as `user_id`. `prefix` gives
    the model a `public_id`, and this field the lookup `__public`.
    """

    description = "Snowflake ID"
    non_db_attrs = (*_Base.non_db_attrs, "gene_from", "prefix")
    has_counter = False

    def __init__(
        self, *args: Any, gene_from: str | None = None, prefix: str | None = None, **kwargs: Any
    ) -> None:
        self.gene_from = gene_from
        self.prefix = prefix
        # With any default, Django would not try an UPDATE before an INSERT.
        if kwargs.get("default") is None:
            kwargs.pop("default", None)
        super().__init__(*args, **kwargs)

    def deconstruct(self) -> tuple[str, str, Any, dict[str, Any]]:
        name, path, args, kwargs = models.BigIntegerField.deconstruct(self)
        own = {"gene_from": self.gene_from, "prefix": self.prefix}
        kwargs = {key: value for key, value in kwargs.items() if key not in ("blank", "editable")}
        kwargs |= {key: value for key, value in own.items() if value is not None}
        return name, path.replace("._field.", "."), args, kwargs

    def contribute_to_class(self, cls: type[models.Model], name: str, **kwargs: Any) -> None:  # type: ignore[override]
        if self.auto_created and _is_never_migrated(cls):
            counter = models.BigAutoField(verbose_name="ID", primary_key=True, auto_created=True)
            counter.contribute_to_class(cls, name, **kwargs)
        elif self.primary_key:
            super().contribute_to_class(cls, name, **kwargs)
        else:
            models.BigIntegerField.contribute_to_class(self, cls, name, **kwargs)
        if self.prefix is not None and not hasattr(cls, f"public_{name}"):
            setattr(cls, f"public_{name}", property(self._public_id))

    def db_type(self, connection: Any) -> str | None:
        return self.rel_db_type(connection)

    def db_type_suffix(self, connection: Any) -> str | None:
        return super().db_type_suffix(connection) if self.has_counter else None

    def get_default(self) -> Any:
        """A `db_default` is for other writers."""
        return super().get_default() if self.has_default() else None

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(to_id(value) if _is_rounded(value) else value)

    def to_python(self, value: Any) -> Any:
        if _is_rounded(value):
            raise ValidationError(self.error_messages["invalid"], "invalid", {"value": value})
        return super().to_python(value)

    def new_id(self, instance: models.Model) -> int:
        return _process.with_generator(_process.id_for_row, self._key(instance))

    def _key(self, instance: models.Model) -> Any:
        if self.gene_from is None:
            return None
        source: Any = instance._meta.get_field(self.gene_from)
        key = getattr(instance, source.attname)
        if key is None and not source.null:
            message = (
                f"{self} has gene_from={self.gene_from!r}, which is None; set it before saving"
            )
            raise InvalidValueError(message, "invalid_input")
        return key

    def _public_id(self, instance: models.Model) -> str | None:
        id = getattr(instance, self.attname)
        return None if id is None else self._codec().conceal(id)

    def _codec(self) -> Codec:
        if self.prefix is None:
            message = f"{self} has prefix=None; set a prefix on the field to use public IDs"
            raise InvalidValueError(message, "invalid_config")
        return _codec(self.prefix, _settings.keys())

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        problems = {"E003": self._prefix_problem(), "E004": self._gene_problem()}
        return super().check(**kwargs) + [
            checks.Error(problem, obj=self, id=f"tickflake.{code}")
            for code, problem in problems.items()
            if problem
        ]

    def _check_primary_key(self) -> list[checks.CheckMessage]:
        """Unlike a counter, it may be any column."""
        return []

    def _gene_problem(self) -> str | None:
        if self.gene_from is None:
            return None
        if describe_layout().gene_count is None:
            return (
                f"gene_from is {self.gene_from!r}, but the layout has no gene field. "
                "Set TICKFLAKE['LAYOUT'] to 'gene', or remove gene_from."
            )
        advice = "Name an integer field, or a foreign key to one."
        try:
            source: Any = self.model._meta.get_field(self.gene_from)
        except FieldDoesNotExist:
            return f"gene_from is {self.gene_from!r}, which is not a field of the model. {advice}"
        while isinstance(source, models.ForeignKey):
            if isinstance(source.related_model, str):
                return None  # Django reports a model that does not exist.
            source = source.target_field
        if not isinstance(source, models.IntegerField):
            return f"gene_from is {self.gene_from!r}, which is a {type(source).__name__}. {advice}"
        return None

    def _prefix_problem(self) -> str | None:
        try:
            if self.prefix is not None:
                Codec(self.prefix, _settings.keys() or "0" * 32)
        except Error as error:
            return str(error)
        return None


_codec = lru_cache(Codec)


def holds_ids(field: Any) -> bool:
    """Whether it is a `TickflakeField`, or a relation that leads to one."""
    while isinstance(model := getattr(field, "related_model", None), type):
        field = field.target_field if isinstance(field, models.ForeignKey) else model._meta.pk  # type: ignore[attr-defined]
    return isinstance(field, TickflakeField)


def _is_never_migrated(model: type[models.Model]) -> bool:
    """Such a table keeps its counter, since its column may have only 32 bits.

    They are those of many-to-many fields, and the record of migrations.
    """
    return bool(model._meta.auto_created) or model._meta.db_table == "django_migrations"


def _is_rounded(value: object) -> bool:
    return isinstance(value, float) and 2**53 <= value <= 2**64


@TickflakeField.register_lookup
class _Public(Exact):
    """Finds the row of a public ID. One that is not genuine matches none."""

    lookup_name = "public"

    def get_prep_lookup(self) -> Any:
        codec = self.lhs.output_field._codec()
        try:
            return codec.reveal(self.rhs)
        except Error:
            return _NO_ROW

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        if self.rhs == _NO_ROW:
            raise EmptyResultSet
        return Exact(self.lhs, self.rhs).as_sql(compiler, connection)


_NO_ROW = -1
