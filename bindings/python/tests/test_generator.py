import array
import asyncio
import copy
import gc
import inspect
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest
from support import holders, node_of

import tickflake
from tickflake import Generator


def rises(ids: list[int]) -> bool:
    return ids == sorted(set(ids))


def test_ids_rise_across_every_kind_of_call(ids: Generator) -> None:
    before = datetime.now(UTC) - timedelta(seconds=1)
    buffer = array.array("Q", bytes(8 * 100_000))
    issued = [ids.next_id() for _ in range(20_000)] + ids.next_ids(100_000)
    ids.fill(buffer)
    issued += [*buffer, *ids.next_ids(0), ids.next_id()]
    assert len(issued) == 220_001
    assert rises(issued)
    assert before < tickflake.decode(issued[-1]).time < datetime.now(UTC) + timedelta(seconds=1)


def test_an_id_carries_the_gene_of_its_key(genes: Generator) -> None:
    def gene(id: int) -> int | None:
        return tickflake.decode(id, "gene").gene

    keys = [189, 7, 2**64 - 1, *range(5_000)]
    assert gene(genes.next_id(key=189)) == gene(genes.next_id("189")) == 61
    assert set(map(gene, genes.next_ids(100, key=189))) == {61}
    assert list(map(gene, genes.ids_for(iter(keys)))) == [key % 128 for key in keys]
    assert len({gene(genes.next_id(genes.root_key())) for _ in range(1_000)}) > 100


def test_a_small_batch_continues_across_ticks(genes):
    # One gene has 32 IDs in a tick, so most of these batches exhaust it partway.
    issued = [id for _ in range(20) for id in genes.next_ids(25, key=7)]
    keys = [*[7] * 24, 8]
    batches = [genes.ids_for(keys) for _ in range(20)]
    assert all([genes.decode(id).gene for id in batch] == keys for batch in batches)
    issued += [id for batch in batches for id in batch[:-1]]
    assert len(issued) == 20 * 49
    assert rises(issued)


def test_the_modules_next_id_is_an_ordinary_function(tmp_path):
    tickflake.configure(tmp_path, layout="gene")
    ids = tickflake.next_id(189), tickflake.next_id(key=189)
    assert [tickflake.decode(id).gene for id in ids] == [61, 61]
    with pytest.raises(tickflake.InvalidValueError, match="needs a key"):
        tickflake.next_id()
    with pytest.raises(TypeError, match="next_id"):
        tickflake.next_id(1, 2)
    tickflake.configure(tmp_path / "twitter")
    assert rises([tickflake.next_id(), tickflake.next_id(None), tickflake.next_id()])
    assert str(inspect.signature(tickflake.next_id)) == "(key=None)"
    assert pickle.loads(pickle.dumps(tickflake.next_id)) is tickflake.next_id
    tickflake.close()


def test_settings_choose_the_nodes(tmp_path: Path) -> None:
    with Generator(tmp_path, nodes=[range(8, 10), range(20, 22)], node_span=4) as ids:
        status = ids.status()
        assert (status.is_ready, status.node, status.nodes) == (True, 8, [8, 9, 20, 21])
        assert set(map(node_of, ids.next_ids(100_000))) == {8, 9, 20, 21}
    with Generator(tmp_path, node=77) as leased, Generator(node=78) as fixed:
        assert (node_of(leased.next_id()), node_of(fixed.next_id())) == (77, 78)


def test_ids_stay_above_the_given_one(tmp_path: Path) -> None:
    def ahead(seconds: float) -> int:
        time = datetime.now(UTC) + timedelta(seconds=seconds)
        return tickflake.id_range(time, time + timedelta(seconds=1))[0]

    highest = ahead(0.5)
    with Generator(tmp_path, above=highest) as ids:
        assert ids.next_id() > highest
    with pytest.raises(tickflake.Error) as caught:
        Generator(tmp_path, above=ahead(3600)).next_id()
    assert caught.value.kind == "clock_regression"


def test_a_generator_claims_at_its_first_call_and_gives_back(leased: dict[str, str]) -> None:
    url = leased["TICKFLAKE_STORE_URL"]
    closed, dropped = Generator(url), Generator(url)
    assert holders(url) == []
    nodes = sorted([node_of(closed.next_id()), node_of(dropped.next_id())])
    assert sorted(holder.node for holder in holders(url)) == nodes

    closed.close()
    closed.close()
    del dropped
    gc.collect()
    assert holders(url) == []
    assert not closed.status().is_ready
    with pytest.raises(tickflake.Error, match="closed") as caught:
        closed.next_id()
    assert caught.value.kind == "closed"


def test_a_copy_or_a_pickle_leases_a_node_of_its_own(ids: Generator) -> None:
    with copy.copy(ids) as twin, pickle.loads(pickle.dumps(ids)) as thawed:
        assert len({node_of(each.next_id()) for each in (ids, twin, thawed)}) == 3
    with pytest.raises(tickflake.Error, match="fixed node"):
        pickle.dumps(Generator(node=1))


def test_only_a_workers_pickle_holds_a_password() -> None:
    ids = Generator("redis://:hunter2@127.0.0.1")
    with pytest.raises(tickflake.Error, match="password") as refused:
        pickle.dumps(ids)
    assert "hunter2" not in str(refused.value)
    for twin in pickle.loads(ForkingPickler.dumps(ids)), copy.deepcopy(ids):
        assert twin._arguments() == ids._arguments()


def test_calls_that_race_with_close_lease_again(tmp_path: Path) -> None:
    tickflake.configure(tmp_path)
    done = threading.Event()

    def work(call: Callable[[], list[int]]) -> list[int]:
        return [id for _ in iter(lambda: done.wait(0.0001), True) for id in call()]

    with ThreadPoolExecutor(4) as pool:
        each = pool.map(work, [lambda: [tickflake.next_id()], lambda: tickflake.next_ids(2)] * 2)
        try:
            for _ in range(50):
                tickflake.next_id(), tickflake.close()
        finally:
            done.set()
        issued = [id for ids in each for id in ids]
    tickflake.close()
    assert len(set(issued)) == len(issued) > 0


def test_threads_share_one_claim_and_no_id(tmp_path: Path) -> None:
    tickflake.configure(tmp_path)
    start = threading.Barrier(8)

    def work(_: int) -> list[int]:
        start.wait()
        ids = tickflake.get_generator()
        calls = [lambda: [tickflake.next_id()], lambda: [ids.next_id()], lambda: ids.next_ids(3)]
        return [id for turn in range(30_000) for id in calls[turn % 3]()]

    with ThreadPoolExecutor(8) as pool:
        each = list(pool.map(work, range(8)))
    tickflake.close()
    issued = {id for ids in each for id in ids}
    assert all(map(rises, each))
    assert len(issued) == 8 * 50_000
    assert len({id >> 12 & 1023 for id in issued}) == 1


def test_every_thread_follows_a_new_configuration(tmp_path: Path) -> None:
    with ThreadPoolExecutor(1) as other:
        for node in (5, 6):
            tickflake.configure(tmp_path, node=node)
            assert node_of(other.submit(tickflake.next_id).result()) == node
            assert node_of(tickflake.next_id()) == node
    tickflake.close()


def test_an_event_loop_runs_while_a_thread_waits_for_ids(genes: Generator) -> None:
    async def main() -> tuple[int, list[int]]:
        async def one() -> int:
            return genes.next_id(7)

        # One gene gives 32 IDs a millisecond.
        batch, turns = asyncio.ensure_future(asyncio.to_thread(genes.next_ids, 32_000, 8)), 0
        issued = await asyncio.gather(*(one() for _ in range(1_000)))
        while not batch.done():
            turns += 1
            await asyncio.sleep(0)
        return turns, issued + batch.result()

    turns, issued = asyncio.run(main())
    assert turns > 100
    assert len(set(issued)) == 33_000
