// The packed tarball, installed outside the checkout and run with no Rust on the PATH.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { decode } from "tickflake";

import { SOURCE, directory, install, newDirectory, newPool, run, server } from "./support.mjs";

const app = newDirectory();
writeFileSync(join(app, "package.json"), "{}");
await install(app);

/**
 * Runs `code` as a member of a new pool, and returns what it printed and how many nodes it left held.
 *
 * @param {string} name
 * @param {string} code
 * @returns {Promise<{ output: string, held: number }>}
 */
async function script(name, code) {
  const { env, held } = await newPool((await server("redis")).url);
  writeFileSync(join(app, name), code);
  const running = run(process.execPath, ["--expose-gc", name], { cwd: app, env: { ...env, PATH: app } });
  const output = await running.catch((error) => (error.killed ? "hung" : `${error.signal ?? error.code}`));
  return { output, held: await held() };
}

test("import and require both work", async () => {
  const use = "open().then((ids) => console.log(decode(ids.nextId()).gene, typeof Codec))";
  const wanted = { output: "null function", held: 0 };
  assert.deepEqual(await script("a.mjs", `import { open, decode, Codec } from "tickflake"; ${use}`), wanted);
  assert.deepEqual(await script("a.cjs", `const { open, decode, Codec } = require("tickflake"); ${use}`), wanted);
});

test("it has the licences", () => {
  for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
    assert.deepEqual(readFileSync(join(app, "node_modules/tickflake", name)), readFileSync(join(SOURCE, "../..", name)));
  }
});

test("another kind of machine gets a clear error", async () => {
  const code = `Object.defineProperty(process, "arch", { value: "s390x" }); require("tickflake")`;
  await assert.rejects(run(process.execPath, ["--eval", code], { cwd: app }), /cannot load its native addon on \w+-s390x/);
});

test("a bundle without the addon gets a clear error", async () => {
  const bundle = newDirectory();
  cpSync(join(app, "node_modules/tickflake/dist"), bundle, { recursive: true, filter: (path) => !path.endsWith(".node") });
  await assert.rejects(run(process.execPath, [bundle]), /no native addon in .* external/);
});

test("decode follows the generators' layout, and does not guess between several", async () => {
  const code = `import { decode, open } from "tickflake";
    const gene = () => { try { return decode(189).gene; } catch (error) { return error.code; } };
    const seen = [gene()];
    const first = await open("${directory()}", { layout: "gene" });
    seen.push(gene());
    await first.close();
    seen.push(gene());
    const second = await open();
    seen.push(gene());
    const third = await open("${directory()}", { layout: "gene" });
    seen.push(gene(), second.decode(189).gene, third.decode(189).gene, decode(189, { layout: "gene" }).gene);
    await Promise.all([second.close(), third.close()]);
    console.log(JSON.stringify([...seen, gene()]));`;
  const { output } = await script("decode.mjs", code);
  assert.deepEqual(JSON.parse(output), [null, 61, 61, null, "invalid_config", null, 61, 61, "invalid_config"]);
});

test("a reloader that empties the module cache takes no more nodes or listeners", async () => {
  const code = `(async () => {
    const [kept, listeners] = [[], new Set()];
    for (let reloads = 0; reloads < 12; reloads++) {
      for (const name in require.cache) delete require.cache[name];
      kept.push(await require("tickflake").open());
      listeners.add(process.listenerCount("exit"));
    }
    console.log(new Set(kept.map((ids) => ids.constructor)).size, listeners.size);
    process.stdout.write("", () => process.exit());
    require("node:assert").equal(new Set(kept.map((ids) => ids.status().node)).size, 1);
  })()`;
  assert.deepEqual(await script("reload.cjs", code), { output: "12 1", held: 0 });
});

test("its types catch a mistake, in both kinds of module", async () => {
  const code = `import { decode, open, type Generator } from "tickflake";
    export const times: Date[] = ["7"].map(decode).map((parts) => parts.time);
    export const id: Promise<string> = open().then((ids: Generator) => ids.nextId(7n));
    // @ts-expect-error
    void open(undefined, { ttl: 15 });`;
  for (const name of ["types.mts", "types.cts"]) writeFileSync(join(app, name), code);
  const args = ["--noEmit", "--strict", "--lib", "es2022,dom", "--module", "nodenext", "types.mts", "types.cts"];
  assert.equal(await run(join(SOURCE, "node_modules/.bin/tsc"), args, { cwd: app }), "");
});

for (const [name, lastLine, output, held] of [
  ["the script's end", "", "at exit true", 0],
  ["process.exit", "process.exit()", "at exit true", 0],
  ["an exception", "throw new Error()", "1", 0],
  ["an exit during a batch", "ids.nextIds(1e6); setImmediate(process.exit)", "at exit true", 0],
  ["an exit without the listener", "process.removeAllListeners('exit').exit()", "", 1],
  // This one shows that the others can see a node that was not given back.
  ["a kill", "process.kill(process.pid, 9)", "SIGKILL", 1],
]) {
  test(`${name} leaves ${held} nodes held`, async () => {
    const code = `const ids = await (await import("tickflake")).open();
      process.on("exit", () => console.log("at exit", ids.nextBigInt() > 0n));
      await ids.nextIds(1);
      ${lastLine}`;
    assert.deepEqual(await script("exit.mjs", code), { output, held });
  });
}

test("a generator that is collected gives its node back", async () => {
  const code = `import { open } from "tickflake";
    const one = { nodes: [[5, 5]], claimTimeoutMs: 60000 };
    // Its settings differ, so the two do not share a lease.
    await open(undefined, { nodes: one.nodes }).then(() => {});
    const collecting = setInterval(gc, 20);
    console.log((await open(undefined, one)).status().node);
    clearInterval(collecting);`;
  assert.deepEqual(await script("collected.mjs", code), { output: "5", held: 0 });
});

/** @type {(result: { output: string, held: number }, members: number) => void} */
const assertApart = ({ output, held }, members) => {
  const lists = JSON.parse(output);
  const nodes = lists.map((ids) => [...new Set(ids.map((id) => decode(id).node))]);
  assert.equal(new Set(nodes.flat()).size, members);
  assert.equal(new Set(lists.flat()).size, members * 5000);
  assert.equal(held, 0);
};

test("each worker of a cluster has a node of its own", async () => {
  const code = `import cluster from "node:cluster";
    import { once } from "node:events";
    const ids = await (await import("tickflake")).open();
    const own = await ids.nextIds(5000);
    if (cluster.isWorker) process.send(own);
    else {
      const theirs = await Promise.all([1, 2, 3].map(() => once(cluster.fork(), "message")));
      console.log(JSON.stringify([own, ...theirs.map(([ids]) => ids)]));
      cluster.disconnect();
    }`;
  assertApart(await script("cluster.mjs", code), 4);
});

for (const [name, lastLine] of [
  ["return", "for (const worker of workers) worker.postMessage('');"],
  ["are terminated", "await Promise.all(workers.map((worker) => worker.terminate()));"],
  ["are running at process.exit", "process.stdout.write('', () => process.exit());"],
]) {
  test(`worker threads have nodes of their own, and give them back when they ${name}`, async () => {
    const code = `import { once } from "node:events";
      import { Worker, parentPort } from "node:worker_threads";
      if (parentPort) {
        globalThis.ids = await (await import("tickflake")).open();
        parentPort.postMessage(Array.from({ length: 5000 }, () => ids.nextId()));
        ids.nextIds(1e6).catch(() => {});
        await once(parentPort, "message");
      } else {
        const workers = [1, 2, 3, 4].map(() => new Worker(new URL(import.meta.url)));
        console.log(JSON.stringify((await Promise.all(workers.map((worker) => once(worker, "message")))).flat()));
        ${lastLine}
      }`;
    assertApart(await script("threads.mjs", code), 4);
  });
}
