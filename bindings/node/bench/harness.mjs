// @ts-check
// Times a call and its alternatives in interleaved rounds, and prints a row of the table for each alternative.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

/** A round of this many calls fits in the sequence of one tick, so it measures the cost of a call. */
export const SMALL_COUNT = 1000;
export const LARGE_COUNT = 1_000_000;
const SMALL_ROUND_COUNT = 61;
const LARGE_ROUND_COUNT = 3;

/**
 * @typedef {object} Contender
 * @property {string} name
 * @property {(count: number) => unknown[] | Promise<unknown[]>} run Produces `count` results. Each contender has
 *   its own loop, so that the compiler can inline its call.
 */

/** @type {(values: number[]) => number} */
export const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

/** @type {(ids: unknown[]) => void} */
export const assertUnique = (ids) => {
  const sorted = BigUint64Array.from(ids, (id) => BigInt(/** @type {string | bigint} */ (id))).sort();
  assert.ok(sorted.every((id, index) => index === 0 || id !== sorted[index - 1]), "an ID was repeated");
};

/**
 * Returns each contender's nanoseconds per result, by round. Each round starts with the next contender.
 *
 * @param {Contender[]} contenders
 * @param {number} count
 * @param {number} roundCount
 * @param {(results: unknown[]) => void} check Validates the first contender's results.
 * @returns {Promise<number[][]>}
 */
async function measureRounds(contenders, count, roundCount, check) {
  const entries = contenders.map(({ run }) => ({ run, times: /** @type {number[]} */ ([]) }));
  for (let round = 0; round < roundCount; round++) {
    const first = round % entries.length;
    for (const entry of [...entries.slice(first), ...entries.slice(0, first)]) {
      // No contender starts in a tick whose sequence is partly used.
      await setTimeout(2);
      const start = performance.now();
      const results = await entry.run(count);
      entry.times.push(((performance.now() - start) * 1e6) / count);
      assert.equal(results.length, count);
      if (entry === entries[0]) check(results);
    }
  }
  return entries.map(({ times }) => times);
}

export function printHeader() {
  console.log("| call | alternative | one: ns | one: speedup | a million: ms | a million: speedup |\n|---|---|--:|--:|--:|--:|");
}

/**
 * The speedup is the median, over the rounds, of the alternative's time divided by tickflake's.
 *
 * @param {Contender} subject
 * @param {Contender[]} alternatives
 * @param {(results: unknown[]) => void} [check]
 * @returns {Promise<void>}
 */
export async function compare(subject, alternatives, check = () => {}) {
  if (!subject.name.includes(process.argv[2] ?? "")) return;
  const contenders = [subject, ...alternatives];
  const small = await measureRounds(contenders, SMALL_COUNT, SMALL_ROUND_COUNT, check);
  const large = await measureRounds(contenders, LARGE_COUNT, LARGE_ROUND_COUNT, check);
  for (const [index, { name }] of alternatives.entries()) {
    // Nanoseconds per result equal milliseconds per million.
    const cells = [small, large].flatMap(([times = [], ...others]) => {
      const ratios = times.map((time, round) => (others[index]?.[round] ?? NaN) / time);
      return [computeMedian(times).toFixed(0), computeMedian(ratios).toFixed(2)];
    });
    console.log(`| ${[subject.name, name, ...cells].join(" | ")} |`);
  }
}
