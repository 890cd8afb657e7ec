"""Types for pydantic.

class Order(BaseModel):
    id: Id                                   # an int that is a string in JSON
    user_id: Annotated[int, Public("usr")]   # an int that is "usr_…" outside
"""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from ._errors import Error, InvalidTypeError, InvalidValueError
from ._native import Codec, serialize_id, validate_id, validate_json_id

__all__ = ["Id", "Public"]


class _Text:
    """An `int` that is read from text and written as text."""

    _pattern = "^[0-9]{1,19}$"
    _when_written: core_schema.WhenUsed = "json-unless-none"

    # Native functions, so that `Id` runs no Python code. Subclasses override them with methods.
    _read = staticmethod(validate_id)
    _read_json = staticmethod(validate_json_id)
    _write = staticmethod(serialize_id)

    def __get_pydantic_core_schema__(self, _source: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        if "sqlmodel" in sys.modules:
            from . import _sqlmodel  # noqa: F401
        return core_schema.json_or_python_schema(
            json_schema=core_schema.no_info_plain_validator_function(self._read_json),
            python_schema=core_schema.no_info_plain_validator_function(self._read),
            serialization=core_schema.plain_serializer_function_ser_schema(
                self._write, return_schema=core_schema.str_schema(), when_used=self._when_written
            ),
        )

    def __get_pydantic_json_schema__(
        self, _schema: CoreSchema, _: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {"type": "string", "pattern": self._pattern}


Id = Annotated[int, _Text()]
"""An `int` from 0 to 2**63 - 1 that is a string in JSON, since JavaScript would round a number.

It refuses a float and, in JSON mode, a number from 2**53 up.
"""


class Public(_Text):
    """Marks an `int` that is read from a public ID, and is always dumped as one.

    `codec` is a `Codec`, or a prefix to use with `TICKFLAKE_KEYS`. Set `accept_int` for a model
    that you fill from your own rows. Leave it off for what clients send, or they could enumerate
    IDs.
    """

    _when_written = "unless-none"

    def __init__(self, codec: Codec | str, *, accept_int: bool = False) -> None:
        self._given = codec
        self._accept_int = accept_int
        prefix = codec.prefix if isinstance(codec, Codec) else Codec(codec, "0" * 32).prefix
        self._pattern = f"^{prefix}_[0-9A-Za-z]{{22}}$"

    @cached_property
    def _codec(self) -> Codec:
        """Made at first use, so that a model can be imported where there are no keys."""
        try:
            return self._given if isinstance(self._given, Codec) else Codec(self._given)
        except InvalidValueError as error:
            # As a ValueError, pydantic would blame the client for it.
            raise Error(str(error), error.kind) from None

    def _read(self, value: Any, validate_int: Callable[[object], int] = validate_id) -> int:
        if self._accept_int and not isinstance(value, str):
            return validate_int(value)
        try:
            return self._codec.reveal(value)
        except (InvalidTypeError, InvalidValueError) as error:
            raise PydanticCustomError("value_error", str(error)) from None

    def _read_json(self, value: Any) -> int:
        return self._read(value, validate_json_id)

    def _write(self, value: Any) -> str:
        digits = serialize_id(value)
        return self._codec.conceal(digits)
