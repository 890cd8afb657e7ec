"""Time ranges and layouts. `layout` has the same default as in `decode`."""

from collections.abc import Sized
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from . import _native
from ._errors import InvalidTypeError, InvalidValueError
from ._records import Layout

_MILLISECOND = timedelta(milliseconds=1)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MS = (datetime.max.replace(tzinfo=UTC) - _UNIX_EPOCH) // _MILLISECOND


def id_range(start: datetime, end: datetime, layout: str | None = None) -> tuple[int, int]:
    """The lowest and highest ID from `start` up to but not including `end`, for `BETWEEN`."""
    start_ms = _since_1970("start", start) // _MILLISECOND
    end_ms = -(-_since_1970("end", end) // _MILLISECOND)
    return _native.id_range(max(start_ms, 0), max(end_ms, 0), layout)


def describe_layout(layout: str | None = None) -> Layout:
    """The fields and limits of a preset, such as `gene`, or of a spec."""
    spec, fields, epoch, expiry, tick, nodes, genes, rate = _native.describe_layout(layout)
    return Layout(spec, dict(fields), _time(epoch), _time(expiry), tick, nodes, genes, rate)


def list_keys(keys: Any, limit: int) -> Sized | None:
    """The keys of `ids_for` as a list, or None if they are not iterable. Too many are not read."""
    if isinstance(keys, Sized) and len(keys) > limit:
        return keys
    try:
        items = islice(keys, limit + 1)
    except TypeError:
        return None
    return list(items)


def _time(unix_ms: int) -> datetime:
    if unix_ms > _LAST_MS:
        return datetime.max.replace(tzinfo=UTC)
    return _UNIX_EPOCH + unix_ms * _MILLISECOND


def _since_1970(name: str, time: object) -> timedelta:
    if not isinstance(time, datetime):
        message = f"{name} must be a datetime, not {type(time).__name__}"
        raise InvalidTypeError(message, "invalid_input")
    if time.utcoffset() is None:
        message = f"{name} is {time}, which has no time zone; give it one, such as tzinfo=UTC"
        raise InvalidValueError(message, "invalid_input")
    return time - _UNIX_EPOCH
