import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { test } from "node:test";
import { setImmediate, setTimeout } from "node:timers/promises";

import { Codec, createPool, decode, hashKey } from "tickflake";

import { KEYS, cli, directory, newPool, open, waitUntil } from "./support.mjs";

const GENE = { layout: "gene" };

/** @type {(ids: (string | bigint)[]) => boolean} */
const rises = (ids) => ids.every((id, at) => at === 0 || BigInt(ids[at - 1]) < BigInt(id));

test("IDs rise across every kind of call", async () => {
  const ids = await open(directory());
  const singles = Array.from({ length: 50_000 }, (_, at) => (at % 2 ? ids.nextBigInt() : ids.nextId()));
  const batches = await Promise.all([100_000, 0, 3].map((n) => ids.nextIds(n)));
  assert.deepEqual([singles[0], singles[1], batches[0][0]].map((id) => typeof id), ["string", "bigint", "string"]);
  assert.deepEqual(batches.map((batch) => batch.length), [100_000, 0, 3]);
  assert.ok(rises([...singles, ...batches.flat(), ids.nextId()]));

  await Promise.all([ids.close(), ids.close()]);
  assert.equal(ids.status().isReady, false);
  assert.throws(() => ids.nextId(), { code: "closed" });
  await assert.rejects(ids.nextIds(1), { code: "closed" });
});

test("nextBigInts gives bigints, in call order with other batches", async () => {
  const ids = await open(directory(), { ...GENE, nodeSpan: 1 });
  // A tick has 32 IDs for one key, so the batch of 500 starts inline and ends on a thread.
  const counts = [500, 1, 0, 1001, 3];
  const batches = await Promise.all(counts.map((count) => ids.nextBigInts(count, 189)));
  assert.deepEqual(batches.map((batch) => batch.length), counts);
  assert.ok(batches.flat().every((id) => typeof id === "bigint" && ids.decode(id).gene === 61));
  assert.ok(rises([...batches.flat(), ...(await ids.nextIds(2, 189))]));
  for (const count of [-1, 1.5, "3", 3n, undefined]) await assert.rejects(ids.nextBigInts(count, 189), /count must be/);
  await assert.rejects(ids.nextBigInts(1), { code: "invalid_config", message: /key is missing/ });
});

test("idsFor continues at the right key when it has to wait", async () => {
  const ids = await open(directory(), { layout: "time:41,node:10,sequence:1,gene:2,epoch=0", nodeSpan: 1 });
  const keys = Array.from({ length: 200 }, (_, index) => index % 3);
  const batch = await ids.idsFor(keys);
  assert.deepEqual([batch.map((id) => ids.decode(id).gene), new Set(batch).size], [keys, 200]);
  assert.deepEqual(await ids.idsFor([]), []);
});

test("await using closes the generator and releases its node", async () => {
  const store = directory();
  const { held } = await newPool(store);
  let escapedIds;
  {
    await using ids = await open(store);
    escapedIds = ids;
    assert.equal(await held(), 1);
  }
  assert.throws(() => escapedIds.nextId(), { code: "closed" });
  assert.equal(await held(), 0);
});

test("an ID carries the gene of its key", async () => {
  const ids = await open(directory(), GENE);
  const genes = (list) => list.map((id) => decode(id, GENE).gene);
  assert.deepEqual(genes([ids.nextId(189), ids.nextId("189"), ids.nextBigInt(2n ** 64n - 1n)]), [61, 61, 127]);
  assert.deepEqual(new Set(genes(await ids.nextIds(100, 189))), new Set([61]));

  const keys = Array.from({ length: 20_000 }, (_, at) => at * 7);
  const [wanted, promised] = [keys.map((key) => key % 128), ids.idsFor(keys)];
  keys.fill(0);
  assert.deepEqual(genes(await promised), wanted);
  assert.ok(new Set(genes(keys.slice(0, 1000).map(() => ids.nextId(ids.rootKey())))).size > 100);
});

test("a key that only looks like one is refused, as in a batch", async () => {
  const ids = await open(directory(), GENE);
  const texts = ["", "+1", "1\0", "\u0131", "1".repeat(21), "18446744073709551616", "123/5678", "1234567:"];
  for (const key of [...texts, -1, 0.5, NaN, 2 ** 53, -1n, 2n ** 64n]) {
    assert.throws(() => ids.nextId(key), { code: "invalid_input" }, String(key));
    assert.throws(() => ids.decode(key), { code: "invalid_input" }, String(key));
    await assert.rejects(ids.idsFor([key]), { code: "invalid_input" }, String(key));
  }
  const largest = ["18446744073709551615", Number.MAX_SAFE_INTEGER];
  assert.deepEqual(largest.map((key) => decode(ids.nextId(key), GENE).gene), [127, 127]);
});

test("options choose the nodes", async () => {
  const ids = await open(new URL(directory()), { nodes: [[8, 9], [20, 21]], nodeSpan: 4, pool: undefined });
  const { isReady, node, nodes, lastStoreError } = ids.status();
  assert.deepEqual([isReady, node, nodes, lastStoreError], [true, 8, [8, 9, 20, 21], null]);
  assert.deepEqual(new Set((await ids.nextIds(100_000)).map((id) => ids.decode(id).node)), new Set(nodes));

  const ahead = ids.nextBigInt() + (300n << 22n);
  assert.ok((await open(directory(), { above: ahead })).nextBigInt() > ahead);
});

for (const [name, issueIds] of [
  ["single calls", (ids) => Array.from({ length: 1000 }, () => ids.nextBigInt(7))],
  ["batches", (ids) => ids.nextBigInts(2000, 7)],
]) {
  test(`by default, ${name} that keep exhausting the sequence lease more nodes`, async () => {
    // A tick has two IDs for each gene, so even a slow machine exhausts it.
    await using ids = await open(directory(), { layout: "time:41,node:10,sequence:1,gene:3,epoch=0" });
    assert.equal(ids.status().nodes.length, 1);
    const issued = [];
    await waitUntil(async () => {
      issued.push(...(await issueIds(ids)));
      return new Set(issued.map((id) => ids.decode(id).node)).size > 1;
    });
    assert.ok(rises(issued));
  });
}

test("the event loop turns, and nextId works, during a long batch", async () => {
  const ids = await open(directory(), { ...GENE, nodeSpan: 1 });
  // One gene gives 32 IDs a millisecond.
  let batch;
  const singles = [];
  void ids.nextIds(32_000, 7).then((all) => (batch = all));
  while (batch === undefined) singles.push(await setImmediate(ids.nextId(7)));
  assert.ok(singles.filter((id) => BigInt(id) < BigInt(batch.at(-1))).length > 20);
  assert.equal(new Set([...singles, ...batch]).size, singles.length + 32_000);
});

test("nextId gets the very next tick, ahead of a batch", async () => {
  const ids = await open(directory(), { layout: "time:41,node:10,sequence:2,epoch=1288834974657,tick=5ms", nodeSpan: 1 });
  let batch;
  const singles = [];
  void ids.nextIds(600).then((all) => (batch = all));
  // It throws if it would have to wait for a second tick.
  while (batch === undefined) singles.push(await setTimeout(7, ids.nextId()));
  assert.ok(singles.length > 5);
  assert.equal(new Set([...singles, ...batch]).size, singles.length + 600);
});

test("generators with the same settings share a node until the last is closed", async () => {
  const store = directory();
  const { held } = await newPool(store);
  const [first, second] = await Promise.all([open(store), open(new URL(store), {})]);
  const third = await open(store, { layout: "twitter" });
  assert.equal(await held(), 1);
  assert.ok(rises([first, second, third, first].map((ids) => ids.nextId())));

  await Promise.all([first.close(), first.close(), second.close()]);
  assert.throws(() => first.nextId(), { code: "closed" });
  await assert.rejects(first.nextIds(1), { code: "closed" });
  assert.deepEqual([first.status().isReady, third.status().isReady, await held()], [false, true, 1]);
  await third.close();
  assert.equal(await held(), 0);

  const others = await Promise.all([{}, { nodes: [[7, 9]] }, { maxLeadMs: 1 }].map((options) => open(store, options)));
  assert.equal(new Set(others.map((ids) => ids.decode(ids.nextId()).node)).size, 3);
});

test("an open that failed is tried again", async () => {
  const store = directory();
  await assert.rejects(open(store, { mustExist: true }), { code: "pool_missing" });
  assert.equal(await createPool(store), true);
  assert.ok((await open(store, { mustExist: true })).status().isReady);
});

test("the event loop turns while many opens wait", async () => {
  const [store, options] = [directory(), { nodes: [[1, 1]], claimTimeoutMs: 60_000 }];
  const holder = await open(store, options);
  const unshared = (_, at) => open(store, { ...options, above: at }).then((ids) => ids.close());
  const waiting = Array.from({ length: 8 }, unshared);
  // This needs libuv's pool, which has four threads.
  await readdir(new URL(store));
  await holder.close();
  assert.equal((await Promise.all(waiting)).length, 8);
});

test("it gives what the command line gives", async () => {
  const some = ["175928847299117063", "1593572310593806338", "4611686018427387903"];
  for (const layout of ["twitter", "discord", "sonyflake", "gene"]) {
    const lines = (await cli("decode", "--json", "--layout", layout, ...some)).split("\n");
    for (const { id, time, node, sequence, gene = null } of lines.map((line) => JSON.parse(line))) {
      assert.deepEqual(decode(id, { layout }), { time: new Date(time), node, sequence, gene });
    }
  }

  const theirs = (await cli("conceal", "ord", ...some)).split("\n");
  assert.deepEqual(some.map((id) => new Codec("ord", KEYS).conceal(BigInt(id))), theirs);
  assert.deepEqual(theirs.map((text) => new Codec("ord", ["f".repeat(32), KEYS]).reveal(text)), some);
  assert.throws(() => new Codec("usr", KEYS).reveal(theirs[0]), { code: "invalid_input" });

  const hashed = await cli("next", "--store", directory(), "--layout", "gene", "--hash", "--key", "名前");
  assert.equal(BigInt(decode(hashed, GENE).gene), hashKey("名前") % 128n);
});

test("what is no ID is refused everywhere", async () => {
  const ids = await open(directory(), GENE);
  for (const [value, name, message] of [
    [2 ** 53, "Error", /9007199254740992.* may have been rounded/],
    [1.5, "Error", /not 1.5/],
    [NaN, "Error", /not NaN/],
    [-1, "Error", /not -1/],
    [-1n, "Error", /not -1$/],
    [2n ** 64n, "Error", /to 18446744073709551615, not 18446744073709551616/],
    [1n << 1_000_000n, "Error", /more than 128 bits/],
    ["1e3", "Error", /1e3/],
    [true, "TypeError", /not boolean/],
    [{}, "TypeError", /not object/],
    [Symbol(), "TypeError", /not symbol/],
  ]) {
    const refusal = { name, message, code: "invalid_input" };
    assert.throws(() => decode(value, GENE), refusal);
    assert.throws(() => ids.decode(value), refusal);
    assert.throws(() => ids.nextId(value), refusal);
    assert.throws(() => new Codec("ord", KEYS).conceal(value), refusal);
    await assert.rejects(ids.nextIds(1, value), refusal);
    await assert.rejects(ids.idsFor([1, value]), { ...refusal, message: /keys\[1\]/ });
  }
  await assert.rejects(ids.nextIds(1e12, 1), /from 0 to 1000000, not 1000000000000/);
  await assert.rejects(ids.idsFor(Object.assign([], { length: 2 ** 32 - 1 })), /limit of 1000000/);
  await assert.rejects(ids.idsFor("189"), { name: "TypeError", code: "invalid_input" });
  assert.throws(() => ids.nextId(), /key is missing/);
  await assert.rejects(async () => (await open(directory())).nextId(7), /no gene/);
});

test("a bad setting is named, and no secret is shown", async () => {
  for (const [store, options, code, message] of [
    [undefined, {}, "invalid_config", /set TICKFLAKE_STORE_URL/],
    [{ pool: "orders" }, undefined, "invalid_config", /store must be a string/],
    ["postgres://me:hunter2@127.0.0.1:port/shop", {}, "invalid_config", /^(?!.*hunter2)/],
    [directory(), "gene", "invalid_config", /options must be an object/],
    [directory(), { ttl: 15 }, "invalid_config", /"ttl" is not an option.*ttlMs/],
    [directory(), { ttlMs: 15 }, "invalid_config", /100ms/],
    [directory(), { layout: "twiter" }, "invalid_layout", /twiter/],
    [directory(), { nodes: [0, 511] }, "invalid_config", /nodes\[0\] must be a \[first, last\] pair, not number/],
    [directory(), { nodes: [[0, 1], [2, -3]] }, "invalid_config", /nodes\[1\]\[1\] must be .* not -3/],
    [directory(), { mustExist: "no" }, "invalid_config", /true or false/],
    [directory(), { mustExist: true }, "pool_missing", /pool/],
  ]) {
    await assert.rejects(open(store, options), { code, message });
  }
  assert.throws(() => new Codec("ord"), /TICKFLAKE_KEYS/);
  assert.throws(() => new Codec("ord", "hunter2"), { code: "invalid_config", message: /^(?!.*hunter2)/ });
});
