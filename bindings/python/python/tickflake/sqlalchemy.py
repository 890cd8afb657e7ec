"""A column type and a default for SQLAlchemy.

class Order(Base):
    id: Mapped[int] = mapped_column(IdType, primary_key=True, default=new_id())
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from sqlalchemy import BigInteger, Column, Dialect, TypeDecorator, event
from sqlalchemy.engine.default import DefaultExecutionContext

from . import _process
from ._errors import InvalidValueError
from ._native import Generator, to_id

__all__ = ["IdType", "new_id"]

_ONE_ID_FOR_ALL = (
    "from_select() would give every row the same ID, since SQLAlchemy calls a default only once "
    "for it; select the ID too, as with PostgreSQL's tickflake_next_id()"
)


class IdType(TypeDecorator[int]):
    """A `BIGINT` that the database never counts up by itself, and that refuses a float."""

    impl = BigInteger
    cache_ok = True

    # Alembic writes a type as its module and its repr, and imports only SQLAlchemy. With these, a
    # migration says `sa.BigInteger()`, and needs nothing of this package.
    __module__ = "sqlalchemy.types"

    def __repr__(self) -> str:
        return "BigInteger()"

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, ()

    def process_bind_param(self, value: Any, dialect: Dialect) -> int | None:
        # `id > -1` is a fair question, though -1 is no ID.
        return value if value is None or type(value) is int else to_id(value)


def _unpickle() -> IdType:
    return IdType()


@event.listens_for(Column, "after_parent_attach")
def _never_count_up(column: Column[Any], _table: object) -> None:
    """A counter would give the ID 1 to a row that came without one."""
    if isinstance(column.type, IdType) and column.autoincrement == "auto":
        column.autoincrement = False


def new_id(
    *, gene_from: str | None = None, generator: Generator | None = None
) -> Callable[[DefaultExecutionContext], int]:
    """A column's `default`, which takes IDs from `generator` or else from the process's own.

    `gene_from` names the column with the key. In a gene layout, a row without one gets any gene.
    """

    def default(context: DefaultExecutionContext) -> int:
        statement: Any = context.invoked_statement
        if getattr(statement, "select", None) is not None:
            raise InvalidValueError(_ONE_ID_FOR_ALL, "invalid_input")
        if _may_meet_a_row(statement) and not isinstance(context, _Upsert):
            context.__class__ = _as_upsert(context.__class__)  # type: ignore[arg-type]
        key = None if gene_from is None else _value_in_row(context, gene_from)
        if generator is None:
            return _process.with_generator(_process.id_for_row, key)
        return _process.id_for_row(generator, key)

    return default


def _may_meet_a_row(statement: Any) -> bool:
    """Whether it has a clause such as ON CONFLICT, or a prefix such as IGNORE."""
    return getattr(statement, "_post_values_clause", None) is not None or any(
        "IGNORE" in str(prefix).upper() for prefix, _ in getattr(statement, "_prefixes", ())
    )


class _Upsert:
    """SQLAlchemy would report a default as the inserted key, even if the row kept its own."""

    @property
    def inserted_primary_key_rows(self) -> None:
        message = (
            "after an upsert, the row may have kept its ID rather than taken the new one; read it "
            "with returning(), or select the row"
        )
        raise InvalidValueError(message, "invalid_input")

    @inserted_primary_key_rows.setter
    def inserted_primary_key_rows(self, _rows: object) -> None:
        pass


@cache
def _as_upsert(context: type) -> Any:
    return type(context.__name__, (_Upsert, context), {})


def _value_in_row(context: Any, name: str) -> Any:
    # SQLAlchemy can pick out one row of `.values([...])` itself, but raises if the ORM made those.
    values = context.get_current_parameters(isolate_multiinsert_groups=False)
    column = context.current_column
    row = "0" if isinstance(column, Column) else column.key.rpartition("_m")[2]
    for candidate in (name, f"{name}_m0") if row == "0" else (f"{name}_m{row}",):
        if candidate in values:
            return values[candidate]
    message = f"gene_from is {name!r}, but the INSERT has no value for that column"
    raise InvalidValueError(message, "invalid_input")
