/**
 * Splits an ID or a key into 32-bit halves, on which JavaScript's integer arithmetic is fast. It reports no errors:
 * the caller passes any value that it rejects to native code, which validates it.
 */

const TWO_POW_32 = 2 ** 32;
const MAX_DIGIT_COUNT = 20;
const CHAR_CODE_ZERO = 48;

/** The result of `trySplit`: the high half at byte 0 and the low half at byte 4. Reusing it avoids an allocation. */
export const halves: DataView = new DataView(new ArrayBuffer(8));

/** Writes `value` to `halves`, and returns whether it is an unsigned 64-bit integer. */
export function trySplit(value: unknown): boolean {
  if (typeof value === "string") return trySplitDecimal(value);
  if (typeof value === "bigint") {
    halves.setBigUint64(0, value);
    return BigInt.asUintN(64, value) === value;
  }
  if (typeof value !== "number" || !Number.isSafeInteger(value) || value < 0) return false;
  halves.setUint32(0, value / TWO_POW_32);
  halves.setUint32(4, value);
  return true;
}

/** It takes a fraction of the time of `BigInt(text)`, which also accepts signs, spaces and hexadecimal. */
function trySplitDecimal(text: string): boolean {
  const { length } = text;
  if (length === 0 || length > MAX_DIGIT_COUNT) return false;
  // `low` is exact modulo 2^32. `estimate` is within 2^16 of the value, which is enough to find the high half.
  let low = 0;
  let estimate = 0;
  for (let index = 0; index < length; index++) {
    const digit = text.charCodeAt(index) - CHAR_CODE_ZERO;
    if (digit < 0 || digit > 9) return false;
    low = (Math.imul(low, 10) + digit) | 0;
    estimate = estimate * 10 + digit;
  }
  const high = Math.round((estimate - (low >>> 0)) / TWO_POW_32);
  halves.setUint32(0, high);
  halves.setInt32(4, low);
  return high < TWO_POW_32;
}

/** The high and the low half of each key, or `undefined` if one is rejected. */
export function tryPackKeys(keys: readonly unknown[]): Uint32Array | undefined {
  const packedKeys = new Uint32Array(2 * keys.length);
  for (let index = 0; index < keys.length; index++) {
    if (!trySplit(keys[index])) return undefined;
    packedKeys[2 * index] = halves.getUint32(0);
    packedKeys[2 * index + 1] = halves.getUint32(4);
  }
  return packedKeys;
}
