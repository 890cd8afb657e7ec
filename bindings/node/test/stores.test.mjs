import assert from "node:assert/strict";
import { test } from "node:test";

import { createPool, createPoolAssumingUnused, decode, open } from "tickflake";

import { cli, directory, server, waitUntil } from "./support.mjs";

for (const kind of ["file", "postgres", "mysql", "redis", "kubernetes"]) {
  test(`a pool in ${kind} is shared with the command line`, async () => {
    const url = kind === "file" ? directory() : (await server(kind)).url;
    const [pool, theirs] = [{ pool: "orders" }, ["--store", url, "--pool", "orders"]];
    assert.equal(await createPoolAssumingUnused(url, pool), true);
    assert.equal(await createPoolAssumingUnused(url, pool), false);

    const ids = await open(url, { ...pool, mustExist: true, nodes: [[0, 2]], nodeSpan: 2 });
    const { nodes } = ids.status();
    assert.ok(nodes.includes(decode(ids.nextId()).node));
    assert.ok(!nodes.includes(decode(await cli("next", ...theirs, "--nodes", "0-2")).node));
    await assert.rejects(open(url, { ...pool, layout: "discord" }), { code: "pool_mismatch" });
    await ids.close();
    assert.deepEqual(JSON.parse(await cli("pool", "status", "--json", ...theirs)).holders, []);

    const second = { pool: "events" };
    for (const call of [open, createPool]) {
      await assert.rejects(call(url, second), { code: "pool_mismatch", message: /^(?=.*orders)(?=.*events).*separate/s });
    }
    assert.equal(await createPoolAssumingUnused(url, { ...second, separate: true }), true);
    await (await open(url, { ...second, separate: true })).close();
  });
}

test("createPool keeps a new pool's wait", async () => {
  const { url } = await server("redis");
  const pool = { ttlMs: 600_000 };
  assert.deepEqual([await createPool(url, pool), await createPoolAssumingUnused(url, pool)], [true, false]);
  await assert.rejects(open(url, { ...pool, claimTimeoutMs: 500 }), (error) => error.retryAfterMs > 400_000);
});

test("TICKFLAKE_TTL is the default ttl, and opens with different values do not share a lease", async (t) => {
  const { url } = await server("redis");
  t.after(() => delete process.env.TICKFLAKE_TTL);
  process.env.TICKFLAKE_TTL = "60s";
  await createPoolAssumingUnused(url);
  assert.equal(JSON.parse(await cli("pool", "status", "--json", "--store", url)).ttl_ms, 60_000);
  await using ids = await open(url);
  assert.ok(ids.status().leaseLeftMs > 15_000);

  process.env.TICKFLAKE_TTL = "30s";
  await assert.rejects(open(url), { code: "pool_mismatch" });
  await using explicitIds = await open(url, { ttlMs: 60_000 });
  assert.deepEqual(explicitIds.status().nodes, ids.status().nodes);

  process.env.TICKFLAKE_TTL = "soon";
  await assert.rejects(open(url), { code: "invalid_config", message: /TICKFLAKE_TTL/ });
});

test("an outage gives a warning and errors, and then it is over", async () => {
  const [postgres, issued, warnings] = [await server("postgres"), [], []];
  await createPoolAssumingUnused(postgres.url, { ttlMs: 2000 });
  const ids = await open(postgres.url, { ttlMs: 2000 });
  const failure = () => {
    try {
      issued.push(ids.nextId());
    } catch (error) {
      return error;
    }
  };
  process.on("warning", (warning) => warnings.push(warning.name));

  await postgres.order("crash");
  const error = await waitUntil(failure);
  assert.equal(error.code, "lease_expired");
  assert.ok(error.retryAfterMs > 0);
  assert.equal((await waitUntil(() => ids.status().lastStoreError)).code, "store_unavailable");
  await waitUntil(() => warnings.includes("TickflakeWarning"));

  await assert.rejects(open(postgres.url, { ttlMs: 2000 }), { code: "store_unavailable" });

  await postgres.order("restart");
  await waitUntil(() => !failure());
  assert.equal(new Set(issued).size, issued.length);
  await ids.close();
});
