/// <reference lib="esnext.disposable" preserve="true" />

/** Snowflake IDs: 64-bit, ordered by time, and never issued twice. */

import { type BatchRequest, runBatch } from "./batches";
import { type Layout, decodeId } from "./decoder";
import { tryPackKeys } from "./halves";
import { countGenerator, getLayout, resolveLayout } from "./layouts";
import { type Lease, join, leave, stopSharing } from "./leases";
import { native } from "./native";
import type { Encoding, IdLike, LayoutOptions, Options, Parts, PoolOptions, Status } from "./types";

export type { Encoding, IdLike, LayoutOptions, Options, Parts, PoolOptions, Status, TickflakeError } from "./types";

// Looking these up on each call would add a tenth to its time.
const { tryNextId, tryNextBigInt, tryRootKey, tryToText, tryFromText } = native;

/** A handle that no generator has, so that native calls with it fail as `closed`. */
const CLOSED = 2 ** 30 - 1;

const collected = new FinalizationRegistry((lease: Lease) => void leave(lease).catch(() => {}));

/** Issues IDs on the nodes that it has leased. */
class Generator implements AsyncDisposable {
  readonly #lease: Lease;
  readonly #layout: Layout;
  #handle: number;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(lease: Lease) {
    this.#lease = lease;
    this.#handle = lease.handle;
    collected.register(this, lease, this);
    this.#layout = getLayout(lease.layout);
    countGenerator(lease.layout, 1);
  }

  /** The layout's spec. */
  get layout(): string {
    return this.#lease.layout;
  }

  /**
   * A new ID in decimal. With a gene layout, it takes the key whose low bits the ID is to carry.
   *
   * It waits for a tick at most. Where a longer wait would help, its error has `retryAfterMs`.
   */
  nextId(key?: IdLike): string {
    const id = key === undefined ? tryNextId(this.#handle) : tryNextId(this.#handle, key);
    return id ?? native.nextId(this.#handle, key);
  }

  /** Like `nextId`, as a `bigint`. */
  nextBigInt(key?: IdLike): bigint {
    const id = key === undefined ? tryNextBigInt(this.#handle) : tryNextBigInt(this.#handle, key);
    return id ?? native.nextBigInt(this.#handle, key);
  }

  /** `count` increasing IDs, up to a million. It waits without blocking the event loop. */
  nextIds(count: number, key?: IdLike): Promise<string[]> {
    return this.#issueBatch(count, key, tryNextId, String);
  }

  /** Like `nextIds`, as `bigint`s. */
  nextBigInts(count: number, key?: IdLike): Promise<bigint[]> {
    return this.#issueBatch(count, key, tryNextBigInt, (id) => id);
  }

  /** One ID for each key, in their order, for up to a million keys. It waits without blocking the event loop. */
  idsFor(keys: readonly IdLike[]): Promise<string[]> {
    const isValidArray = Array.isArray(keys) && keys.length <= native.MAX_BATCH;
    // The caller may modify the array while this batch is queued.
    const copy = isValidArray ? keys.slice() : keys;
    return runBatch(this.#lease, {
      count: isValidArray ? copy.length : NaN,
      tryIssue: (index) => tryNextId(this.#handle, copy[index]),
      issueFrom: (index) => {
        const packedKeys = (isValidArray ? tryPackKeys(copy) : undefined) ?? native.packKeys(copy);
        return native.idsFor(this.#handle, packedKeys.subarray(2 * index));
      },
      convert: String,
    });
  }

  /** A key for a row that belongs to no other, such as a user. Such rows spread over the genes. */
  rootKey(): bigint {
    return tryRootKey(this.#lease.handle) ?? native.rootKey(this.#lease.handle);
  }

  /** Decodes an ID in this generator's layout. */
  decode(id: IdLike): Parts {
    return decodeId(this.#layout, id);
  }

  /** The generator's lease and error counts. It does no I/O. */
  status(): Status {
    const status = native.status(this.#lease.handle);
    return { ...status, isReady: status.isReady && this.#handle !== CLOSED };
  }

  /**
   * Stops the generator. Unless another one shares its nodes, it releases them, within 5 seconds.
   * A normal exit does so too.
   */
  close(): Promise<void> {
    if (this.#closing === undefined) {
      this.#handle = CLOSED;
      collected.unregister(this);
      countGenerator(this.layout, -1);
      this.#closing = leave(this.#lease);
    }
    return this.#closing;
  }

  /** Calls `close`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #issueBatch<T>(
    count: number,
    key: IdLike | undefined,
    tryNext: (handle: number, key?: IdLike) => T | undefined,
    convert: BatchRequest<T>["convert"],
  ): Promise<T[]> {
    return runBatch(this.#lease, {
      count,
      tryIssue: () => (key === undefined ? tryNext(this.#handle) : tryNext(this.#handle, key)),
      // With an index of 0, `count` may be of any type, and the native call reports that.
      issueFrom: (index) => native.nextIds(this.#handle, index === 0 ? count : count - index, key),
      convert,
    });
  }
}

export type { Generator };

/**
 * Leases a node from a store, such as `postgres://USER:PASSWORD@HOST/DATABASE` or `file:///var/lib/app/ids`.
 * The default is `TICKFLAKE_STORE_URL`. In one thread, generators with the same settings share their nodes.
 */
export async function open(store?: string | URL, options?: Options): Promise<Generator> {
  return new Generator(await join(asText(store), options));
}

/**
 * Creates a pool unless it exists, and tells whether it did. It is safe at any time: on a server, a new pool
 * opens a second more than its ttl later.
 */
export async function createPool(store?: string | URL, options?: PoolOptions): Promise<boolean> {
  return native.createPool(asText(store), options, process.env, false);
}

/** Like `createPool`, but a new pool opens at once. The caller guarantees that no generator is using it. */
export async function createPoolAssumingUnused(store?: string | URL, options?: PoolOptions): Promise<boolean> {
  const isNew = await native.createPool(asText(store), options, process.env, true);
  // A test suite may have dropped its database under a generator that an earlier test left open.
  if (isNew) stopSharing();
  return isNew;
}

function asText(store?: string | URL): string | undefined {
  return store instanceof URL ? store.href : store;
}

/** Decodes an ID into its time, node, sequence and gene. */
export function decode(id: IdLike, options?: LayoutOptions): Parts;
/** As the callback of `array.map`, it ignores the index. */
export function decode(id: IdLike, index: number): Parts;
export function decode(id: IdLike, options?: LayoutOptions | number): Parts {
  return decodeId(resolveLayout(typeof options === "number" ? undefined : options), id);
}

/**
 * The lowest and highest ID from `start` up to but excluding `end`, for `BETWEEN`. A number is Unix milliseconds.
 * A tick that the time range covers only in part is included whole.
 */
export function idRange(start: Date | number, end: Date | number, options?: LayoutOptions): [first: string, last: string] {
  return native.idRange(resolveLayout(options).native, start, end);
}

/** Encodes an ID as text. */
export function toText(id: IdLike, encoding: Encoding): string {
  return tryToText(id, encoding) ?? native.toText(id, encoding);
}

/** Parses the result of `toText`, and returns the ID in decimal. */
export function fromText(text: string, encoding: Encoding): string {
  return tryFromText(text, encoding) ?? native.fromText(text, encoding);
}

/** The key for a name or a UUID's text, as the command line's `--hash` makes it. */
export function hashKey(name: string): bigint {
  return native.hashKey(name);
}

/** Turns IDs into public IDs, such as `ord_1j2Jbk67NIJzGQazQjlsHX`, and back. */
export class Codec {
  readonly #codec: object;

  /** `keys` is as in `TICKFLAKE_KEYS`, which is the default: 32 hex digits each, with commas between. */
  constructor(prefix: string, keys?: string | readonly string[]) {
    this.#codec = native.codec(prefix, Array.isArray(keys) ? keys.join(",") : (keys ?? process.env.TICKFLAKE_KEYS));
  }

  /** The public form of an ID under the first key. It is the same every time. */
  conceal(id: IdLike): string {
    return native.conceal(this.#codec, id);
  }

  /** The ID that a public ID stands for, under any of the keys. */
  reveal(text: string): string {
    return native.reveal(this.#codec, text);
  }
}
