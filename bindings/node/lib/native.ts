/** The functions of `src/`, which check their own arguments. */

import type { Layout } from "./decoder";
import { inThisRealm } from "./realm";
import { thread } from "./thread";
import type { Parts, Status } from "./types";

export interface Native {
  MAX_BATCH: number;

  attach(onWarning: (message: string) => void): void;
  closeAll(): void;
  fingerprint(store: unknown, options: unknown, variables: NodeJS.ProcessEnv): bigint;
  open(store: unknown, options: unknown, variables: NodeJS.ProcessEnv): Promise<number>;
  createPool(store: unknown, options: unknown, variables: NodeJS.ProcessEnv, isUnused: boolean): Promise<boolean>;

  layout(handle: number): string;
  tryNextId(this: void, handle: number, key?: unknown): string | undefined;
  tryNextBigInt(this: void, handle: number, key?: unknown): bigint | undefined;
  nextId(handle: number, key: unknown): string;
  nextBigInt(handle: number, key: unknown): bigint;
  nextIds(handle: number, count: unknown, key: unknown): Promise<BigUint64Array>;
  packKeys(keys: unknown): Uint32Array;
  idsFor(handle: number, packedKeys: Uint32Array): Promise<BigUint64Array>;
  tryRootKey(this: void, handle: number): bigint | undefined;
  rootKey(handle: number): bigint;
  status(handle: number): Status;
  close(handle: number): Promise<void>;
  forget(this: void, handle: number): void;

  resolveLayout(options: unknown, defaultSpec: string | undefined): Layout;
  decode(layout: object, id: unknown): Parts;
  idRange(layout: object, start: unknown, end: unknown): [string, string];
  tryToText(this: void, id: unknown, encoding: unknown): string | undefined;
  tryFromText(this: void, text: unknown, encoding: unknown): string | undefined;
  toText(id: unknown, encoding: unknown): string;
  fromText(text: unknown, encoding: unknown): string;
  hashKey(name: unknown): bigint;
  codec(prefix: unknown, keys: unknown): object;
  conceal(codec: object, id: unknown): string;
  reveal(codec: object, text: unknown): string;
}

export const native = inThisRealm(thread.addon);
