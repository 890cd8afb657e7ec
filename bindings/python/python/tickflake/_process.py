"""The process's own generator."""

import copy
import logging
import sys
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import current_process, reduction
from typing import TYPE_CHECKING, Any, SupportsIndex

from ._errors import Error
from ._native import Generator, describe_layout, set_configured_layout

if TYPE_CHECKING:
    from ._native import _Store

layout: str | None = None
"""The layout that was configured, if any."""

_make: Callable[[], Generator] = Generator
# A dict, since `setdefault` is atomic. A forked child could inherit a lock that is held.
_made: dict[None, Generator] = {}


def configure(store: _Store = None, **options: Any) -> None:
    """Sets up the generator of `next_id()`, and closes the one before.

    It takes the arguments of `Generator`, and like that does no I/O yet.
    """
    model = Generator(store, **options)
    use(lambda: copy.copy(model), model.layout)


def use(make: Callable[[], Generator], its_layout: str) -> None:
    """Has `make` make the process's generator, when one is first needed."""
    global _make, layout
    _make, layout = make, its_layout
    set_configured_layout(its_layout)
    close()


def get_generator() -> Generator:
    """The generator of `next_id()`, for its other calls, such as `status()`."""
    return _made.get(None) or _made.setdefault(None, _make())


def next_ids(n: SupportsIndex, key: SupportsIndex | str | None = None) -> list[int]:
    """A list of `n` increasing IDs from the process's own generator."""
    return with_generator(Generator.next_ids, n, key)


def with_generator[T](call: Callable[..., T], *args: object) -> T:
    """`call(get_generator(), *args)`, repeated if another thread replaces that meanwhile."""
    while True:
        generator = get_generator()
        try:
            return call(generator, *args)
        except Error as error:
            if error.kind != "closed" or get_generator() is generator:
                raise


def close() -> None:
    """Releases the process's nodes now. A later call for an ID leases one again."""
    if generator := _made.pop(None, None):
        try:
            generator.close()
        except Error as error:
            message = "cannot release the lease, which will expire within its ttl: %s"
            logging.getLogger("tickflake").warning(message, error)


def refuse_fixed_node_in_worker() -> None:
    """Called before a fixed node is used. Every worker runs the same code, so all would name it."""
    # Not `celery.worker`, which a program that only sends tasks imports too.
    modules = {"celery.apps.worker", "celery.bin.worker", "gunicorn.arbiter", "uwsgi"}
    servers = modules & sys.modules.keys()
    # The name is set before a spawned child imports the main module, and its parent only after.
    # A fork server, which imports it too, keeps the name and is known by its command line.
    is_fork_server = any("from multiprocessing.forkserver import" in arg for arg in sys.orig_argv)
    if current_process().name != "MainProcess" or is_fork_server:
        servers.add("multiprocessing")
    if servers:
        message = (
            f"a fixed node is refused under {min(servers).partition('.')[0]}, because every worker "
            "would use it and issue duplicate IDs; pass a store instead of node, so that each "
            "worker leases its own node"
        )
        raise Error(message, "forked")


def _pickle_for_worker(generator: Generator) -> tuple[Any, ...]:
    """Unlike other pickles, this goes straight to a worker, so it may hold the password."""
    args, options = generator._arguments()
    return partial(Generator, **options), args


reduction.register(Generator, _pickle_for_worker)


def id_for_row(generator: Generator, key: SupportsIndex | str | None) -> int:
    """An ID for a row of a table. In a gene layout, a row without a key gets any gene."""
    if key is None and _has_gene(generator.layout):
        key = generator.root_key()
    return generator.next_id(key)


@cache
def _has_gene(spec: str) -> bool:
    *_, gene_count, _ = describe_layout(spec)
    return gene_count is not None
