/** What a thread has once, however often Jest or a hot reloader runs this package's modules again. */

import { load } from "./addon";
import type { Lease } from "./leases";
import type { Native } from "./native";
import { host } from "./realm";

interface Thread {
  addon: Native;
  /** The leases that `open` may share, by the fingerprint of their settings. A promise is a claim under way. */
  leases: Map<bigint, Lease | Promise<Lease>>;
}

const KEY = Symbol.for(`tickflake in ${__dirname}`);

if (!(KEY in host)) Object.defineProperty(host, KEY, { value: start() });

export const thread: Thread = Reflect.get(host, KEY);

function start(): Thread {
  const addon = load();
  addon.attach((message) => host.emitWarning(message, "TickflakeWarning"));
  closeAtExit(addon);
  return { addon, leases: new Map() };
}

/** Its listener moves behind those that the application adds later, so that they can still take IDs. */
function closeAtExit(addon: Native): void {
  const closeTickflake = (): void => addon.closeAll();
  host.on("exit", closeTickflake);
  host.on("newListener", (event: string | symbol, listener: Function) => {
    // By name, or else two installed versions would overtake each other for ever.
    if (event !== "exit" || listener.name === closeTickflake.name) return;
    void Promise.resolve().then(() => host.off("exit", closeTickflake).on("exit", closeTickflake));
  });
}
