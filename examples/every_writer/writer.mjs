// @ts-check
// The Node writer.

import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import pg from "pg";
import { open } from "tickflake";

process.removeAllListeners("warning");
const ids = await open(undefined, { ttlMs: 2000, nodes: [[1012, 1023]], claimTimeoutMs: 60_000 });
const database = new pg.Pool({ connectionString: process.env.TICKFLAKE_STORE_URL }).on("error", () => {});

for (;;) {
  try {
    const batch = await ids.nextIds(200);
    appendFileSync(`${process.env.LOGS}/node.${process.pid}`, `${batch.join("\n")}\n`);
    await database.query("INSERT INTO orders SELECT unnest($1::bigint[]), 'node'", [batch]);
    await setTimeout(10);
  } catch {
    await setTimeout(100); // The database is down, or the lease has yet to be renewed.
  }
}
