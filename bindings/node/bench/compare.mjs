// @ts-check
// Times every public call beside its nearest alternative, and prints the tables for docs/benchmarks.md.
// An argument selects the rows of the first table whose call contains it. Every generator leases from a directory,
// and has the default settings apart from its layout.

import assert from "node:assert/strict";
import { createCipheriv, createDecipheriv, hash, randomBytes, randomInt, randomUUID, randomUUIDv7 } from "node:crypto";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { Snowflake } from "@sapphire/snowflake";
import { Codec, createPool, createPoolAssumingUnused, decode, fromText, hashKey, idRange, open, toText } from "tickflake";

import { LARGE_COUNT, SMALL_COUNT, assertUnique, compare, computeMedian, printHeader } from "./harness.mjs";

/** @import { Contender } from "./harness.mjs" */

const EPOCH_MS = 1288834974657;
const EPOCH = BigInt(EPOCH_MS);
const TWITTER = { layout: "twitter" };

using directory = mkdtempDisposableSync(join(tmpdir(), "tickflake-"));
const createStoreUrl = () => pathToFileURL(join(directory.path, randomUUID()));
const sapphire = new Snowflake(EPOCH);

/** @type {<T>(values: T[]) => (count: number) => T[]} */
const selectByCount = (values) => {
  const smallValues = values.slice(0, SMALL_COUNT);
  return (count) => (count === SMALL_COUNT ? smallValues : values);
};

/** @type {(value: bigint) => string} It returns a flat string, as a database driver or `JSON.parse` does. */
const toHex = (value) => Buffer.from(value.toString(16).padStart(16, "0")).toString();

// Random IDs of 19 digits.
const randomIds = Array.from(new BigUint64Array(randomBytes(8 * LARGE_COUNT).buffer), (bits) => (bits >> 3n) | (1n << 60n));
const getBigInts = selectByCount(randomIds);
const getStrings = selectByCount(randomIds.map(String));
const getNumbers = selectByCount(randomIds.map((id) => Number(id >> 22n)));

/**
 * A batch call is measured as one call for each ID, and as one call for a million.
 *
 * @param {(count: number, offset: number) => Promise<unknown[]>} issueBatch
 * @returns {Contender["run"]}
 */
function runBatches(issueBatch) {
  return async (count) => {
    if (count === LARGE_COUNT) return issueBatch(count, 0);
    const results = [];
    for (let index = 0; index < count; index++) results.push((await issueBatch(1, index))[0]);
    return results;
  };
}

/** @type {(id: string | bigint) => import("tickflake").Parts} */
const decodeByHand = (id) => {
  const value = BigInt(id);
  const time = new Date(Number((value >> 22n) + EPOCH));
  return { time, node: Number((value >> 12n) & 1023n), sequence: Number(value & 4095n), gene: null };
};

/** @type {(name: string, run: Contender["run"], getIds?: (count: number) => (string | bigint)[]) => Promise<void>} */
const compareDecode = (name, run, getIds = getStrings) =>
  compare({ name, run }, [{ name: "`BigInt` arithmetic", run: (count) => getIds(count).map((id) => decodeByHand(id)) }], (results) =>
    assert.deepEqual(results.slice(0, 20), getIds(SMALL_COUNT).slice(0, 20).map(decodeByHand)),
  );

async function compareDecoding() {
  await compareDecode("`decode(id)`, before any `open`", (count) => getStrings(count).map((id) => decode(id)));
  await using ids = await open(createStoreUrl());
  await compareDecode("`decode(id)`", (count) => getStrings(count).map((id) => decode(id)));
  await compareDecode("`decode(id)`, for a `bigint`", (count) => getBigInts(count).map((id) => decode(id)), getBigInts);
  await compareDecode("`decode(id, { layout })`", (count) => getStrings(count).map((id) => decode(id, TWITTER)));
  await compareDecode("`ids.decode(id)`", (count) => getStrings(count).map((id) => ids.decode(id)));

  /** @type {(start: number, end: number) => string[]} */
  const computeRangeByHand = (start, end) => [`${BigInt(start - EPOCH_MS) << 22n}`, `${(BigInt(end - EPOCH_MS) << 22n) - 1n}`];
  await compare(
    { name: "`idRange(start, end)`", run: (count) => getNumbers(count).map((ms) => idRange(EPOCH_MS + ms, EPOCH_MS + ms + 1000)) },
    [{ name: "`BigInt` arithmetic", run: (count) => getNumbers(count).map((ms) => computeRangeByHand(EPOCH_MS + ms, EPOCH_MS + ms + 1000)) }],
  );
}

async function compareIssuing() {
  await using ids = await open(createStoreUrl());
  await using geneIds = await open(createStoreUrl(), { layout: "gene" });
  /** @type {Contender} */
  const sapphireStrings = { name: "@sapphire/snowflake", run: (count) => getNumbers(count).map(() => `${sapphire.generate()}`) };
  /** @type {Contender} */
  const sapphireBigInts = { name: "@sapphire/snowflake", run: (count) => getNumbers(count).map(() => sapphire.generate()) };
  /** @type {(generate: () => unknown) => Contender} */
  const batchSapphire = (generate) => ({
    name: "@sapphire/snowflake, in an async function",
    run: runBatches(async (count) => (count === 1 ? [generate()] : getNumbers(count).map(generate))),
  });
  const stringBatches = batchSapphire(() => `${sapphire.generate()}`);
  /** @type {Contender[]} */
  const uuids = [
    { name: "`crypto.randomUUID()`", run: (count) => getNumbers(count).map(() => randomUUID()) },
    { name: "`crypto.randomUUIDv7()`", run: (count) => getNumbers(count).map(() => randomUUIDv7()) },
  ];
  const keys = getStrings(LARGE_COUNT);

  /** @type {[string, Contender["run"], ...Contender[]][]} */
  const rows = [
    ["`nextId()`", (count) => getNumbers(count).map(() => ids.nextId()), sapphireStrings, ...uuids],
    ["`nextBigInt()`", (count) => getNumbers(count).map(() => ids.nextBigInt()), sapphireBigInts],
    ["`nextId(key)`, for a string", (count) => getStrings(count).map((key) => geneIds.nextId(key)), sapphireStrings],
    ["`nextId(key)`, for a number", (count) => getNumbers(count).map((key) => geneIds.nextId(key)), sapphireStrings],
    ["`nextIds(count)`", runBatches((count) => ids.nextIds(count)), stringBatches],
    ["`nextBigInts(count)`", runBatches((count) => ids.nextBigInts(count)), batchSapphire(() => sapphire.generate())],
    ["`idsFor(keys)`", runBatches((count, offset) => geneIds.idsFor(keys.slice(offset, offset + count))), stringBatches],
  ];
  for (const [name, run, ...alternatives] of rows) await compare({ name, run }, alternatives, assertUnique);

  await compare({ name: "`rootKey()`", run: (count) => getNumbers(count).map(() => geneIds.rootKey()) }, [
    { name: "`crypto.randomInt()`", run: (count) => getNumbers(count).map(() => randomInt(4096)) },
  ]);
}

async function compareConversions() {
  await compare({ name: "`hashKey(text)`", run: (count) => getStrings(count).map((text) => hashKey(text)) }, [
    { name: "`crypto.hash()`, with MD5", run: (count) => getStrings(count).map((text) => hash("md5", text)) },
  ]);

  const getHexTexts = selectByCount(randomIds.map(toHex));
  await compare({ name: '`toText(id, "hex")`', run: (count) => getStrings(count).map((id) => toText(id, "hex")) }, [
    { name: "`BigInt(id).toString(16)`", run: (count) => getStrings(count).map((id) => BigInt(id).toString(16).padStart(16, "0")) },
  ]);
  await compare({ name: '`fromText(text, "hex")`', run: (count) => getHexTexts(count).map((text) => fromText(text, "hex")) }, [
    { name: "`BigInt(text).toString()`", run: (count) => getHexTexts(count).map((text) => BigInt(`0x${text}`).toString()) },
  ]);

  const key = randomBytes(16);
  const codec = new Codec("ord", key.toString("hex"));
  const cipher = createCipheriv("aes-128-ecb", key, null).setAutoPadding(false);
  const decipher = createDecipheriv("aes-128-ecb", key, null).setAutoPadding(false);
  const block = Buffer.alloc(16);
  /** @type {(id: string) => string} */
  const encrypt = (id) => (block.writeBigUInt64BE(BigInt(id)), cipher.update(block).toString("base64url"));
  /** @type {(text: string) => string} */
  const decrypt = (text) => decipher.update(text, "base64url").readBigUInt64BE().toString();
  await compare({ name: "`codec.conceal(id)`", run: (count) => getStrings(count).map((id) => codec.conceal(id)) }, [
    { name: "`node:crypto`'s AES", run: (count) => getStrings(count).map(encrypt) },
  ]);
  // Both are deterministic and cache nothing, so repeating the inputs only shortens the setup.
  /** @type {(encode: (id: string) => string) => (count: number) => string[]} */
  const encodeInputs = (encode) => selectByCount(Array(LARGE_COUNT / SMALL_COUNT).fill(getStrings(SMALL_COUNT).map(encode)).flat());
  const [getPublicIds, getCiphertexts] = [encodeInputs((id) => codec.conceal(id)), encodeInputs(encrypt)];
  await compare({ name: "`codec.reveal(text)`", run: (count) => getPublicIds(count).map((text) => codec.reveal(text)) }, [
    { name: "`node:crypto`'s AES", run: (count) => getCiphertexts(count).map(decrypt) },
  ]);
}

/** Times the calls that have no alternative, and a million IDs from a generator that has just been opened. */
async function measureLifecycle() {
  /** @type {Map<string, number[]>} */
  const timesByName = new Map();
  /** @type {<T>(name: string, call: () => T | Promise<T>, callCount?: number) => Promise<T>} */
  const measureCall = async (name, call, callCount = 1) => {
    const start = performance.now();
    const result = await call();
    timesByName.getOrInsert(name, []).push((performance.now() - start) / callCount);
    return result;
  };
  for (let round = 0; round < 3; round++) {
    const url = createStoreUrl();
    await measureCall("`createPool()`", () => createPool(url));
    await measureCall("`createPoolAssumingUnused()`", () => createPoolAssumingUnused(createStoreUrl()));
    const ids = await measureCall("`open()`", () => open(url));
    await measureCall("`ids.status()`", () => getNumbers(SMALL_COUNT).map(() => ids.status()), SMALL_COUNT);
    await measureCall("`ids.close()`", () => ids.close());

    await using loopIds = await open(createStoreUrl());
    assertUnique(await measureCall("the first million `nextId()` calls", () => getNumbers(LARGE_COUNT).map(() => loopIds.nextId())));
    await using batchIds = await open(createStoreUrl());
    assertUnique(await measureCall("the first `nextIds(1_000_000)`", () => batchIds.nextIds(LARGE_COUNT)));
  }
  console.log("\n| call | ms |\n|---|--:|");
  for (const [name, times] of timesByName) console.log(`| ${name} | ${Number(computeMedian(times).toPrecision(3))} |`);
}

printHeader();
await compareDecoding();
await compareIssuing();
await compareConversions();
if (process.argv[2] === undefined) await measureLifecycle();
