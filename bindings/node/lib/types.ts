/** An ID or a key. A `number` must be a safe integer, since a larger one may have been rounded. */
export type IdLike = string | bigint | number;

/** A text form of an ID. All except `decimal` have a fixed width, and sort bytewise in numeric order. */
export type Encoding = "decimal" | "hex" | "base32" | "base62";

export interface LayoutOptions {
  /**
   * A preset or a spec. The default is the layout of the open generators, or of the closed ones if none is open,
   * and it is an error if they differ. Before any `open`, it is `TICKFLAKE_LAYOUT`, or else `twitter`.
   */
  layout?: string | undefined;
}

/** The settings on which all clients of a pool must agree. */
export interface PoolOptions {
  /** The default is `TICKFLAKE_POOL`, or else `default`. */
  pool?: string | undefined;
  /**
   * A store has one pool, unless others are separate. That says that this pool's IDs never meet the main
   * pool's, or that the two are kept to different nodes.
   */
  separate?: boolean | undefined;
  /** A preset, such as `gene`, or a spec. The default is `TICKFLAKE_LAYOUT`, or else `twitter`. */
  layout?: string | undefined;
  /** How long a lease lasts without a renewal. The default is `TICKFLAKE_TTL`, or else 15,000 on a server. */
  ttlMs?: number | undefined;
  /** Only for Redis. `false` ignores its restarts, so IDs can repeat if it comes back with older data. */
  detectLoss?: boolean | undefined;
}

export interface Options extends PoolOptions {
  /** Refuses to create the pool, so that a URL with the wrong server or database is an error. */
  mustExist?: boolean | undefined;
  /** The nodes to choose from, as inclusive ranges, such as `[[0, 511]]`. */
  nodes?: readonly (readonly [first: number, last: number])[] | undefined;
  /** A fixed node count. By default a generator leases one node, and more while it keeps exhausting its sequence. */
  nodeSpan?: number | undefined;
  /** Every ID will be greater than this one. */
  above?: IdLike | undefined;
  /** How long `open` waits for a node. The default is a little over the ttl. */
  claimTimeoutMs?: number | undefined;
  /** What a batch does when the clock has gone back: `refuse`, `wait`, or a bound such as `wait:5s`. */
  onRegression?: string | undefined;
  /** How far IDs may run ahead of the clock. The default is 0. */
  maxLeadMs?: number | undefined;
}

/** The decoded fields of an ID. */
export interface Parts {
  time: Date;
  node: number;
  sequence: number;
  gene: number | null;
}

export interface Status {
  /** Whether a call would get an ID, at worst in the next tick. */
  isReady: boolean;
  /** The node that IDs carry, or the lowest of several. */
  node: number | null;
  nodes: number[];
  /** How long IDs could be issued if the store never answered again. */
  leaseLeftMs: number | null;
  /** Why the latest renewal failed. It is `null` again after a renewal succeeds. */
  lastStoreError: TickflakeError | null;
  storeErrors: number;
  leasesLost: number;
  /** How many times the clock was found to have gone back. */
  regressions: number;
}

/** What every call throws. An argument of the wrong type gives a `TypeError`. */
export interface TickflakeError extends Error {
  /** A label that never changes, such as `lease_expired`. */
  code: string;
  /** When the same call is worth repeating, if waiting can help. */
  retryAfterMs?: number;
}
