"""What calls return. Every length of time is in seconds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._errors import Error


@dataclass(frozen=True, slots=True)
class Layout:
    """How an ID's bits are divided."""

    spec: str
    fields: dict[str, int] = field(hash=False)
    """Each field's width in bits, the highest first."""
    epoch: datetime
    expiry: datetime
    """`datetime.max` if it is later than that."""
    tick: float
    node_count: int
    gene_count: int | None
    max_ids_per_second: int
    """For one node. With a gene, each gene has an equal share."""

    def decode_unix_ms(self, ids: Any) -> Any:
        """The times of a column of IDs, in Unix milliseconds.

        `ids` is a NumPy array, a pandas or polars series, or a polars expression, of 64-bit
        integers. The result has the same type, and keeps nulls. The values are not validated.
        """
        time_shift = sum(self.fields.values()) - self.fields["time"]
        epoch_ms = round(self.epoch.timestamp() * 1000)
        return ids // (1 << time_shift) * round(self.tick * 1000) + epoch_ms


@dataclass(frozen=True, slots=True)
class Status:
    """A generator's status in this process."""

    is_ready: bool
    """Whether a call would get an ID, at worst in the next tick."""
    nodes: list[int]
    lease_left: float | None
    """How long IDs could be issued if the store never answered again."""
    last_store_error: Error | None
    """Why the latest claim or renewal failed. None again after a success."""
    store_errors: int = 0
    leases_lost: int = 0
    regressions: int = 0
    """How many times the clock moved backward."""

    @property
    def node(self) -> int | None:
        """The lowest of `nodes`."""
        return self.nodes[0] if self.nodes else None


@dataclass(frozen=True, slots=True)
class Holder:
    """A generator that holds a node. A directory records no host or process."""

    node: int
    host: str
    pid: int
    time_left: float
    clock_skew: float


@dataclass(frozen=True, slots=True)
class PoolStatus:
    """A pool at one moment."""

    layout: str
    ttl: float
    wait: float
    """How much longer claims must wait after a new pool, a restart or data loss."""
    clock_skew: float
    """How far this host's clock is ahead of the store's."""
    holders: list[Holder]
    reserved_nodes: list[int]
    """The nodes on which PostgreSQL issues IDs itself."""
