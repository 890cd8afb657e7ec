// Run by Jest, as several copies, each in a realm of its own.

const { Codec, decode, open } = require("tickflake");

test("values and errors are of the test's realm", async () => {
  const ids = await open();
  // If it were collected, the next file could get another node. Node's own modules outlive a realm.
  (require("node:os").kept ??= []).push(ids);
  const parts = ids.decode(ids.nextId());
  expect(parts).toStrictEqual({ time: expect.any(Date), node: ids.status().node, sequence: parts.sequence, gene: null });
  expect(decode("1").time).toBeInstanceOf(Date);
  expect(ids.status().nodes).toStrictEqual([parts.node]);
  expect(await ids.nextIds(5000)).toBeInstanceOf(Array);

  expect(() => ids.nextId(7)).toThrow(Error);
  expect(() => decode(true)).toThrow(TypeError);
  expect(() => decode("x")).toThrow(expect.objectContaining({ code: "invalid_input" }));
  await expect(ids.nextIds(-1)).rejects.toBeInstanceOf(Error);
  const missing = open(undefined, { pool: "missing", separate: true, mustExist: true });
  await expect(missing).rejects.toBeInstanceOf(Error);
  await expect(missing).rejects.toHaveProperty("code", "pool_missing");
  require("node:fs").appendFileSync("nodes", `${parts.node}\n`);
});

test("it reads the test's own environment", async () => {
  jest.replaceProperty(process, "env", { ...process.env, TICKFLAKE_KEYS: "f".repeat(32), TICKFLAKE_LAYOUT: "gene" });
  expect(new Codec("ord").reveal(new Codec("ord").conceal(7))).toBe("7");
  await expect(open()).rejects.toHaveProperty("code", "pool_mismatch");
  jest.restoreAllMocks();
});

test("fake timers hold nothing up", async () => {
  jest.useFakeTimers();
  const ids = await open();
  expect(await ids.nextIds(10_000)).toHaveLength(10_000);
  expect(ids.decode(ids.nextId()).time).toBeInstanceOf(Date);
  await ids.close();
  jest.useRealTimers();
});
