/** Runs batches: a small one on the event loop if it needs no wait, and any other on a background thread. */

import { setImmediate } from "node:timers/promises";

import type { Lease } from "./leases";

/** Up to this count, single calls cost less than starting a thread. */
const MAX_INLINE_COUNT = 1000;

/** How many IDs are converted between two iterations of the event loop. */
const CONVERSION_CHUNK_SIZE = 4096;

export interface BatchRequest<T> {
  readonly count: number;
  /** The ID at `index`, or `undefined` if the call would wait or fail. */
  tryIssue(index: number): T | undefined;
  /** Validates the arguments, and issues the IDs from `index` on in a background thread. */
  issueFrom(index: number): Promise<BigUint64Array>;
  convert(this: void, id: bigint): T;
}

export async function runBatch<T>(lease: Lease, request: BatchRequest<T>): Promise<T[]> {
  const ids: T[] = [];
  const pending = lease.lastBatch?.then(() => startBatch(request, ids)) ?? startBatch(request, ids);
  if (pending === undefined) return ids;

  const dequeue = (): void => {
    if (lease.lastBatch === settled) lease.lastBatch = undefined;
  };
  const settled = (lease.lastBatch = pending.then(dequeue, dequeue));
  const remainder = await pending;
  return remainder === undefined ? ids : appendConverted(ids, remainder, request.convert);
}

/** Appends to `ids` those that need no wait, and returns a promise of the remainder, if there is one. */
function startBatch<T>(request: BatchRequest<T>, ids: T[]): Promise<BigUint64Array> | undefined {
  const { count } = request;
  if (Number.isInteger(count) && count > 0 && count <= MAX_INLINE_COUNT) {
    for (let id; (id = request.tryIssue(ids.length)) !== undefined; ) {
      if (ids.push(id) === count) return undefined;
    }
  }
  return request.issueFrom(ids.length);
}

async function appendConverted<T>(ids: T[], source: BigUint64Array, convert: (id: bigint) => T): Promise<T[]> {
  const offset = ids.length;
  ids.length += source.length;
  for (let start = 0; start < source.length; start += CONVERSION_CHUNK_SIZE) {
    if (start > 0) await setImmediate();
    const end = Math.min(start + CONVERSION_CHUNK_SIZE, source.length);
    for (let index = start; index < end; index++) ids[offset + index] = convert(source[index]!);
  }
  return ids;
}
