// The manual's recipes, as they stand there, in an application that installs the frameworks and the tarball.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { BUILD, SOURCE, install, newDirectory, newPool, run, server, waitUntil } from "./support.mjs";

// These keep Next.js and Prisma off the network.
Object.assign(process.env, { NEXT_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1", NO_UPDATE_NOTIFIER: "1" });

const MANUAL = readFileSync(join(SOURCE, "../../docs/node.md"), "utf8");
const app = newDirectory();
cpSync(join(SOURCE, "test/app"), app, { recursive: true });
await install(app);
const { url } = await server("postgres");
const { env, held } = await newPool(url);

/** @type {(name: string) => string} the manual's code block that begins with this file's name */
const recipe = (name) => MANUAL.split(`\n// ${name}\n`)[1].split("```")[0];

/** @type {(name: string, text: string) => void} */
const write = (name, text) => {
  mkdirSync(dirname(join(app, name)), { recursive: true });
  writeFileSync(join(app, name), text);
};

/** @type {(name: string, ...args: string[]) => Promise<string>} */
const tool = (name, ...args) => run(join(app, "node_modules/.bin", name), args, { cwd: app, env, timeout: 600_000 });

/**
 * Runs an ORM's recipe between `before` and `after`, with `ids` open and the tables `users` and `orders` empty.
 *
 * @param {string} name
 * @param {{ before?: string, after: string }} code
 * @returns {Promise<void>}
 */
async function withTables(name, { before = "", after }) {
  write(name, `import assert from "node:assert/strict";
    import { Pool } from "pg";
    import { open } from "tickflake";
    const [ids, url] = [await open(), process.env.TICKFLAKE_STORE_URL];
    const pool = new Pool({ connectionString: url });
    await pool.query(\`DROP TABLE IF EXISTS users, orders;
      CREATE TABLE users (id bigint PRIMARY KEY); CREATE TABLE orders (id bigint PRIMARY KEY, user_id bigint)\`);
    const stored = async () => (await pool.query("SELECT id FROM orders ORDER BY id")).rows.map((row) => row.id);
    const idsOf = (rows) => rows.map((row) => row.id).sort();
    ${before}\n${recipe(name)}\n${after}
    await pool.end();
    console.log("done");`);
  await tool("esbuild", name, "--outfile=orm.mjs", '--tsconfig-raw={"compilerOptions":{"experimentalDecorators":true}}');
  assert.equal(await run(process.execPath, ["orm.mjs"], { cwd: app, env }), "done");
}

/** @type {(more: string) => void} It also keeps Next.js from looking for upgrades on the internet. */
const configureNext = (more) =>
  write("next.config.mjs", recipe("next.config.mjs").replace("{", `{ experimental: { agentUpgrade: false }, ${more}`));

/**
 * Runs a Next.js server on loopback until the test ends, and returns a way to post to it.
 *
 * @param {import("node:test").TestContext} t
 * @param {string[]} args
 * @returns {Promise<(path: string) => Promise<any>>}
 */
async function serve(t, args) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const options = { cwd: app, env: { ...process.env, ...env, HOSTNAME: "127.0.0.1", PORT: port } };
  const child = spawn(process.execPath, args, { ...options, stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  t.after(() => (child.kill(), exited));
  const post = (path) => fetch(`http://127.0.0.1:${port}${path}`, { method: "POST" }).then((reply) => reply.json());
  return (path) => waitUntil(() => post(path).catch(() => {}));
}

test("Jest's test files get values of their own realms, and share one node", async () => {
  for (const copy of ["second", "third"]) cpSync(join(app, "realm.test.js"), join(app, `${copy}.test.js`));
  await tool("jest", "--runInBand", "--testTimeout=90000", "--cacheDirectory", newDirectory());
  const nodes = readFileSync(join(app, "nodes"), "utf8").trim().split("\n");
  assert.deepEqual([nodes.length, new Set(nodes).size, await held()], [3, 1, 0]);
});

test("esbuild bundles an application", async () => {
  write("app.js", `import { open } from "tickflake"; open().then((ids) => console.log(ids.nextId()));`);
  await tool(...MANUAL.match(/^esbuild .*/m)[0].split(" "));
  assert.match(await run(process.execPath, ["out.js"], { cwd: app, env }), /^\d{19}$/);
});

test("Drizzle keeps nested IDs exact, and throws without the parser", () =>
  withTables("drizzle.ts", {
    after: `import { relations } from "drizzle-orm";
      import { drizzle } from "drizzle-orm/node-postgres";
      const users = pgTable("users", { id: id().primaryKey().$defaultFn(() => ids.nextId()) });
      const ofUsers = relations(users, ({ many }) => ({ orders: many(orders) }));
      const ofOrders = relations(orders, ({ one }) => ({ user: one(users, { fields: [orders.userId], references: [users.id] }) }));
      const db = drizzle(pool, { schema: { users, orders, ofUsers, ofOrders } });
      const [user] = await db.insert(users).values({}).returning();
      const made = await db.insert(orders).values(Array.from({ length: 1000 }, () => ({ userId: user.id }))).returning();
      assert.deepEqual(idsOf(made), await stored());
      await assert.rejects(db.query.users.findMany({ with: { orders: true } }), /rounded ID/);
      ${recipe("parser.ts")}
      const [found] = await db.query.users.findMany({ with: { orders: true } });
      assert.deepEqual([found.id, idsOf(found.orders)], [user.id, idsOf(made)]);`,
  }));

test("Kysely keeps nested IDs exact", () =>
  withTables("parser.ts", {
    before: `import { Kysely, PostgresDialect } from "kysely";
      import { jsonArrayFrom } from "kysely/helpers/postgres";
      const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
      const made = await ids.nextIds(1000);
      await db.insertInto("orders").values(made.map((id) => ({ id }))).execute();
      const query = db.selectNoFrom(jsonArrayFrom(db.selectFrom("orders").select("id")).as("orders"));
      const selectNestedIds = async () => idsOf((await query.execute())[0].orders);
      assert.ok(new Set(await selectNestedIds()).size < made.length, "without the parser, IDs are rounded");`,
    after: `assert.deepEqual([await selectNestedIds(), await stored()], [made, made]);
      const { rows } = await pool.query("SELECT '[7, 1.5, 1e30, null, -9007199254740993]'::json AS values");
      assert.deepEqual(rows[0].values, [7, 1.5, 1e30, null, "-9007199254740993"]);`,
  }));

test("Prisma migrates a new database, and keeps IDs exact", async () => {
  const { url: databaseUrl } = await server("postgres");
  const PATH = [BUILD, join(app, "node_modules/.bin"), process.env.PATH].join(":");
  const options = { cwd: app, env: { ...(await newPool(databaseUrl)).env, DATABASE_URL: databaseUrl, PATH }, timeout: 600_000 };
  const runShell = (command) => run("sh", ["-c", command], options);
  await runShell("prisma contract emit && prisma migration plan --name init");
  await assert.rejects(runShell("prisma db migrate"), ({ stdout, stderr }) => /tickflake_next_id\(\) does not exist/.test(stdout + stderr));
  await runShell(MANUAL.match(/^tickflake sql .*/m)[0]);

  write("prisma.mjs", `import assert from "node:assert/strict";
    import postgres from "@prisma/orm-postgres/runtime";
    import { contractFromJson } from "@prisma/orm-postgres/static";
    import { open } from "tickflake";
    import contract from "./contract.json" with { type: "json" };
    const db = postgres({ contract: contractFromJson(contract), url: process.env.DATABASE_URL });
    await using ids = await open();
    ${recipe("prisma.ts")}
    const [found] = await db.orm.public.User.include("orders").all();
    assert.deepEqual([found.id, found.orders.map((order) => order.id).sort()], [user.id, orderIds]);
    console.log(ids.decode((await db.orm.public.User.create({})).id).node);
    await db.close();`);
  assert.equal(await run(process.execPath, ["prisma.mjs"], options), "1023");
});

test("TypeORM gives IDs to entities and to plain objects", () =>
  withTables("typeorm.ts", {
    after: `import { DataSource } from "typeorm";
      const db = await new DataSource({ type: "postgres", url, entities: [Order], subscribers: [OrderIds] }).initialize();
      const orders = db.getRepository(Order);
      const made = [await orders.save(new Order()), await orders.save({}), ...(await orders.insert([{}, {}])).identifiers];
      assert.equal((await stored()).length, 4);
      assert.deepEqual([idsOf(made), idsOf(await orders.find())], [await stored(), await stored()]);
      await db.destroy();`,
  }));

test("Next.js builds with no store, and its standalone server issues IDs", async (t) => {
  configureNext('output: "standalone",');
  write("app/orders/route.js", recipe("app/orders/route.js"));
  await run(join(app, "node_modules/.bin/next"), ["build"], { cwd: app, timeout: 600_000 });
  // Away from the application's node_modules, so that it has only what Next.js traced.
  const deployed = join(newDirectory(), "standalone");
  renameSync(join(app, ".next/standalone"), deployed);
  const post = await serve(t, [join(deployed, "server.js")]);
  const replies = await Promise.all(Array.from({ length: 20 }, () => post("/orders")));
  assert.equal(new Set(replies.map(({ id }) => id.match(/^\d{19}$/)[0])).size, 20);
  assert.equal(await held(), 1);
});

test("eight hot reloads in Next.js hold one node", async (t) => {
  configureNext("");
  // It keeps each generator, so that no garbage collection can help.
  const edit = (version) => write("app/reloaded/route.js", `import { open } from "tickflake";
    const ids = await open();
    (globalThis.kept ??= []).push(ids);
    export const POST = () => Response.json({ version: ${version}, opened: kept.length, node: ids.status().node });`);
  edit(0);
  const post = await serve(t, ["node_modules/next/dist/bin/next", "dev", "--hostname", "127.0.0.1"]);
  const { node } = await post("/reloaded");
  for (let version = 1; version <= 8; version++) {
    edit(version);
    await waitUntil(async () => (await post("/reloaded")).version === version);
  }
  const last = await post("/reloaded");
  assert.ok(last.opened > 8);
  assert.equal(last.node, node);
  await waitUntil(async () => (await held()) === 1);
});
