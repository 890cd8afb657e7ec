// Real servers, the command line, and Node processes of the tests' own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import * as tickflake from "tickflake";

/** Cargo's `target/debug`, which `scripts/test-bindings` has filled. */
export const BUILD = process.env.TICKFLAKE_TEST_BUILD;
const TIMEOUT_MS = 90_000;
export const SOURCE = dirname(import.meta.dirname);
export const KEYS = "000102030405060708090a0b0c0d0e0f";

for (const name of ["STORE_URL", "POOL", "LAYOUT", "TTL", "KEYS"]) delete process.env[`TICKFLAKE_${name}`];

const root = mkdtempSync(join(tmpdir(), "tickflake-"));
process.on("exit", () => rmSync(root, { recursive: true }));

// An open generator makes its files again while they are being removed, so all are closed first.
const opened = [];
after(() => Promise.all(opened.map((ids) => ids.close())));

/**
 * Opens a generator until the end of the file.
 *
 * @type {typeof tickflake.open}
 */
export const open = async (store, options) => {
  const ids = await tickflake.open(store, options);
  opened.push(ids);
  return ids;
};

/** @returns {string} */
export function newDirectory() {
  return mkdtempSync(join(root, "test-"));
}

/** @returns {string} the URL of a new, empty store */
export function directory() {
  return pathToFileURL(newDirectory()).href;
}

/**
 * Starts a server on loopback, until the end of the calling test or file.
 *
 * @param {string} kind
 * @returns {Promise<{ url: string, order(what: string): Promise<void> }>}
 */
export async function server(kind) {
  const child = spawn(join(BUILD, "examples/server"), [kind], { stdio: ["pipe", "pipe", "inherit"] });
  after(() => (child.stdin.end(), once(child, "exit")));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const url = (await lines.next()).value;
  assert.ok(url, `${kind} did not start`);
  return {
    url,
    async order(what) {
      child.stdin.write(`${what}\n`);
      assert.equal((await lines.next()).value, what);
    },
  };
}

/**
 * Runs a program that must succeed, and returns what it printed.
 *
 * @param {string} program
 * @param {string[]} args
 * @param {{ cwd?: string, env?: Record<string, string>, timeout?: number }} options
 * @returns {Promise<string>}
 */
export async function run(program, args, { cwd, env, timeout = TIMEOUT_MS } = {}) {
  const options = { cwd, env: { ...process.env, ...env }, timeout, maxBuffer: Infinity };
  return (await promisify(execFile)(program, args, options)).stdout.trim();
}

/** @type {(...args: string[]) => Promise<string>} */
export const cli = (...args) => run(join(BUILD, "tickflake"), args, { env: { TICKFLAKE_KEYS: KEYS } });

/**
 * Makes a store's pool, and returns the environment that names it and a count of its holders.
 *
 * @param {string} url
 * @returns {Promise<{ env: Record<string, string>, held(): Promise<number> }>}
 */
export async function newPool(url) {
  await tickflake.createPoolAssumingUnused(url);
  const held = async () => JSON.parse(await cli("pool", "status", "--json", "--store", url)).holders.length;
  return { env: { TICKFLAKE_STORE_URL: url }, held };
}

/**
 * Packs the package, and installs the tarball in `app`.
 *
 * @param {string} app
 * @returns {Promise<void>}
 */
export async function install(app) {
  const tarball = await run("npm", ["pack", "--silent", "--pack-destination", app], { cwd: SOURCE });
  await run("npm", ["install", "--prefer-offline", "--no-audit", `./${tarball}`], { cwd: app, timeout: 600_000 });
}

/** @type {<T>(attempt: () => T) => Promise<T>} */
export const waitUntil = async (attempt) => {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await setTimeout(20)) {
    const value = await attempt();
    if (value) return value;
  }
  assert.fail(`the condition was still false after ${TIMEOUT_MS} ms`);
};
