"""Snowflake IDs: 64-bit, ordered by time, and never issued twice.

    import tickflake

    tickflake.configure("postgres://USER:PASSWORD@HOST/DATABASE")  # or set TICKFLAKE_STORE_URL
    tickflake.next_id()

Each process leases a node of its own at its first call, so forked workers need no hook.
"""

from . import _exit as _exit
from ._errors import Error, InvalidTypeError, InvalidValueError
from ._ids import describe_layout, id_range
from ._native import (
    Codec,
    Generator,
    Parts,
    Store,
    __version__,
    decode,
    from_text,
    hash_key,
    next_id,
    to_text,
)
from ._process import close, configure, get_generator, next_ids
from ._records import Holder, Layout, PoolStatus, Status

__all__ = [
    "Codec",
    "Error",
    "Generator",
    "Holder",
    "InvalidTypeError",
    "InvalidValueError",
    "Layout",
    "Parts",
    "PoolStatus",
    "Status",
    "Store",
    "__version__",
    "close",
    "configure",
    "decode",
    "describe_layout",
    "from_text",
    "get_generator",
    "hash_key",
    "id_range",
    "next_id",
    "next_ids",
    "to_text",
]
