/**
 * Jest runs each test file in a realm of its own, with its own `Error`, `Date` and `process`. Native code is
 * loaded once, outside them all, so what it makes would fail `instanceof` there.
 */

import { types } from "node:util";
import { runInThisContext } from "node:vm";

/** The thread's true `process`. Jest's copy gets no events. */
export const host: NodeJS.Process = runInThisContext("process");

/** `exports`, with functions that return and throw only values of this realm. */
export function inThisRealm<T extends object>(exports: T): T {
  if (isLocal(exports)) return exports;
  const entries = Object.entries(exports).map(([name, item]) => [name, typeof item === "function" ? wrap(item) : item]);
  return Object.fromEntries(entries);
}

function isLocal(value: object): boolean {
  return value instanceof Object;
}

function wrap(call: Function): Function {
  return (...args: unknown[]) => {
    try {
      return copy(call(...args));
    } catch (error) {
      return throwCopy(error);
    }
  };
}

function throwCopy(error: unknown): never {
  throw copy(error);
}

function copy(value: unknown): unknown {
  if (typeof value !== "object" || value === null || isLocal(value)) return value;
  if (types.isExternal(value) || types.isTypedArray(value)) return value;
  if (types.isPromise(value)) return Promise.resolve(value).then(copy, throwCopy);
  if (types.isDate(value)) return new Date(value.getTime());
  if (Array.isArray(value)) return Array.from(value, copy);
  const fields = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, copy(field)]));
  if (!Error.isError(value)) return fields;
  return Object.assign(value.name === "TypeError" ? new TypeError(value.message) : new Error(value.message), fields);
}
