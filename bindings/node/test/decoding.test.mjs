import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";

import { decode, fromText, idRange, toText } from "tickflake";

import { tryPackKeys } from "../dist/halves.js";
import { native } from "../dist/native.js";
import { cli } from "./support.mjs";

const DISCORD = { layout: "discord" };

/** Every power of 2 and of 10 with its predecessor, and seeded random values of every width. */
const SAMPLE_IDS = [
  ...Array.from({ length: 65 }, (_, exponent) => [2n ** BigInt(exponent), 10n ** BigInt(exponent % 20)]).flat().flatMap((id) => [id - 1n, id]),
  ...Array.from({ length: 1000 }, (_, seed) => hash("md5", `${seed}`, "buffer").readBigUInt64BE() >> BigInt(seed % 2 ? 0 : seed % 63)),
];

function getOutcome(call) {
  try {
    return call();
  } catch ({ code, message }) {
    return { code, message };
  }
}

function assertDecodersAgree(layout, hasMasks) {
  const resolved = native.resolveLayout({ layout });
  assert.equal(resolved.masks !== null, hasMasks, layout);
  for (const id of SAMPLE_IDS.flatMap((id) => [id, `${id}`, Number(id)])) {
    const expected = getOutcome(() => native.decode(resolved.native, id));
    assert.deepEqual(getOutcome(() => decode(id, { layout })), expected, `${layout}: ${typeof id} ${id}`);
  }
}

test("the masks and the library agree on every preset", () => {
  // The library lists its presets in this error, so a new one is tested too.
  const presets = getOutcome(() => decode(1, { layout: "unknown" })).message.match(/one of (.*), or a spec/)[1].split(", ");
  assert.ok(presets.length >= 10 && presets.includes("sonyflake"), `${presets}`);
  for (const layout of presets) assertDecodersAgree(layout, true);
});

test("they agree on custom layouts, including those that masks cannot express", () => {
  assertDecodersAgree("time:20,gene:3,node:4,sequence:2,epoch=0,tick=7ms", true);
  assertDecodersAgree("time:8,node:53,sequence:3,epoch=0,tick=1s", true);
  assertDecodersAgree("time:41,region:3,sequence:12,host:7,epoch=0", false);
  assertDecodersAgree("time:8,node:54,sequence:2,epoch=0", false);
  assertDecodersAgree("time:53,sequence:2,epoch=0", false);
});

test("a part that JavaScript cannot represent is an error", () => {
  const wideNode = { layout: "time:8,node:54,sequence:2,epoch=0" };
  assert.throws(() => decode(2n ** 55n, wideNode), { code: "invalid_layout", message: /node 9007199254740992 .* 53 bits/ });
  const longTime = { layout: "time:53,sequence:2,epoch=0" };
  assert.throws(() => decode(2n ** 55n - 1n, longTime), { code: "time_out_of_range", message: /9007199254740991 ms.*Date/ });
});

test("JavaScript and native code pack keys identically", () => {
  const keys = SAMPLE_IDS.filter((id) => id < 2n ** 64n).flatMap((id) => [id, `${id}`, Number(id % 2n ** 53n)]);
  assert.deepEqual(tryPackKeys(keys), native.packKeys(keys));
});

test("decode is a valid callback", () => {
  const ids = ["175928847299117063", 1593572310593806338n, 7];
  const expected = ids.map((id) => decode(id));
  assert.deepEqual([ids.map(decode), Array.from(ids, decode)], [expected, expected]);
});

test("options are validated even when their layout is cached", () => {
  decode(1, DISCORD);
  assert.throws(() => decode(1, { ...DISCORD, epoch: 0 }), { name: "TypeError", message: /"epoch" is not an option/ });
  assert.throws(() => decode(1, "discord"), { name: "TypeError", message: /options must be an object, not string/ });
  assert.throws(() => decode(1, { layout: 7 }), { name: "TypeError", message: /layout must be a string, not number/ });
  assert.throws(() => decode(1, { layout: "discrod" }), { code: "invalid_layout", message: /^layout: "discrod"/ });
  assert.deepEqual(decode(1, { layout: undefined }), decode(1));
});

test("before any open, each call uses the current TICKFLAKE_LAYOUT", (t) => {
  t.after(() => delete process.env.TICKFLAKE_LAYOUT);
  assert.equal(decode(189).gene, null);
  process.env.TICKFLAKE_LAYOUT = "gene";
  assert.equal(decode(189).gene, 61);
  process.env.TICKFLAKE_LAYOUT = "discord";
  assert.deepEqual(idRange(0, 1462015106000), idRange(0, 1462015106000, DISCORD));
  process.env.TICKFLAKE_LAYOUT = "gnee";
  assert.throws(() => decode(189), { code: "invalid_layout", message: /TICKFLAKE_LAYOUT.*gnee/ });
});

test("idRange includes start and excludes end", () => {
  const [start, end] = [new Date("2026-01-01T00:00:00Z"), new Date("2026-02-01T00:00:00Z")];
  const [first, last] = idRange(start, end, DISCORD);
  const getUnixMs = (id) => decode(id, DISCORD).time.getTime();
  assert.deepEqual([BigInt(first) - 1n, first, last, BigInt(last) + 1n].map(getUnixMs), [start - 1, +start, end - 1, +end]);
  assert.deepEqual(idRange(+start, +end, DISCORD), [first, last]);
  assert.deepEqual(idRange(new Date("1900-01-01"), end, DISCORD), ["0", last]);

  assert.throws(() => idRange(end, start), { code: "invalid_input" });
  assert.throws(() => idRange(start / 1000, end / 1000), { code: "time_out_of_range" });
  assert.throws(() => idRange(start, new Date("")), { code: "invalid_input", message: /^end .*Invalid Date/ });
  assert.throws(() => idRange("2026-01-01", end), { name: "TypeError", message: /^start must be a Date/ });
});

test("the text forms match the command line's", async () => {
  const ids = ["0", "809402089079287825", "9223372036854775807"];
  for (const encoding of ["decimal", "hex", "base32", "base62"]) {
    const texts = ids.map((id) => toText(id, encoding));
    assert.deepEqual(texts.map((text) => fromText(text, encoding)), ids);
    const lines = (await cli("decode", "--json", "--exact", "--format", encoding, ...texts)).split("\n");
    assert.deepEqual(lines.map((line) => JSON.parse(line).id), ids);
  }
  assert.equal(toText(809402089079287825n, "base32"), "0PEWJX5G0FC0H");
  assert.equal(fromText("0-p-e-w-j-x-5-g-0-f-c-0-h", "base32"), "809402089079287825");
  // An encoding's name is trimmed, so a truncated one would be accepted.
  assert.throws(() => toText(1, `${"hex".padEnd(28)}😀`), { code: "invalid_config" });
  assert.throws(() => toText(-1, "hex"), { code: "invalid_input" });
  assert.throws(() => fromText(255, "hex"), { name: "TypeError", message: /text must be a string, not number/ });
  assert.throws(() => toText(1, "base64"), { code: "invalid_config", message: /base64.*base62/ });
  assert.throws(() => toText(1), { name: "TypeError", message: /encoding must be a string, not undefined/ });
  assert.throws(() => fromText("xyz", "hex"), { code: "invalid_input", message: /xyz/ });
});
