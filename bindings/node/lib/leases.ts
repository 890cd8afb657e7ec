/** Calls of `open` with the same settings share one lease, so a module that is run again takes no more nodes. */

import { native } from "./native";
import { thread } from "./thread";

/** A native generator, with its nodes and its connection. */
export interface Lease {
  readonly handle: number;
  readonly fingerprint: bigint;
  readonly layout: string;
  /** How many `Generator`s use it. */
  users: number;
  /** Resolves when the last queued batch ends. Batches run one at a time, so they need only one thread. */
  lastBatch: Promise<void> | undefined;
}

const { leases } = thread;
const collected = new FinalizationRegistry(native.forget);

/** The thread's lease for these settings, with one more user. */
export async function join(store: unknown, options: unknown): Promise<Lease> {
  const fingerprint = native.fingerprint(store, options, process.env);
  let found = leases.get(fingerprint);
  // One that has lapsed may never come back, as when its pool was replaced.
  if (found === undefined || ("handle" in found && !native.status(found.handle).isReady)) {
    leases.set(fingerprint, (found = claim(native.open(store, options, process.env), fingerprint)));
  }
  const lease = "handle" in found ? found : await found;
  lease.users++;
  return lease;
}

async function claim(opening: Promise<number>, fingerprint: bigint): Promise<Lease> {
  try {
    const handle = await opening;
    const lease = { handle, fingerprint, layout: native.layout(handle), users: 0, lastBatch: undefined };
    collected.register(lease, handle);
    leases.set(fingerprint, lease);
    return lease;
  } catch (error) {
    leases.delete(fingerprint);
    throw error;
  }
}

/** The last user to leave gives the nodes back. */
export async function leave(lease: Lease): Promise<void> {
  if (--lease.users > 0) return;
  if (leases.get(lease.fingerprint) === lease) leases.delete(lease.fingerprint);
  await native.close(lease.handle);
}

/** Makes each later `open` claim anew. Generators that are open keep their leases. */
export function stopSharing(): void {
  leases.clear();
}
